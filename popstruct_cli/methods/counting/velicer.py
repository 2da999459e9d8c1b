"""Velicer's minimum average partial (MAP) test, between samples, as in Shriner 2012."""

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask
from popstruct_cli.core.choices import DEFAULT_PCS
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.core.wording import counted, first_pcs
from popstruct_cli.methods.counting.partial_correlation import CurveEstimator, exact_curve
from popstruct_cli.methods.counting.result import RealPcs
from popstruct_cli.methods.counting.tracy_widom import STANDARD_ERRORS, against, require_testable
from popstruct_cli.methods.counting.tracy_widom_law import is_significant
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.pca.held_covariance import HeldCovariance

NOISE_EDGE_ALPHA = 1e-5
"""Our choice: strict, since it only has to keep the edge of the noise from being retained."""
ALWAYS_PROVEN_SAMPLES = 1500
"""This and the next two bound the time. Our choices."""
MAX_PROBES = 256
MANY_PCS = 40
LOWERS_CURVE, FAR_ABOVE_NOISE = 1.8, 1.5
"""Our margins: a tenth under the first-order factor of 2, and half above the Marchenko-Pastur edge."""


def _result(curve: Floats, curve_se: Floats, change_se: Floats, count: int, proven: bool, settled: bool) -> RealPcs:
    """`change_se` is that of each value's difference from the retained one. If `proven`, no later value is lower."""
    removed = np.arange(len(curve))
    table = {
        "pcs_removed": removed,
        "mean_sq_partial": curve,
        "retained": (removed > 0) & (removed <= count),
        "se": curve_se,
        "change_se": change_se,
    }
    if (lowest := int(curve.argmin())) > count:
        remark = f"the curve is lowest at {lowest}, but PC{lowest} cannot be told from noise"
    elif proven:
        remark = "the global minimum, by the Welch bound"
    else:
        remark = f"the search went through {counted(len(curve) - 1, 'PC')}; a proof would need many more"
    return RealPcs(first_pcs(count), settled, table.copy, curve=curve, remark=remark, facts={"proven_global": proven})


def welch_bound(n_samples: int, rank: Floats) -> Floats:
    """The least mean squared correlation that a matrix of this rank can have."""
    return (n_samples / rank - 1) / (n_samples - 1)


def map_test(covariance: Covariance, thorough: bool = True) -> RealPcs:
    """Unless `thorough`, a large cohort's minimum is not proved to be global, which takes longer than finding it."""
    require_testable(covariance.rank)
    covariance.release()
    correlation = covariance.correlation()
    return _exact_map(correlation, thorough) if isinstance(correlation, HeldCovariance) else _estimated_map(correlation)


def _eligible(spectrum: Spectrum) -> Mask:
    """For z = 0, 1, ...: whether z may be retained, because PC z stands clear of the noise edge.

    The edge comes from the eigenvalues after PC z alone, so that strong PCs cannot hide each other.
    """
    values, slack = spectrum.values, STANDARD_ERRORS * spectrum.rest_sum_sq_se
    rest = spectrum.tail_count - 1, spectrum.tail_sum - values, spectrum.tail_sum_sq - values**2 + slack
    return np.array([True] + [is_significant(x, NOISE_EDGE_ALPHA) for x in against(values, *rest, "patterson")[1]])


def _lowest(curve: Floats, eligible: Mask) -> int:
    return int(np.where(eligible[: len(curve)], curve, np.inf).argmin())


def _may_lower_curve(spectrum: Spectrum, correlation: Covariance) -> Mask:
    """To first order, removing a PC lowers the curve only if its eigenvalue is over 2(1 + m / M) times the mean."""
    ratio, mean = correlation.size / correlation.n_variants, spectrum.rest_sum / correlation.size
    far_above_noise = spectrum.values > FAR_ABOVE_NOISE * (1 + np.sqrt(ratio)) ** 2 * mean
    return (spectrum.values > LOWERS_CURVE * (1 + ratio) * mean) & (far_above_noise | _eligible(spectrum)[1:])


def _search_further(correlation: Covariance, steps: int, most: int) -> int:
    if steps >= MANY_PCS:
        correlation.engine.journal.note(
            f"MAP has to look past {steps} PCs, which takes long. So many usually come from LD or relatives: "
            "see `ld-prune` and `filter --king-cutoff`"
        )
    return min(2 * steps, most)


def _exact_map(correlation: HeldCovariance, thorough: bool) -> RealPcs:
    m, rank = correlation.size, correlation.rank
    bound = welch_bound(m, np.arange(rank, 0, -1.0))
    affordable = rank - 1 if m <= ALWAYS_PROVEN_SAMPLES else min(rank - 1, m // 20) * thorough
    steps = min(DEFAULT_PCS, rank - 1)
    while True:
        curve, spectrum = exact_curve(correlation, correlation.top(steps)), correlation.spectrum(steps)
        # The bound only grows, so past the last step at which it is under the best value, no value can be.
        needed = int(np.searchsorted(bound, curve.min())) - 1
        if proven := needed <= steps or len(curve) <= steps:
            break
        if _may_lower_curve(spectrum, correlation)[-1]:
            steps = _search_further(correlation, steps, needed)
        elif needed <= affordable:
            steps = needed
        else:
            break
    return _result(curve, np.zeros(len(curve)), np.zeros(len(curve)), _lowest(curve, _eligible(spectrum)), proven, True)


def _estimated_map(correlation: Covariance) -> RealPcs:
    steps = min(DEFAULT_PCS, correlation.rank - 1)
    while True:
        spectrum = correlation.spectrum(steps)
        promising = _may_lower_curve(spectrum, correlation)
        most = min(correlation.most_pairs, correlation.rank - 1)
        if not promising[-1] or steps >= most:
            break
        steps = _search_further(correlation, steps, most)
    searched = min(int(np.flatnonzero(promising).max(initial=-1)) + 2, steps)
    pairs, eligible = correlation.top(steps), _eligible(spectrum)
    correlation.release()
    estimator = CurveEstimator(correlation, pairs.values[:searched], pairs.vectors[:, :searched])
    drawn: list[Floats] = []
    while True:
        drawn.append(estimator.curves(len(drawn)))
        curves = np.vstack(drawn)
        curve, root_probes = curves.mean(axis=0), np.sqrt(len(curves))
        count = _lowest(curve, eligible)
        change_se = (curves - curves[:, [count]]).std(axis=0, ddof=1) / root_probes
        settled = bool((curve - curve[count] >= STANDARD_ERRORS * change_se)[eligible[: len(curve)]].all())
        if settled or len(curves) >= MAX_PROBES:
            curve_se = curves.std(axis=0, ddof=1) / root_probes
            return _result(curve, curve_se, change_se, count, proven=False, settled=settled and not promising[-1])
