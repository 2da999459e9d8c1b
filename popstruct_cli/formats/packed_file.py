"""Rows of packed calls, read from a file or a spooled stream as they are needed."""

import os
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.calls import last_byte_mask, row_bytes
from popstruct_cli.core.errors import PopstructError

GAP_BYTES = 2**15
"""Reading over a gap this long costs less than another read."""
READ_BYTES = 2**22


class ByteStore(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    def read_at(self, offset: int, count: int) -> Bytes:
        """Exactly `count` bytes, which the caller must not change."""
        ...


def read_exactly(descriptor: int, name: str, offset: int, count: int) -> Bytes:
    # Not a memory map, which counts against ulimit -v and is slow on network file systems.
    buffer, filled = np.empty(count, np.uint8), 0
    while filled < count:
        received = os.preadv(descriptor, [buffer[filled:].data], offset + filled)
        if not received:
            raise PopstructError(f"{name} ends at byte {offset + filled:,}; it was cut short or changed during the run")
        filled += received
    return buffer


@dataclass(frozen=True)
class FileBytes:
    """A file that is opened for each read, so that other processes can be handed it."""

    name: str
    path: str
    size: int

    @classmethod
    def at(cls, name: str) -> "FileBytes":
        return cls(name, os.path.abspath(name), os.path.getsize(name))

    def read_at(self, offset: int, count: int) -> Bytes:
        with open(self.path, "rb", buffering=0) as file:
            return read_exactly(file.fileno(), self.name, offset, count)


@dataclass(frozen=True)
class StoreSlice:
    """Part of a store, such as one member of an archive."""

    name: str
    store: ByteStore
    offset: int
    size: int

    def read_at(self, offset: int, count: int) -> Bytes:
        return self.store.read_at(self.offset + offset, count)


def read_rows(store: ByteStore, offset: int, width: int, rows: Indices) -> Bytes:
    """The given rows of a table of bytes that starts at `offset`, in as few reads as pay."""
    if len(rows) and (np.diff(rows) == 1).all():
        return store.read_at(offset + int(rows[0]) * width, len(rows) * width).reshape(-1, width)
    order = np.argsort(rows, kind="stable")
    ascending = rows[order]
    apart = (np.diff(ascending) * width > GAP_BYTES) | (np.diff(ascending * width // READ_BYTES) > 0)
    gathered = np.empty((len(rows), width), np.uint8)
    for places in np.split(order, np.flatnonzero(apart) + 1) if len(rows) else ():
        first, last = int(rows[places[0]]), int(rows[places[-1]])
        stretch = store.read_at(offset + first * width, (last + 1 - first) * width).reshape(-1, width)
        gathered[places] = stretch.take(rows[places] - first, axis=0)
    return gathered


@dataclass(frozen=True)
class StoredCalls:
    """Variant-major rows in the packing of a .bed."""

    store: ByteStore
    offset: int
    n_samples: int
    n_variants: int

    def read(self, rows: Indices) -> Bytes:
        packed = read_rows(self.store, self.offset, row_bytes(self.n_samples), rows)
        mask = last_byte_mask(self.n_samples)
        if mask != 0xFF and (packed[:, -1] > mask).any():
            packed = packed.copy()
            packed[:, -1] &= mask
        return packed
