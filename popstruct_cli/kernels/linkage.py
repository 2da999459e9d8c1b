"""PLINK's test of whether two variants are linked, and its two orders of visiting the pairs of a window."""

from typing import NamedTuple

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.kernels import simd
from popstruct_cli.kernels.calls import LOW_BITS, load_word, row_word
from popstruct_cli.kernels.jit import helper, kernel

CARRIER, HOMOZYGOUS, UNCALLED = range(3)
"""A variant's planes, each with a bit per sample: has the minor allele, has it twice, has no call.

Its tallies are the numbers of bits in them."""

LANES = 4
TOLERANCE = 1 + 2.0**-44
"""PLINK's allowance for rounding in comparisons."""


class Pairs(NamedTuple):
    """The variants of a block, and how far their pruning has come."""

    planes: Indices
    tallies: Indices
    n_samples: int
    threshold: float
    order: int
    reach: Indices
    """Where the window that brings in each variant starts."""
    opens: Mask
    """Marks the first variant that each window brings in."""
    candidates: Indices
    """A row of bits for each variant, set for the pairs worth testing.

    Bit d stands for the variant d + 1 places after it in order 1, and d + 1 places before it in order 2."""
    untested: Indices
    """In order 1, the first variant to which each may still be linked, so that no pair is tested twice."""
    kept: Mask


