"""A choice of the rows of a table. Filters leave a `RowSet`, at two bits a row; any other choice is an array."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Indices, Mask

PART = 2**18
"""Variants that are worked on at a time, where all at once would take memory in step with the input."""
Choice = Indices | Mask | slice


def even_spans(count: int, size: int = PART) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class RowSet:
    """Indexing it gives what indexing the array of its rows, in ascending order, would."""

    def __init__(self, bits: Bytes, size: int) -> None:
        """`bits` are in whole words, with room for a bit at `size`, which is the length of the table."""
        self.size, self._words = size, bits.view(np.uint64)
        self._before = np.append(0, np.cumsum(np.bitwise_count(self._words), dtype=np.int64))
        self._count = int(self._before[-1])

    @classmethod
    def whole(cls, size: int) -> "RowSet":
        bits = np.zeros(size // 64 * 8 + 8, np.uint8)
        bits[: size // 8], bits[size // 8] = 0xFF, (1 << size % 8) - 1
        return cls(bits, size)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._words.nbytes + self._before.nbytes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Indices:
        return self[:]

    def __getitem__(self, which: Choice) -> Indices:
        if isinstance(which, slice):
            start, stop, step = which.indices(len(self))
            return self._between(start, stop) if step == 1 else self._at(np.arange(start, stop, step))
        return self.where(which)[:] if _is_mask(which) else self._at(np.asarray(which, np.int64))

    def where(self, mask: NDArray[Any]) -> "RowSet":
        if len(mask) != len(self):
            raise IndexError("the mask does not have an entry for each row")
        bits = np.empty(self._words.nbytes, np.uint8)
        for words, places, flags in self._parts():
            if places.stop - places.start == len(flags):
                flags = mask[places]
            else:
                flags[np.flatnonzero(flags)] = mask[places]
            bits[8 * words.start : 8 * words.stop] = np.packbits(flags, bitorder="little")
        return RowSet(bits, self.size)

    def within(self, other: "RowSet") -> Mask:
        """Which of these rows another set from the same table has too."""
        found = np.empty(len(self), np.bool_)
        for words, places, flags in self._parts():
            theirs = other._flags(words)
            found[places] = theirs if places.stop - places.start == len(flags) else theirs[np.flatnonzero(flags)]
        return found

    def searchsorted(self, values: Indices) -> Indices:
        """How many of the rows are below each value."""
        word, bit = np.divmod(np.minimum(values, self.size), 64)
        lower = (np.uint64(1) << bit.astype(np.uint64)) - np.uint64(1)
        return np.asarray(self._before[word] + np.bitwise_count(self._words[word] & lower))

    def _flags(self, words: slice) -> Mask:
        return np.unpackbits(self._words[words].view(np.uint8), bitorder="little").view(np.bool_)

    def _parts(self) -> Iterator[tuple[slice, slice, Mask]]:
        for words in even_spans(len(self._words), PART // 64):
            yield words, slice(int(self._before[words.start]), int(self._before[words.stop])), self._flags(words)

    def _between(self, start: int, stop: int) -> Indices:
        if len(self) == self.size or start >= stop:
            return np.arange(start, stop)
        first, last = (self._before.searchsorted((start, stop - 1), "right") - 1).tolist()
        rows = np.flatnonzero(self._flags(slice(first, last + 1)))[start - self._before[first] :][: stop - start]
        rows += 64 * first
        return rows

    def _at(self, places: Indices) -> Indices:
        if 8 * places.size > len(self):
            return self[:][places]
        if places.size and not -len(self) <= places.min() <= places.max() < len(self):
            raise IndexError("a place is beyond the rows")
        places = places % max(len(self), 1)
        if len(self) == self.size:
            return places
        word = self._before.searchsorted(places, "right") - 1
        rows, rest, bits = 64 * word, places - self._before[word], self._words[word]
        for half in 32, 16, 8, 4, 2, 1:  # a binary search for the bit that has `rest` others below it
            lower = np.bitwise_count(bits & np.uint64((1 << half) - 1))
            above = rest >= lower
            rows, rest, bits = rows + half * above, rest - lower * above, bits >> np.uint64(half) * above
        return rows


Rows = RowSet | Indices


def _is_mask(which: Choice) -> bool:
    return not isinstance(which, slice) and np.asarray(which).dtype == np.bool_


def take_rows(rows: Rows, which: Choice) -> Rows:
    return rows.where(np.asarray(which)) if isinstance(rows, RowSet) and _is_mask(which) else rows[which]


def rows_among(rows: Rows, others: Rows) -> Mask:
    """Which of `rows` are among other rows of the same table."""
    if isinstance(rows, RowSet):
        if isinstance(others, RowSet):
            return rows.within(others)
        found = np.zeros(len(rows), np.bool_)
        found[others if len(rows) == rows.size else rows.searchsorted(others[rows_among(others, rows)])] = True
        return found
    if isinstance(others, RowSet):
        return others.searchsorted(rows + 1) > others.searchsorted(rows)
    return np.isin(rows, others)


def places_among(rows: Rows, wanted: Indices) -> Indices:
    """Where each of the `wanted` rows is in `rows`."""
    if not rows_among(wanted, rows).all():
        raise ValueError("an index is not in this selection")
    if isinstance(rows, RowSet):
        return rows.searchsorted(wanted)
    order = np.argsort(rows, kind="stable")
    return order[rows[order].searchsorted(wanted)]
