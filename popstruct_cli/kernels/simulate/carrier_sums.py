"""Σxy over minor alleles, for each of a batch of variants x and many variants y.

A tile of 256 variants y is turned so that each sample's 256 calls fill one cache line. The sums for x are then the
total of the lines of the samples that carry its minor allele. Most samples do not, and cost nothing.
"""

from typing import NamedTuple

import numpy as np

from popstruct_cli.core.arrays import Array, Indices
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.calls import LOW_BITS
from popstruct_cli.kernels.genotype.linkage import CARRIER, HOMOZYGOUS
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper

TILE = 256
CHUNK_WORDS = 48
"""Samples are taken 64 × CHUNK_WORDS at a time, so that their lines stay in the second-level cache."""
LINES_PER_NIBBLE, LINES_PER_BYTE = 7, 126
"""How many calls of at most 2 add up within four bits, and in whole sevens within eight."""

LINES_OF_BYTE = 8 * np.argsort(1 - (np.arange(256)[:, None] >> np.arange(8) & 1), kind="stable").astype(np.uint16)
"""For each byte of a plane, where the lines of its set bits start, followed by the others."""


class SumSpace(NamedTuple):
    """The last arguments of `fill_sums`."""

    sums: Array
    lines: Indices
    holders: Array
    bounds: Indices
    lines_of_byte: Array

    @classmethod
    def allocate(cls, n_words: int, most_rows: int, most_columns: int) -> "SumSpace":
        chunk = 64 * min(n_words, CHUNK_WORDS)
        sums = aligned_zeros(most_rows, -(-most_columns // TILE) * TILE, dtype=np.int32)
        holders = np.empty(most_rows * (chunk + 2 * LINES_PER_NIBBLE) + 8, np.uint16)
        lines = aligned_zeros(chunk + 1, 8, dtype=np.int64)  # the last stays empty, and pads the lists
        return cls(sums, lines, holders, np.zeros(2 * most_rows + 1, np.int64), LINES_OF_BYTE)


@helper
def fill_sums(
    planes: Indices,
    first: int,
    n_rows: int,
    columns: Indices,
    sums: Array,
    lines: Indices,
    holders: Array,
    bounds: Indices,
    lines_of_byte: Array,
) -> None:
    """Set sums[r, c] for the variants first + r and columns[c], at least where the column is the earlier variant."""
    simd.store(lines, 8 * (len(lines) - 1), simd.splat(0, np.int64, 8))
    for word in range(0, planes.shape[2], CHUNK_WORDS):
        n_words, count = min(CHUNK_WORDS, planes.shape[2] - word), 0
        for row in range(n_rows):
            for twice in range(2):
                count = _list_lines(planes[first + row], twice, word, n_words, lines_of_byte, holders, count)
                simd.store(holders, count, simd.splat(8 * (len(lines) - 1), np.uint16, 8))
                count += -count % LINES_PER_NIBBLE
                bounds[2 * row + twice + 1] = count
        for tile in range(0, len(columns), TILE):
            _turn_tile(planes, columns[tile : tile + TILE], word, n_words, lines)
            for row in range(max(columns[tile] + 1 - first, 0), n_rows):
                at = row * sums.shape[1] + tile
                if word == 0:
                    simd.store(sums, at, simd.splat(0, np.int32, TILE))
                for twice in range(2):
                    stop = bounds[2 * row + twice + 1]
                    for start in range(bounds[2 * row + twice], stop, LINES_PER_BYTE):
                        listed = holders[start : min(start + LINES_PER_BYTE, stop)]
                        for half in range(2):  # a whole line's running sums would not fit the registers
                            _add_lines(lines, 4 * half, listed, twice, sums, at + 32 * half)


@helper
def _list_lines(
    variant: Indices, twice: int, first_word: int, n_words: int, lines_of_byte: Array, holders: Array, count: int
) -> int:
    """Append the flat index of the line of each heterozygote, or if `twice` of each minor homozygote."""
    for word in range(n_words):
        at, base = np.uint64(first_word + word), 512 * word
        bits = variant[CARRIER, at] & twice - 1 ^ variant[HOMOZYGOUS, at]
        if simd.popcount(bits) <= 4:
            end = count + simd.popcount(bits)
            for slot in range(4):
                holders[np.uint64(count + slot)] = base + 8 * simd.trailing_zeros(bits)
                bits &= bits - 1
            count = end
        else:
            bases = simd.splat(base, np.uint16, 8)
            for byte in range(8):
                pattern = bits >> 8 * byte & 255
                simd.store(holders, count, simd.load(lines_of_byte, 8 * pattern, 8) + bases)
                count += simd.popcount(pattern)
                bases += 64
    return count


@helper
def _turn_tile(planes: Indices, columns: Indices, first_word: int, n_words: int, lines: Indices) -> None:
    """Give each sample a line of two-bit allele counts: column 64f + b is field f of byte b."""
    for word in range(0, n_words, 4):
        for place in range(len(columns)):
            source = planes.shape[1] * planes.shape[2] * columns[place] + first_word + word
            target = 512 * word + 64 * (place & 7) + 16 * (place >> 6) + (place >> 3 & 7)
            for step in range(4):
                simd.store(lines, target + 512 * step, simd.load(planes, source + step, 1))
                simd.store(lines, target + 512 * step + 8, simd.load(planes, source + planes.shape[2] + step, 1))
        for start in range(512 * word, 512 * (word + 4), 512):
            for at in range(start, start + 512, 16):
                one, two = _load_line(lines, at), _load_line(lines, at + 8)
                simd.store(lines, at, (one & LOW_BITS) + (two & LOW_BITS))
                simd.store(lines, at + 8, (one >> 1 & LOW_BITS) + (two >> 1 & LOW_BITS))
            # Each lane of the even lines, and of the odd, is a 32 x 32 matrix. Swapping corners transposes it.
            _swap_corners(lines, start, 32, 0x00000000FFFFFFFF)
            _swap_corners(lines, start, 16, 0x0000FFFF0000FFFF)
            _swap_corners(lines, start, 8, 0x00FF00FF00FF00FF)
            _swap_corners(lines, start, 4, 0x0F0F0F0F0F0F0F0F)
            _swap_corners(lines, start, 2, 0x3333333333333333)


@helper
def _load_line(lines: Indices, at: int) -> simd.Vector:
    return simd.reinterpret(simd.load(lines, at, 8), np.uint64)


@helper
def _swap_corners(lines: Indices, start: int, shift: int, mask: int) -> None:
    for pair in range(32):
        at = start + 8 * (pair + (pair & -shift))
        upper, lower = _load_line(lines, at), _load_line(lines, at + 8 * shift)
        swapped = (upper >> shift ^ lower) & mask
        simd.store(lines, at, upper ^ swapped << shift)
        simd.store(lines, at + 8 * shift, lower ^ swapped)


@helper
def _add_lines(lines: Indices, lane: int, listed: Array, twice: int, sums: Array, at: int) -> None:
    """Fields that overflow into their neighbours are put right by subtracting the neighbours' own sums."""
    zero = simd.splat(0, np.uint64, 4)
    evens = odds = thirds = fourths = zero
    for group in range(0, len(listed), LINES_PER_NIBBLE):
        whole = odd = zero
        for step in range(LINES_PER_NIBBLE):
            line = simd.reinterpret(simd.load(lines, lane + listed[np.uint64(group + step)], 4), np.uint64)
            whole += line
            odd += line >> 2 & 0x3333333333333333
        even = whole - (odd << 2)
        evens += even
        odds += odd
        thirds += even >> 4 & 0x0F0F0F0F0F0F0F0F
        fourths += odd >> 4 & 0x0F0F0F0F0F0F0F0F
    _add_bytes(twice, sums, at, evens - (thirds << 4))
    _add_bytes(twice, sums, at + 64, odds - (fourths << 4))
    _add_bytes(twice, sums, at + 128, thirds)
    _add_bytes(twice, sums, at + 192, fourths)


@helper
def _add_bytes(twice: int, sums: Array, at: int, counts: simd.Vector) -> None:
    widened = simd.convert(simd.reinterpret(counts, np.uint8), np.int32)
    simd.store(sums, at, simd.load(sums, at, 32) + (widened << twice))
