"""Rows of packed calls, read from a file or a spooled stream as they are needed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.calls import CallsInMemory, CallSource, in_files, last_byte_mask, row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.estimates import Kind
from popstruct_cli.formats.io.stamps import Stamp

GAP_BYTES = 2**15
"""Reading over a gap this long is taken to cost less than another read. This and the next are round figures."""
READ_BYTES, FIRST_LOOK_BYTES = 2**22, 2**18


class ByteStore(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    def read_at(self, offset: int, count: int) -> Bytes:
        """Exactly `count` bytes, which the caller must not change."""
        ...


def read_exactly(descriptor: int, name: str, offset: int, count: int) -> Bytes:
    # Mapping the file would use up address space, which clusters limit, and would fault page by page over NFS.
    _fill(descriptor, name, offset, (buffer := np.empty(count, np.uint8)).data)
    return buffer


def _fill(descriptor: int, name: str, offset: int, buffer: memoryview) -> None:
    filled = 0
    while filled < len(buffer):
        received = os.preadv(descriptor, [buffer[filled:]], offset + filled)
        if not received:
            raise PopstructError(f"{name} ends at byte {offset + filled:,}; it was cut short or changed during the run")
        filled += received


@dataclass(frozen=True)
class FileBytes:
    """A file that is opened for each read, so that other processes can be handed it."""

    name: str
    size: int
    stamp: Stamp
    in_files = True

    @classmethod
    def at(cls, name: str) -> "FileBytes":
        if os.path.exists(name) and not os.path.isfile(name):
            raise PopstructError(f"{name} is not a regular file, and has to be read more than once")
        return cls(name, (stamp := Stamp.of(name)).size, stamp)

    @contextmanager
    def opened(self) -> Iterator[int]:
        try:
            with open(self.stamp.path, "rb", buffering=0) as file:
                yield file.fileno()
        finally:
            self.stamp.verify()

    def read_at(self, offset: int, count: int) -> Bytes:
        with self.opened() as descriptor:
            return read_exactly(descriptor, self.name, offset, count)


def head_of(store: ByteStore, count: int) -> bytes:
    return store.read_at(0, min(count, store.size)).tobytes()


@contextmanager
def _filling(store: ByteStore) -> Iterator[Callable[[int, Bytes], None]]:
    """A function that fills a row from an offset. For many reads, since it opens a file only once."""
    if isinstance(store, FileBytes):
        with store.opened() as descriptor:
            yield lambda offset, row: _fill(descriptor, store.name, offset, row.data)
    else:
        yield lambda offset, row: np.copyto(row, store.read_at(offset, len(row)))


def read_pieces(store: ByteStore, offset: int, stride: int, width: int, count: int) -> Bytes:
    """Shape (count, width): pieces that start `stride` bytes apart."""
    if stride == width:
        return store.read_at(offset, count * width).reshape(count, width)
    pieces = np.empty((count, width), np.uint8)
    with _filling(store) as fill:
        for index, piece in enumerate(pieces):
            fill(offset + index * stride, piece)
    return pieces


def read_rows(store: ByteStore, offset: int, width: int, rows: Indices) -> Bytes:
    """The given rows of a table of bytes that starts at `offset`, in as few reads as pay."""
    if len(rows) and (np.diff(rows) == 1).all():
        return store.read_at(offset + int(rows[0]) * width, len(rows) * width).reshape(-1, width)
    order = np.argsort(rows, kind="stable")
    ascending = rows[order]
    apart = (np.diff(ascending) * width > GAP_BYTES) | (np.diff(ascending * width // READ_BYTES) > 0)
    gathered, in_order = np.empty((len(rows), width), np.uint8), (ascending == rows).all()
    cuts, offsets = [0, *(np.flatnonzero(apart) + 1).tolist(), len(rows)], (offset + ascending * width).tolist()
    with _filling(store) as fill:
        for start, stop in pairwise(cuts) if len(rows) else ():
            if stop == start + 1:
                fill(offsets[start], gathered[order[start]])
                continue
            stretch = np.empty(offsets[stop - 1] + width - offsets[start], np.uint8)
            fill(offsets[start], stretch)
            stretch, wanted = stretch.reshape(-1, width), ascending[start:stop] - ascending[start]
            if in_order:  # saves a copy, if NumPy is also spared its check of the indices
                stretch.take(wanted, axis=0, out=gathered[start:stop], mode="clip")
            else:
                gathered[order[start:stop]] = stretch.take(wanted, axis=0)
    return gathered


@dataclass(frozen=True)
class StoredCalls:
    """Variant-major rows in the packing of a .bed."""

    store: ByteStore
    offset: int
    n_samples: int
    n_variants: int
    padding: int = 0
    """What every row has in the bits past the last sample."""
    sample_file: str = "the .fam"

    @property
    def in_files(self) -> bool:
        return in_files(self.store)

    def read(self, rows: Indices) -> Bytes:
        packed = read_rows(self.store, self.offset, row_bytes(self.n_samples), rows)
        mask = last_byte_mask(self.n_samples)
        if mask != 0xFF and (packed[:, -1] & 0xFF - mask != self.padding).any():
            raise PopstructError(
                f"{self.store.name} holds calls beyond the {self.n_samples:,} samples of {self.sample_file}; "
                f"{self.sample_file} has lost a line or more, so its samples would get each other's genotypes"
            )
        if self.padding:
            packed = packed.copy()
            packed[:, -1] &= mask
        return packed


def stored_calls(
    store: ByteStore, offset: int, n_samples: int, n_variants: int, sample_file: str = "the .fam"
) -> CallSource:
    """Padding that is the same in every row is what some program chose to write. Padding that varies is calls."""
    width = row_bytes(n_samples)
    padding = int(store.read_at(offset + width - 1, 1)[0]) & ~last_byte_mask(n_samples)
    calls = StoredCalls(store, offset, n_samples, n_variants, padding, sample_file)
    if getattr(store, "in_memory", False) and not padding:
        return CallsInMemory(calls.read(np.arange(n_variants)), n_samples)
    calls.read(np.arange(min(n_variants, 1 + FIRST_LOOK_BYTES // width)))  # to refuse before the work
    return calls


@dataclass(frozen=True)
class StoredCells:
    store: ByteStore
    n_samples: int
    n_variants: int
    kind: Kind

    def read(self, rows: Indices) -> Bytes:
        return read_rows(self.store, 0, 2 * self.n_samples, rows)


def stored_cells(store: ByteStore, n_samples: int, n_variants: int, kind: Kind) -> CallSource:
    cells = StoredCells(store, n_samples, n_variants, kind)
    in_memory = getattr(store, "in_memory", False)
    return CallsInMemory(cells.read(np.arange(n_variants)), n_samples, kind) if in_memory else cells
