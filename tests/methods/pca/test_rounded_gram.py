"""PCA from the matrix with rounded divisors, against a float64 decomposition of the true one."""

import numpy as np
import pytest

from popstruct_cli.methods.counting.velicer import map_test
from popstruct_cli.methods.pca import rounded_gram
from popstruct_cli.methods.pca.components import covariance_of, principal_components
from popstruct_cli.methods.pca.held_covariance import HeldCovariance
from tests.methods.pca.test_matrix import z_of
from tests.support import genotypes_of, random_copies


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(rounded_gram, "LEAST_WORK", 0)


def fitted(copies, engine):
    covariance = covariance_of(genotypes_of(copies), engine)
    data = covariance.data
    z = z_of(copies[data.genotypes.variants.index], data.mean, data.divisor)
    return covariance, z.T @ z / len(z)


@pytest.mark.parametrize(("missing", "count"), [(0, 10), (0.04, 20)])
def test_eigenpairs_are_those_of_the_true_matrix(engine, missing, count):
    covariance, true = fitted(random_copies(24_000, [400, 250, 120], fst=0.02, missing=missing), engine)
    assert 1e-6 < np.abs(covariance.matrix - true).max() < 0.02 / np.sqrt(24_000)
    pca, (values, vectors) = principal_components(covariance, count), np.linalg.eigh(true)
    np.testing.assert_allclose(pca.spectrum.values, values[::-1][:count], rtol=1e-6)
    assert np.abs(np.einsum("ij,ij->j", pca.vectors, vectors[:, ::-1][:, :count])).min() > 1 - 1e-7
    assert pca.spectrum.rest_sum == pytest.approx(values[:-count].sum(), rel=1e-5)
    assert pca.spectrum.rest_sum_sq == pytest.approx((values[:-count] ** 2).sum(), rel=1e-5)
    np.testing.assert_allclose(covariance.top(700).values, values[::-1][:700], rtol=5e-5)
    expected = map_test(HeldCovariance(covariance.data, 0, true))
    np.testing.assert_allclose(map_test(covariance).curve, expected.curve, rtol=1e-4)
    np.testing.assert_allclose(principal_components(covariance, 700).spectrum.values, values[::-1][:700], rtol=1e-6)


def test_duplicates_still_lower_the_rank(engine):
    copies = random_copies(24_000, [300, 250], fst=0.02, missing=0.01)
    copies[:, [70, 549]] = copies[:, [3, 64]]
    covariance = fitted(copies, engine)[0]
    assert covariance.matrix.dtype == np.float32
    assert covariance.rank == 547


def test_nearly_empty_samples_get_the_plain_matrix(engine):
    copies = random_copies(24_000, 510)
    copies[5:, :10] = -1
    covariance, true = fitted(copies, engine)
    np.testing.assert_allclose(covariance.matrix[:10, :10], true[:10, :10], rtol=1e-4, atol=1e-9)


def test_many_missing_calls_get_the_plain_matrix(engine):
    covariance, true = fitted(random_copies(24_000, 510, missing=0.2), engine)
    np.testing.assert_allclose(covariance.matrix, true, atol=1e-6)
