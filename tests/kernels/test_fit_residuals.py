"""The sums over a linear fit against their plain NumPy twins."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.core.calls import MISSING
from popstruct_cli.kernels.genotype.fit_residuals import diversity_sums, residual_products
from tests.kernels.test_kernels import block_of, code_matrices


@given(code_matrices(), st.integers(1, 12))
def test_residual_products(case, count):
    codes, random = case
    levels, terms = random.normal(size=(len(codes), 4)), random.normal(size=(len(codes), count)).astype(np.float32)
    coefficients = random.normal(size=(count, codes.shape[1])).astype(np.float32)
    cuts = np.sort([0, len(codes), *random.integers(len(codes), size=2)])
    residuals = (terms.astype(float) @ coefficients - np.take_along_axis(levels, codes, axis=1)) * (codes != MISSING)
    expected = [terms[first:last].T @ residuals[first:last] for first, last in pairwise(cuts)]
    found = residual_products(block_of(codes), levels, terms, coefficients, cuts)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@given(code_matrices(), st.integers(1, 5))
def test_diversity_sums(case, count):
    codes, random = case
    terms, weights = (random.normal(size=(len(codes), width)).astype(np.float32) for width in (count, 3))
    coefficients = random.normal(size=(count, codes.shape[1]))
    own = np.clip(terms @ coefficients, 0, 1) * (codes != MISSING)
    found = diversity_sums(block_of(codes), terms, coefficients, weights)
    np.testing.assert_allclose(found, weights.T @ (own * (1 - own)), atol=1e-4)
