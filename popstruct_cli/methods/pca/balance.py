"""PCA in which every population has an equal say, however many of its members were sampled.

Weights alone would inflate the sampling noise of small populations into axes of their own. So each population's
noise first comes off the diagonal of K, which leaves a matrix whose expectation is the same for every design.
"""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.labels import number_labels
from popstruct_cli.core.model import Axes, Model
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.methods.pca.components import Pca
from popstruct_cli.methods.pca.covariance import Covariance, fix_signs
from popstruct_cli.methods.pca.krylov import top_eigenpairs
from popstruct_cli.methods.popgen.populations import labels_of
from popstruct_cli.methods.projection.placement import build_model

POPULATIONS_PER_PRODUCT = 64


@dataclass(frozen=True)
class BalancedPca:
    pca: Pca
    """Its vectors are orthonormal under the weights. Its spectrum has no sum of squares: the tests do not apply."""
    weight: Floats
    """For each sample; the mean is 1."""
    noise: Floats
    """What came off each sample's diagonal entry."""
    offset: Floats
    """Where the weighted mean lies on each PC, seen from the plain mean."""

    def model(self) -> Model:
        # Noise is out of the axes, so new samples do not shrink; a fitted sample's product gains its own noise.
        data, spectrum, vectors = self.pca.data, self.pca.spectrum, self.pca.vectors
        loadings = data.transposed_times(vectors * self.weight[:, None], "Computing loadings").astype(float)
        lengths = np.linalg.norm(loadings, axis=0)
        loadings /= lengths
        scale = lengths / (data.shape[1] * spectrum.values)
        axes = Axes(spectrum, scale, self.offset, np.ones(len(spectrum)), 1 / spectrum.values)
        return build_model(data, loadings, axes, vectors, self.weight * self.noise)


def _sampling_noise(covariance: Covariance, numbers: Indices, sizes: Indices) -> Floats:
    """For each population, the variance of its members about their own mean."""
    block_sums = np.empty(len(sizes))
    for span in even_spans(len(sizes), POPULATIONS_PER_PRODUCT):
        members = (numbers[:, None] == np.arange(span.start, span.stop)).astype(float)
        block_sums[span] = (members * covariance.multiply(members)).sum(axis=0)
    return (np.bincount(numbers, covariance.diagonal) - block_sums / sizes) / (sizes - 1)


def balanced_components(covariance: Covariance, count: int) -> BalancedPca:
    """Up to `count` PCs: only those whose eigenvalue is positive. Every sample needs a population of two or more."""
    numbers, n = number_labels(labels_of(covariance.data.genotypes.samples))[1], covariance.size
    sizes = np.bincount(numbers)
    weight, noise = (n / len(sizes) / sizes)[numbers], _sampling_noise(covariance, numbers, sizes)[numbers]
    root = np.sqrt(weight)[:, None]
    shift = covariance.diagonal.mean()  # the solver's tolerance is relative, and noise eigenvalues are now near 0

    def multiply(columns: Floats) -> Floats:
        weighted = root * columns
        weighted -= weight[:, None] * weighted.mean(axis=0)
        image = covariance.multiply(weighted) - noise[:, None] * weighted
        return root * (image - weight @ image / n) + shift * columns

    values, vectors = top_eigenpairs(multiply, n, count, covariance.seed)
    positive = values - shift > 1e-5 * values[0]
    if not positive.any():
        raise PopstructError("balancing finds no variance beyond sampling noise; the populations do not differ")
    values, vectors = values[positive] - shift, fix_signs(vectors[:, positive] / root)

    to_mean = covariance.multiply(weight[:, None] / n)[:, 0]
    total = weight @ (covariance.diagonal - to_mean)
    spectrum = Spectrum(values, np.zeros(len(values)), covariance.rank, total - values.sum(), np.nan)
    offset = ((to_mean - noise * weight / n) * weight) @ vectors / values
    return BalancedPca(Pca(covariance.data, spectrum, vectors), weight, noise, offset)
