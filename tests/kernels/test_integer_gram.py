"""The Gram matrix in bytes against plain float64 arithmetic."""

import numpy as np
import pytest
from hypothesis import given

from popstruct_cli.core.calls import COPIES_BY_CODE, MISSING, NO_COPIES, ONE_COPY, TWO_COPIES
from popstruct_cli.kernels.genotype.integer_gram import Steps, WholeCalls, empty_half, whole_of
from tests.kernels.test_kernels import block_of, code_matrices


def gram_and_reference(codes, mean, divisor):
    z = np.where(codes == MISSING, 0, (COPIES_BY_CODE[codes] - mean[:, None]) / divisor[:, None])
    WholeCalls(block_of(codes), Steps.of(mean, divisor), mean).add_to_half(half := empty_half(codes.shape[1]))
    return whole_of(half, 1), z.T @ z


@given(code_matrices())
def test_any_calls_means_and_divisors(case):
    codes, random = case
    mean, divisor = random.uniform(0, 2, len(codes)), random.choice([0.7, 1, 1.3], len(codes))
    # Each missing call of a pair adds a term that is off by up to 3 units, of at most 2 × 1.02 / 508.
    np.testing.assert_allclose(*gram_and_reference(codes, mean, divisor), atol=1e-3 + 0.012 * np.sqrt(2 * len(codes)))


@pytest.mark.parametrize("mean", [0.1, 1.0, 1.9])
def test_sums_that_would_overflow_a_byte(mean):
    codes = np.tile([TWO_COPIES, TWO_COPIES, NO_COPIES, NO_COPIES, ONE_COPY], (700, 1))
    np.testing.assert_allclose(*gram_and_reference(codes, np.full(700, mean), np.ones(700)), atol=1e-3)


def test_several_panels_and_stretches_with_rare_variants_and_a_nearly_empty_sample():
    random = np.random.default_rng(0)
    frequency = random.choice([0.002, 0.1, 0.4, 0.99], 5000)
    codes = np.array([NO_COPIES, ONE_COPY, TWO_COPIES])[random.binomial(2, frequency[:, None], (5000, 150))]
    codes[random.random(codes.shape) < np.where(np.arange(150) == 70, 0.95, 0.02)] = MISSING
    found, expected = gram_and_reference(codes, 2 * frequency, np.sqrt(2 * frequency * (1 - frequency)))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 1e-3 * np.sqrt(5000)  # a thousandth of the sampling error
