"""EIGENSOFT's filesets: .ind, .snp, and genotypes as text, packed by variant (GENO) or by sample (TGENO)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import length_hint

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.core.calls import CallSource, in_files, last_byte_mask, row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import LENGTH_BITS, TextColumn
from popstruct_cli.core.variants import EIGENSTRAT_CODES, Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes import ped, plink
from popstruct_cli.formats.genotypes.assembly import Fileset, assemble
from popstruct_cli.formats.genotypes.fields import (
    BYTES_PER_SAMPLE,
    BYTES_PER_VARIANT,
    Fields,
    require_distinct,
    split_rows,
    split_table,
    strings_of,
    text_start,
    variants_of,
)
from popstruct_cli.formats.genotypes.packed_file import ByteStore, FileBytes, head_of, read_rows, stored_calls
from popstruct_cli.formats.genotypes.recoded import with_alleles_swapped
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.transposed import transposed_calls
from popstruct_cli.formats.io.byte_stream import ROWS_PER_CHUNK, ByteStream, open_stream
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.formats.io.stamps import unchanged
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.parse.recode import from_geno, parse_digits
from popstruct_cli.kernels.parse.text import count_line_ends, eigensoft_hash, format_integers, join_fields

IND_LAYOUT = "ID, sex and label"
SNP_LAYOUT = "ID, chromosome, genetic position, position and two alleles"
BIM_SUFFIXES = ".bim", ".pedsnp", ".map"
SEXES = {"M": "1", "F": "2"}
NAMED_CODES = {str(number): name for number, name in EIGENSTRAT_CODES.items()}
PACKED_HEADER = re.compile(rb"(T?)GENO +(\d{1,12}) +(\d{1,12}) +([0-9a-fA-F]{1,8}) +([0-9a-fA-F]{1,8})")
MIN_RECORD_BYTES, MAX_MORGANS = 48, 100
"""Both are EIGENSOFT's."""
COMMENT = re.compile(rb"^[ \t]*(#|(Indiv|SNP)_ID\b)[^\r\n]*", re.MULTILINE)
MAX_IND_COLUMNS = 100


def read_triple(genotype_path: str, snp_path: str, ind_path: str, engine: Engine) -> Genotypes:
    """The three files of a smartpca parameter file, each of which may also be in PLINK's layout."""
    with unchanged(paths := [ind_path, snp_path, genotype_path]):
        return assemble(open_fileset(paths, engine), engine)


def open_fileset(paths: Sequence[str], engine: Engine) -> Fileset:
    ind, snp, geno = paths
    with open_stream(ind, engine) as stream:
        samples = ped.read_samples(stream) if ind.endswith(".ped") else _read_ind(stream)
    with open_stream(snp, engine) as stream:
        variants = plink.read_bim(stream, (4, 5, 6)) if snp.endswith(BIM_SUFFIXES) else _read_snp(stream)
    ignored = (samples.phenotype if samples.population is None else samples.population) == "Ignore"
    if geno.endswith(".ped"):
        return _read_ped(geno, _Shape(len(samples), len(variants), ind, snp), samples, variants, ignored, engine)
    shape, store = _Shape(len(samples), len(variants), ind, snp), FileBytes.at(geno)
    head = head_of(store, HEAD_BYTES)
    if header := PACKED_HEADER.match(head):
        calls = _packed_calls(store, header, shape, engine)
        for name, ids, stated in (ind, TextColumn.of(samples.iid), header[4]), (snp, variants.id, header[5]):
            if int(stated, 16) not in (0, eigensoft_hash(ids)):
                engine.journal.warn(
                    f"the IDs in {name} are not those that {geno} was written with. That is harmless if they were "
                    "renamed; if lines were moved, the results are wrong"
                )
    elif head.startswith(plink.BED_MAGIC[:2]):
        calls = plink.bed_calls(store, len(samples), len(variants), ind, snp, engine)
    else:
        with open_stream(geno, engine) as stream:
            calls = _text_calls(stream, shape)
    return Fileset(ind, samples, variants, calls, ignored)


