"""Pruning wide windows where many calls are missing, so that Σxy alone proves too little.

Each variant's missing calls count as one more variant. The sums of the screen then also tell how many samples a pair
shares, and what each loses of its copies. Only the homozygotes among those are left to a bound.
"""

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Floats, Indices, Mask, Singles
from popstruct_cli.kernels.genotype.calls import load_word
from popstruct_cli.kernels.genotype.linkage import (
    CARRIER,
    HOMOZYGOUS,
    UNCALLED,
    WindowPairs,
    mark_candidate,
    visit_windows,
)
from popstruct_cli.kernels.genotype.linkage_screen import MAX_BATCH, batch_end, list_kept
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel
from popstruct_cli.kernels.simulate.carrier_sums import TILE, SumSpace, fill_sums

VARIANTS_PER_TILE = TILE // 2


def prune_sparse(pairs: WindowPairs, first: int) -> None:
    """Prune the windows that bring in the variants from `first` on, as `linkage.prune_directly` does."""
    count, n_planes, words = pairs.planes.shape
    doubled = np.zeros((count, 4, words), np.int64)
    doubled[:, :n_planes] = pairs.planes
    space = SumSpace.allocate(words, 2 * MAX_BATCH, 2 * (64 * pairs.candidates.shape[1] + MAX_BATCH))
    room = space.sums.shape[1] // 2
    scratch = np.empty(room, np.int64), np.empty(2 * room, np.int64), np.empty((3, room)), np.empty(room + 8, np.uint8)
    _prune_sparse(*pairs, first, doubled.reshape(2 * count, 2, words), *scratch, *space)


@kernel
def _prune_sparse(
    planes: Indices, tallies: Indices, n_samples: int, threshold: float, chance: float, structure: Singles,
    order: int, reach: Indices, opens: Mask, kept: Mask, standing: Indices, candidates: Indices, untested: Indices,
    first: int, doubled: Indices, columns: Indices, doubled_columns: Indices, counts: Floats, unproved: Bytes,
    sums: Array, lines: Indices, holders: Array, bounds: Indices, lines_of_byte: Array,
) -> None:  # fmt: skip
    pairs = WindowPairs(
        planes, tallies, n_samples, threshold, chance, structure, order, reach, opens, kept, standing, candidates,
        untested,
    )  # fmt: skip
    start = first
    while start < len(kept):
        n_earlier = list_kept(kept, reach[start], start, columns, 0)
        end = batch_end(opens, start, n_earlier, VARIANTS_PER_TILE)
        n_columns = list_kept(kept, start, end, columns, n_earlier)
        for column in range(n_columns):
            doubled_columns[2 * column], doubled_columns[2 * column + 1] = 2 * columns[column], 2 * columns[column] + 1
            for plane in range(3):
                counts[plane, column] = tallies[columns[column], plane]
        wanted = doubled_columns[: 2 * n_columns]
        fill_sums(doubled, 2 * start, 2 * (end - start), wanted, sums, lines, holders, bounds, lines_of_byte)
        for own in range(n_earlier, n_columns):
            row = 2 * (columns[own] - start)
            _screen(pairs, own, sums[row], sums[row + 1], counts, unproved)
            for at in range(0, own, 8):
                found = load_word(unproved, at)
                while found:
                    other = columns[at + (simd.trailing_zeros(found) >> 3)]
                    found &= found - 1
                    if other >= reach[columns[own]]:
                        mark_candidate(pairs, other, columns[own])
        first, start = visit_windows(pairs, first, end), end


@helper
def _screen(pairs: WindowPairs, own: int, by_calls: Array, by_gaps: Array, counts: Floats, unproved: Bytes) -> None:
    """Mark the columns before `own` to which it may be linked. The sums are exact in double precision."""
    carriers, homozygotes, called = (
        counts[CARRIER, own],
        counts[HOMOZYGOUS, own],
        pairs.n_samples - counts[UNCALLED, own],
    )
    for column in range(own):
        at, calls, gaps = np.uint64(column), np.uint64(2 * column), np.uint64(2 * column + 1)
        n = called - counts[UNCALLED, at] + by_gaps[gaps]
        sum_x, spread_x = _left(carriers, homozygotes, float(by_calls[gaps]), n)
        sum_y, spread_y = _left(counts[CARRIER, at], counts[HOMOZYGOUS, at], float(by_gaps[calls]), n)
        covariance = n * by_calls[calls] - sum_x * sum_y
        unproved[at] = covariance * covariance > pairs.threshold * spread_x * spread_y
    simd.store(unproved, own, simd.splat(0, np.uint8, 8))


@helper
def _left(carriers: float, homozygotes: float, lost: float, n: float) -> tuple[float, float]:
    """Σx over the `n` shared samples, after the `lost` copies; and a lower bound on n times its spread."""
    copies, doubles = carriers + homozygotes - lost, 2 * homozygotes - lost
    spread = n * (copies + (doubles if doubles > 0 else 0.0)) - copies * copies
    return copies, spread if spread > 0 else 0.0
