"""The sign-flip test: each axis against a null made from the data, by flipping each sample's sign in each genome block.

Eigenvalues here are those of the whitened residual covariance less 1, so that noise is centred on zero.
"""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import DEFAULT_ALPHA
from popstruct_cli.methods.covariance import Covariance
from popstruct_cli.methods.signflip_null import Replicates
from popstruct_cli.methods.tracy_widom import FEWEST_EIGENVALUES, require_testable
from popstruct_cli.methods.tracy_widom_law import log_upper_tail
from popstruct_cli.methods.whitening import Whitening, whiten

TW_MEAN, TW_SD = -1.2065336, 1.2679831
FIRST_LOOK, MOST_STEPS = 10, 32
"""Lanczos steps."""
MOST_DRAWS = 4
UNDECIDED = 0.1, 3
"""More replicates are drawn while p lies between these multiples of alpha."""


@dataclass(frozen=True)
class SignFlipTest:
    eigenvalues: Floats
    p_values: Floats
    """Through the first that is not significant; NaN where too little is left to test."""
    count: int
    n_blocks: int

    def table(self) -> Table:
        numbers = np.arange(1, len(self.p_values) + 1)
        return {
            "pc": numbers,
            "eigenvalue": self.eigenvalues,
            "p_value": self.p_values,
            "significant": numbers <= self.count,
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
        return float(np.exp(log_upper_tail(TW_MEAN + TW_SD * deviate)))

    def is_far_below(self, value: float, alpha: float) -> bool:
        """Whether no further steps or replicates could matter. n steps stop short of an edge by about 5 / n² of it."""
        reach = self.tops.mean() * (1 + 20 / self.steps**2) + 5 * self._spread
        return bool(value > reach) and self.p_value(value) < UNDECIDED[0] * alpha

    @property
    def _spread(self) -> float:
        return max(float(self.tops.std(ddof=1)), 1e-5)  # closer than this, they differ by rounding


def with_fewer_variants(tops: Floats, whitening: Whitening) -> Floats:
    """Each axis removed takes a dimension from the variants too, and flipping gives it back, which lowers the edge.

    The edge is (1 + √γ)² − 1 for γ samples per independent variant, so it tells how many of those there are.
    """
    root = np.sqrt(1 + max(tops.mean(), 1e-9)) - 1
    raised = root / np.sqrt(max(1 - whitening.n_axes * root**2 / len(whitening.scale), 0.25))
    return tops * raised * (2 + raised) / (root * (2 + root))


def _test_next_axis(replicates: Replicates, whitening: Whitening, seed: int, alpha: float) -> tuple[float, Null]:
    looks = [FIRST_LOOK, int(np.clip(4 * np.cbrt(len(whitening.scale)), FIRST_LOOK + 1, MOST_STEPS))]
    observed, flipped = -np.inf, np.zeros(0)
    for draw in range(MOST_DRAWS):
        random = np.random.default_rng([seed, whitening.n_axes, draw])
        for steps, tops in zip(looks, replicates.top_eigenvalues(whitening, random, looks), strict=True):
            observed = observed if draw else tops[0]
            null = Null(with_fewer_variants(np.append(flipped, tops[1:]), whitening), steps)
            if null.is_far_below(observed, alpha):
                return null.p_value(observed), null
        flipped, looks = np.append(flipped, tops[1:]), looks[-1:]
        if not UNDECIDED[0] < (p_value := null.p_value(observed)) / alpha < UNDECIDED[1]:
            break
    return p_value, null


def signflip_test(covariance: Covariance, alpha: float = DEFAULT_ALPHA) -> SignFlipTest:
    """Test one axis after another, up to the first that is not significant."""
    require_testable(covariance.rank)
    testable = covariance.rank - FEWEST_EIGENVALUES + 1
    replicates = Replicates(covariance.data, covariance.engine)
    p_values: list[float] = []
    whitening = None
    while (count := len(p_values)) < testable:
        whitening = whiten(covariance, count, whitening)
        p_value, null = _test_next_axis(replicates, whitening, covariance.seed, alpha)
        p_values.append(p_value)
        if p_value >= alpha:
            break
        # Removing more axes only lowers the null, so those far above this one need none of their own.
        later = whitening.later[1 : testable - count] - 1
        p_values += [null.p_value(value) for value in later if null.is_far_below(value, alpha)]
    else:
        p_values.append(np.nan)
    return SignFlipTest(covariance.top(count + 1).values, np.array(p_values), count, replicates.n_blocks)
