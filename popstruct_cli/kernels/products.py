"""Products of packed calls with dense columns, without decoding the calls.

A block stands for the matrix Z (samples × variants) whose entries are levels[variant, code]. Its calls are regrouped
so that a byte holds one sample's codes at four variants. One look-up in a 256-row table, and one vector addition, then
do the work of 4 × 16 multiplications, and missing calls cost nothing extra.
"""

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Floats, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.kernels import simd
from popstruct_cli.kernels.calls import row_word
from popstruct_cli.kernels.jit import helper, kernel

LANES = 16
"""Columns multiplied at once. Fewer cost as much."""
TABLES = 8
TABLE_FLOATS = (256 + 21) * LANES
"""Padded, so that the most used rows of the tables fall in different cache sets."""
TILE_SAMPLES = 4096


def aligned_zeros(*shape: int) -> Singles:
    """Starts on a cache line, so that no row of LANES floats straddles two."""
    count = int(np.prod(shape))
    raw = np.zeros(count + LANES, np.float32)
    skip = -raw.ctypes.data % 64 // 4
    return raw[skip : skip + count].reshape(shape)


def to_panels(columns: Array, rows: int | None = None) -> Singles:
    """Shape (panels, rows, LANES), padded with zeros."""
    panels = aligned_zeros(-(-columns.shape[1] // LANES), rows or len(columns), LANES)
    for index, panel in enumerate(panels):
        part = columns[:, LANES * index : LANES * (index + 1)]
        panel[: len(part), : part.shape[1]] = part
    return panels


def padded_width(n_columns: int) -> int:
    return -(-n_columns // LANES) * LANES


class PackedMatrix:
    """The Z of one block. Sums within the block are in single precision, so keep it to a few thousand variants."""

    def __init__(self, block: Block, levels: Array) -> None:
        self.n_samples, self.n_variants = block.n_samples, len(block)
        groups = -(-len(block) // (4 * TABLES)) * TABLES
        self._levels = np.zeros((4 * groups, 4), np.float32)
        self._levels[: len(block)] = levels
        self._quads = np.empty((groups, -(-block.n_samples // 32) * 32), np.uint8)
        _regroup(block.packed, self._quads)
        self._tables = aligned_zeros(TABLES * TABLE_FLOATS)
        self._sums = aligned_zeros(TILE_SAMPLES * LANES)

    def transposed_times(self, panels: Singles) -> Singles:
        """Z′X, of shape (variants, padded columns), for X as `to_panels` gives it."""
        product = np.zeros((len(panels), len(self._levels), LANES), np.float32)
        for panel, out in zip(panels, product, strict=True):
            _scatter(self._quads, self._levels, panel, self._tables, out)
        return np.hstack(list(product[:, : self.n_variants]))

    def add_times(self, columns: Array, total: Floats) -> None:
        """total += ZY, for Y of shape (variants, columns) and total of shape (samples, padded columns)."""
        for index, panel in enumerate(to_panels(columns, len(self._levels))):
            _gather(self._quads, self._levels, panel, self._tables, self._sums, total, 0, LANES * index)

    def add_gram(self, total: Floats) -> None:
        """Add ZZ′ to the lower triangle of total, of shape (samples, padded samples). The rest is left undefined."""
        panel = aligned_zeros(len(self._levels), LANES)
        for first in range(0, self.n_samples, LANES):
            _decode_panel(self._quads, self._levels, first, panel)
            _gather(self._quads, self._levels, panel, self._tables, self._sums, total, first, first)


@helper
def _eight_bytes(packed: Bytes, variant: int, start: int) -> simd.Vector:
    word = row_word(packed[variant], start) if variant < len(packed) else 0
    return simd.convert(simd.reinterpret(simd.splat(word, np.int64, 1), np.uint8), np.uint32)


@kernel
def _regroup(packed: Bytes, quads: Bytes) -> None:
    for group in range(len(quads)):
        for chunk in range(quads.shape[1] // 32):
            # Each lane is a 4 × 4 matrix of codes, which two exchanges transpose.
            square = _eight_bytes(packed, 4 * group, 8 * chunk)
            for slot in range(1, 4):
                square |= _eight_bytes(packed, 4 * group + slot, 8 * chunk) << 8 * slot
            swap = (square ^ square >> 6) & 0x00CC00CC
            square ^= swap ^ swap << 6
            swap = (square ^ square >> 12) & 0x0000F0F0
            simd.store(quads, group * quads.shape[1] + 32 * chunk, square ^ swap ^ swap << 12)


@helper
def _row(array: Singles, index: int) -> simd.Vector:
    return simd.load(array, LANES * index, LANES)


@helper
def _table_row(quads: Bytes, first_group: int, table: int, sample: int) -> int:
    """Where in the tables a sample's codes point."""
    quad = simd.total(simd.load(quads, (first_group + table) * quads.shape[1] + sample, 1))
    return table * TABLE_FLOATS + LANES * np.int64(quad)


@helper
def _fill_table(levels: Singles, panel: Singles, variant: int, tables: Singles, start: int) -> None:
    y0, y1, y2, y3 = _row(panel, variant), _row(panel, variant + 1), _row(panel, variant + 2), _row(panel, variant + 3)
    low = y0 * levels[variant, 0], y0 * levels[variant, 1], y0 * levels[variant, 2], y0 * levels[variant, 3]
    for code3 in range(4):
        for code2 in range(4):
            high = y3 * levels[variant + 3, code3] + y2 * levels[variant + 2, code2]
            for code1 in range(4):
                rest = high + y1 * levels[variant + 1, code1]
                at = start + LANES * (64 * code3 + 16 * code2 + 4 * code1)
                simd.store(tables, at, rest + low[0])
                simd.store(tables, at + LANES, rest + low[1])
                simd.store(tables, at + 2 * LANES, rest + low[2])
                simd.store(tables, at + 3 * LANES, rest + low[3])


@kernel
def _gather(
    quads: Bytes,
    levels: Singles,
    panel: Singles,
    tables: Singles,
    sums: Singles,
    total: Floats,
    first: int,
    column: int,
) -> None:
    for tile in range(first, len(total), TILE_SAMPLES):
        count = min(TILE_SAMPLES, len(total) - tile)
        for group in range(0, len(quads), TABLES):
            for table in range(TABLES):
                _fill_table(levels, panel, 4 * (group + table), tables, table * TABLE_FLOATS)
            for offset in range(count):
                running = _row(sums, offset)
                for table in range(TABLES):
                    running += simd.load(tables, _table_row(quads, group, table, tile + offset), LANES)
                simd.store(sums, LANES * offset, running)
        for offset in range(count):
            at = (tile + offset) * total.shape[1] + column
            simd.store(total, at, simd.load(total, at, LANES) + simd.convert(_row(sums, offset), np.float64))
            simd.store(sums, LANES * offset, simd.splat(0, np.float32, LANES))


@helper
def _empty_table(levels: Singles, tables: Singles, start: int, variant: int, product: Singles) -> None:
    """The transpose of `_fill_table`."""
    zero = simd.splat(0, np.float32, LANES)
    y0, y1, y2, y3 = zero, zero, zero, zero
    for code3 in range(4):
        for code2 in range(4):
            high = zero
            for code1 in range(4):
                rest = zero
                for code0 in range(4):
                    bucket = simd.load(tables, start + LANES * (64 * code3 + 16 * code2 + 4 * code1 + code0), LANES)
                    y0 += bucket * levels[variant, code0]
                    rest += bucket
                y1 += rest * levels[variant + 1, code1]
                high += rest
            y2 += high * levels[variant + 2, code2]
            y3 += high * levels[variant + 3, code3]
    for slot, share in enumerate((y0, y1, y2, y3)):
        simd.store(product, LANES * (variant + slot), _row(product, variant + slot) + share)


@kernel
def _scatter(quads: Bytes, levels: Singles, panel: Singles, tables: Singles, product: Singles) -> None:
    for tile in range(0, len(panel), 2 * TILE_SAMPLES):
        for group in range(0, len(quads), TABLES):
            for index in range(len(tables)):
                tables[index] = 0
            for sample in range(tile, min(tile + 2 * TILE_SAMPLES, len(panel))):
                row = _row(panel, sample)
                for table in range(TABLES):
                    at = _table_row(quads, group, table, sample)
                    simd.store(tables, at, simd.load(tables, at, LANES) + row)
            for table in range(TABLES):
                _empty_table(levels, tables, table * TABLE_FLOATS, 4 * (group + table), product)


@kernel
def _decode_panel(quads: Bytes, levels: Singles, first: int, panel: Singles) -> None:
    for variant in range(len(panel)):
        for lane in range(LANES):
            panel[variant, lane] = levels[variant, quads[variant >> 2, first + lane] >> 2 * (variant & 3) & 3]
