"""Each reference population as a few normal clusters of scores.

A continent is several peoples and an admixed population a cline, so one ellipsoid around either would also take in the
space between them. A cluster's covariance has an inverse Wishart prior about the usual spread, which lets a small one
have a shape; a new member then follows a t distribution.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc, gammaln, softmax

from popstruct_cli.core.arrays import Floats, Indices, Mask

PRIOR_MEMBERS = 20
"""The usual spread counts as so many members of each cluster. Our choice."""
MIN_MEMBERS = 5
"""Of a cluster that is split off."""
MEDIAN_CHI_SQUARE = 0.4549
ROUNDS, MEANS_ROUNDS = 2, 10
FOLDS, MOST_HELD, MISLABELLED = 5, 50, 0.002
TEMPERATURES = np.geomspace(1, 3, 12)


@dataclass(frozen=True)
class Clusters:
    """A row for each."""

    population: Indices
    share: Floats
    """Of the population's members."""
    centre: Floats
    scale: Floats
    freedom: Floats
    spread: Floats
    """The usual variance within a cluster, on each PC."""
    temperature: float = 1
    """Log densities are divided by it, since estimated clusters differ more than the true ones."""

    def take(self, rows: list[int]) -> "Clusters":
        share, centre, scale, freedom = (column[rows] for column in (self.share, self.centre, self.scale, self.freedom))
        return Clusters(self.population[rows], share, centre, scale, freedom, self.spread)

    def children(self, pairs: Indices) -> "Clusters":
        """A child is midway between its parents, and which half it has of each adds half the usual spread."""
        scale = self.scale[pairs].sum(axis=1) / 4 + np.diag(self.spread) / 2
        share, centre, freedom = self.share[pairs].prod(axis=1), self.centre[pairs].mean(axis=1), self.freedom[pairs]
        return Clusters(np.full(len(pairs), -1), share, centre, scale, freedom.min(axis=1), self.spread)

    def compare(self, scores: Floats, further: Floats) -> tuple[Floats, Floats]:
        """Each sample's log density, less a constant, and its squared distance.

        There is one cluster, and one row of `further` variances, for all the samples or for each.
        """
        n_pcs, freedom, power = len(self.spread), self.freedom, (self.freedom + len(self.spread)) / 2
        squares, volume = _squares(scores - self.centre, self.scale + further[:, None] * np.eye(n_pcs))
        height = np.log(self.share) + gammaln(power) - gammaln(freedom / 2) - n_pcs * np.log(freedom) / 2
        return height - volume / 2 - power * np.log1p(squares / freedom), squares

    def compare_each(self, scores: Floats, further: Floats) -> tuple[Floats, Floats]:
        """The same, with a column for each cluster."""
        both = np.array([self.take([each]).compare(scores, further) for each in range(len(self.share))])
        return both[:, 0].T, both[:, 1].T

    def tail(self, squares: Floats) -> Floats:
        """The chance that a member lies further out."""
        return np.asarray(fdtrc(len(self.spread), self.freedom, squares / len(self.spread)))

    def by_population(self, density: Floats) -> Floats:
        return np.logaddexp.reduceat(density, np.flatnonzero(np.diff(self.population, prepend=-1)), axis=1)


@dataclass(frozen=True)
class _Prior:
    spread: Floats
    extent: Floats
    """The variance among all members, which is where centres may lie."""

    def scatter(self, members: Floats) -> Floats:
        centred = members - members.mean(axis=0)
        return centred.T @ centred + np.diag(PRIOR_MEMBERS * self.spread)

    def log_evidence(self, members: Floats) -> float:
        """Of one cluster, with the term for its share of the population."""
        count, n_pcs = members.shape
        before, after = PRIOR_MEMBERS + n_pcs + 1, PRIOR_MEMBERS + n_pcs + count
        shape = before * np.log(PRIOR_MEMBERS * self.spread).sum() - after * np.linalg.slogdet(self.scatter(members))[1]
        gammas = gammaln((after - np.arange(n_pcs)) / 2) - gammaln((before - np.arange(n_pcs)) / 2)
        centre = np.log(2 * np.pi * count * self.extent) + members.mean(axis=0) ** 2 / self.extent
        constant = (count - 1) * n_pcs * np.log(np.pi)
        return float((shape - centre.sum() - constant) / 2 + gammas.sum() + count * np.log(count))

    def split(self, members: Floats) -> tuple[list[Floats], float]:
        """Halve again and again, and keep the halves of a part if the clusters in them are likelier than it is.

        Returns the clusters and their log evidence.
        """
        whole = [members], self.log_evidence(members)
        if len(members) < 2 * MIN_MEMBERS:
            return whole
        side = _two_means((members - members.mean(axis=0)) / np.sqrt(self.spread))
        if min(side.sum(), (~side).sum()) < MIN_MEMBERS:
            return whole
        (first, for_first), (second, for_second) = self.split(members[side]), self.split(members[~side])
        return (first + second, for_first + for_second) if for_first + for_second > whole[1] else whole


