"""Weighted sums over each sample's calls of what a linear fit gives there, without decoding the calls."""

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Indices, Singles
from popstruct_cli.core.calls import NO_COPIES, ONE_COPY, TWO_COPIES, Block
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.calls import row_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

LANES, HALF = 32, 16
"""The samples in one word of calls."""
STEP = 64
"""Variants whose residuals stay in the first-level cache."""
SHIFTS = (30 - np.arange(LANES) // 2 * 2).astype(np.int32)
"""Lanes take the two halves of a word in turn. These bring each lane's code to the top."""


def residual_products(block: Block, levels: Array, terms: Singles, coefficients: Singles, cuts: Indices) -> Singles:
    """Shape (stretches, terms, samples): the sum over called variants of terms × (terms · coefficients − level)."""
    return _sums(block, levels, terms, coefficients, terms, cuts, False)


def diversity_sums(block: Block, terms: Singles, coefficients: Array, weights: Singles) -> Singles:
    """Shape (weights, samples): of weights × π(1 − π), where π is terms · coefficients, brought within [0, 1]."""
    return _sums(block, np.zeros((len(block), 4)), terms, coefficients, weights, np.array([0, len(block)]), True)[0]


def _sums(
    block: Block, levels: Array, terms: Singles, coefficients: Array, weights: Singles, cuts: Indices, diversity: bool
) -> Singles:
    padded = np.zeros((len(coefficients), block.n_samples + -block.n_samples % LANES), np.float32)
    padded[:, : block.n_samples] = coefficients
    sums, scratch = (
        aligned_zeros(len(cuts) - 1, weights.shape[1], padded.shape[1]),
        aligned_zeros(STEP + len(padded), LANES),
    )
    by_lane = padded.reshape(-1, 2, HALF).mT.reshape(padded.shape)
    _add_products(
        block.packed, levels.astype(np.float32).view(np.int32), terms, by_lane, weights, cuts, diversity, scratch, sums
    )
    return sums.reshape(-1, HALF, 2).mT.reshape(sums.shape)[:, :, : block.n_samples]


@kernel
def _add_products(
    packed: Bytes,
    levels: Array,
    terms: Singles,
    coefficients: Singles,
    weights: Singles,
    cuts: Indices,
    diversity: int,
    scratch: Singles,
    sums: Singles,
) -> None:
    count, width = coefficients.shape
    for stretch in range(len(sums)):
        for first in range(cuts[stretch], cuts[stretch + 1], STEP):
            size = min(STEP, cuts[stretch + 1] - first)
            for sample in range(0, width, LANES):
                for term in range(count):
                    simd.store(scratch, LANES * (STEP + term), simd.load(coefficients, term * width + sample, LANES))
                for row in range(size):
                    fit = simd.splat(0, np.float32, LANES)
                    for term in range(count):
                        fit += simd.load(scratch, LANES * (STEP + term), LANES) * _at(terms, first + row, term)
                    word = row_word(packed[first + row], sample >> 2)
                    bits = _residuals(word, levels[first + row], fit)
                    simd.store(scratch, LANES * row, _diversity(bits) if diversity else bits)
                for term in range(weights.shape[1]):
                    at = (stretch * weights.shape[1] + term) * width + sample
                    total = simd.load(sums, at, LANES)
                    for row in range(size):
                        total += simd.load(scratch, LANES * row, LANES) * _at(weights, first + row, term)
                    simd.store(sums, at, total)


@helper
def _at(terms: Singles, variant: int, term: int) -> np.float32:
    return terms[np.uint64(variant), np.uint64(term)]


@helper
def _diversity(bits: simd.Vector) -> simd.Vector:
    """π(1 − π), or 0 where that is negative. Both as their bits."""
    frequency = simd.reinterpret(bits, np.float32)
    bits = simd.reinterpret(frequency - frequency * frequency, np.int32)
    return bits & ~(bits >> 31)


@helper
def _residuals(word: int, levels: Array, fit: simd.Vector) -> simd.Vector:
    """Levels come as their bits, so that masks can choose among them. Missing calls give 0."""
    codes = simd.reinterpret(simd.splat(word, np.int64, HALF), np.int32) << simd.load(SHIFTS, 0, LANES)
    low, high = codes << 1 >> 31, codes >> 31
    two, one, none = levels[TWO_COPIES], levels[ONE_COPY], levels[NO_COPIES]
    level = (high & (two ^ one)) ^ (low & (one ^ none)) ^ two
    return simd.reinterpret(fit - simd.reinterpret(level, np.float32), np.int32) & (high | ~low)