@dataclass(frozen=True)
class _Shape:
    n_samples: int
    n_variants: int
    ind: str
    snp: str


def _read_ped(path: str, shape: _Shape, samples: Samples, variants: Variants, ignored: Mask, engine: Engine) -> Fileset:
    """EIGENSOFT counts the first allele of the variants' file, or else the commoner."""
    fileset = ped.read_ped(path, variants, shape.snp, engine)
    if len(fileset.samples) != shape.n_samples:
        raise PopstructError(f"{path} has {len(fileset.samples):,} samples, but {shape.ind} lists {shape.n_samples:,}")
    named, minor = strings_of(variants.allele1), strings_of(fileset.variants.allele1)
    return with_alleles_swapped(replace(fileset, samples=samples, ignored=ignored), (named == "0") | (named != minor))


def _without_comments(text: bytes) -> bytes:
    return COMMENT.sub(b"", text) if b"#" in text or b"_ID" in text[:HEAD_BYTES] else text


def _read_ind(stream: ByteStream) -> Samples:
    """Columns after the label are notes. The label serves as FID, so that it survives in a .fam."""
    text = _without_comments(stream.text(BYTES_PER_SAMPLE))
    fields = split_table(text, stream.name, "samples", range(3, MAX_IND_COLUMNS), IND_LAYOUT, stream.engine.resources)
    ids, sexes, labels = (column.tolist() for column in fields.columns[:3])
    if len(fields.columns) > 3 and not set(sexes) <= set("MFUmfu"):
        if len(fields.columns) < 6:
            raise PopstructError(f"{stream.name} has {len(fields.columns)} columns, and should have {IND_LAYOUT}")
        return plink.samples_of_fam(fields)
    samples = require_distinct(Samples.unrelated(["0"] * len(ids), ids, labels), fields.name, fields.line)
    return replace(samples, fid=strings(labels), sex=strings(SEXES.get(sex.upper(), "0") for sex in sexes))


def _read_snp(stream: ByteStream) -> Variants:
    resources = stream.engine.resources
    text = _without_comments(stream.text(BYTES_PER_VARIANT + 40))
    fields = split_table(text, stream.name, "variants", (4, 6, 7), SNP_LAYOUT, resources)
    ids, chromosome, _, position, *alleles = fields.columns[:6]
    alleles = list(map(_with_zero_for_unknown, alleles)) or [TextColumn.repeat("0", len(fields))] * 2
    variants = variants_of([chromosome, ids, _centimorgans(fields), position, *alleles], fields.place, resources)
    names = variants.contig_names
    # No other program knows these two codes. Beside an 89 they are plain numbers.
    if {"89", *NAMED_CODES.values()}.isdisjoint(names):
        variants = replace(variants, contig_names=tuple(NAMED_CODES.get(name, name) for name in names))
    return variants


def _with_zero_for_unknown(alleles: TextColumn) -> TextColumn:
    first_bytes = np.frombuffer(alleles.buffer, np.uint8)[alleles.spans >> LENGTH_BITS]
    if not ((first_bytes == ord("X")) & (alleles.lengths == 1)).any():
        return alleles
    own = join_fields([alleles])
    return TextColumn(own.buffer.replace(b"X", b"0"), own.spans)


def _centimorgans(fields: Fields) -> TextColumn:
    """The column is in Morgans, unless a value is too large for that."""
    column, values = fields.columns[2], np.empty(len(fields))
    for span in even_spans(len(fields), ROWS_PER_CHUNK):
        texts = join_fields([column.take(span)]).buffer.split()
        try:
            values[span] = list(map(float, unread := iter(texts)))
        except ValueError as error:
            row = span.start + len(texts) - 1 - length_hint(unread)
            raise PopstructError(
                f"{fields.place(row)}: the genetic position {column[row][:40]} is not a number"
            ) from error
    if not values.max() <= MAX_MORGANS:
        return column
    whole, millionths = np.divmod(np.rint(np.maximum(values, 0) * 1e8).astype(np.int64), 10**6)
    decimals = format_integers(millionths + 10**6)
    decimals = TextColumn(decimals.buffer, decimals.spans + (1 << LENGTH_BITS) - 1)
    return join_fields([format_integers(whole), decimals], ord("."))


