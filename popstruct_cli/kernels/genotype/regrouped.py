"""Calls regrouped so that a byte holds one sample's codes at four variants, and can pick a row of a table.

Eight such bytes are the word of a sample in one step of 32 variants.
"""

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.kernels.genotype.calls import row_word, store_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

STEP, TABLES = 32, 8
CHUNK = 64
"""Samples regrouped at once."""


def regrouped(packed: Bytes, n_samples: int) -> Indices:
    """Shape (steps, samples rounded up to CHUNK). The padding is arbitrary."""
    words = np.empty((-(-len(packed) // STEP), -(-n_samples // CHUNK) * CHUNK), np.int64)
    _regroup(packed, np.empty((STEP, CHUNK // 4), np.uint8), words)
    return words


@helper
def word_of(words: Indices, step: int, sample: int) -> int:
    return simd.total(simd.load(words, step * words.shape[1] + sample, 1))


@helper
def _two_rows(rows: Bytes, at: int, apart: int) -> simd.Vector:
    return simd.reinterpret(simd.interleave(simd.load(rows, at, 16), simd.load(rows, at + apart, 16)), np.int16)


@helper
def _four_rows(rows: Bytes, at: int, apart: int) -> simd.Vector:
    both = simd.interleave(_two_rows(rows, at, apart), _two_rows(rows, at + 2 * apart, apart))
    return simd.reinterpret(both, np.int32)


@helper
def _bytes_by_table(rows: Bytes, at: int, width: int) -> simd.Vector:
    """From every fourth row: a word for each byte of a row, with a byte for each table."""
    both = simd.interleave(_four_rows(rows, at, 4 * width), _four_rows(rows, at + 16 * width, 4 * width))
    return simd.reinterpret(both, np.uint64)


@helper
def _exchange(one: simd.Vector, other: simd.Vector, bits: int, mask: int) -> tuple[simd.Vector, simd.Vector]:
    moved = (one >> bits ^ other) & mask
    return one ^ moved << bits, other ^ moved


@helper
def _words_of_chunk(rows: Bytes, at: int, width: int) -> simd.Vector:
    """The same byte of four rows is a 4 × 4 matrix of codes, which two rounds of exchanges transpose."""
    a, b = _bytes_by_table(rows, at, width), _bytes_by_table(rows, at + width, width)
    c, d = _bytes_by_table(rows, at + 2 * width, width), _bytes_by_table(rows, at + 3 * width, width)
    (a, b), (c, d) = _exchange(a, b, 2, 0x3333333333333333), _exchange(c, d, 2, 0x3333333333333333)
    (a, c), (b, d) = _exchange(a, c, 4, 0x0F0F0F0F0F0F0F0F), _exchange(b, d, 4, 0x0F0F0F0F0F0F0F0F)
    return simd.interleave(simd.interleave(a, c), simd.interleave(b, d))


@kernel
def _regroup(packed: Bytes, spare: Bytes, words: Indices) -> None:
    width = packed.shape[1]
    for step in range(len(words)):
        for byte in range(0, words.shape[1] // 4, CHUNK // 4):
            rows, at, stride = packed, STEP * step * width + byte, width
            if at + (STEP - 1) * width + CHUNK // 4 > packed.size:  # the end must not be read past
                rows, at, stride = spare, 0, CHUNK // 4
                for index in range(2 * min(STEP, len(packed) - STEP * step)):
                    store_word(spare, 8 * index, row_word(packed[STEP * step + index // 2], byte + 8 * (index % 2)))
            simd.store(words, step * words.shape[1] + 4 * byte, _words_of_chunk(rows, at, stride))
