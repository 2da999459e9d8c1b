"""Packing, unpacking, counting and selecting two-bit calls."""

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Bytes, Indices
from popstruct_cli.core.calls import COPIES_BY_CODE, MISSING, NO_COPIES, ONE_COPY, TWO_COPIES, Block, row_bytes
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

LOW_BITS = 0x5555555555555555
CALLS_PER_RUN = 28
"""The most calls that one 64-bit load holds wherever in a byte they start."""


@helper
def load_word(array: Bytes, index: int) -> int:
    """Eight bytes from the flat `index` on, as one signed integer."""
    return simd.total(simd.reinterpret(simd.load(array, index, 8), np.int64))


@helper
def store_word(array: Bytes, index: int, word: int) -> None:
    simd.store(array, index, simd.splat(word, np.int64, 1))


@helper
def row_word(row: Bytes, start: int) -> int:
    """Like `load_word`, with zeros past the end of the row."""
    if start + 8 <= len(row):
        return load_word(row, start)
    word, index = 0, len(row)
    while index > start:  # in a form that LLVM does not vectorise: there are seven rounds at most
        index -= 1
        word = word << 8 | np.int64(row[index])
    return word


def pack(copies: NDArray[np.int8]) -> Bytes:
    """Pack allele counts of shape (variants, samples): 0, 1 or 2, negative where missing."""
    packed = np.empty((len(copies), row_bytes(copies.shape[1])), np.uint8)
    _pack(np.ascontiguousarray(copies, np.int8), packed)
    return packed


@helper
def _code(copies: int) -> int:
    return MISSING if copies < 0 else NO_COPIES if copies == 0 else ONE_COPY if copies == 1 else TWO_COPIES


@kernel
def _pack(copies: NDArray[np.int8], packed: Bytes) -> None:
    whole = copies.shape[1] // 4
    for variant in range(len(copies)):
        row, out = copies[variant], packed[variant]
        for byte in range(whole):
            at = 4 * byte
            out[byte] = _code(row[at]) | _code(row[at + 1]) << 2 | _code(row[at + 2]) << 4 | _code(row[at + 3]) << 6
        if whole < len(out):
            out[whole] = 0
            for sample in range(4 * whole, len(row)):
                out[whole] |= _code(row[sample]) << 2 * (sample & 3)


def unpack(block: Block) -> NDArray[np.int8]:
    """Allele counts of shape (variants, samples), with -1 where missing."""
    return decode(block, np.tile(COPIES_BY_CODE, (len(block), 1)))


def decode(block: Block, levels: Array) -> Array:
    """Shape (variants, samples): each call replaced by levels[variant, code]."""
    values = np.empty((len(block), block.n_samples), levels.dtype)
    _decode(block.packed, np.ascontiguousarray(levels), values)
    return values


@kernel
def _decode(packed: Bytes, levels: Array, values: Array) -> None:
    whole = values.shape[1] // 4
    for variant in range(len(packed)):
        row, level, out = packed[variant], levels[variant], values[variant]
        for byte in range(whole):
            codes = row[byte]
            for slot in range(4):
                out[4 * byte + slot] = level[codes >> 2 * slot & 3]
        for sample in range(4 * whole, len(out)):
            out[sample] = level[row[whole] >> 2 * (sample & 3) & 3]


def count_codes(block: Block) -> NDArray[np.int32]:
    """Shape (variants, 4): how many samples have each code."""
    counts = np.empty((len(block), 4), np.int32)
    _count_codes(block.packed, block.n_samples, counts)
    return counts


@kernel
def _count_codes(packed: Bytes, n_samples: int, counts: NDArray[np.int32]) -> None:
    whole = packed.shape[1] // 8
    for variant in range(len(packed)):
        row = packed[variant]
        last = row_word(row, 8 * whole)
        low, bits = simd.popcount(last & LOW_BITS), simd.popcount(last)
        both = simd.popcount(last & last >> 1 & LOW_BITS)
        for index in range(whole):
            word = load_word(row, 8 * index)
            bits += simd.popcount(word)
            low += simd.popcount(word & LOW_BITS)
            both += simd.popcount(word & word >> 1 & LOW_BITS)
        counts[variant, NO_COPIES] = both
        counts[variant, MISSING] = low - both
        counts[variant, ONE_COPY] = bits - low - both
        counts[variant, TWO_COPIES] = n_samples - bits + both


def count_code_by_sample(block: Block, code: int) -> Indices:
    """How many of the block's variants have `code` in each sample."""
    words = -(-block.packed.shape[1] // 8)
    counts = np.zeros(32 * words, np.int64)
    _count_code_by_sample(block.packed, code, np.zeros((4, words), np.int64), counts)
    return counts[: block.n_samples]


@kernel
def _count_code_by_sample(packed: Bytes, code: int, tallies: Indices, counts: Indices) -> None:
    # Each byte of a tally counts one sample, so the tallies are emptied every 255 variants.
    pattern, whole = (3 - code) * LOW_BITS, packed.shape[1] // 8
    for first in range(0, len(packed), 255):
        for variant in range(first, min(first + 255, len(packed))):
            row = packed[variant]
            for index in range(whole):
                _tally(tallies, index, load_word(row, 8 * index) ^ pattern)
            if whole < tallies.shape[1]:
                _tally(tallies, whole, row_word(row, 8 * whole) ^ pattern)
        for index in range(tallies.shape[1]):
            for slot in range(4):
                for byte in range(8):
                    counts[32 * index + 4 * byte + slot] += tallies[slot, index] >> 8 * byte & 255
                tallies[slot, index] = 0


@helper
def _tally(tallies: Indices, index: int, word: int) -> None:
    matches = word & word >> 1
    for slot in range(4):
        tallies[slot, index] += matches >> 2 * slot & 0x0101010101010101


def select_samples(packed: Bytes, columns: Indices) -> Bytes:
    """The calls of the given samples, in the given order. Neighbouring samples are moved together."""
    place = np.arange(len(columns))
    follows = np.diff(columns, prepend=-2) == 1
    starts = np.flatnonzero(~follows | (place % CALLS_PER_RUN == 0))
    masks = (1 << 2 * np.diff(starts, append=len(columns))) - 1
    runs = np.column_stack([columns[starts] // 4, 2 * (columns[starts] % 4), masks, 2 * (starts % CALLS_PER_RUN)])
    word_ends = np.append(np.flatnonzero(starts % CALLS_PER_RUN == 0)[1:], len(starts))
    shape = len(packed), row_bytes(len(columns))
    selected = np.empty(shape[0] * shape[1] + 8, np.uint8)
    _select_samples(packed, runs, word_ends, np.zeros(packed.shape[1] + 8, np.uint8), selected, shape[1])
    return selected[:-8].reshape(shape)


@kernel
def _select_samples(packed: Bytes, runs: Indices, word_ends: Indices, row: Bytes, selected: Bytes, width: int) -> None:
    for variant in range(len(packed)):
        source = packed[variant]
        for byte in range(len(source)):  # into a row that can be read past its end
            row[byte] = source[byte]
        run = 0
        for index in range(len(word_ends)):
            word = 0
            while run < word_ends[index]:
                word |= (load_word(row, runs[run, 0]) >> runs[run, 1] & runs[run, 2]) << runs[run, 3]
                run += 1
            store_word(selected, variant * width + index * (CALLS_PER_RUN // 4), word)
