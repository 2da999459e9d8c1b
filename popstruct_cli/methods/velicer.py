"""Velicer's minimum average partial (MAP) test, between samples, as in Shriner 2012."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import DEFAULT_PCS
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import even_spans
from popstruct_cli.kernels.deflation import deflated_square_sums
from popstruct_cli.methods.covariance import Covariance, Eigenpairs
from popstruct_cli.methods.held_covariance import HeldCovariance
from popstruct_cli.methods.tracy_widom import count_range, require_testable

NOISE_EDGE_ALPHA = 1e-4
"""A PC counts as clear of the noise edge if Patterson's test of the correlation matrix puts it below this."""
NO_VARIANCE = 1e-6
"""The share of a sample's variance at which nothing but rounding is left to correlate."""


@dataclass(frozen=True)
class MapTest:
    curve: Floats
    """The mean squared partial correlation after removing 0, 1, ... PCs."""
    change_se: Floats
    """The standard error of each value's difference from the retained one."""
    count: int
    proven: bool
    """No later value can be lower."""
    settled: bool = True

    def table(self) -> Table:
        removed = np.arange(len(self.curve))
        retained = (removed > 0) & (removed <= self.count)
        return {
            "pcs_removed": removed,
            "mean_sq_partial": self.curve,
            "retained": retained,
            "change_se": self.change_se,
        }

    def describe(self) -> str:
        if (lowest := int(self.curve.argmin())) > self.count:
            return f"the curve is lowest at {lowest}, but PC{self.count + 1} and later ones cannot be told from noise"
        if self.proven:
            return "the global minimum, by the Welch bound"
        return f"the minimum over the first {counted(len(self.curve) - 1, 'PC')}; later ones are at the noise edge"


def welch_bound(n_samples: int, rank: Floats) -> Floats:
    """The least mean squared correlation that a matrix of this rank can have."""
    return (n_samples / rank - 1) / (n_samples - 1)


def deflation_steps(pairs: Eigenpairs) -> tuple[Floats, Floats]:
    """Rows z = 0, 1, ... of the loading removed at step z and of 1 / residual variance, while every sample has some."""
    factors = np.vstack([np.zeros(len(pairs.vectors)), (pairs.vectors * np.sqrt(pairs.values)).T])
    residual = 1 - np.cumsum(factors**2, axis=0)
    usable = residual.min(axis=1) > NO_VARIANCE
    return np.ascontiguousarray(factors[usable]), np.ascontiguousarray(1 / residual[usable])


def exact_curve(correlation: HeldCovariance, pairs: Eigenpairs) -> Floats:
    m = correlation.size
    task = partial(deflated_square_sums, correlation.matrix, *deflation_steps(pairs))
    return np.sum(list(correlation.engine.map(task, even_spans(m, 256), "MAP curve")), axis=0) / (m * (m - 1) / 2)


def map_test(covariance: Covariance) -> MapTest:
    require_testable(covariance.rank)
    correlation = covariance.correlation()
    assert isinstance(correlation, HeldCovariance)
    return _exact_map(correlation)


def _exact_map(correlation: HeldCovariance) -> MapTest:
    m, rank = correlation.size, correlation.rank
    bound = welch_bound(m, np.arange(rank, 0, -1.0))
    affordable = rank - 1 if m <= 1500 else min(rank - 1, m // 20)
    steps = min(DEFAULT_PCS, rank - 1)
    while True:
        curve = exact_curve(correlation, correlation.top(steps))
        clear = count_range(correlation.spectrum(steps), "patterson", NOISE_EDGE_ALPHA)[0]
        count = int(curve[: clear + 1].argmin())
        # The bound only grows, so past the last step at which it is under the best value, no value can be.
        needed = int(np.searchsorted(bound, curve.min())) - 1
        if proven := needed <= steps or len(curve) <= steps:
            break
        if count == steps or affordable <= steps == clear:
            steps = min(2 * steps, rank - 1)
        elif steps < affordable and (needed <= affordable or steps == clear):
            steps = min(needed, affordable)
        else:
            break
    return MapTest(curve, np.zeros(len(curve)), count, proven)
