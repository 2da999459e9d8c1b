"""The sample and variant tables of every format: from text in columns to checked tables."""

import codecs
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from popstruct_cli.core.arrays import Indices, Strings
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn, decode
from popstruct_cli.core.variants import Variants, number_contigs
from popstruct_cli.core.wording import counted, size_text
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.genotypes.limits import MAX_POSITION, require_count
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.site_store import SiteWriter
from popstruct_cli.formats.io.byte_stream import CHUNK_BYTES
from popstruct_cli.kernels.parse.text import (
    NOT_AN_INTEGER,
    count_line_ends,
    join_fields,
    parse_integers,
    run_starts,
    split_fields,
)

BYTES_PER_SAMPLE, BYTES_PER_VARIANT, BYTES_PER_CONTIG = 600, 80, 400
"""Estimates of what a row of each table takes while it is built, beside its text."""
LINE = re.compile(rb"[\x00-\x20]*+([^\r\n]*)")
"""The next line that is not blank."""
FIELD = re.compile(rb"[^\x00-\x20]+")
NUMBER = re.compile(r"[+-]?(?!\d{1,3}\.\d{3}$)\d{1,20}(\.\d{0,20})?([eE][+-]?\d{1,2})?", re.ASCII)
"""Not 1.000, which could be a thousand."""
QUOTE = ord('"')

Place = Callable[[int], str]
"""From a row to the words that say where it is, such as "x.bim, line 3"."""


def line_at(text: bytes, offset: int) -> int:
    return 1 + count_line_ends(text, offset)


def line_from(text: bytes, start: int) -> tuple[bytes, int]:
    """The first line from `start` on that is not blank, and where it ends."""
    match = LINE.match(text, start)
    assert match
    return match[1], match.end()


def text_start(text: bytes) -> int:
    return len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)


def count_fields(line: bytes) -> int:
    return sum(1 for _ in FIELD.finditer(line, 0, 2**20))


@dataclass(frozen=True)
class Fields:
    """Columns that are spans of the text of a file, or of a piece of it that follows `lines_before` lines."""

    name: str
    columns: list[TextColumn]
    lines_before: int = 0

    def __len__(self) -> int:
        return len(self.columns[0])

    def line(self, row: int) -> int:
        return self.lines_before + line_at(self.columns[0].buffer, int(self.columns[0].spans[row]) >> LENGTH_BITS)

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.line(row)}"


@dataclass(frozen=True)
class Layout:
    """What the first row of a table says of the others."""

    name: str
    start: int
    """Past the comments and titles."""
    width: int
    quoted: bool
    expected: str

    @classmethod
    def of(cls, text: bytes, name: str, widths: Collection[int], layout: str) -> "Layout | None":
        """None if `text` has no row. It must have one of `widths` columns, which `layout` names for messages."""
        start = text_start(text)
        first, end = line_from(text, start)
        while re.match(rb'#[#\s]|#$|["#]?(FID"?\s+"?IID|CHR(OM)?"?\s+"?(SNP|ID))\b', first, re.IGNORECASE):
            start, (first, end) = end, line_from(text, end)
        if not first:
            return None
        if (width := count_fields(first)) not in widths or text.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise PopstructError(
                f"{name}, line {line_at(text, end)}: {counted(width, 'column')}, where spaces or tabs should separate "
                f"{layout}; the file looks like {looks_like(text[:HEAD_BYTES])}"
            )
        return cls(name, start, width, QUOTE in first, f"line {line_at(text, end)} has {width}: {layout}")

    def split(self, text: bytes, lines_before: int = 0) -> Fields:
        fields = split_rows(text, 0 if lines_before else self.start, self.width, self.name, self.expected, lines_before)
        return replace(fields, columns=list(map(_unquoted, fields.columns))) if self.quoted else fields


def split_table(
    text: bytes, name: str, kind: str, widths: Collection[int], layout: str, resources: Resources
) -> Fields:
    """A whole table of "samples" or "variants"."""
    found = Layout.of(text, name, widths, layout)
    resources.require(BYTES_PER_VARIANT * count_line_ends(text), f"reading {name}")
    fields = found.split(text) if found else Fields(name, [TextColumn.of([])])
    require_count(len(fields), kind, name)
    if kind == "samples":
        resources.require(BYTES_PER_SAMPLE * len(fields), f"reading {name}")
    return fields