@dataclass(frozen=True)
class GenoCalls:
    """The records of a GENO file, of which the first is the header."""

    store: ByteStore
    n_samples: int
    n_variants: int

    @property
    def in_files(self) -> bool:
        return in_files(self.store)

    def read(self, rows: Indices) -> Bytes:
        width = row_bytes(self.n_samples)
        record = max(width, MIN_RECORD_BYTES)
        packed = from_geno(read_rows(self.store, record, record, rows), width)
        packed[:, -1] &= last_byte_mask(self.n_samples)
        return packed


def _packed_calls(store: ByteStore, header: re.Match[bytes], shape: _Shape, engine: Engine) -> CallSource:
    n_samples, n_variants = shape.n_samples, shape.n_variants
    if (int(header[2]), int(header[3])) != (n_samples, n_variants):
        raise PopstructError(
            f"{store.name} has {int(header[2]):,} samples and {int(header[3]):,} variants, but {shape.ind} lists "
            f"{n_samples:,} and {shape.snp} lists {n_variants:,}; the three files do not belong together"
        )
    if header[1]:
        # Some writers give short records the least size of a GENO record.
        widths = row_bytes(n_variants), max(row_bytes(n_variants), MIN_RECORD_BYTES)
        sizes = [MIN_RECORD_BYTES + n_samples * width for width in widths]
    else:
        sizes = [max(row_bytes(n_samples), MIN_RECORD_BYTES) * (n_variants + 1)]
    if store.size not in sizes:
        raise PopstructError(
            f"{store.name} has {store.size:,} bytes, but its {n_samples:,} samples and {n_variants:,} variants need "
            f"{sizes[0]:,}; it is cut short or damaged"
        )
    if not header[1]:
        return GenoCalls(store, n_samples, n_variants)
    width = widths[sizes.index(store.size)]
    return transposed_calls(store, MIN_RECORD_BYTES, width, n_samples, n_variants, engine, from_geno)


def _text_calls(stream: ByteStream, shape: _Shape) -> CallSource:
    head, n_samples = stream.peek(HEAD_BYTES), shape.n_samples
    if not re.match(rb"\s*[0129]+[ \t]*([\r\n]|$)|\s*[0129]{4}", head[text_start(head) :]):
        raise PopstructError(
            f"{stream.name} is not EIGENSTRAT text (a digit for each sample on a line), GENO, TGENO or a .bed; it "
            f"looks like {looks_like(head)}. convertf turns unpacked ANCESTRYMAP files into one of these"
        )
    stream.read(text_start(head))
    spool = Spool(stream.name, stream.engine.resources, shape.n_variants * row_bytes(n_samples))
    n_lines = n_rows = 0
    for text in stream.whole_lines():
        fields = split_rows(text, 0, 1, stream.name, "the calls should have no separators", n_lines)
        lines = fields.columns[0]
        if len(wrong := np.flatnonzero(lines.lengths != n_samples)):
            place, width = fields.place(wrong[0]), lines.lengths[wrong[0]]
            raise PopstructError(f"{place}: {width:,} calls, but {shape.ind} lists {n_samples:,} samples")
        copies, bad_row = parse_digits(lines, n_samples)
        if bad_row >= 0:
            raise PopstructError(f"{fields.place(bad_row)}: {lines[bad_row].lstrip('0129')[0]!r} is not 0, 1, 2 or 9")
        n_lines, n_rows = n_lines + count_line_ends(text), n_rows + len(lines)
        if n_rows <= shape.n_variants:
            spool.append(pack(copies).reshape(-1).data)
    if n_rows != shape.n_variants:
        raise PopstructError(f"{stream.name} has {n_rows:,} rows, but {shape.snp} lists {shape.n_variants:,} variants")
    return stored_calls(spool, 0, n_samples, n_rows)
