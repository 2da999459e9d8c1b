"""Pruning wide windows: most pairs are proved unlinked from one of the six sums that the exact test needs.

That sum, Σxy, is cheap in bulk (see `carrier_sums`). With the tallies of x and y it bounds r² from above, wherever
their missing calls may lie. New variants are screened a batch at a time, against the variants that are still kept.
"""

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Indices, Mask, Singles
from popstruct_cli.kernels.genotype.calls import load_word
from popstruct_cli.kernels.genotype.linkage import (
    CARRIER,
    HOMOZYGOUS,
    UNCALLED,
    WindowPairs,
    mark_candidate,
    visit_windows,
)
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel
from popstruct_cli.kernels.simulate.carrier_sums import CHUNK_WORDS, TILE, SumSpace, fill_sums

MIN_BATCH, MAX_BATCH = 32, 320

Traits = tuple[np.float32, ...]
N_TRAITS = 7
COPIES, CARRIERS, HOMOZYGOTES, MISSES, SPREAD, HOMOZYGOTE_SHARE, OTHER_SHARE = range(N_TRAITS)
"""SPREAD is the sum of squared deviations from the mean. The shares are the most that one call adds to it."""
MIN_COPIES, MIN_SPREAD = N_TRAITS, N_TRAITS + 1
"""Two more for the variants of a batch: what is left of them beside the one with most missing calls."""
SLACK = np.float32(1e-5)
"""A relative allowance for single precision, which errs by 6e-8 in each of a few dozen operations."""


def _traits_of(tallies: Indices, n_samples: int) -> Singles:
    """What the bound needs to know of each variant: shape (N_TRAITS, variants)."""
    carriers, homozygotes, misses = tallies[:, CARRIER], tallies[:, HOMOZYGOUS], tallies[:, UNCALLED]
    copies = carriers + homozygotes
    mean = copies / np.maximum(n_samples - misses, 1)
    spread = (copies + 2 * homozygotes - copies * mean) * (1 - SLACK)
    shares = (2 - mean) ** 2, np.maximum(mean, 1 - mean) ** 2
    return np.array([copies, carriers, homozygotes, misses, spread, *shares], np.float32)


def screen_bytes(widest: int) -> int:
    """The scratch space for windows of up to `widest` variants."""
    return MAX_BATCH * (5 * (widest + MAX_BATCH + 2 * TILE) + 3 * 64 * CHUNK_WORDS)


def prune_screened(pairs: WindowPairs, first: int) -> None:
    """Prune the windows that bring in the variants from `first` on, as `linkage.prune_directly` does."""
    space = SumSpace.allocate(pairs.planes.shape[2], MAX_BATCH, 64 * pairs.candidates.shape[1] + MAX_BATCH)
    room = space.sums.shape[1]
    scratch = np.empty(room, np.int64), np.zeros((N_TRAITS + 2, room), np.float32), np.empty(room + 8, np.uint8)
    _prune_screened(*pairs, first, _traits_of(pairs.tallies, pairs.n_samples), *scratch, *space)


@kernel
def _prune_screened(
    planes: Indices, tallies: Indices, n_samples: int, threshold: float, chance: float, structure: Singles,
    order: int, reach: Indices, opens: Mask, kept: Mask, standing: Indices, candidates: Indices, untested: Indices,
    first: int, traits: Singles, columns: Indices, column_traits: Singles, unproved: Bytes, sums: Array, lines: Indices,
    holders: Array, bounds: Indices, lines_of_byte: Array,
) -> None:  # fmt: skip
    pairs = WindowPairs(
        planes, tallies, n_samples, threshold, chance, structure, order, reach, opens, kept, standing, candidates,
        untested,
    )  # fmt: skip
    start = first
    while start < len(kept):
        n_earlier = list_kept(kept, reach[start], start, columns, 0)
        end = batch_end(opens, start, n_earlier, TILE)
        n_columns = list_kept(kept, start, end, columns, n_earlier)
        per_fewest = _describe_columns(traits, columns[:n_columns], np.float32(n_samples), column_traits)
        fill_sums(planes, start, end - start, columns[:n_columns], sums, lines, holders, bounds, lines_of_byte)
        for column in range(n_earlier, n_columns):
            _screen(pairs, columns[: column + 1], sums[columns[column] - start], column_traits, per_fewest, unproved)
        first, start = visit_windows(pairs, first, end), end


@helper
def list_kept(kept: Mask, start: int, stop: int, columns: Indices, count: int) -> int:
    for variant in range(start, stop):
        columns[np.uint64(count)] = variant
        count += kept[np.uint64(variant)]
    return count


