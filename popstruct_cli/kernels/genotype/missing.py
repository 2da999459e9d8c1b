"""Sums over missing calls, at a cost in proportion to their number."""

from popstruct_cli.core.arrays import Bytes, Floats
from popstruct_cli.kernels.genotype.calls import missing_bits, row_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import kernel

ROW_STEP = 8
TILE_BYTES = 128
"""Of a variant's calls: the totals of so many samples stay in cache."""


@kernel
def subtract_where_missing(packed: Bytes, rows: Floats, total: Floats) -> None:
    """total[sample] -= rows[variant] for every missing call. Both have one width, a multiple of ROW_STEP."""
    width = rows.shape[1]
    for tile in range(0, packed.shape[1], TILE_BYTES):
        for variant in range(len(packed)):
            for start in range(tile, min(tile + TILE_BYTES, packed.shape[1]), 8):
                missing = missing_bits(row_word(packed[variant], start))
                while missing:
                    at = (4 * start + (simd.trailing_zeros(missing) >> 1)) * width
                    missing &= missing - 1
                    for step in range(0, width, ROW_STEP):
                        share = simd.load(rows, variant * width + step, ROW_STEP)
                        simd.store(total, at + step, simd.load(total, at + step, ROW_STEP) - share)