def split_rows(
    text: bytes, start: int, width: int, name: str, expected: str, lines_before: int = 0, or_more: bool = False
) -> Fields:
    columns, bad_offset = split_fields(text, start, width, or_more)
    if bad_offset >= 0:
        line = line_from(text, bad_offset)[0]
        fault = f"{counted(count_fields(line), 'column')}, but {expected}"
        if len(line) > MAX_FIELD_BYTES:
            fault = f"a field is longer than the limit of {size_text(MAX_FIELD_BYTES)}"
        raise PopstructError(f"{name}, line {lines_before + line_at(text, bad_offset)}: {fault}")
    return Fields(name, columns, lines_before)


def _unquoted(column: TextColumn) -> TextColumn:
    """R's write.table puts quotes round text unless told not to."""
    text, starts, lengths = np.frombuffer(column.buffer, np.uint8), column.spans >> LENGTH_BITS, column.lengths
    quoted = (lengths > 2) & (text[starts] == QUOTE) & (text[starts + lengths - 1] == QUOTE)
    return TextColumn(column.buffer, column.spans + quoted * ((1 << LENGTH_BITS) - 2))


def strings_of(column: TextColumn) -> Strings:
    """For fields without line ends. One split is far quicker than a slice for each."""
    return strings(decode(join_fields([column]).buffer).split("\n")[:-1])


def require_distinct(samples: Samples, name: str, number: Callable[[int], int], unit: str = "lines") -> Samples:
    """`number` gives the line, or other `unit`, that a sample is on."""
    if len(set(samples.iid)) < len(samples):
        first_rows: dict[tuple[str, str], int] = {}
        for row, pair in enumerate(zip(samples.fid, samples.iid, strict=True)):
            if (first := first_rows.setdefault(pair, row)) != row:
                raise PopstructError(
                    f"{name}, {unit} {number(first)} and {number(row)}: the sample {pair[0]} {pair[1]} is there "
                    "twice; give each sample its own ID"
                )
    return samples


def parse_positions(column: TextColumn, place: Place) -> Indices:
    """Whole numbers, also as R and spreadsheets write them: 1e+05."""
    positions = parse_integers(column)
    if len(positions) and (positions.min() < -MAX_POSITION or positions.max() > MAX_POSITION):
        for row in np.flatnonzero((positions == NOT_AN_INTEGER) | (np.abs(positions) > MAX_POSITION)).tolist():
            value = Decimal(text) if NUMBER.fullmatch(text := column[row]) else None
            if value is None or abs(value) > MAX_POSITION or value != int(value):
                raise PopstructError(
                    f"{place(row)}: the position {text[:40]} is not a whole number of at most {MAX_POSITION:,}, "
                    "written without separators"
                )
            positions[row] = int(value)
    return positions


def variants_of(columns: Sequence[TextColumn], place: Place, resources: Resources) -> Variants:
    """From columns in the order of a .bim."""
    chromosome, ids, centimorgans, position, allele1, allele2 = columns
    starts = run_starts(chromosome)
    resources.require(BYTES_PER_CONTIG * len(starts), "the table of contigs")
    names, numbers = number_contigs(chromosome.take(starts).tolist())
    contig = np.repeat(numbers, np.diff(starts, append=len(chromosome)))
    return Variants.of(names, contig, parse_positions(position, place), ids, centimorgans, allele1, allele2)


class SiteText:
    """Gathers a .bim from a file that is mostly other things, and stores it a page at a time."""

    BLANKS = bytes(byte if byte > 32 or byte in b"\t\n" else ord("_") for byte in range(256))

    def __init__(self, name: str, resources: Resources) -> None:
        self.name, self.resources = name, resources
        self.count, self._text, self._writer = 0, io.BytesIO(), SiteWriter(name, resources)

    def add(self, columns: Sequence[TextColumn], place: Place) -> None:
        parse_positions(columns[3], place)
        self._text.write(join_fields(columns).buffer.translate(self.BLANKS))
        self.count += len(columns[0])
        if self._text.tell() > CHUNK_BYTES // 2:
            self._store()

    def variants(self) -> Variants:
        self._store()
        return self._writer.variants()

    def _store(self) -> None:
        require_count(self.count, "variants", self.name)
        columns, bad_offset = split_fields(self._text.getvalue(), 0, 6)
        if bad_offset >= 0 or len(columns[0]) != self.count - self._writer.count:
            raise PopstructError(f"{self.name} has an ID or allele that is empty or holds a tab or a line end")
        self._writer.add(variants_of(columns, lambda row: self.name, self.resources))
        self._text = io.BytesIO()
