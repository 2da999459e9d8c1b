"""The sign-flip test. An axis is real if it beats two nulls, and neither a few variants nor biased calls make it.

The first null is the bulk of the data's own spectrum, which needs no order of the variants. The second flips each
sample's sign in each genome block, which keeps the long tails of rare variants and of LD within a chromosome.
Eigenvalues here are those of the whitened covariance less 1, so that noise is centred on zero.
"""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.choices import DEFAULT_PCS
from popstruct_cli.kernels.genotype.products import NARROW
from popstruct_cli.methods.counting.result import RealPcs
from popstruct_cli.methods.counting.signflip_null import MANY_CALLS, Replicates, block_edges
from popstruct_cli.methods.counting.tracy_widom_law import log_upper_tail
from popstruct_cli.methods.diagnostics.artefacts import (
    FOR_A_VERDICT,
    Artefact,
    complement,
    directions_of,
    find_artefacts,
)
from popstruct_cli.methods.factors.fit import Factors
from popstruct_cli.methods.pca.components import Pca

TW_MEAN, TW_SD = -1.2065336, 1.2679831
GLANCE, FIRST_LOOK, MAX_STEPS = 4, 10, 32
"""Lanczos steps."""
CLEAR = 4
"""Where passes are costly, a glance at half the replicates settles an axis that is so many times above them all."""
MAX_DRAWS = 4
ROUNDING = 1e-5
CUT_ALLOWANCE = 1
"""What LD across the cuts of a contig adds to the edge, over what LD within the pieces does. On simulated chromosomes
of 3 to 30 cM it was 0.15 for each cut, and there are up to seven."""
UNDECIDED = 0.1, 3
"""More replicates are drawn while p lies between these multiples of alpha."""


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
    (n_samples, n_variants), edge = replicates.data.shape, max(tops.mean(), 1e-6)
    # Each axis removed takes a dimension from the independent variants too, and flipping gives it back.
    ratio = (np.sqrt(1 + edge) - 1) ** 2
    raised = noise_edge(ratio / max(1 - n_axes * ratio / n_samples, 0.25))
    raised += CUT_ALLOWANCE * replicates.cut_share * max(edge - noise_edge(n_samples / n_variants), 0)
    return tops * (raised / edge)


def _flip(replicates: Replicates, factors: Factors, axes: Floats, value: float, alpha: float) -> tuple[float, Null]:
    """The p-value of the last of the `axes`, whose eigenvalue is `value`, and its null."""
    (n_samples, n_axes), fitted = axes[:, :-1].shape, factors.whitened
    # Under the null this axis is noise. Noise that was fitted without it would favour it.
    whitened = replace(fitted, noise=fitted.noise + value * axes[:, -1] ** 2 * fitted.level)
    removed = np.linalg.qr(np.hstack([whitened.mean, axes[:, :-1] * np.sqrt(fitted.level / whitened.level)[:, None]]))[
        0
    ]
    # The spread of the edge falls as m^(−2/3), and the iteration's shortfall as 1 / steps².
    steps = int(np.clip(4 * np.cbrt(n_samples), FIRST_LOOK + 1, MAX_STEPS))
    if value > CLEAR * (factors.edge - 1) and n_samples * factors.covariance.n_variants >= MANY_CALLS:
        random = np.random.default_rng([factors.covariance.seed, n_axes, MAX_DRAWS])
        (tops,) = replicates.top_eigenvalues(whitened, removed, random, [GLANCE], NARROW)
        observed, null = min(tops[0], value), Null(corrected(tops[1:], replicates, n_axes), GLANCE)
        if observed > CLEAR * null.tops.max() and null.is_far_below(observed, alpha):
            return null.p_value(observed), null
    observed, flipped, looks = -np.inf, np.zeros(0), [FIRST_LOOK, steps]
    for draw in range(MAX_DRAWS):
        random = np.random.default_rng([factors.covariance.seed, n_axes, draw])
        with closing(replicates.top_eigenvalues(whitened, removed, random, looks)) as results:
            for look, tops in zip(looks, results, strict=True):
                observed = observed if draw else min(tops[0], value)
                null = Null(corrected(np.append(flipped, tops[1:]), replicates, n_axes), look)
                if null.is_far_below(observed, alpha):
                    return null.p_value(observed), null
        flipped, looks = np.append(flipped, tops[1:]), [steps]
        if not UNDECIDED[0] < (p_value := null.p_value(observed)) / alpha < UNDECIDED[1]:
            break
    return p_value, null


