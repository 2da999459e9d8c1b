"""Each kernel over packed calls against its plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popstruct_cli.core.calls import Block
from popstruct_cli.kernels.genotype import calls
from popstruct_cli.kernels.genotype.deflation import deflated_square_sums
from popstruct_cli.kernels.genotype.products import LANES, SCATTERED, PackedMatrix, padded_width, to_panels

COPIES = np.array([2, -1, 1, 0], np.int8)


@st.composite
def code_matrices(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 300)), draw(st.integers(1, 140))
    return random.choice(4, shape, p=random.dirichlet([0.7] * 4)), random


def plain_pack(codes):
    padded = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    return (padded.reshape(len(codes), -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)


def block_of(codes):
    return Block(plain_pack(codes), codes.shape[1], 0)


@given(code_matrices())
def test_packing_and_counting(case):
    codes, _ = case
    block = block_of(codes)
    assert np.array_equal(calls.pack(COPIES[codes]), block.packed)
    assert np.array_equal(calls.unpack(block), COPIES[codes])
    for code in range(4):
        assert np.array_equal(calls.count_codes(block)[:, code], (codes == code).sum(axis=1))
        assert np.array_equal(calls.count_code_by_sample(block, code), (codes == code).sum(axis=0))


@given(code_matrices(), st.sampled_from([0.1, 0.6, 0.97]), st.booleans())
def test_selecting_samples(case, share, shuffled):
    codes, random = case
    columns = np.append(np.flatnonzero(random.random(codes.shape[1]) < share), 0)
    columns = random.permutation(columns) if shuffled else columns
    assert np.array_equal(calls.select_samples(plain_pack(codes), columns), plain_pack(codes[:, columns]))


def check_products(codes, random, width):
    levels = random.normal(size=(len(codes), 4))
    z = np.take_along_axis(levels, codes, axis=1).T
    matrix = PackedMatrix(block_of(codes), levels)
    x, y = random.normal(size=(len(z), width)), random.normal(size=(len(codes), width))
    np.testing.assert_allclose(matrix.transposed_times(to_panels(x))[:, :width], z.T @ x, atol=2e-5 * len(z) ** 0.5)
    total = np.ones((len(z), padded_width(width)))
    matrix.add_times(y, total)
    np.testing.assert_allclose(total[:, :width], 1 + z @ y, atol=1e-4)
    return matrix, z


@given(code_matrices(), st.integers(1, 35))
def test_products(case, width):
    matrix, z = check_products(*case, width)
    gram = np.zeros((len(z), max(padded_width(len(z)), LANES)))
    matrix.add_gram(gram)
    np.testing.assert_allclose(np.tril(gram[:, : len(z)]), np.tril(z @ z.T), atol=2e-4)


@pytest.mark.parametrize("width", [3, 9])
def test_products_over_several_tiles_of_samples(width):
    random = np.random.default_rng(1)
    check_products(random.integers(4, size=(37, SCATTERED + 45)), random, width)


@pytest.mark.parametrize("size", [2, 16, 53])
def test_deflated_square_sums(size):
    random = np.random.default_rng(size)
    matrix, factors, weights = random.normal(size=(size, size)), random.normal(size=(4, size)), random.random((4, size))
    expected = [
        weight @ np.tril(matrix - factors[: z + 1].T @ factors[: z + 1], -1) ** 2 @ weight
        for z, weight in enumerate(weights)
    ]
    np.testing.assert_allclose(deflated_square_sums(matrix, factors, weights, slice(0, size)), expected)