def clusters_of(scores: Floats, population: Indices, noise: Floats) -> Clusters:
    """`population` numbers the rows of `scores` from 0, and one must have two members.

    `noise` is a first guess at the usual spread, which cannot be measured until the populations are split.
    """
    whole = [scores[population == number] for number in range(population.max() + 1)]
    prior = _Prior(noise, (scores**2).mean(axis=0))
    for _ in range(ROUNDS):
        parts = [prior.split(members)[0] for members in whole]
        prior = replace(prior, spread=_usual_spread(parts))
    every = [part for each in parts for part in each]
    owner = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return replace(_described(every, owner, prior), temperature=_temperature(every, owner, prior))


def _described(parts: list[Floats], owner: Indices, prior: _Prior) -> Clusters:
    sizes, centre = np.array(list(map(len, parts))), np.array([part.mean(axis=0) for part in parts])
    scatter, freedom = np.array(list(map(prior.scatter, parts))), PRIOR_MEMBERS + sizes + 1.0
    # Chance differences in shape would decide between clusters that overlap, so those lend each other their members.
    lent = _overlaps(centre, scatter / freedom[:, None, None])
    scatter += np.tensordot(lent, scatter - np.diag(PRIOR_MEMBERS * prior.spread), 1)
    freedom += lent @ (sizes - 1)
    scale = scatter * ((1 + 1 / sizes) / freedom)[:, None, None]
    return Clusters(owner, sizes / np.bincount(owner, sizes)[owner], centre, scale, freedom, prior.spread)


def _temperature(parts: list[Floats], owner: Indices, prior: _Prior) -> float:
    """That which best predicts the populations of members that are held out."""
    losses = np.zeros(len(TEMPERATURES))
    for fold in range(FOLDS):
        held = [np.flatnonzero(np.arange(len(part)) % FOLDS == fold)[: MOST_HELD * (len(part) > 2)] for part in parts]
        rest = _described([np.delete(part, rows, axis=0) for part, rows in zip(parts, held, strict=True)], owner, prior)
        scores = np.vstack([part[rows] for part, rows in zip(parts, held, strict=True)])
        density = rest.by_population(rest.compare_each(scores, np.zeros((1, len(prior.spread))))[0])
        truth = np.arange(len(scores)), np.repeat(owner, list(map(len, held)))
        # A few wrong labels must not flatten everybody's probabilities.
        losses -= [np.log(softmax(density / each, axis=1)[truth] + MISLABELLED).sum() for each in TEMPERATURES]
    return float(TEMPERATURES[losses.argmin()])


def _overlaps(centre: Floats, scale: Floats) -> Floats:
    """Bhattacharyya's coefficient of each two clusters, and 0 for a cluster with itself."""
    volume, overlaps = np.linalg.slogdet(scale)[1], np.zeros((len(centre), len(centre)))
    for row in range(1, len(centre)):
        squares, between = _squares(centre[:row] - centre[row], (scale[:row] + scale[row]) / 2)
        overlaps[row, :row] = np.exp((volume[:row] + volume[row]) / 4 - between / 2 - squares / 8)
    return overlaps + overlaps.T


def _squares(offsets: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """Squared Mahalanobis distances, and the log determinants. `scale` is one matrix for all rows, or one for each."""
    factor, left = np.linalg.cholesky(scale), offsets.copy()
    if len(factor) == 1:
        left = left @ np.linalg.inv(factor[0]).T
    else:
        for pc in range(left.shape[1]):  # NumPy has no triangular solver for a stack
            left[:, pc] = (left[:, pc] - (factor[:, pc, :pc] * left[:, :pc]).sum(axis=1)) / factor[:, pc, pc]
    return (left**2).sum(axis=1), 2 * np.log(np.einsum("sii->si", factor)).sum(axis=1)


def _usual_spread(parts: list[list[Floats]]) -> Floats:
    """The median passes over the few clusters that lie along a PC."""
    several = [part for each in parts for part in each if len(part) > 1]
    squares = np.vstack([(part - part.mean(axis=0)) ** 2 / (1 - 1 / len(part)) for part in several])
    return np.maximum(np.median(squares, axis=0) / MEDIAN_CHI_SQUARE, 1e-20)


def _two_means(centred: Floats) -> Mask:
    side: Mask = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    for _ in range(MEANS_ROUNDS):
        if side.all() or not side.any():
            break
        first, second = centred[side].mean(axis=0), centred[~side].mean(axis=0)
        side, before = (centred - (first + second) / 2) @ (first - second) > 0, side
        if (side == before).all():
            break
    return side
