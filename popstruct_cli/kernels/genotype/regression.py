"""The normal equations of a regression at each variant, over the samples that are called there."""

import math

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Floats
from popstruct_cli.kernels.genotype.calls import missing_bits, row_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

LANES = 8


def solve_over_called(packed: Bytes, design: Floats, ridge: float, sides: Array) -> Floats:
    """(X′X + ridge·I)⁻¹ times each of a variant's `sides`, which have shape (variants, any, terms).

    X is the called samples' rows of `design`. Its product is the whole one less the missing rows', so that the cost
    goes with the missing calls.
    """
    terms = design.shape[1]
    padded = np.pad(design, ((0, 0), (0, -terms % LANES)))
    whole = design.T @ padded + ridge * np.eye(terms, padded.shape[1])
    solved = np.array(sides, np.float64, order="C")
    _solve(packed, np.ascontiguousarray(padded), whole, np.empty_like(whole), solved)
    return solved


@kernel
def _solve(packed: Bytes, design: Floats, whole: Floats, normal: Floats, sides: Floats) -> None:
    was_complete = False
    for variant in range(len(packed)):
        complete = True
        for start in range(0, packed.shape[1], 8):
            complete &= missing_bits(row_word(packed[variant], start)) == 0
        if not (complete and was_complete):
            for at in range(0, whole.size, LANES):
                simd.store(normal, at, simd.load(whole, at, LANES))
            _subtract_missing(packed[variant], design, normal)
            _factorise(normal)
        was_complete = complete
        for side in range(sides.shape[1]):
            _substitute(normal, sides[variant, side])


@helper
def _subtract_missing(row: Bytes, design: Floats, normal: Floats) -> None:
    """In the lower triangle at least."""
    width = design.shape[1]
    for start in range(0, len(row), 8):
        missing = missing_bits(row_word(row, start))
        while missing:
            sample = 4 * start + (simd.trailing_zeros(missing) >> 1)
            missing &= missing - 1
            for column in range(0, width, LANES):
                values = simd.load(design, sample * width + column, LANES)
                for term in range(column, len(normal)):
                    at = term * width + column
                    simd.store(normal, at, simd.load(normal, at, LANES) - values * design[sample, term])


@helper
def _factorise(normal: Floats) -> None:
    """Cholesky's factor, in the lower triangle, with the reciprocal of its diagonal."""
    for column in range(len(normal)):
        for row in range(column, len(normal)):
            rest = normal[row, column]
            for earlier in range(column):
                rest -= normal[row, earlier] * normal[column, earlier]
            normal[row, column] = 1 / math.sqrt(rest) if row == column else rest * normal[column, column]


@helper
def _substitute(factor: Floats, side: Floats) -> None:
    for row in range(len(factor)):
        rest = side[row]
        for column in range(row):
            rest -= factor[row, column] * side[column]
        side[row] = rest * factor[row, row]
    for column in range(len(factor) - 1, -1, -1):
        rest = side[column]
        for row in range(column + 1, len(factor)):
            rest -= factor[row, column] * side[row]
        side[column] = rest * factor[column, column]
