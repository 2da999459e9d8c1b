"""The sign-flip test: each axis against a null made from the data, by flipping each sample's sign in each genome block.

Eigenvalues here are those of the whitened residual covariance less 1, so that noise is centred on zero.
"""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import DEFAULT_ALPHA
from popstruct_cli.core.wording import examples
from popstruct_cli.methods.covariance import Covariance
from popstruct_cli.methods.signflip_null import Replicates
from popstruct_cli.methods.tracy_widom import require_testable
from popstruct_cli.methods.tracy_widom_law import log_upper_tail
from popstruct_cli.methods.whitening import Whitening, whiten

TW_MEAN, TW_SD = -1.2065336, 1.2679831
FIRST_LOOK, MOST_STEPS = 10, 32
"""Lanczos steps."""
MOST_DRAWS = 4
ROUNDING = 1e-5
UNDECIDED = 0.1, 3
"""More replicates are drawn while p lies between these multiples of alpha."""
CUT_ALLOWANCE = 0.45
"""The LD between the pieces of a cut contig is taken to raise the edge by this much of what the LD within them does."""


@dataclass(frozen=True)
class SignFlipTest:
    eigenvalues: Floats
    p_values: Floats
    """Through the first that is not significant; NaN where too little is left to test."""
    axis_shares: Floats
    """How much of each PC lies in the significant axes. These are found among rescaled samples, and PCs are not."""
    count: int
    settled: bool
    """False if the solver's limit ended the test, so that the count is a lower bound."""
    n_blocks: int

    def table(self) -> Table:
        numbers = np.arange(1, len(self.p_values) + 1)
        return {
            "pc": numbers,
            "eigenvalue": self.eigenvalues,
            "p_value": self.p_values,
            "significant": numbers <= self.count,
            "axis_share": self.axis_shares,
        }


@dataclass(frozen=True)
class Null:
    """Top eigenvalues of replicates, after so many Lanczos steps."""

    tops: Floats
    steps: int

    def p_value(self, value: float) -> float:
        """From the Tracy-Widom shape with the replicates' mean and spread; Student's t allows for the error of both."""
        from scipy.special import ndtri, stdtr

        n = len(self.tops)
        t = (value - self.tops.mean()) / (self._spread * np.sqrt(1 + 1 / n))
        deviate = -ndtri(max(stdtr(n - 1, -t), 1e-300))
        fitted = np.exp(log_upper_tail(TW_MEAN + TW_SD * deviate))
        # Samples that share a few rare variants give the null a longer tail than the shape has.
        return float(max(fitted, np.mean(self.tops >= value - ROUNDING)))

    def is_far_below(self, value: float, alpha: float) -> bool:
        """Whether no further steps or replicates could matter. n steps stop short of an edge by about 5 / n² of it."""
        value /= 1 + 10 / self.steps**2
        return bool(value > self.tops.mean()) and self.p_value(value) < UNDECIDED[0] * alpha

    @property
    def _spread(self) -> float:
        return max(float(self.tops.std(ddof=1)), ROUNDING)


def noise_edge(ratio: float) -> float:
    """For this many samples per independent variant (Marchenko-Pastur)."""
    return float(ratio + 2 * np.sqrt(ratio))


def corrected(tops: Floats, replicates: Replicates, n_axes: int) -> Floats:
    """The replicates' top eigenvalues, raised for what flipping loses."""
    (m, n_variants), edge = replicates.data.shape, max(tops.mean(), 1e-6)
    # Each axis removed takes a dimension from the independent variants too, and flipping gives it back.
    ratio = (np.sqrt(1 + edge) - 1) ** 2
    raised = noise_edge(ratio / max(1 - n_axes * ratio / m, 0.25))
    if replicates.cuts_a_contig:
        raised += CUT_ALLOWANCE * max(edge - noise_edge(m / n_variants), 0)
    return tops * (raised / edge)


def _test_next_axis(replicates: Replicates, whitening: Whitening, seed: int, alpha: float) -> tuple[float, Null]:
    # The spread of the edge falls as m^(−2/3), and the iteration's shortfall as 1 / steps².
    steps = int(np.clip(4 * np.cbrt(len(whitening.scale)), FIRST_LOOK + 1, MOST_STEPS))
    observed, flipped, looks = -np.inf, np.zeros(0), [FIRST_LOOK, steps]
    for draw in range(MOST_DRAWS):
        random = np.random.default_rng([seed, whitening.n_axes, draw])
        with closing(replicates.top_eigenvalues(whitening, random, looks)) as results:
            for look, tops in zip(looks, results, strict=True):
                observed = observed if draw else tops[0]
                null = Null(corrected(np.append(flipped, tops[1:]), replicates, whitening.n_axes), look)
                if null.is_far_below(observed, alpha):
                    return null.p_value(observed), null
        flipped, looks = np.append(flipped, tops[1:]), [steps]
        if not UNDECIDED[0] < (p_value := null.p_value(observed)) / alpha < UNDECIDED[1]:
            break
    return p_value, null


def _test_axes(covariance: Covariance, replicates: Replicates, alpha: float, most: int) -> tuple[Floats, Whitening]:
    """The p-values through the first that is not significant, and the whitening that it was found in."""
    p_values: list[float] = []
    while True:
        whitening = whiten(covariance, len(p_values))
        if whitening.n_axes == most:
            return np.array([*p_values, np.nan]), whitening
        p_value, null = _test_next_axis(replicates, whitening, covariance.seed, alpha)
        p_values.append(p_value)
        if p_value >= alpha:
            return np.array(p_values), whitening
        # Removing more axes only lowers the null, so those far above this one need none of their own.
        later = whitening.later[1 : most - whitening.n_axes] - 1
        p_values += map(null.p_value, takewhile(partial(null.is_far_below, alpha=alpha), later))


def signflip_test(covariance: Covariance, alpha: float = DEFAULT_ALPHA) -> SignFlipTest:
    require_testable(covariance.rank)
    engine, most = covariance.engine, covariance.most_pairs - 1
    if engine.resources.free() < 4 * Replicates.bytes_needed(covariance.size, engine):
        covariance.release()
    replicates = Replicates(covariance.data, engine)
    p_values, whitening = _test_axes(covariance, replicates, alpha, most)
    count = whitening.n_axes
    top = covariance.top(count + 1)
    shares = whitening.shares_of(top.vectors)
    if replicates.cuts_a_contig:
        engine.journal.note(
            "Most variants lie on one contig, which the sign-flip test has to cut; its p-values are approximate"
        )
    if limited := count == most < covariance.rank - 1:
        engine.journal.warn(f"the sign-flip test stopped at {count} PCs, the solver's limit, and there may be more")
    if len(apart := np.flatnonzero(shares[:count] < 0.5)):
        engine.journal.note(
            f"The significant axes hold less than half of {examples([f'PC{index + 1}' for index in apart])}: "
            "some are weak, or hidden from PCA by samples with more noise than others"
        )
    return SignFlipTest(top.values, p_values, shares, count, not limited, replicates.n_blocks)