@dataclass(frozen=True)
class RealAxes:
    factors: Factors
    axes: Floats
    """Orthonormal columns among the whitened samples, the strongest first."""
    p_values: Floats
    """For each, and then for the next."""
    artefacts: list[Artefact]

    @property
    def count(self) -> int:
        return self.axes.shape[1]

    @property
    def pcs_to_search(self) -> int:
        """How many PCs of a fit are looked through for these axes."""
        return min(max(self.count + len(self.artefacts) + 1, DEFAULT_PCS), self.factors.covariance.rank)

    def shares_of(self, pca: Pca, axes: Floats) -> Floats:
        """How much of each PC lies in these axes."""
        positions = pca.standardised(self.factors.positions(axes))
        return ((np.linalg.qr(positions)[0].T @ pca.standardised(pca.vectors)) ** 2).sum(axis=0)

    def pcs_of_artefacts(self, pca: Pca) -> Indices:
        """For each artefact, the index of the PC that is most like it."""
        taken: list[int] = []
        for each in self.artefacts:
            shares = self.shares_of(pca, self.factors.axes @ each.direction[:, None])
            shares[taken] = -1
            taken.append(int(shares.argmax()))
        return np.array(taken, np.int64)

    def among(self, pca: Pca) -> RealPcs:
        """Which PCs these axes are. `pca` has at least `pcs_to_search`."""
        shares = self.shares_of(pca, self.axes)
        artificial = np.isin(np.arange(len(shares)), self.pcs_of_artefacts(pca))
        # An axis that no PC shows, since samples with more noise than others hide it, takes the first free place.
        real = np.sort(np.lexsort([artificial, artificial | (shares <= 0.5)])[: self.count])
        last = max([*real, *np.flatnonzero(artificial & (shares <= 0.5)), -1])
        numbers = np.arange(1, min(last + 2, len(shares)) + 1)
        p_values = np.full(len(numbers), np.nan)
        p_values[-1], p_values[real] = self.p_values[-1], self.p_values[:-1]
        values = pca.spectrum.values[: len(numbers)]
        table = {
            "pc": numbers,
            "eigenvalue": values,
            "p_value": p_values,
            "significant": np.isin(numbers, real + 1),
            "axis_share": shares[: len(numbers)],
        }
        facts = {"genome_blocks": len(block_edges(pca.data.genotypes.variants.contig)) - 1}
        return RealPcs(tuple((real + 1).tolist()), not self.factors.limited, table.copy, values, facts=facts)


def real_axes(factors: Factors, alpha: float, flip: bool = True) -> RealAxes:
    """`factors` were fitted at the same `alpha`. Without `flip`, only the bulk is the null."""
    artefacts = find_artefacts(factors, FOR_A_VERDICT)
    others = complement(made := directions_of(artefacts, factors.count))
    values, rotation = np.linalg.eigh(others.T * (factors.values - 1) @ others)
    values, axes, made = values[::-1], factors.axes @ others @ rotation[:, ::-1], factors.axes @ made
    # A later eigenvalue that stands out vouches for the earlier ones.
    of_bulk = factors.bulk.p_values(factors.count + 1)
    vouched = np.minimum.accumulate(of_bulk[: factors.count][::-1])[::-1]
    of_bulk = np.append(vouched[np.abs(others @ rotation[:, ::-1]).argmax(axis=0)] if len(values) else [], of_bulk[-1])

    # Removing more axes only lowers the null, so if the weakest axis passes, all do.
    count, of_flips, of_next = len(values), np.zeros(len(values)), 0.0
    replicates = Replicates(factors.covariance.data) if count and flip else None
    while replicates and count:
        p_value, null = _flip(replicates, factors, np.hstack([made, axes[:, :count]]), values[count - 1], alpha)
        of_flips = np.array([*map(null.p_value, values[: count - 1]), p_value])
        if p_value < alpha:
            break
        count = int(np.argmax(of_flips >= alpha))
        of_flips, of_next = of_flips[:count], of_flips[count]
    if factors.limited:
        factors.covariance.engine.journal.warn(
            f"the sign-flip test stopped at {factors.count} PCs, the solver's limit, and there may be more"
        )
    p_values = np.maximum(of_bulk[: count + 1], np.append(of_flips, of_next))
    return RealAxes(factors, axes[:, :count], p_values, artefacts)
