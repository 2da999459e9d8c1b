"""Products of packed calls with dense columns, without decoding the calls.

A block stands for the matrix Z (samples × variants) whose entries are levels[variant, code]. One look-up of a
`regrouped` byte in a 256-row table, and one vector addition, do the work of four multiplications for each column, and
missing calls cost nothing extra. In the helpers, `like` is a vector as wide as a panel.
"""

from typing import Any

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.regrouped import STEP, TABLES, regrouped, word_of
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

NARROW, LANES = 8, 16
"""Columns multiplied at once: a narrow panel takes two thirds of the time, and fewer cost as much."""
TABLE_ROWS = 256 + 21
"""Padded, so that the most used rows of the tables fall in different cache sets."""
TILE_FLOATS = 2**16
"""Of the sums that stay in cache."""
SCATTERED = 8192
"""Samples added into the tables before they are emptied."""


def padded_width(n_columns: int) -> int:
    return NARROW if n_columns <= NARROW else -(-n_columns // LANES) * LANES


def to_panels(columns: Array, rows: int | None = None) -> Singles:
    """Shape (panels, rows, NARROW or LANES), padded with zeros."""
    lanes = min(width := padded_width(columns.shape[1]), LANES)
    panels = aligned_zeros(width // lanes, rows or len(columns), lanes)
    for index, panel in enumerate(panels):
        part = columns[:, lanes * index : lanes * (index + 1)]
        panel[: len(part), : part.shape[1]] = part
    return panels


class PackedMatrix:
    """The Z of one block. Sums within the block are in single precision, so keep it to a few thousand variants."""

    def __init__(self, block: Block, levels: Array) -> None:
        self.n_samples, self.n_variants = block.n_samples, len(block)
        self._words = regrouped(block.packed, block.n_samples)
        self._levels = np.zeros((STEP * len(self._words), 4), np.float32)
        self._levels[: len(block)] = levels
        self._tables = aligned_zeros(TABLES * TABLE_ROWS * LANES)
        self._sums = aligned_zeros(min(TILE_FLOATS, self.n_samples * LANES))
        self._needed = np.full((len(self._words), TABLES), -1)

    def transposed_times(self, panels: Singles) -> Singles:
        """Z′X, of shape (variants, padded columns), for X as `to_panels` gives it."""
        product = np.zeros((len(panels), len(self._levels), panels.shape[2]), np.float32)
        scatter = _scatter_narrow if panels.shape[2] == NARROW else _scatter_wide
        self._tables.fill(0)
        for panel, out in zip(panels, product, strict=True):
            scatter(self._words, self._levels, panel, self._tables, out)
        return np.hstack(list(product[:, : self.n_variants]))

    def add_times(self, columns: Array, total: Floats) -> None:
        """total += ZY, for Y of shape (variants, columns) and total of shape (samples, padded columns)."""
        for index, panel in enumerate(to_panels(columns, len(self._levels))):
            self._add_panel(panel, total, 0, LANES * index)

    def add_gram(self, total: Floats) -> None:
        """Add ZZ′ to the lower triangle of total, whose width is a multiple of LANES. The rest is left undefined."""
        panel = aligned_zeros(len(self._levels), LANES)
        _find_needed(self._words, self.n_samples, self._needed)
        for first in range(0, self.n_samples, LANES):
            _decode_panel(self._words, self._levels, first, panel)
            self._add_panel(panel, total, first, first)

    def _add_panel(self, panel: Singles, total: Floats, first_sample: int, column: int) -> None:
        gather = _gather_narrow if panel.shape[1] == NARROW else _gather_wide
        gather(self._words, self._needed, self._levels, panel, self._tables, self._sums, total, first_sample, column)


@kernel
def _find_needed(words: Indices, n_samples: int, needed: Indices) -> None:
    """A bit for each four rows of each table, set if any sample looks there. Most combinations of codes never occur."""
    for step in range(len(words)):
        for table in range(TABLES):
            bits = 0
            for sample in range(n_samples):
                bits |= 1 << (words[step, sample] >> 8 * table + 2 & 63)
            needed[step, table] = bits


@helper
def _row(array: Singles, index: int, like: simd.Vector) -> simd.Vector:
    return simd.load(array, simd.lanes(like) * index, like)


@helper
def _set_row(array: Singles, index: int, row: simd.Vector) -> None:
    simd.store(array, simd.lanes(row) * index, row)


@helper
def _place(word: int, table: int) -> int:
    """The row of the tables to which a sample's codes point."""
    return table * TABLE_ROWS + (word >> 8 * table & 255)


@helper
def _fill_table(
    needed: int, levels: Singles, panel: Singles, variant: int, tables: Singles, start: int, like: simd.Vector
) -> None:
    y0, y1 = _row(panel, variant, like), _row(panel, variant + 1, like)
    y2, y3 = _row(panel, variant + 2, like), _row(panel, variant + 3, like)
    low = y0 * levels[variant, 0], y0 * levels[variant, 1], y0 * levels[variant, 2], y0 * levels[variant, 3]
    level1, level2, level3 = levels[variant + 1], levels[variant + 2], levels[variant + 3]
    while needed:
        codes = simd.trailing_zeros(needed)
        needed &= needed - 1
        rest = y1 * level1[codes & 3] + y2 * level2[codes >> 2 & 3] + y3 * level3[codes >> 4 & 3]
        for code in range(4):
            _set_row(tables, start + 4 * codes + code, rest + low[code])


@helper
def _gather(arrays: Any, total: Floats, first: int, column: int, like: simd.Vector) -> None:
    (words, needed, levels, panel, tables, sums), size = arrays, TILE_FLOATS // simd.lanes(like)
    for tile in range(first, len(total), size):
        count = min(size, len(total) - tile)
        for step in range(len(words)):
            for table in range(TABLES):
                _fill_table(
                    needed[step, table], levels, panel, STEP * step + 4 * table, tables, table * TABLE_ROWS, like
                )
            for offset in range(count):
                word = word_of(words, step, tile + offset)
                even = _row(sums, offset, like) + _row(tables, _place(word, 0), like)
                odd = _row(tables, _place(word, 1), like)
                for table in range(2, TABLES, 2):  # two chains, so that additions overlap
                    even += _row(tables, _place(word, table), like)
                    odd += _row(tables, _place(word, table + 1), like)
                _set_row(sums, offset, even + odd)
        for offset in range(count):
            at = (tile + offset) * total.shape[1] + column
            simd.store(total, at, simd.load(total, at, like) + simd.convert(_row(sums, offset, like), np.float64))
            _set_row(sums, offset, like)


@kernel
def _gather_narrow(
    words: Indices,
    needed: Indices,
    levels: Singles,
    panel: Singles,
    tables: Singles,
    sums: Singles,
    total: Floats,
    first: int,
    column: int,
) -> None:
    _gather((words, needed, levels, panel, tables, sums), total, first, column, simd.splat(0, np.float32, NARROW))


@kernel
def _gather_wide(
    words: Indices,
    needed: Indices,
    levels: Singles,
    panel: Singles,
    tables: Singles,
    sums: Singles,
    total: Floats,
    first: int,
    column: int,
) -> None:
    _gather((words, needed, levels, panel, tables, sums), total, first, column, simd.splat(0, np.float32, LANES))


@helper
def _empty_table(
    levels: Singles, tables: Singles, start: int, variant: int, product: Singles, like: simd.Vector
) -> None:
    """The transpose of `_fill_table`."""
    y0, y1, y2, y3 = like, like, like, like
    for codes in range(64):
        rest, weighted = like, like
        for code in range(4):
            bucket = _row(tables, start + 4 * codes + code, like)
            _set_row(tables, start + 4 * codes + code, like)
            weighted += bucket * levels[variant, code]
            rest += bucket
        y0 += weighted
        y1 += rest * levels[variant + 1, codes & 3]
        y2 += rest * levels[variant + 2, codes >> 2 & 3]
        y3 += rest * levels[variant + 3, codes >> 4]
    for slot, share in enumerate((y0, y1, y2, y3)):
        _set_row(product, variant + slot, _row(product, variant + slot, like) + share)


@helper
def _scatter(
    words: Indices, levels: Singles, panel: Singles, tables: Singles, product: Singles, like: simd.Vector
) -> None:
    for tile in range(0, len(panel), SCATTERED):
        for step in range(len(words)):
            for sample in range(tile, min(tile + SCATTERED, len(panel))):
                word, row = word_of(words, step, sample), _row(panel, sample, like)
                for table in range(TABLES):
                    _set_row(tables, _place(word, table), _row(tables, _place(word, table), like) + row)
            for table in range(TABLES):
                _empty_table(levels, tables, table * TABLE_ROWS, STEP * step + 4 * table, product, like)


@kernel
def _scatter_narrow(words: Indices, levels: Singles, panel: Singles, tables: Singles, product: Singles) -> None:
    _scatter(words, levels, panel, tables, product, simd.splat(0, np.float32, NARROW))


@kernel
def _scatter_wide(words: Indices, levels: Singles, panel: Singles, tables: Singles, product: Singles) -> None:
    _scatter(words, levels, panel, tables, product, simd.splat(0, np.float32, LANES))


@kernel
def _decode_panel(words: Indices, levels: Singles, first: int, panel: Singles) -> None:
    for variant in range(len(panel)):
        shifted = simd.load(words, variant // STEP * words.shape[1] + first, LANES) >> 2 * (variant % STEP)
        low, high = simd.convert(shifted, np.int32) << 31 >> 31, simd.convert(shifted, np.int32) << 30 >> 31
        bits = simd.splat(0, np.int32, LANES)
        for code in range(4):
            matches = (low if code & 1 else ~low) & (high if code & 2 else ~high)
            bits |= matches & simd.reinterpret(simd.splat(levels[variant, code], np.float32, LANES), np.int32)
        simd.store(panel, LANES * variant, bits)
