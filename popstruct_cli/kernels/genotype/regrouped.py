"""Calls regrouped so that a byte holds one sample's codes at four variants, and can pick a row of a table.

Eight such bytes are the word of a sample in one step of 32 variants.
"""

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.kernels.genotype.calls import row_word, store_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

STEP, TABLES = 32, 8
CHUNK = 128
"""Samples regrouped at once."""


def regrouped(packed: Bytes, n_samples: int) -> Indices:
    """Shape (steps, samples rounded up to CHUNK). The padding is arbitrary."""
    words = np.empty((-(-len(packed) // STEP), -(-n_samples // CHUNK) * CHUNK), np.int64)
    _regroup(packed, np.empty((2, STEP, CHUNK // 4), np.uint8), words)
    return words


@helper
def word_of(words: Indices, step: int, sample: int) -> int:
    return simd.total(simd.load(words, step * words.shape[1] + sample, 1))


@helper
def _four_rows(rows: Bytes, at: int, apart: int) -> tuple[simd.Vector, ...]:
    a, b = simd.interleave(simd.load(rows, at, 32), simd.load(rows, at + apart, 32))
    c, d = simd.interleave(simd.load(rows, at + 2 * apart, 32), simd.load(rows, at + 3 * apart, 32))
    first, second = simd.interleave(simd.reinterpret(a, np.int16), simd.reinterpret(c, np.int16))
    third, fourth = simd.interleave(simd.reinterpret(b, np.int16), simd.reinterpret(d, np.int16))
    return first, second, third, fourth


@helper
def _transpose_bytes(rows: Bytes, at: int, apart: int, out: Bytes, start: int) -> None:
    """Of eight rows. Vector q has a word for each of their bytes 2q, 2q + 1, 2q + 16 and 2q + 17."""
    upper, lower = _four_rows(rows, at, apart), _four_rows(rows, at + 4 * apart, apart)
    for part in range(4):
        first, second = simd.interleave(
            simd.reinterpret(upper[part], np.int32), simd.reinterpret(lower[part], np.int32)
        )
        simd.store(out, start + 64 * part, first)
        simd.store(out, start + 64 * part + 32, second)


@helper
def _exchange(one: simd.Vector, other: simd.Vector, bits: int, mask: int) -> tuple[simd.Vector, simd.Vector]:
    moved = (one >> bits ^ other) & mask
    return one ^ moved << bits, other ^ moved


@helper
def _transpose_codes(bytes_: Bytes, at: int, words: Indices, start: int) -> None:
    """The same byte of four variants is a 4 × 4 matrix of codes, which two rounds of exchanges transpose."""
    a, b = (
        simd.reinterpret(simd.load(bytes_, at, 32), np.uint64),
        simd.reinterpret(simd.load(bytes_, at + 256, 32), np.uint64),
    )
    c, d = (
        simd.reinterpret(simd.load(bytes_, at + 512, 32), np.uint64),
        simd.reinterpret(simd.load(bytes_, at + 768, 32), np.uint64),
    )
    (a, b), (c, d) = _exchange(a, b, 2, 0x3333333333333333), _exchange(c, d, 2, 0x3333333333333333)
    (a, c), (b, d) = _exchange(a, c, 4, 0x0F0F0F0F0F0F0F0F), _exchange(b, d, 4, 0x0F0F0F0F0F0F0F0F)
    (a, b), (c, d) = simd.interleave(a, b), simd.interleave(c, d)
    for place, pairs in enumerate((a, c, b, d)):
        near, far = simd.halves(pairs)
        simd.store(words, start + 2 * place, near)
        simd.store(words, start + 2 * place + CHUNK // 2, far)


@kernel
def _regroup(packed: Bytes, scratch: Bytes, words: Indices) -> None:
    width, padded, transposed = packed.shape[1], scratch[0], scratch[1]
    for step in range(len(words)):
        for byte in range(0, words.shape[1] // 4, CHUNK // 4):
            rows, at, stride = packed, STEP * step * width + byte, width
            if at + (STEP - 1) * width + CHUNK // 4 > packed.size:  # the end must not be read past
                rows, at, stride = padded, 0, CHUNK // 4
                for index in range(4 * min(STEP, len(packed) - STEP * step)):
                    store_word(padded, 8 * index, row_word(packed[STEP * step + index // 4], byte + 8 * (index % 4)))
            for slot in range(4):
                _transpose_bytes(rows, at + slot * stride, 4 * stride, transposed, 256 * slot)
            for vector in range(8):
                ahead = STEP * ((step + 1) * width + byte) + 128 * vector  # the next step's rows, as one stream
                simd.prefetch(packed, ahead)
                simd.prefetch(packed, ahead + 64)
                _transpose_codes(transposed, 32 * vector, words, step * words.shape[1] + 4 * byte + 8 * vector)
