"""PLINK 1 filesets: .bed, .bim and .fam."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from popstruct_cli.core.calls import CallSource, row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn, encode
from popstruct_cli.core.variants import TEXT_PART, Variants
from popstruct_cli.engine.passes import Engine, packed_calls
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.formats.genotypes.fields import (
    BYTES_PER_SAMPLE,
    Fields,
    Layout,
    require_distinct,
    split_table,
    strings_of,
    variants_of,
)
from popstruct_cli.formats.genotypes.limits import require_count
from popstruct_cli.formats.genotypes.packed_file import FIRST_LOOK_BYTES, ByteStore, FileBytes, head_of, stored_calls
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.site_store import Page, SiteWriter
from popstruct_cli.formats.genotypes.transposed import transposed_calls
from popstruct_cli.formats.genotypes.wide_text import Lines, numbered_pieces
from popstruct_cli.formats.io.byte_stream import ROWS_PER_CHUNK, ByteStream, map_in_batches, open_stream
from popstruct_cli.kernels.parse.text import count_line_ends, format_integers, join_fields

SUFFIXES = ".fam", ".bim", ".bed"
BED_MAGIC = b"\x6c\x1b\x01"
SAMPLE_MAJOR_MAGIC = b"\x6c\x1b\x00"
FAM_LAYOUT = "FID, IID, father, mother, sex and phenotype"
FAM_WIDTHS = range(5, 10_000)
"""Five have no phenotype. PLINK passes over further phenotypes."""
BIM_LAYOUT = "chromosome, ID, cM, position and two alleles"
SEXES = {"1": "1", "M": "1", "MALE": "1", "2": "2", "F": "2", "FEMALE": "2"}
MIN_EVIDENCE = 200
"""Variants. Even at a frequency of 0.95, a real sample has two copies at so many only once in 10^9."""


def open_fileset(paths: Sequence[str], engine: Engine) -> Fileset:
    fam, bim, bed = paths
    with open_stream(fam, engine) as stream:
        samples = read_fam(stream)
    with open_stream(bim, engine) as stream:
        variants = read_bim(stream)
    return Fileset(fam, samples, variants, bed_calls(FileBytes.at(bed), len(samples), len(variants), fam, bim, engine))


def read_fam(stream: ByteStream) -> Samples:
    text = stream.text(BYTES_PER_SAMPLE)
    return samples_of_fam(split_table(text, stream.name, "samples", FAM_WIDTHS, FAM_LAYOUT, stream.engine.resources))


def samples_of_fam(fields: Fields) -> Samples:
    columns = [*fields.columns, TextColumn.repeat("-9", len(fields))]
    fid, iid, father, mother, sex, phenotype = map(strings_of, columns[:6])
    return require_distinct(Samples(fid, iid, father, mother, sex, phenotype), fields.name, fields.line)


def read_bim(stream: ByteStream, widths: Sequence[int] = (5, 6)) -> Variants:
    """Five columns have no cM, and four, as in a .map, no alleles."""
    name, resources, head = stream.name, stream.engine.resources, b""
    for text in stream.whole_lines():
        stream.require_room(len(head := head + text), "a header")
        if layout := Layout.of(head, name, widths, BIM_LAYOUT):
            break
    else:
        raise PopstructError(f"{name} holds no variants")
    if layout.width == 5:
        fields = layout.split(head)
        if len(allele := fields.columns[3][len(fields) - 1]) > 1 and allele.isdecimal():
            raise PopstructError(f"{fields.place(len(fields) - 1)}: 5 columns, with {allele} in place of an allele")

    def pages(lines: Lines) -> tuple[tuple[str, ...], list[Page]]:
        fields = layout.split(lines.text, lines.before)
        columns, zeros = list(fields.columns), TextColumn.repeat("0", len(fields))
        if len(columns) == 4:
            columns += [zeros] * 2
        elif len(columns) == 5:
            columns.insert(2, zeros)
        variants = variants_of(columns, fields.place, resources)
        return variants.contig_names, [Page.of(variants)] if len(variants) else []

    writer, pieces = (
        SiteWriter(name, resources),
        chain([Lines(head, 0)], numbered_pieces(stream, count_line_ends(head))),
    )
    for found in map_in_batches(pages, pieces, stream.engine):
        writer.add_pages(*found)
        require_count(writer.count, "variants", name)
    return writer.variants()


def bed_calls(bed: ByteStore, n_samples: int, n_variants: int, fam: str, bim: str, engine: Engine) -> CallSource:
    """`fam` and `bim` are the names of the files that the counts came from."""
    head = head_of(bed, HEAD_BYTES)
    if not head.startswith((BED_MAGIC, SAMPLE_MAJOR_MAGIC)):
        raise PopstructError(f"{bed.name} is not a PLINK .bed; it looks like {looks_like(head)}")
    by_variant = head.startswith(BED_MAGIC)
    expected = len(BED_MAGIC) + (n_variants * row_bytes(n_samples) if by_variant else n_samples * row_bytes(n_variants))
    if bed.size != expected:
        raise PopstructError(
            f"{bed.name} has {bed.size:,} bytes, but {n_samples:,} samples ({fam}) and {n_variants:,} "
            f"variants ({bim}) need {expected:,}; it is cut short, or the three files do not belong together"
        )
    if not by_variant:
        return transposed_calls(bed, len(BED_MAGIC), row_bytes(n_variants), n_samples, n_variants, engine)
    calls = stored_calls(bed, len(BED_MAGIC), n_samples, n_variants, fam)
    if n_samples % 4 != 1 and n_variants >= MIN_EVIDENCE:
        # A line too many in the .fam reads the padding, which is zeros, as a sample.
        rows = np.arange(min(n_variants, FIRST_LOOK_BYTES // row_bytes(n_samples) + MIN_EVIDENCE))
        packed = calls.read(rows)
        if not (packed[:, -1] >> 2 * ((n_samples - 1) % 4)).any() and (packed[:, 0] & 3).any():
            engine.journal.warn(
                f"the last sample of {fam} has two copies of allele 1 at each of the first {len(rows):,} variants, "
                "as it would if the file had a line too many"
            )
    return calls


def fam_chunks(samples: Samples) -> Iterator[bytes]:
    for span in even_spans(len(samples), ROWS_PER_CHUNK):
        rows = zip(*(column[span] for column in samples.fam_columns), strict=True)
        yield encode("".join("\t".join(row) + "\n" for row in rows))


def bim_chunks(variants: Variants, engine: Engine) -> Iterator[bytes]:
    contig_names = TextColumn.of(variants.contig_names)

    def lines(span: slice) -> bytes:
        part = variants.take(span)
        chromosome, position = contig_names.take(part.contig.astype(np.int64)), format_integers(part.position)
        return join_fields([chromosome, part.id, part.centimorgans, position, part.allele1, part.allele2]).buffer

    return engine.map(lines, even_spans(len(variants), TEXT_PART), "Writing variants")


def bed_chunks(genotypes: Genotypes, engine: Engine) -> Iterator[bytes | memoryview]:
    yield BED_MAGIC
    for packed in engine.blocks(genotypes, packed_calls, "Writing genotypes"):
        yield packed.reshape(-1).data
