"""The products of a GenotypeMatrix against plain float64 arithmetic, for hard calls and for a bare implementation."""

import pickle
from functools import partial

import numpy as np
import pytest

from popstruct_cli.core.calls import Block
from popstruct_cli.kernels.genotype.calls import pack, unpack
from popstruct_cli.methods.pca.hard_calls import CallBlock, HardCalls
from popstruct_cli.methods.pca.matrix import BlockMatrix
from tests.support import genotypes_of, random_copies


def z_of(copies, mean, divisor):
    return np.where(copies < 0, 0, (copies - mean[:, None]) / divisor[:, None])


class DenseBlock(BlockMatrix):
    def __init__(self, mean, divisor, block):
        self.z = z_of(unpack(block), mean[block.span], divisor[block.span])

    def values(self, dtype=np.float32):
        return self.z.astype(dtype)


class Dense(HardCalls):
    @property
    def operator(self):
        return partial(DenseBlock, self.mean, self.divisor)


def assert_products(data, z):
    random, close = np.random.default_rng(0), partial(np.testing.assert_allclose, rtol=1e-4)
    x, y, k = random.normal(size=(len(z), 19)), random.normal(size=(z.shape[1], 3)), z @ z.T / z.shape[1]
    assert data.shape == z.shape
    pickle.dumps(data.operator)
    close(data.transposed_times(x, ""), z.T @ x, atol=1e-4)
    close(data.times(y, ""), z @ y, atol=1e-3)
    close(data.gram_times(x, ""), k @ x, atol=1e-4)
    close(data.gram_diagonal, k.diagonal())
    close(data.gram(), k, atol=1e-6)
    np.testing.assert_allclose(data.gram(double=True), k, atol=1e-12)


def test_residual_products_heed_the_weights_of_calls():
    copies, random = random_copies(50, 9, missing=0.1), np.random.default_rng(2)
    block, weights = Block(pack(copies), 9, 0), np.array([0.5, 1, 1])
    terms, coefficients = (random.normal(size=shape).astype(np.float32) for shape in [(50, 2), (2, 9)])
    found = CallBlock(block, (0, 1, 2)).residual_products(
        CallBlock(block, weights), terms, coefficients, np.array([0, 50])
    )
    expected = terms.T @ ((terms @ coefficients * weights[copies] - copies) * (copies >= 0))
    np.testing.assert_allclose(found[0], expected, atol=1e-3)


@pytest.mark.parametrize("kind", [HardCalls, Dense])
@pytest.mark.parametrize("missing", [0.01, 0.3])
def test_products_masks_and_counts_of_a_view(engine, kind, missing):
    copies, random = random_copies(7000, 45, missing=missing), np.random.default_rng(1)
    mean, divisor = random.uniform(0, 2, 7000), random.uniform(0.5, 1, 7000)
    samples, variants = random.permutation(45)[:37], random.random(7000) < 0.7
    data = kind(genotypes_of(copies), mean, divisor, engine).take_samples(samples).take_variants(variants)
    copies = copies[variants][:, samples]
    assert_products(data, z_of(copies, mean[variants], divisor[variants]).T)
    assert_products(data.mask().held(), 1.0 * (copies < 0).T)
    assert_products(data.mask(called=True), 1.0 * (copies >= 0).T)
    assert np.array_equal(data.missing_by_sample, (copies < 0).sum(axis=0))
    assert np.array_equal(data.heterozygous_by_sample, (copies == 1).sum(axis=0))
    assert np.array_equal(data.variant_counts.called, (copies >= 0).sum(axis=1))
    assert np.array_equal(data.variant_counts.heterozygous, (copies == 1).sum(axis=1))
