"""Reading back the tables that commands write."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Strings
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import LENGTH_BITS, TextColumn, decode, encode
from popstruct_cli.formats.genotypes.fields import text_start
from popstruct_cli.formats.io.byte_stream import CHUNK_BYTES
from popstruct_cli.formats.lists.user_table import Row
from popstruct_cli.kernels.parse.numbers import parse_short_decimals

MAX_MAGNITUDE = 1e100
"""So that squares and their sums stay finite."""


class ResultTable:
    def __init__(self, path: str, rows: Sequence[Row] = ()) -> None:
        """From the file, or from the `rows` of one that may have been through a spreadsheet."""
        self.path, self._rows = path, rows
        self.header = decode(next(self._chunks())).rstrip("\n").removeprefix("#").split("\t")

    @property
    def pc_columns(self) -> list[str]:
        if not (names := [name for name in self.header if re.fullmatch(r"PC\d+", name)]):
            raise self._lacks("PC1")
        return names

    @property
    def rough_rows(self) -> int:
        """From the size of the file and the length of its first rows."""
        with open(self.path, "rb") as file:
            lines = file.readlines(2**16)
        return len(lines) * os.path.getsize(self.path) // max(sum(map(len, lines)), 1)

    def column(self, name: str) -> Floats:
        return self.read(numbers=[name])[1][:, 0]

    def read(self, texts: Sequence[str] = (), numbers: Sequence[str] = ()) -> tuple[dict[str, Strings], Floats]:
        """The text columns by name, and the numeric ones as an array of shape (rows, columns), with NaN for NA."""
        cells: dict[str, list[str]] = {name: [] for name in texts}
        shared: dict[str, str] = {}  # one object for each FID or chromosome, not one for each row
        blocks = []
        for columns, values in self.parts(texts, numbers):
            blocks.append(values)
            for name, column in zip(texts, columns, strict=True):
                cells[name] += [shared.setdefault(cell, cell) for cell in column.tolist()]
            shared.clear()
        if not blocks:
            raise PopstructError(f"{self.path} has a header and no rows")
        return {name: strings(column) for name, column in cells.items()}, np.vstack(blocks)

    def parts(self, texts: Sequence[str], numbers: Sequence[str]) -> Iterator[tuple[list[TextColumn], Floats]]:
        """As `read`, some rows at a time, and with no Python object for a cell."""
        if absent := [name for name in (*texts, *numbers) if name not in self.header]:
            raise self._lacks(absent[0])
        places, done = [self.header.index(name) for name in numbers], 1
        for chunk in islice(self._chunks(), 1, None):
            spans, rows, done = self._split(chunk, done)
            if len(rows):
                columns = [TextColumn(chunk, spans[:, self.header.index(name)]) for name in texts]
                yield columns, self._numbers(chunk, spans, places, rows)

    def _chunks(self) -> Iterator[bytes]:
        """The header, then whole lines that each end with a line feed."""
        given = encode("".join("\t".join(row.fields).replace("\n", " ") + "\n" for row in self._rows))
        with io.BytesIO(given) if given else open(self.path, "rb") as file:
            chunk = file.readline()
            chunk = chunk[text_start(chunk) :] or b"\n"
            while chunk:
                yield (chunk.replace(b"\r", b"") if b"\r" in chunk else chunk) + b"\n" * (not chunk.endswith(b"\n"))
                chunk = file.read(CHUNK_BYTES) + file.readline()

    def _split(self, chunk: bytes, first_row: int) -> tuple[Indices, Indices, int]:
        """The spans of the cells of the rows that are not blank, the numbers of those rows, and of the next."""
        view = np.frombuffer(chunk, np.uint8)
        ends = np.flatnonzero((view == ord("\t")) | (view == ord("\n")))
        starts = np.append(0, ends[:-1] + 1)
        last_cells = np.flatnonzero(view[ends] == ord("\n"))
        widths = np.diff(last_cells, prepend=-1)
        filled = np.diff(ends[last_cells], prepend=-1) > widths
        for row in np.flatnonzero(filled & (widths != len(self.header))):
            if chunk[starts[last_cells[row] + 1 - widths[row]] : ends[last_cells[row]]].strip():
                fault = f"{widths[row]} cells under a header of {len(self.header)}; is it cut short?"
                raise PopstructError(f"{self._place(first_row + row)}: {fault}")
            filled[row] = False
        spans = (starts << LENGTH_BITS | ends - starts)[np.repeat(filled, widths)]
        return spans.reshape(-1, len(self.header)), first_row + np.flatnonzero(filled), first_row + len(filled)

    def _numbers(self, chunk: bytes, spans: Indices, places: list[int], rows: Indices) -> Floats:
        cells = TextColumn(chunk, spans[:, places].ravel())
        values = parse_short_decimals(cells)
        others = np.flatnonzero(np.isnan(values))
        for at, cell in zip(others.tolist(), cells.take(others).tolist(), strict=True):
            values[at] = np.nan if cell == "NA" else finite_number(cell, self._place(rows[at // len(places)]))
        return values.reshape(len(rows), len(places))

    def _place(self, row: int | np.integer) -> str:
        return f"{self.path}, line {self._rows[int(row)].line if self._rows else row + 1}"

    def _lacks(self, name: str) -> PopstructError:
        return PopstructError(f"{self.path}, line 1: no column {name}; give the table as popstruct wrote it, with tabs")


def finite_number(cell: str, place: str) -> float:
    with suppress(ValueError):
        if abs(value := float(cell)) < MAX_MAGNITUDE and "_" not in cell:
            return value
    raise PopstructError(f"{place}: {cell[:40]!r} is not a finite number with a decimal point")


def read_scores(path: str, most_pcs: int | None = None) -> tuple[Samples, Floats]:
    """An .eigenvec.tsv or .projected.tsv, with the labels that were saved beside it."""
    table = ResultTable(path)
    ids, scores = table.read(["FID", "IID"], table.pc_columns[:most_pcs])
    labels = None
    if os.path.isfile(labels_file(path)):
        saved = ResultTable(labels_file(path)).read(["FID", "IID", "population"])[0]
        by_id = {(fid, iid): label for fid, iid, label in zip(*saved.values(), strict=True)}
        labels = [by_id.get(key, "") for key in zip(ids["FID"], ids["IID"], strict=True)]
    return Samples.unrelated(ids["FID"], ids["IID"], labels), scores


def labels_file(scores_file: str) -> str:
    """Labels are not a column of the scores, since programs that take those as covariates would take them too."""
    return scores_file.removesuffix(".tsv") + ".labels.tsv"