@helper
def batch_end(opens: Mask, start: int, n_earlier: int, tile: int) -> int:
    """A batch is long enough to pay for turning the tiles. It then fills the last, in whole windows if it can."""
    least = min(max(n_earlier // 6, MIN_BATCH), MAX_BATCH // 2)
    end = start + min(least + -(n_earlier + least) % tile, MAX_BATCH, 4 * least)
    if end >= len(opens):
        return len(opens)
    for whole in range(end, start + least - 1, -1):
        if opens[whole]:
            return whole
    for whole in range(end, min(end + least, start + MAX_BATCH, len(opens))):
        if opens[whole]:
            return whole
    return end


@helper
def _describe_columns(traits: Singles, columns: Indices, total: np.float32, described: Singles) -> np.float32:
    """Gather the columns' traits. Returns 1 / the fewest samples that any two of them share, rounded up."""
    for trait in range(N_TRAITS):
        for column in range(len(columns)):
            described[trait, column] = traits[trait, np.uint64(columns[column])]
    zero, one = np.float32(0), np.float32(1)
    worst = zero
    for column in range(len(columns)):
        worst = _max(worst, described[MISSES, column])
    per_fewest = (one + SLACK) / _max(total - worst - worst, one)
    for column in range(len(columns)):
        least = _least_left(_traits(described, column), worst, zero, per_fewest)
        described[MIN_COPIES, column], described[MIN_SPREAD, column] = least
    return per_fewest


@helper
def _screen(
    pairs: WindowPairs, columns: Indices, products: Array, traits: Singles, per_fewest: np.float32, unproved: Bytes
) -> None:
    """Mark the columns that the last may be linked to, by a bound for the whole batch and then the pair's own."""
    own, zero, one = len(columns) - 1, np.float32(0), np.float32(1)
    total, limit = np.float32(pairs.n_samples), np.float32(pairs.threshold) * (one - SLACK)
    x, whole_vectors, n_unproved = _traits(traits, own), own + -own % 32, 0
    least, most = traits[MIN_COPIES, own] * (one - SLACK) / total, x[COPIES] * per_fewest
    allowed = limit * traits[MIN_SPREAD, own]
    for column in range(whole_vectors):
        product = np.float32(products[column])
        excess = _max(_max(product - least * traits[MIN_COPIES, column], most * traits[COPIES, column] - product), zero)
        unproved[column] = excess * excess > allowed * traits[MIN_SPREAD, column]
    for start in range(0, own, 8):
        n_unproved += simd.popcount(load_word(unproved, start))
    in_bulk = 4 * n_unproved > own
    for column in range(whole_vectors if in_bulk else 0):
        unproved[column] = _may_be_linked(np.float32(products[column]), x, _traits(traits, column), total, limit)
    simd.store(unproved, own, simd.splat(0, np.uint8, 8))
    for start in range(0, own, 8):
        found = load_word(unproved, start)
        while found:
            at = np.uint64(start + (simd.trailing_zeros(found) >> 3))
            found &= found - 1
            if columns[at] >= pairs.reach[columns[own]] and (
                in_bulk or _may_be_linked(np.float32(products[at]), x, _traits(traits, at), total, limit)
            ):
                mark_candidate(pairs, columns[at], columns[own])


@helper
def _min(first: np.float32, second: np.float32) -> np.float32:
    """One instruction, unlike `min`, which minds NaN."""
    return first if first < second else second


@helper
def _max(first: np.float32, second: np.float32) -> np.float32:
    return first if first > second else second


@helper
def _traits(traits: Singles, at: int | np.uint64) -> Traits:
    return traits[0, at], traits[1, at], traits[2, at], traits[3, at], traits[4, at], traits[5, at], traits[6, at]


@helper
def _may_be_linked(product: np.float32, x: Traits, y: Traits, total: np.float32, limit: np.float32) -> np.bool_:
    """False only if r² ≤ limit. Over the n shared samples, r = (Σxy - ΣxΣy / n) / √(spread of x × spread of y)."""
    zero, one = np.float32(0), np.float32(1)
    fewest, most = _max(total - x[MISSES] - y[MISSES], one), _max(total - _max(x[MISSES], y[MISSES]), one)
    inverse = one / (fewest * most)
    per_fewest, per_most = most * inverse * (one + SLACK), fewest * inverse * (one - SLACK)
    copies_x, spread_x = _least_left(x, y[MISSES], product, per_fewest)
    copies_y, spread_y = _least_left(y, x[MISSES], product, per_fewest)
    allowed = limit * spread_x * spread_y
    above = _max(product - copies_x * copies_y * per_most, zero)
    below = _max(x[COPIES] * y[COPIES] * per_fewest - product, zero)
    # However the calls lie, a negative r has r² ≤ the product of the two odds of being a carrier.
    others = _max(fewest - x[CARRIERS], zero) * _max(fewest - y[CARRIERS], zero)
    return (above * above > allowed) | (below * below > allowed) & (x[CARRIERS] * y[CARRIERS] > limit * others)


@helper
def _least_left(x: Traits, lost: np.float32, product: np.float32, per_fewest: np.float32) -> Traits:
    """Lower bounds on Σx and on the spread of x, once the partner's missing calls have taken up to `lost` samples."""
    zero, one = np.float32(0), np.float32(1)
    homozygotes = _min(x[HOMOZYGOTES], lost)
    copies = _max(x[COPIES] - lost - homozygotes, product * np.float32(0.5))
    # Taking samples away removes their shares, and a little more as the mean moves.
    shares = homozygotes * x[HOMOZYGOTE_SHARE] + (lost - homozygotes) * x[OTHER_SHARE]
    by_loss = x[SPREAD] - shares * (one + SLACK + lost * per_fewest)
    # For rare alleles, all of which might be lost: Σx² ≥ Σx, and (Σx)² ≤ carriers × Σx².
    by_copies = copies * (one - x[CARRIERS] * per_fewest)
    return copies, _max(_max(by_loss, by_copies), zero)
