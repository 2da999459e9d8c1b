"""The variant table of an input, spooled in pages from which one column can be fetched for any choice of rows."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Indices
from popstruct_cli.core.rows import PART, Rows, RowSet
from popstruct_cli.core.text import LENGTH_BITS, TextColumn
from popstruct_cli.core.variants import TEXT_COLUMNS, Variants, contig_key
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.kernels.parse.text import join_fields

MEMORY_SHARE = 1 / 32
"""Of the free memory, that the pages may take. They are read seldom, and quickly enough from a file."""


@dataclass(frozen=True)
class Page:
    """Consecutive variants. A column is an array of the narrowest type; for text, of lengths, and then the text."""

    contigs: NDArray[np.int32]
    bounds: Indices
    """See `Variants.runs`."""
    columns: dict[str, tuple[Array, bytes]]

    @classmethod
    def of(cls, variants: Variants) -> "Page":
        columns = {"position": (_narrowed(variants.position), b"")}
        for name in TEXT_COLUMNS:
            column = getattr(variants, name)
            columns[name] = _narrowed(column.lengths), join_fields([column]).buffer
        return cls(*variants.runs, columns)


def _narrowed(values: Indices) -> Array:
    return values.astype(np.min_scalar_type(-1 - max(values.max(initial=0), -values.min(initial=0))))


class SiteWriter:
    def __init__(self, name: str, resources: Resources) -> None:
        self.count, self._resources = 0, resources
        self._spool = Spool(f"the variants of {name}", resources, share=MEMORY_SHARE)
        self._contigs: dict[str, tuple[int, str]] = {}
        self._runs: list[tuple[NDArray[np.int32], Indices]] = []
        self._starts: list[int] = []
        self._places: dict[str, list[tuple[int, np.dtype[Any]]]] = {name: [] for name in ("position", *TEXT_COLUMNS)}
        self._sizes = dict.fromkeys(self._places, 0)

    def add(self, variants: Variants) -> None:
        self.add_pages(variants.contig_names, map(Page.of, variants.parts()))

    def add_pages(self, contig_names: tuple[str, ...], pages: Iterable[Page]) -> None:
        known = self._contigs
        numbers = np.array(
            [known.setdefault(contig_key(name), (len(known), name))[0] for name in contig_names], np.int32
        )
        for page in pages:
            self._starts.append(self.count)
            self._runs.append((numbers[page.contigs], self.count + page.bounds[:-1]))
            self.count += int(page.bounds[-1])
            for name, (values, text) in page.columns.items():
                self._places[name].append((self._spool.size, values.dtype))
                self._sizes[name] += 8 * len(values) + len(text)
                self._spool.append(values.data)
                self._spool.append(text)

    def variants(self) -> Variants:
        contigs, starts = map(np.concatenate, zip(*self._runs, strict=True))
        changes = np.diff(contigs, prepend=-1) != 0
        store = PagedSites(
            self._spool,
            np.array([*self._starts, self.count]),
            self._places,
            {name: size / self.count for name, size in self._sizes.items()} | {"contig": 4},
            contigs[changes],
            np.append(starts[changes], self.count),
            self._resources,
        )
        return Variants(tuple(name for _, name in self._contigs.values()), RowSet.whole(self.count), store, {})


@dataclass(frozen=True, eq=False)
class PagedSites:
    spool: Spool
    page_bounds: Indices
    places: dict[str, list[tuple[int, np.dtype[Any]]]]
    """By column, where it starts on each page and its type."""
    sizes: dict[str, float]
    """By column, the mean bytes of a row once it is fetched."""
    run_contigs: NDArray[np.int32]
    run_bounds: Indices
    resources: Resources

    @property
    def row_bytes(self) -> float:
        return sum(self.sizes.values())

    def runs(self, rows: Rows) -> tuple[NDArray[np.int32], Indices]:
        """For rows in ascending order, as are those of the other methods but `fetch`."""
        runs, bounds = _cut(self.run_bounds, rows)
        contigs = self.run_contigs[runs]
        new = np.diff(contigs, prepend=-1) != 0  # what stood between two runs of one contig may have been dropped
        return contigs[new], np.append(bounds[:-1][new], bounds[-1])

    def fetch(self, name: str, rows: Rows) -> Any:
        """A large column is in the ledger for as long as it lives."""
        size, large = self.sizes[name] * len(rows), len(rows) > PART
        if large:
            self.resources.require(size, f"the {name} column of {len(rows):,} variants")
        if isinstance(rows, RowSet) or (rows[1:] >= rows[:-1]).all():
            column = self._column(name, rows)
        else:
            order = np.argsort(rows)
            places, column = np.empty_like(order), self._column(name, rows[order])
            places[order] = np.arange(len(order))
            column = column.take(places)
        if large:
            self.resources.enter(column, size)
        return column

    def _column(self, name: str, rows: Rows) -> Array | TextColumn:
        if name == "contig":
            contigs, bounds = self.runs(rows)
            return np.repeat(contigs, np.diff(bounds))
        pages, bounds = _cut(self.page_bounds, rows)
        values, text = np.empty(len(rows), np.int64), io.BytesIO()
        for page, (start, stop) in zip(pages.tolist(), pairwise(bounds.tolist()), strict=True):
            (offset, dtype), (first, end) = self.places[name][page], self.page_bounds[page : page + 2].tolist()
            stored, wanted = (
                self.spool.read_at(offset, (end - first) * dtype.itemsize).view(dtype),
                rows[start:stop] - first,
            )
            if name in TEXT_COLUMNS:
                column = self._text(offset + stored.nbytes, stored, wanted)
                np.add(column.spans, text.tell() << LENGTH_BITS, out=values[start:stop])
                text.write(column.buffer)
            else:
                values[start:stop] = stored[wanted]
        return TextColumn(text.getvalue(), values) if name in TEXT_COLUMNS else values

    def _text(self, offset: int, lengths: Array, wanted: Indices) -> TextColumn:
        first, stop = int(wanted[0]), int(wanted[-1]) + 1
        offset, lengths = offset + first + int(lengths[:first].sum()), lengths[first:stop].astype(np.int64)
        ends = np.cumsum(lengths + 1)
        wanted, buffer = wanted - first, self.spool.read_at(offset, int(ends[-1])).tobytes()
        lengths = lengths[wanted]
        column = TextColumn(buffer, ends[wanted] - lengths - 1 << LENGTH_BITS | lengths)
        return column if len(wanted) >= len(ends) else join_fields([column])


def _cut(bounds: Indices, rows: Rows) -> tuple[Indices, Indices]:
    """Which stretches between `bounds` have any of the rows; and where in `rows` each starts, and the last ends."""
    if not len(rows):
        return np.empty(0, np.int64), np.zeros(1, np.int64)
    first, last = bounds.searchsorted([rows[:1][0], rows[-1:][0]], "right")
    places = rows.searchsorted(bounds[first - 1 : last + 1])
    used = np.flatnonzero(np.diff(places))
    return used + first - 1, np.append(places[used], len(rows))
