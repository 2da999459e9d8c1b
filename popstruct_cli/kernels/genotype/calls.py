"""Packing, unpacking, counting and selecting two-bit calls."""

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Bytes, Indices
from popstruct_cli.core.calls import COPIES_BY_CODE, MISSING, NO_COPIES, ONE_COPY, TWO_COPIES, Block, row_bytes
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

LOW_BITS = 0x5555555555555555
EACH_BYTE = 0x0101010101010101
LANES = 4
VECTOR_BYTES = 8 * LANES
ROWS_PER_TALLY = 32
"""Few enough for the processor to fetch ahead in each."""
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


@helper
def missing_bits(word: int) -> int:
    """The low bit of each missing call."""
    return word & ~(word >> 1) & LOW_BITS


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


@helper
def load_words(row: Bytes, index: int) -> simd.Vector:
    return simd.reinterpret(simd.load(row, index, VECTOR_BYTES), np.int64)


@helper
def interleave(first: simd.Vector, second: simd.Vector) -> simd.Vector:
    """The low bit of each call of both."""
    return first & LOW_BITS | (second & LOW_BITS) << 1


@kernel
def _count_codes(packed: Bytes, n_samples: int, counts: NDArray[np.int32]) -> None:
    whole = packed.shape[1] - packed.shape[1] % (2 * VECTOR_BYTES)
    for variant in range(len(packed)):
        row = packed[variant]
        lows = highs = boths = simd.splat(0, np.int64, LANES)
        for at in range(0, whole, 2 * VECTOR_BYTES):
            first, second = load_words(row, at), load_words(row, at + VECTOR_BYTES)
            odd, even = interleave(first, second), interleave(first >> 1, second >> 1)
            lows, highs, boths = (
                lows + simd.popcount(odd),
                highs + simd.popcount(even),
                boths + simd.popcount(odd & even),
            )
        last = row_word(row, len(row) // 8 * 8)
        low, bits = simd.popcount(last & LOW_BITS), simd.popcount(last)
        both = simd.popcount(last & last >> 1 & LOW_BITS)
        for index in range(whole // 8, len(row) // 8):
            word = load_word(row, 8 * index)
            bits += simd.popcount(word)
            low += simd.popcount(word & LOW_BITS)
            both += simd.popcount(word & word >> 1 & LOW_BITS)
        if whole:
            low, bits, both = low + simd.total(lows), bits + simd.total(lows + highs), both + simd.total(boths)
        counts[variant, NO_COPIES] = both
        counts[variant, MISSING] = low - both
        counts[variant, ONE_COPY] = bits - low - both
        counts[variant, TWO_COPIES] = n_samples - bits + both


def count_code_by_sample(block: Block, code: int) -> Indices:
    """How many of the block's variants have `code` in each sample."""
    width = block.packed.shape[1]
    counts = np.zeros((4, width + -width % VECTOR_BYTES), np.int32)
    # Vectors run on into the next row, whose counts are thrown away, so the last rows are given room to.
    safe = max(len(block) - -(-VECTOR_BYTES // width), 0)
    last = np.append(block.packed[safe:], np.zeros(VECTOR_BYTES, np.uint8))
    for packed, count in (block.packed.reshape(-1), safe), (last, len(block) - safe):
        _count_code_by_sample(packed, count, width, code, counts)
    return counts.T.reshape(-1)[: block.n_samples].astype(np.int64)


@kernel
def _count_code_by_sample(packed: Bytes, n_rows: int, width: int, code: int, counts: NDArray[np.int32]) -> None:
    pattern, zero = (3 - code) * LOW_BITS, simd.splat(0, np.int64, LANES)
    for start in range(0, n_rows, ROWS_PER_TALLY):
        stop = min(start + ROWS_PER_TALLY, n_rows)
        for column in range(0, width, VECTOR_BYTES):
            first = second = third = fourth = zero  # each byte counts one sample
            for row in range(start, stop):
                words = load_words(packed, row * width + column) ^ pattern
                matches = words & words >> 1
                first, second = first + (matches & EACH_BYTE), second + (matches >> 2 & EACH_BYTE)
                third, fourth = third + (matches >> 4 & EACH_BYTE), fourth + (matches >> 6 & EACH_BYTE)
            _add_bytes(counts, column, first)
            _add_bytes(counts, column + counts.shape[1], second)
            _add_bytes(counts, column + 2 * counts.shape[1], third)
            _add_bytes(counts, column + 3 * counts.shape[1], fourth)


@helper
def _add_bytes(counts: NDArray[np.int32], at: int, tally: simd.Vector) -> None:
    simd.store(
        counts, at, simd.load(counts, at, VECTOR_BYTES) + simd.convert(simd.reinterpret(tally, np.uint8), np.int32)
    )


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
