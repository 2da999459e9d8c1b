"""PLINK's test of whether two variants are linked, and its two orders of visiting the pairs of a window."""

from typing import NamedTuple

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask, Singles
from popstruct_cli.kernels.genotype.calls import LANES, VECTOR_BYTES, interleave, load_words, row_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

CARRIER, HOMOZYGOUS, UNCALLED = range(3)
"""A variant's planes, each with a bit per sample: has the minor allele, has it twice, has no call.

Its tallies are the numbers of bits in them."""

WORDS_PER_BYTE = 31 * LANES
"""How far bits can be counted byte by byte, at up to eight a time."""
TOLERANCE = 1 + 2.0**-44
"""PLINK's allowance for rounding in comparisons."""
LOST_FREEDOM = 2.5
"""Among n unlinked pairs of calls, −(n − 2.5) ln(1 − r²) is χ² with one degree of freedom (Bartlett)."""
MIN_LEFT = 0.05
"""Of a variant's variance, once ancestry is taken out. A fixed difference between species has only rounding left."""


class WindowPairs(NamedTuple):
    """The variants of a block, and how far their pruning has come."""

    planes: Indices
    tallies: Indices
    n_samples: int
    threshold: float
    chance: float
    """The χ² that a linked pair must also reach. 0 for PLINK's rule."""
    structure: Singles
    """Each variant's correlations with axes of ancestry, which must not account for the link. PLINK has none."""
    order: int
    reach: Indices
    """Where the window that brings in each variant starts."""
    opens: Mask
    """Marks the first variant that each window brings in."""
    kept: Mask
    standing: Indices
    """`kept` as bits, by place. Places run the way that partners are sought: forwards in order 1, else backwards."""
    candidates: Indices
    """For each variant, the partners worth testing: bits by place, from the word of its own place on."""
    untested: Indices
    """In order 1, the first variant to which each may still be linked, so that no pair is tested twice."""

    @classmethod
    def of(
        cls, planes: Indices, tallies: Indices, n_samples: int, threshold: float, chance: float,
        structure: Singles, order: int, reach: Indices, opens: Mask, kept: Mask, first: int,
    ) -> "WindowPairs":  # fmt: skip
        """With no candidates yet. No two kept variants before `first` are linked."""
        index = np.arange(len(kept))
        by_place = np.zeros(len(kept) + -len(kept) % 64, np.bool_)
        by_place[: len(kept)] = kept if order == 1 else kept[::-1]
        standing = np.packbits(by_place, bitorder="little").view(np.int64)
        candidates = np.zeros((len(kept), (index - reach).max() // 64 + 2), np.int64)
        untested = np.maximum(index + 1, first)
        rule = threshold, chance, structure, order
        return cls(planes, tallies, n_samples, *rule, reach, opens, kept, standing, candidates, untested)


def plane_words(n_samples: int) -> int:
    return -(-n_samples // (64 * LANES)) * LANES


def split_planes(packed: Bytes, n_samples: int, planes: Indices, tallies: Indices) -> None:
    """Fill planes (variants, 3, words) and tallies (variants, 3). Samples are shuffled, alike in every variant."""
    real = np.arange(2 * 64 * planes.shape[2]) < 2 * n_samples
    _split_planes(
        packed, n_samples, np.packbits(real, bitorder="little"), np.empty(2 * LANES, np.int64), planes, tallies
    )


@kernel
def _split_planes(packed: Bytes, n_samples: int, real: Bytes, last: Indices, planes: Indices, tallies: Indices) -> None:
    words = planes.shape[2]
    for variant in range(len(packed)):
        row, base = packed[variant], 3 * words * variant
        for word in range(2 * LANES):
            last[word] = row_word(row, 16 * (words - LANES) + 8 * word)
        lows = highs = boths = simd.splat(0, np.int64, LANES)
        for word in range(0, words, LANES):
            if word < words - LANES:
                first, second = load_words(row, 16 * word), load_words(row, 16 * word + VECTOR_BYTES)
            else:
                first, second = simd.load(last, 0, LANES), simd.load(last, LANES, LANES)
            low, high = interleave(first, second), interleave(first >> 1, second >> 1)
            simd.store(planes, base + word, low)
            simd.store(planes, base + words + word, high)
            lows, highs, boths = (
                lows + simd.popcount(low),
                highs + simd.popcount(high),
                boths + simd.popcount(low & high),
            )
        n_low, n_high, n_both = simd.total(lows), simd.total(highs), simd.total(boths)
        n_neither = n_samples - n_low - n_high + n_both
        flip = -1 if n_neither < n_both else 0
        for word in range(0, words, LANES):
            low, high = simd.load(planes, base + word, LANES), simd.load(planes, base + words + word, LANES)
            two = ~(low ^ high) & (low ^ flip)
            if word == words - LANES:  # padding reads as a homozygote
                two &= interleave(load_words(real, 16 * word), load_words(real, 16 * word + VECTOR_BYTES))
            simd.store(planes, base + word, two | high & ~low)
            simd.store(planes, base + words + word, two)
            simd.store(planes, base + 2 * words + word, low & ~high)
        tallies[variant, HOMOZYGOUS] = min(n_neither, n_both)
        tallies[variant, CARRIER] = min(n_neither, n_both) + n_high - n_both
        tallies[variant, UNCALLED] = n_low - n_both


def varies(tallies: Indices, n_samples: int) -> Mask:
    """False where all calls are equal (all heterozygous too) or missing."""
    carriers = tallies[:, CARRIER]
    return (carriers > 0) & (carriers + tallies[:, UNCALLED] < n_samples)


@helper
def _bits_by_byte(bits: simd.Vector) -> simd.Vector:
    return simd.reinterpret(simd.popcount(simd.reinterpret(bits, np.uint8)), np.int64)


@helper
def _total(counts: simd.Vector) -> int:
    """The sum of all bytes."""
    return int(simd.total(simd.convert(simd.reinterpret(counts, np.uint8), np.int32)))


@helper
def _sum_of_products(pairs: WindowPairs, x: int, y: int) -> int:
    """Σxy, by way of Σ(x − y)², which takes fewer counts of bits."""
    planes, tallies, words = pairs.planes, pairs.tallies, pairs.planes.shape[2]
    to_y, squares = 3 * words * (y - x), 0
    for start in range(3 * words * x, 3 * words * x + words, WORDS_PER_BYTE):
        differ = opposite = simd.splat(0, np.int64, LANES)
        for at in range(start, min(start + WORDS_PER_BYTE, 3 * words * x + words), LANES):
            ones = simd.load(planes, at, LANES) ^ simd.load(planes, at + to_y, LANES)
            twos = simd.load(planes, at + words, LANES) ^ simd.load(planes, at + to_y + words, LANES)
            differ += _bits_by_byte(ones | twos)
            opposite += _bits_by_byte(ones & twos)
        squares += _total(differ) + 3 * _total(opposite)
    own = tallies[x, CARRIER] + tallies[y, CARRIER] + 3 * (tallies[x, HOMOZYGOUS] + tallies[y, HOMOZYGOUS])
    return int(own - squares >> 1)


@helper
def _at_least(tallies: Indices, lost: int, n: int) -> tuple[int, int, int]:
    """Σx; and once any `lost` samples have gone and left `n` or more, lower bounds on Σx and on n times the spread."""
    copies, twice = tallies[CARRIER] + tallies[HOMOZYGOUS], min(tallies[HOMOZYGOUS], lost)
    squares = copies + 2 * tallies[HOMOZYGOUS] - lost - 3 * twice
    return copies, max(copies - lost - twice, 0), max(n * squares - copies * copies, 0)


@helper
def _is_clearly_unlinked(pairs: WindowPairs, x: int, y: int, products: int) -> bool:
    """Wherever the missing calls lie. With few of them, that spares most pairs the counts of what they take away."""
    gaps_x, gaps_y = pairs.tallies[x, UNCALLED], pairs.tallies[y, UNCALLED]
    fewest = max(pairs.n_samples - gaps_x - gaps_y, 0)
    most_x, least_x, spread_x = _at_least(pairs.tallies[x], gaps_y, fewest)
    most_y, least_y, spread_y = _at_least(pairs.tallies[y], gaps_x, fewest)
    covariance = float(max(products * pairs.n_samples - least_x * least_y, most_x * most_y - products * fewest))
    return covariance * covariance < pairs.threshold * float(spread_x) * float(spread_y)


@helper
def _linked(pairs: WindowPairs, x: int, y: int) -> bool:
    """Whether r² exceeds the threshold over the samples called in both, from exact integer sums."""
    planes, tallies, words = pairs.planes, pairs.tallies, pairs.planes.shape[2]
    n, products = pairs.n_samples - tallies[x, UNCALLED] - tallies[y, UNCALLED], _sum_of_products(pairs, x, y)
    if _is_clearly_unlinked(pairs, x, y, products):
        return False
    carriers_x, twice_x, carriers_y, twice_y = tallies[x, 0], tallies[x, 1], tallies[y, 0], tallies[y, 1]
    to_y = 3 * words * (y - x)
    for start in range(3 * words * x, 3 * words * x + words * (n < pairs.n_samples), WORDS_PER_BYTE):
        ones_x = twos_x = ones_y = twos_y = neither = simd.splat(0, np.int64, LANES)
        for at in range(start, min(start + WORDS_PER_BYTE, 3 * words * x + words), LANES):
            gap_x, gap_y = simd.load(planes, at + 2 * words, LANES), simd.load(planes, at + to_y + 2 * words, LANES)
            ones_x += _bits_by_byte(simd.load(planes, at, LANES) & gap_y)
            twos_x += _bits_by_byte(simd.load(planes, at + words, LANES) & gap_y)
            ones_y += _bits_by_byte(simd.load(planes, at + to_y, LANES) & gap_x)
            twos_y += _bits_by_byte(simd.load(planes, at + to_y + words, LANES) & gap_x)
            neither += _bits_by_byte(gap_x & gap_y)
        carriers_x, twice_x = carriers_x - _total(ones_x), twice_x - _total(twos_x)
        carriers_y, twice_y = carriers_y - _total(ones_y), twice_y - _total(twos_y)
        n += _total(neither)
    sum_x, sum_y = carriers_x + twice_x, carriers_y + twice_y
    variance_x = float(n * (sum_x + 2 * twice_x) - sum_x * sum_x)
    variance_y = float(n * (sum_y + 2 * twice_y) - sum_y * sum_y)
    covariance = float(n * products - sum_x * sum_y)
    if not covariance * covariance > pairs.threshold * TOLERANCE * variance_x * variance_y:
        return False
    return pairs.chance == 0 or _beyond_chance_and_structure(
        pairs, x, y, covariance / np.sqrt(variance_x * variance_y), n
    )


@helper
def _beyond_chance_and_structure(pairs: WindowPairs, x: int, y: int, r: float, n: int) -> bool:
    partial, left_x, left_y = r, 1.0, 1.0
    for axis in range(pairs.structure.shape[1]):
        along_x, along_y = pairs.structure[x, axis], pairs.structure[y, axis]
        partial, left_x, left_y = partial - along_x * along_y, left_x - along_x * along_x, left_y - along_y * along_y
    r2 = min(r * r, partial * partial / (max(left_x, MIN_LEFT) * max(left_y, MIN_LEFT)))
    return bool(r2 > pairs.threshold and r2 > 1 - np.exp(-pairs.chance / max(n - LOST_FREEDOM, 0.1)))


@helper
def _major_frequency(pairs: WindowPairs, variant: int) -> float:
    tallies = pairs.tallies[variant]
    alleles = 2 * (pairs.n_samples - tallies[UNCALLED])
    return float((alleles - tallies[CARRIER] - tallies[HOMOZYGOUS]) / alleles)


@helper
def _place(pairs: WindowPairs, variant: int) -> int:
    """Also the variant at a place."""
    return variant if pairs.order == 1 else len(pairs.kept) - 1 - variant


@helper
def mark_candidate(pairs: WindowPairs, earlier: int, later: int) -> None:
    seeker, partner = (earlier, later) if pairs.order == 1 else (later, earlier)
    place = _place(pairs, partner)
    pairs.candidates[seeker, (place >> 6) - (_place(pairs, seeker) >> 6)] |= 1 << (place & 63)


@helper
def _next_candidate(pairs: WindowPairs, seeker: int, place: int, limit: int) -> int:
    """The place of the first kept candidate from `place` on, or `limit` if there is none before it."""
    own_word = _place(pairs, seeker) >> 6
    while place < limit:
        word = place >> 6
        rest = pairs.candidates[np.uint64(seeker), np.uint64(word - own_word)] & pairs.standing[np.uint64(word)]
        rest >>= place & 63
        if rest:
            return int(min(place + simd.trailing_zeros(rest), limit))
        place = 64 * (word + 1)
    return limit


@helper
def _drop_loser(pairs: WindowPairs, earlier: int, later: int) -> int:
    """Drop the one with the rarer minor allele, or on a tie the later, and return it."""
    loser = earlier if _major_frequency(pairs, earlier) > _major_frequency(pairs, later) * TOLERANCE else later
    place = _place(pairs, loser)
    pairs.kept[loser] = False
    pairs.standing[place >> 6] &= ~(1 << (place & 63))
    return loser


@helper
def _window_end(opens: Mask, variant: int) -> int:
    """Just past the last of the variants that enter together with this one."""
    end = variant + 1
    while end < len(opens) and not opens[end]:
        end += 1
    return end


@helper
def visit_windows(pairs: WindowPairs, first: int, marked: int) -> int:
    """Prune the windows that bring in variants from `first` on and end by `marked`. Returns where they end."""
    while first < marked and (marked == len(pairs.opens) or _window_end(pairs.opens, first) <= marked):
        end = _window_end(pairs.opens, first)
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
def _pass_forwards(pairs: WindowPairs, start: int, end: int, marked: int) -> int:
    """Order 1: each kept variant meets the first kept one after it to which it is linked.

    Returns where the next pass must start: at the first that won, as only winners have pairs left to test.
    """
    first_winner = end
    for word in range(start >> 6, (end + 63) >> 6):
        waiting = pairs.standing[word] & -1 << max(start - 64 * word, 0)
        while waiting:
            earlier = 64 * word + simd.trailing_zeros(waiting)
            waiting &= waiting - 1
            later = pairs.untested[np.uint64(earlier)]
            while later < end and pairs.kept[np.uint64(earlier)]:
                later = _next_candidate(pairs, earlier, later, min(marked, 64 * (word + pairs.candidates.shape[1])))
                pairs.untested[np.uint64(earlier)] = later + (later < end)
                if later < end and _linked(pairs, earlier, later):
                    if _drop_loser(pairs, earlier, later) == later:
                        first_winner = min(first_winner, earlier)
                    break
                later += 1
    return first_winner


@helper
def _look_backwards(pairs: WindowPairs, later: int) -> None:
    """Order 2: a variant, even a dropped one, meets the kept ones before it, nearest first, until it loses."""
    place, limit = _place(pairs, later), _place(pairs, pairs.reach[later]) + 1
    while pairs.tallies[later, CARRIER]:
        place = _next_candidate(pairs, later, place + 1, limit)
        earlier = _place(pairs, place)
        if place == limit or (_linked(pairs, earlier, later) and _drop_loser(pairs, earlier, later) == later):
            break


def prune_directly(pairs: WindowPairs, first: int) -> None:
    """Prune the windows that bring in the variants from `first` on, giving every pair the exact test."""
    pairs.candidates.fill(-1)
    _prune_directly(*pairs, first)


@kernel
def _prune_directly(
    planes: Indices, tallies: Indices, n_samples: int, threshold: float, chance: float, structure: Singles,
    order: int, reach: Indices, opens: Mask, kept: Mask, standing: Indices, candidates: Indices, untested: Indices,
    first: int,
) -> None:  # fmt: skip
    pairs = WindowPairs(
        planes, tallies, n_samples, threshold, chance, structure, order, reach, opens, kept, standing, candidates,
        untested,
    )  # fmt: skip
    visit_windows(pairs, first, len(kept))
