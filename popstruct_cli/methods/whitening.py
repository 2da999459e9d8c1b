"""K with every sample scaled to unit noise variance, and its leading axes removed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Array, Floats
from popstruct_cli.methods.covariance import Covariance
from popstruct_cli.methods.krylov import BLOCK, Krylov

MOST_ROUNDS = 8
LEAST_NOISE = 1e-3
"""As a share of the mean variance. A duplicate has none left once its pair's axis is removed."""
LEAST_FREEDOM = 0.05
"""Of 1 − leverage, which is divided by."""
RESIDUAL = 2e-3
"""Of each axis, relative to its eigenvalue. What an inexact axis leaves behind goes with the square of this."""
FEWEST_PRODUCTS = 4


@dataclass(frozen=True)
class Whitening:
    scale: Floats
    """1 / standard deviation of each sample's noise."""
    removed: Floats
    """Orthonormal columns among the scaled samples: the mean, then the axes."""
    later: Floats
    """Lower bounds of the eigenvalues after those of the axes."""

    @property
    def n_axes(self) -> int:
        return self.removed.shape[1] - 1

    @property
    def freedom(self) -> Floats:
        """The share of each sample's noise that the removal leaves: 1 − leverage."""
        return np.maximum(1 - np.einsum("ij,ij->i", self.removed, self.removed), LEAST_FREEDOM)


def without(directions: Array, columns: Array) -> Array:
    return columns - directions @ (directions.T @ columns)


def whiten(covariance: Covariance, n_axes: int, start: Whitening | None = None) -> Whitening:
    """Axes and noise variances depend on each other, so they are fitted in turns, as in factor analysis."""
    least = LEAST_NOISE * covariance.diagonal.mean()
    noise = start.scale**-2 if start else np.maximum(covariance.diagonal, least)
    # Well inside the spread of the noise eigenvalues. The null keeps what inequality is left, so it only costs power.
    tolerance = 0.03 * np.sqrt(covariance.size / covariance.n_variants)
    for _ in range(MOST_ROUNDS):
        whitening = _remove_axes(covariance, noise**-0.5, n_axes)
        used, noise = noise, np.maximum(_residual_variance(covariance, whitening), least)
        if np.abs(noise / used - 1).max() < tolerance:
            break
    return whitening


def _scaled_times(covariance: Covariance, scale: Floats, columns: Floats) -> Floats:
    return scale[:, None] * covariance.multiply(scale[:, None] * columns)


def _centred_times(covariance: Covariance, scale: Floats, mean: Floats, columns: Floats) -> Floats:
    return without(mean, _scaled_times(covariance, scale, without(mean, columns)))


def _remove_axes(covariance: Covariance, scale: Floats, n_axes: int) -> Whitening:
    # Z is centred on the plain mean. Among scaled samples the error of that mean would be an axis of its own.
    mean = scale[:, None] / np.linalg.norm(scale)
    multiply, capacity = partial(_centred_times, covariance, scale, mean), 2 * n_axes + 12 * BLOCK
    if covariance.size <= capacity + BLOCK:
        values, vectors = np.linalg.eigh(multiply(np.eye(covariance.size)))
        values, axes = values[::-1], vectors[:, ::-1][:, :n_axes]
    else:
        krylov = Krylov.start(covariance.size, np.random.default_rng(covariance.seed))
        while True:
            krylov.step(multiply, capacity, keep=n_axes + 3 * BLOCK)
            if krylov.products >= FEWEST_PRODUCTS and krylov.size > n_axes:
                ritz = krylov.ritz()
                if (ritz.residuals <= RESIDUAL * ritz.values)[:n_axes].all():
                    break
        values, axes = ritz.values, krylov.vectors(ritz, n_axes)
    return Whitening(scale, np.hstack([mean, axes]), values[n_axes:])


def _residual_variance(covariance: Covariance, whitening: Whitening) -> Floats:
    removed, scale = whitening.removed, whitening.scale
    image = _scaled_times(covariance, scale, removed)
    taken = np.einsum("ij,ij->i", removed, image + without(removed, image))
    return (covariance.diagonal - taken / scale**2) / whitening.freedom
