"""The calls and the dosages of a .pgen.

pgenlib holds an index of the whole file for each thread, at 9 bytes a variant or more. So it reads only dosages, and
calls are found through the index of one block of variants at a time.
"""

import os
import struct
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.calls import row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.estimates import dosage_cells
from popstruct_cli.core.rows import even_spans
from popstruct_cli.formats.genotypes.packed_file import GAP_BYTES, READ_BYTES, FileBytes
from popstruct_cli.formats.io.extras import import_extra
from popstruct_cli.kernels.parse.pgen_records import decode_records

HEADER = struct.Struct("<2sBIIB")
FIXED_TYPES = {2: 0, 3: 0x40, 4: 0xC0}
"""By storage mode, the type of every record."""
VARIABLE_WIDTH = 0x10, 0x11
BLOCK_VARIANTS = 2**16
DOSAGE_BITS = 0x60
UNPACKED_BYTES = 2**19
"""A round figure that fits a second-level cache. The constants above are those of the pgen specification."""


@dataclass(frozen=True)
class PgenCalls:
    store: FileBytes
    n_samples: int
    n_variants: int
    mode: int
    control: int
    in_files = True

    @property
    def n_blocks(self) -> int:
        return -(-self.n_variants // BLOCK_VARIANTS)

    def count_dosages(self) -> int:
        """The variants that have any."""
        return sum(int(np.count_nonzero(self.types(block) & DOSAGE_BITS)) for block in range(self.n_blocks))

    def read(self, rows: Indices) -> Bytes:
        if (np.diff(rows) <= 0).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return self.read(distinct)[places]
        packed = np.empty(len(rows) * row_bytes(self.n_samples) + 8, np.uint8)
        blocks, places = np.divmod(rows, BLOCK_VARIANTS)
        for start, stop in pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)).tolist(), len(rows)]):
            self._decode(int(blocks[start]), places[start:stop], packed[start * row_bytes(self.n_samples) :])
        return packed[:-8].reshape(len(rows), row_bytes(self.n_samples))

    def _decode(self, block: int, wanted: Indices, packed: Bytes) -> None:
        types, starts, bases = _index_of(self, block)
        first = bases[wanted[0]]
        targets = np.full(wanted[-1] + 1 - first, -2)
        targets[bases[wanted] - first] = -1
        targets[wanted - first] = np.arange(len(wanted))
        records = first + np.flatnonzero(targets > -2)
        bounds, targets = np.column_stack([starts[records], starts[records + 1]]), targets[records - first]
        apart = (bounds[1:, 0] - bounds[:-1, 1] > GAP_BYTES) | (np.diff(bounds[:, 0] // READ_BYTES) > 0)
        rows = np.zeros((2, -(-self.n_samples // 32)), np.int64)
        for start, stop in pairwise([0, *(np.flatnonzero(apart) + 1).tolist(), len(records)]):
            offset, part = int(bounds[start, 0]), slice(start, stop)
            raw, kinds = self._bytes(offset, int(bounds[stop - 1, 1]) - offset), types[records[part]]
            if (
                bad := decode_records(raw, bounds[part] - offset, kinds, targets[part], self.n_samples, rows, packed)
            ) >= 0:
                raise self.damaged(f"at variant {block * BLOCK_VARIANTS + records[start + bad] + 1:,}")

    def damaged(self, where: str) -> PopstructError:
        return PopstructError(f"{self.store.name} is cut short or damaged {where}")

    def _bytes(self, offset: int, count: int) -> Bytes:
        if not 0 <= offset <= self.store.size - count:
            raise self.damaged(f"at its end, after {self.store.size:,} bytes")
        return self.store.read_at(offset, count)

    def _count_in(self, block: int) -> int:
        return min(BLOCK_VARIANTS, self.n_variants - block * BLOCK_VARIANTS)

    def _header_of(self, block: int) -> tuple[int, int]:
        """Where a block's types are, and their bytes. Its lengths, allele counts and perhaps a bit for each follow."""
        control, type_bits = self.control, 8 if self.control & 4 else 4
        bits = type_bits + 8 * (1 + (control & 3) + (control >> 4 & 3)) + (control >> 6 == 3)
        offset = HEADER.size + 8 * self.n_blocks + block * BLOCK_VARIANTS * bits // 8
        return offset, -(-self._count_in(block) * type_bits // 8)

    def types(self, block: int) -> Bytes:
        if self.mode in FIXED_TYPES:
            return np.full(self._count_in(block), FIXED_TYPES[self.mode], np.uint8)
        raw = self._bytes(*self._header_of(block))
        return raw if self.control & 4 else np.column_stack([raw & 15, raw >> 4]).reshape(-1)[: self._count_in(block)]

    def starts(self, block: int) -> Indices:
        """Of each record, and where the last ends."""
        count = self._count_in(block)
        if self.mode in FIXED_TYPES:
            first = HEADER.size + (self.control >> 6 == 3) * -(-self.n_variants // 8)
            length = row_bytes(self.n_samples) + 2 * (self.mode - 2) * self.n_samples
            return first + length * (block * BLOCK_VARIANTS + np.arange(count + 1))
        size, lengths = 1 + (self.control & 3), np.zeros((count + 1, 8), np.uint8)
        lengths[0] = self._bytes(HEADER.size + 8 * block, 8)
        lengths[1:, :size] = self._bytes(sum(self._header_of(block)), count * size).reshape(count, size)
        return np.cumsum(lengths.view("<i8"))


@lru_cache(maxsize=4)
def _index_of(calls: PgenCalls, block: int) -> tuple[Bytes, Indices, Indices]:
    """Each record's type and start, and the last record up to it that is not told as differences from another."""
    types = calls.types(block)
    whole = types & 6 != 2
    if not whole[0]:
        raise calls.damaged("in its header")
    return types, calls.starts(block), np.maximum.accumulate(np.arange(len(types)) * whole)


@dataclass(frozen=True, eq=False)
class PgenDosages:
    store: FileBytes
    n_samples: int
    n_variants: int
    multiallelic: Indices
    extra_alleles: Indices
    kind = "dosages"
    in_files = True

    @property
    def reader_bytes(self) -> int:
        """Of pgenlib's index."""
        return self.n_variants * (9 + 8 * bool(len(self.multiallelic)))

    def read(self, rows: Indices) -> Bytes:
        idle, cells = _idle_readers(self.store), np.empty((len(rows), self.n_samples), np.uint16)
        copies = np.empty((min(len(rows), 1 + UNPACKED_BYTES // self.n_samples), self.n_samples), np.float32)
        try:
            try:
                reader = idle.pop()
            except IndexError:
                reader = self._open()
            for span in even_spans(len(rows), max(len(copies), 1)):
                reader.read_dosages_list(rows[span].astype(np.uint32), copies)
                read = copies[: span.stop - span.start]
                cells[span] = dosage_cells(np.where(read < 0, np.nan, read / 2))
        except RuntimeError as error:
            raise PopstructError(f"{self.store.name} is cut short or damaged: {str(error).strip()}") from error
        finally:
            self.store.stamp.verify()
        idle.append(reader)
        return cells.view(np.uint8)

    def _open(self) -> Any:
        offsets = None
        if len(self.multiallelic):
            offsets = np.full(self.n_variants + 1, 2)
            offsets[0], offsets[self.multiallelic + 1] = 0, 2 + self.extra_alleles
            offsets = np.cumsum(offsets, out=offsets).view(np.uintp)
        reader = import_extra("pgenlib", self.store.name).PgenReader
        return reader(os.fsencode(self.store.stamp.path), self.n_samples, self.n_variants, allele_idx_offsets=offsets)


@lru_cache(maxsize=2)
def _idle_readers(store: FileBytes) -> deque[Any]:
    """Opening reads an index of the whole file, so readers are kept. Each serves one thread at a time."""
    return deque()
