"""Packed genotype calls: where they are stored, and views of them.

The packing is that of a .bed. A variant is a row of ceil(samples / 4) bytes. Each byte fills from its low bits
up, and the bits past the last sample are zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.estimates import CellBlock, Cells, Kind
from popstruct_cli.core.rows import Rows

TWO_COPIES, MISSING, ONE_COPY, NO_COPIES = range(4)
"""The two-bit codes, by copies of allele 1."""

COPIES_BY_CODE = np.array([2, -1, 1, 0], np.int8)


def row_bytes(n_samples: int) -> int:
    return (n_samples + 3) // 4


def last_byte_mask(n_samples: int) -> int:
    """The bits of a row's last byte that hold calls."""
    return 0xFF >> 2 * (-n_samples % 4)


class CallSource(Protocol):
    """Stored or generated calls. `read` is called from several threads at once."""

    @property
    def n_samples(self) -> int: ...

    @property
    def n_variants(self) -> int: ...

    def read(self, rows: Indices) -> Bytes:
        """The given variants, in the given order, as a C-contiguous array that the caller must not change."""
        ...


def in_files(source: object) -> bool:
    """Whether other machines could read the source. One that they could has a true attribute `in_files`."""
    return bool(getattr(source, "in_files", False))


def kind_of(source: object) -> Kind | None:
    """A source with an attribute `kind` has rows of cells, as in `estimates`, in place of packed calls."""
    return getattr(source, "kind", None)


def stored_bytes(source: CallSource, n_samples: int | None = None) -> int:
    """Of one variant, for all of the source's samples or for so many."""
    count = source.n_samples if n_samples is None else n_samples
    return 2 * count if kind_of(source) else row_bytes(count)


@dataclass(frozen=True)
class CallsInMemory:
    packed: Bytes
    n_samples: int
    kind: Kind | None = None

    @property
    def n_variants(self) -> int:
        return len(self.packed)

    def read(self, rows: Indices) -> Bytes:
        if len(rows) and (np.diff(rows) == 1).all():
            return self.packed[rows[0] : rows[-1] + 1]
        return self.packed.take(rows, axis=0)


@dataclass(frozen=True)
class ChainedCalls:
    """Sources with the same samples, one after another."""

    parts: Sequence[CallSource]

    @property
    def n_samples(self) -> int:
        return self.parts[0].n_samples

    @property
    def n_variants(self) -> int:
        return sum(part.n_variants for part in self.parts)

    @property
    def in_files(self) -> bool:
        return all(map(in_files, self.parts))

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.parts[0])

    def read(self, rows: Indices) -> Bytes:
        starts = np.cumsum([0] + [part.n_variants for part in self.parts])
        owners = np.searchsorted(starts, rows, side="right") - 1
        packed = np.empty((len(rows), stored_bytes(self)), np.uint8)
        for owner in set(owners.tolist()):
            owned = owners == owner
            packed[owned] = self.parts[owner].read(rows[owned] - starts[owner])
        return packed


@dataclass(frozen=True)
class CallView:
    """A choice of variants (rows) and samples (columns) of a source. The engine reads it."""

    source: CallSource
    rows: Rows
    columns: Indices


@dataclass(frozen=True)
class Block:
    """Consecutive variants of a view, with only its samples: what a pass works on."""

    packed: Bytes
    n_samples: int
    start: int

    def __len__(self) -> int:
        return len(self.packed)

    @property
    def span(self) -> slice:
        """This block's part of an array with an entry per variant."""
        return slice(self.start, self.start + len(self.packed))

    def part(self, start: int, stop: int) -> "Block":
        return Block(self.packed[start:stop], self.n_samples, self.start + start)


def cells_of(block: Block) -> Cells:
    """Of a block of dosages or likelihoods."""
    return cast(CellBlock, block).cells


@dataclass(frozen=True)
class DerivedCalls:
    """The base of a source that changes another's calls as it reads them."""

    source: CallSource

    @property
    def n_samples(self) -> int:
        return self.source.n_samples

    @property
    def n_variants(self) -> int:
        return self.source.n_variants

    @property
    def in_files(self) -> bool:
        return in_files(self.source)


@dataclass(frozen=True)
class ReorderedCalls(DerivedCalls):
    order: Indices
    """The source's row of each variant."""

    @property
    def n_variants(self) -> int:
        return len(self.order)

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.source)

    def read(self, rows: Indices) -> Bytes:
        return self.source.read(self.order[rows])
