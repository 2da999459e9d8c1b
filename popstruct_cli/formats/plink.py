"""PLINK 1 filesets: .bed, .bim and .fam."""

import codecs
import os
from collections.abc import Iterator

import numpy as np

from popstruct_cli.core.arrays import Indices
from popstruct_cli.core.calls import row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import TextColumn, encode
from popstruct_cli.core.variants import Variants, number_contigs
from popstruct_cli.engine.passes import Engine, even_spans, packed_calls
from popstruct_cli.formats.packed_file import ByteStore, FileBytes, StoredCalls
from popstruct_cli.kernels.text import format_integers, join_fields, parse_integers, run_starts, split_fields

SUFFIXES = ".fam", ".bim", ".bed"
BED_MAGIC = b"\x6c\x1b\x01"


def fileset_paths(prefix: str) -> list[str]:
    if prefix.endswith(SUFFIXES) and not os.path.exists(f"{prefix}.bed"):
        prefix = prefix[:-4]
    return [prefix + suffix for suffix in SUFFIXES]


def read_fileset(prefix: str, engine: Engine) -> Genotypes:
    fam, bim, bed = map(FileBytes.at, fileset_paths(prefix))
    return read_parts(fam, bim, bed, engine)


def read_parts(fam: ByteStore, bim: ByteStore, bed: ByteStore, engine: Engine) -> Genotypes:
    samples, variants = _read_fam(fam), _read_bim(bim)
    if bed.read_at(0, min(3, bed.size)).tobytes() != BED_MAGIC:
        raise PopstructError(f"{bed.name} is not a PLINK .bed")
    expected = 3 + len(variants) * row_bytes(len(samples))
    if bed.size != expected:
        raise PopstructError(
            f"{bed.name} has {bed.size:,} bytes, but {len(samples):,} samples ({fam.name}) and {len(variants):,} "
            f"variants ({bim.name}) need {expected:,}; it is cut short, or the three files do not belong together"
        )
    return Genotypes.of(samples, variants, StoredCalls(bed, 3, len(samples), len(variants)))


def _read_columns(store: ByteStore) -> list[TextColumn]:
    text = store.read_at(0, store.size).tobytes()
    columns, bad_offset = split_fields(text, len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8), 6)
    if bad_offset >= 0:
        line = text.count(b"\n", 0, bad_offset) + 1
        raise PopstructError(f"{store.name}, line {line}: expected 6 columns")
    return columns


def _read_fam(store: ByteStore) -> Samples:
    fid, iid, father, mother, sex, phenotype = (strings(column.tolist()) for column in _read_columns(store))
    return Samples(fid, iid, father, mother, sex, phenotype)


def _read_bim(store: ByteStore) -> Variants:
    chromosome, ids, centimorgans, position, allele1, allele2 = _read_columns(store)
    starts: Indices = run_starts(chromosome)
    names, numbers = number_contigs(chromosome.take(starts).tolist())
    contig = np.repeat(numbers, np.diff(starts, append=len(chromosome)))
    return Variants(names, contig, parse_integers(position), ids, centimorgans, allele1, allele2)


def fam_chunks(samples: Samples) -> Iterator[bytes]:
    for span in even_spans(len(samples), 2**14):
        rows = zip(*(column[span] for column in samples.fam_columns), strict=True)
        yield encode("".join("\t".join(row) + "\n" for row in rows))


def bim_chunks(variants: Variants) -> Iterator[bytes]:
    contig_names = TextColumn.of(variants.contig_names)
    for span in even_spans(len(variants), 2**14):
        part = variants.take(span)
        chromosome, position = contig_names.take(part.contig.astype(np.int64)), format_integers(part.position)
        yield join_fields([chromosome, part.id, part.centimorgans, position, part.allele1, part.allele2]).buffer


def bed_chunks(genotypes: Genotypes, engine: Engine) -> Iterator[bytes | memoryview]:
    yield BED_MAGIC
    for packed in engine.blocks(genotypes, packed_calls, "Writing genotypes"):
        yield packed.reshape(-1).data
