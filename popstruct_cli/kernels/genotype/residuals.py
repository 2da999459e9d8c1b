"""Sums for pairs of samples, of their calls against their own allele frequencies."""

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Floats, Indices, Singles
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.products import LANES
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

RESIDUAL, SPREAD, CHANCE_OF_TWO, CHANCE_OF_NONE = range(4)
"""A sample's terms at a variant, all 0 where its call is missing: g − 2π, √(π(1 − π)), and P(g = 2) and P(g = 0)."""
COVARIANCE, SCALE, NOISE, EXPECTED_OPPOSITE = range(4)
"""A pair's sums: of the products of residuals, of spreads and of squared spreads, and of P(opposite homozygotes)."""


def add_pair_sums(
    copies: NDArray[np.int8], frequencies: Singles, inbreeding: Singles, first: Indices, second: Indices, sums: Floats
) -> None:
    """`copies` has shape (variants, samples), `frequencies` (samples, variants) and `sums` (pairs, 4)."""
    terms = aligned_zeros(copies.shape[1], 4, len(copies) + -len(copies) % LANES)
    _fill_terms(np.ascontiguousarray(copies.T), frequencies, inbreeding, terms)
    _add_pair_sums(terms, first, second, sums)


@kernel
def _fill_terms(copies: NDArray[np.int8], frequencies: Singles, inbreeding: Singles, terms: Singles) -> None:
    for sample in range(len(terms)):
        calls, own, out, excess = copies[sample], frequencies[sample], terms[sample], inbreeding[sample]
        for variant in range(len(calls)):
            called = np.float32(calls[variant] >= 0)
            p = own[variant] * called
            q = called - p
            out[RESIDUAL, variant] = np.float32(calls[variant]) * called - p - p
            out[SPREAD, variant] = np.sqrt(p * q)
            out[CHANCE_OF_TWO, variant] = p * (p + excess * q)
            out[CHANCE_OF_NONE, variant] = q * (q + excess * p)


@helper
def _term(terms: Singles, sample: int, which: int, variant: int) -> simd.Vector:
    return simd.load(terms, (4 * sample + which) * terms.shape[2] + variant, LANES)


@kernel
def _add_pair_sums(terms: Singles, first: Indices, second: Indices, sums: Floats) -> None:
    for pair in range(len(first)):
        one, other = first[pair], second[pair]
        covariance = scale = noise = opposite = simd.splat(0, np.float32, LANES)
        for at in range(0, terms.shape[2], LANES):
            covariance += _term(terms, one, RESIDUAL, at) * _term(terms, other, RESIDUAL, at)
            spreads = _term(terms, one, SPREAD, at) * _term(terms, other, SPREAD, at)
            scale += spreads
            noise += spreads * spreads
            opposite += _term(terms, one, CHANCE_OF_TWO, at) * _term(terms, other, CHANCE_OF_NONE, at)
            opposite += _term(terms, one, CHANCE_OF_NONE, at) * _term(terms, other, CHANCE_OF_TWO, at)
        sums[pair, COVARIANCE] += simd.total(covariance)
        sums[pair, SCALE] += simd.total(scale)
        sums[pair, NOISE] += simd.total(noise)
        sums[pair, EXPECTED_OPPOSITE] += simd.total(opposite)
