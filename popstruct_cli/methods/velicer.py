"""Velicer's minimum average partial (MAP) test, between samples, as in Shriner 2012."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import DEFAULT_PCS
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.core.wording import counted
from popstruct_cli.methods.covariance import Covariance
from popstruct_cli.methods.held_covariance import HeldCovariance
from popstruct_cli.methods.partial_correlation import CurveEstimator, exact_curve
from popstruct_cli.methods.tracy_widom import STANDARD_ERRORS, count_range, require_testable

NOISE_EDGE_ALPHA = 1e-4
"""A PC counts as clear of the noise edge if Patterson's test of the correlation matrix puts it below this."""
ALWAYS_PROVEN_SAMPLES = 1500
MOST_PROBE_BLOCKS = 16


@dataclass(frozen=True)
class MapTest:
    curve: Floats
    """The mean squared partial correlation after removing 0, 1, ... PCs."""
    curve_se: Floats
    change_se: Floats
    """The standard error of each value's difference from the retained one."""
    count: int
    proven: bool
    """No later value can be lower."""
    settled: bool = True

    def table(self) -> Table:
        removed = np.arange(len(self.curve))
        return {
            "pcs_removed": removed,
            "mean_sq_partial": self.curve,
            "retained": (removed > 0) & (removed <= self.count),
            "se": self.curve_se,
            "change_se": self.change_se,
        }

    def describe(self) -> str:
        if (lowest := int(self.curve.argmin())) > self.count:
            return f"the curve is lowest at {lowest}, but PC{self.count + 1} and later ones cannot be told from noise"
        if self.proven:
            return "the global minimum, by the Welch bound"
        return f"the search went through {counted(len(self.curve) - 1, 'PC')}; a proof would need many more"


def welch_bound(n_samples: int, rank: Floats) -> Floats:
    """The least mean squared correlation that a matrix of this rank can have."""
    return (n_samples / rank - 1) / (n_samples - 1)


def map_test(covariance: Covariance) -> MapTest:
    require_testable(covariance.rank)
    covariance.release()
    correlation = covariance.correlation()
    return _exact_map(correlation) if isinstance(correlation, HeldCovariance) else _estimated_map(correlation)


def _clear_of_noise(spectrum: Spectrum) -> int:
    return count_range(spectrum, "patterson", NOISE_EDGE_ALPHA)[0]


def _exact_map(correlation: HeldCovariance) -> MapTest:
    m, rank = correlation.size, correlation.rank
    bound = welch_bound(m, np.arange(rank, 0, -1.0))
    affordable = rank - 1 if m <= ALWAYS_PROVEN_SAMPLES else min(rank - 1, m // 20)
    steps = min(DEFAULT_PCS, rank - 1)
    while True:
        curve = exact_curve(correlation, correlation.top(steps))
        clear = _clear_of_noise(correlation.spectrum(steps))
        count = int(curve[: clear + 1].argmin())
        # The bound only grows, so past the last step at which it is under the best value, no value can be.
        needed = int(np.searchsorted(bound, curve.min())) - 1
        if proven := needed <= steps or len(curve) <= steps:
            break
        if count == steps:
            steps = min(2 * steps, rank - 1)
        elif steps < affordable and (needed <= affordable or steps == clear):
            steps = min(needed, affordable)
        else:
            break
    return MapTest(curve, np.zeros(len(curve)), np.zeros(len(curve)), count, proven)


def _estimated_map(correlation: Covariance) -> MapTest:
    m, steps = correlation.size, min(DEFAULT_PCS, correlation.rank - 1)
    while True:
        spectrum = correlation.spectrum(steps)
        clear = _clear_of_noise(spectrum)
        # To first order, removing a PC lowers the curve only if its eigenvalue is over 2(1 + m / M) times the mean.
        promising = spectrum.values > 1.8 * (1 / m + 1 / correlation.n_variants) * spectrum.rest_sum
        most = min(correlation.most_pairs, correlation.rank - 1)
        if not (unfinished := clear == steps and promising[-1]) or steps >= most:
            break
        steps = min(2 * steps, most)
    searched = min(int(promising[:clear].sum()) + 1, steps)
    pairs = correlation.top(steps)
    correlation.release()
    estimator = CurveEstimator(correlation, pairs.values[:searched], pairs.vectors[:, :searched])
    drawn: list[Floats] = []
    while True:
        drawn.append(estimator.curves(len(drawn)))
        curves = np.vstack(drawn)
        curve, root_probes = curves.mean(axis=0), np.sqrt(len(curves))
        count = int(curve[: clear + 1].argmin())
        change_se = (curves - curves[:, [count]]).std(axis=0, ddof=1) / root_probes
        settled = bool((curve - curve[count] >= STANDARD_ERRORS * change_se)[: clear + 1].all())
        if settled or len(drawn) == MOST_PROBE_BLOCKS:
            curve_se = curves.std(axis=0, ddof=1) / root_probes
            return MapTest(curve, curve_se, change_se, count, proven=False, settled=settled and not unfinished)