def plane_words(n_samples: int) -> int:
    return -(-n_samples // (64 * LANES)) * LANES


@helper
def _interleave(first: int, second: int) -> int:
    return first & LOW_BITS | (second & LOW_BITS) << 1


@kernel
def split_planes(packed: Bytes, n_samples: int, planes: Indices, tallies: Indices) -> None:
    """Fill planes (variants, 3, words) and tallies (variants, 3). Samples are shuffled, alike in every variant."""
    whole = n_samples // 64
    for variant in range(len(packed)):
        row, one, two, uncalled = packed[variant], planes[variant, 0], planes[variant, 1], planes[variant, 2]
        for word in range(whole):
            first, second = load_word(row, 16 * word), load_word(row, 16 * word + 8)
            one[word], two[word] = _interleave(first, second), _interleave(first >> 1, second >> 1)
        for word in range(whole, len(one)):
            first, second = row_word(row, 16 * word), row_word(row, 16 * word + 8)
            one[word], two[word] = _interleave(first, second), _interleave(first >> 1, second >> 1)
        n_low = n_high = n_both = 0
        for word in range(len(one)):
            n_low += simd.popcount(one[word])
            n_high += simd.popcount(two[word])
            n_both += simd.popcount(one[word] & two[word])
        n_neither = n_samples - n_low - n_high + n_both
        flip = -1 if n_neither < n_both else 0
        for word in range(len(one)):
            low, high = one[word], two[word]
            two[word] = ~(low ^ high) & (low ^ flip)
            one[word] = two[word] | high & ~low
            uncalled[word] = low & ~high
        for word in range(whole, len(one)):  # padding reads as a homozygote
            rest = n_samples - 64 * word
            real = _interleave(_first_calls(rest), _first_calls(rest - 32))
            one[word] &= real
            two[word] &= real
        tallies[variant, HOMOZYGOUS] = min(n_neither, n_both)
        tallies[variant, CARRIER] = min(n_neither, n_both) + n_high - n_both
        tallies[variant, UNCALLED] = n_low - n_both


@helper
def _first_calls(count: int) -> int:
    return -1 if count >= 32 else (1 << 2 * max(count, 0)) - 1


def varies(tallies: Indices, n_samples: int) -> Mask:
    """False where all calls are equal (all heterozygous too) or missing."""
    carriers = tallies[:, CARRIER]
    return (carriers > 0) & (carriers + tallies[:, UNCALLED] < n_samples)


@helper
def _linked(pairs: Pairs, x: int, y: int) -> bool:
    """Whether r² exceeds the threshold over the samples called in both, from exact integer sums."""
    planes, tallies, words = pairs.planes, pairs.tallies, pairs.planes.shape[2]
    at_x, at_y = 3 * words * x, 3 * words * y
    products = lost_x = lost_y = neither = simd.splat(0, np.int64, LANES)
    for word in range(0, words, LANES):
        one_x, two_x = simd.load(planes, at_x + word, LANES), simd.load(planes, at_x + words + word, LANES)
        one_y, two_y = simd.load(planes, at_y + word, LANES), simd.load(planes, at_y + words + word, LANES)
        products += simd.popcount(one_x & one_y) + simd.popcount(one_x & two_y ^ two_x & one_y)
        products += simd.popcount(two_x & two_y) * 3
        if tallies[x, UNCALLED] | tallies[y, UNCALLED]:
            gap_x = simd.load(planes, at_x + 2 * words + word, LANES)
            gap_y = simd.load(planes, at_y + 2 * words + word, LANES)
            lost_x += simd.popcount(one_x & gap_y) + (simd.popcount(two_x & gap_y) << 32)
            lost_y += simd.popcount(one_y & gap_x) + (simd.popcount(two_y & gap_x) << 32)
            neither += simd.popcount(gap_x & gap_y)
    n = pairs.n_samples - tallies[x, UNCALLED] - tallies[y, UNCALLED] + simd.total(neither)
    sum_x, variance_x = _moments(tallies, x, simd.total(lost_x), n)
    sum_y, variance_y = _moments(tallies, y, simd.total(lost_y), n)
    covariance = float(n * simd.total(products) - sum_x * sum_y)
    return bool(covariance * covariance > pairs.threshold * TOLERANCE * variance_x * variance_y)


@helper
def _moments(tallies: Indices, variant: int, lost: int, n: int) -> tuple[int, float]:
    """Σx and nΣx² - (Σx)², without the lost carriers (low half of `lost`) and homozygotes (high half)."""
    carriers, homozygotes = tallies[variant, CARRIER] - (lost & 0xFFFFFFFF), tallies[variant, HOMOZYGOUS] - (lost >> 32)
    copies = carriers + homozygotes
    return copies, float(n * (copies + 2 * homozygotes) - copies * copies)


@helper
def _major_frequency(pairs: Pairs, variant: int) -> float:
    tallies = pairs.tallies[variant]
    alleles = 2 * (pairs.n_samples - tallies[UNCALLED])
    return float((alleles - tallies[CARRIER] - tallies[HOMOZYGOUS]) / alleles)


@helper
def _loser(pairs: Pairs, earlier: int, later: int) -> int:
    rarer = _major_frequency(pairs, earlier) > _major_frequency(pairs, later) * TOLERANCE
    return earlier if rarer else later


@helper
def _next_candidate(candidates: Indices, variant: int, bit: int, limit: int) -> int:
    """The first set bit from `bit` on, or `limit` if there is none before it."""
    while bit < limit:
        rest = candidates[variant, bit >> 6] >> (bit & 63)
        if rest:
            return int(min(bit + simd.trailing_zeros(rest), limit))
        bit = (bit | 63) + 1
    return limit


@helper
def window_end(opens: Mask, variant: int) -> int:
    """Just past the last of the variants that enter together with this one."""
    end = variant + 1
    while end < len(opens) and not opens[end]:
        end += 1
    return end


@helper
def visit_windows(pairs: Pairs, first: int, marked: int) -> int:
    """Prune the windows that bring in variants from `first` on and end by `marked`. Returns where they end."""
    while first < marked and (marked == len(pairs.opens) or window_end(pairs.opens, first) <= marked):
        end = window_end(pairs.opens, first)
        if pairs.order == 1:
            start = pairs.reach[first]
            while start < end:
                start = _pass_forwards(pairs, start, end, marked)
        else:
            for later in range(end - 1, first - 1, -1):
                _look_backwards(pairs, later)
        first = end
    return first


@helper
def _pass_forwards(pairs: Pairs, start: int, end: int, marked: int) -> int:
    """Order 1: each kept variant meets the first kept one after it to which it is linked.

    Returns where the next pass must start: at the first that won, as only winners have pairs left to test.
    """
    kept, untested, first_winner = pairs.kept, pairs.untested, end
    for earlier in range(start, end):
        later = untested[np.uint64(earlier)]
        while later < end:
            if not kept[earlier]:
                untested[earlier] = len(kept)
                break
            limit = min(marked - earlier - 1, 64 * pairs.candidates.shape[1])
            later = earlier + 1 + _next_candidate(pairs.candidates, earlier, later - earlier - 1, limit)
            untested[earlier] = later + (later < end)
            if later < end and kept[later] and _linked(pairs, earlier, later):
                kept[_loser(pairs, earlier, later)] = False
                first_winner = min(first_winner, earlier if kept[earlier] else end)
                break
            later += 1
    return first_winner


@helper
def _look_backwards(pairs: Pairs, later: int) -> None:
    """Order 2: a variant, even a dropped one, meets the kept ones before it, nearest first, until it loses."""
    limit = later - pairs.reach[later] if pairs.tallies[later, CARRIER] else 0
    bit = _next_candidate(pairs.candidates, later, 0, limit)
    while bit < limit:
        earlier = later - 1 - bit
        if pairs.kept[earlier] and _linked(pairs, earlier, later):
            loser = _loser(pairs, earlier, later)
            pairs.kept[loser] = False
            if loser == later:
                break
        bit = _next_candidate(pairs.candidates, later, bit + 1, limit)


def prune_directly(pairs: Pairs, first: int) -> None:
    """Prune the windows that bring in the variants from `first` on, giving every pair the exact test."""
    pairs.candidates.fill(-1)
    _prune_directly(*pairs, first)


@kernel
def _prune_directly(
    planes: Indices, tallies: Indices, n_samples: int, threshold: float, order: int, reach: Indices, opens: Mask,
    candidates: Indices, untested: Indices, kept: Mask, first: int,
) -> None:  # fmt: skip
    pairs = Pairs(planes, tallies, n_samples, threshold, order, reach, opens, candidates, untested, kept)
    visit_windows(pairs, first, len(kept))
