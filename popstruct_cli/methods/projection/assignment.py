"""The reference population that each projected sample is most like, and whether it is like any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from popstruct_cli.core.arrays import Floats, Indices, Mask, Strings, Table
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.labels import number_labels
from popstruct_cli.core.model import Model
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.projection.clusters import Clusters, clusters_of
from popstruct_cli.methods.projection.placement import Projection

LEAST_FIT = 1e-3
CHILD_PRIOR = 0.1
"""The chance, beforehand, that a sample's parents are of two populations. Our choice."""
PAIRS_TRIED = 8
MOST_PCS = 32
"""Later ones tell families and villages apart, and a sample's errors cannot be measured in many more dimensions."""
COMPLETE = 0.98
"""The reference's own samples lack about as many calls, so their spread has that error in it."""
MIN_GROUP = 20
"""With fewer samples, the direction of their mean is mostly chance."""
OTHER_COLUMNS = "FID", "IID", "population", "nearest", "probability", "p_fit"
UNPLACED, FAR, BETWEEN, BEYOND = "no_scores", "far", "between", "beyond"
SAMPLES_AT_ONCE, PAIRS_AT_ONCE = 512, 2**21


@dataclass(frozen=True)
class Reference:
    names: list[str]
    scores: Floats
    """Of the labelled members, on the PCs that stand out from the noise."""
    population: Indices
    labelled: Mask
    """Which of the model's fitted samples they are."""
    clusters: Clusters

    @property
    def n_pcs(self) -> int:
        return int(self.scores.shape[1])


@dataclass(frozen=True)
class Assignment:
    """A row for each sample, whose numbers are NaN if it has no scores."""

    samples: Samples
    names: list[str]
    probabilities: Floats
    p_fit: Floats
    """The chance that a member of the nearest population lies as far from it, with the same calls."""
    offsets: Floats
    """From the nearest cluster's centre, in standard deviations on each PC."""
    parents: Indices
    """The two populations whose child it would most likely be."""
    reason: Strings
    """Why it has no population, or ""."""

    @cached_property
    def nearest(self) -> Indices:
        return np.where(np.isnan(self.p_fit), -1, np.nan_to_num(self.probabilities).argmax(axis=1))

    @property
    def fits(self) -> Mask:
        return np.asarray(self.reason == "")

    @property
    def labels(self) -> Strings:
        return np.where(self.fits, self._named(self.nearest), "NA")

    def table(self) -> Table:
        columns = self.labels, self._named(self.nearest), self.probabilities.max(axis=1), self.p_fit
        values = *self.samples.id_columns.values(), *columns, *self.probabilities.T
        return dict(zip([*OTHER_COLUMNS, *self.names], values, strict=True))

    def unassigned_table(self) -> Table:
        first, second = self._named(np.where(self.reason == BETWEEN, self.parents.T, -1))
        table = {"reason": self.reason, "nearest": self._named(self.nearest), "parent1": first, "parent2": second}
        return {name: column[~self.fits] for name, column in (self.samples.id_columns | table).items()}

    def _named(self, numbers: Indices) -> Strings:
        return strings([*self.names, "NA"])[numbers]


def reference_of(model: Model, labels: Strings) -> Reference:
    """`labels` are those of the model's fitted samples, "" for none."""
    (names, numbers), n_pcs = number_labels(labels), min(int((model.axes.self_effect > 0).sum()), MOST_PCS)
    if clashes := {*OTHER_COLUMNS, "NA"}.intersection(names):
        raise PopstructError(f"{min(clashes)} cannot name a population in .assigned.tsv; rename it in --reference-pops")
    if np.bincount(numbers[numbers >= 0]).max(initial=0) < 2:
        raise PopstructError("no reference population has two fitted samples; give their labels in --reference-pops")
    if not n_pcs:
        raise PopstructError(
            "no PC of the reference stands out from the noise, so its populations cannot be told apart"
        )
    sites, axes = model.sites, model.axes
    noise = np.mean(sites.mean * (1 - sites.mean / 2) / sites.divisor**2) * (axes.scale / axes.shrinkage) ** 2
    scores, population = model.members.scores[numbers >= 0, :n_pcs], numbers[numbers >= 0]
    return Reference(names, scores, population, numbers >= 0, clusters_of(scores, population, noise[:n_pcs]))


def assign(projection: Projection, reference: Reference, engine: Engine) -> Assignment:
    """Every population is as likely beforehand, whatever its size in the reference."""
    n_samples, n_pcs, clusters = len(projection.samples), reference.n_pcs, reference.clusters
    results = n_samples * 8 * (3 * len(reference.names) + 4 * n_pcs + 8)
    engine.resources.require(results + 16 * PAIRS_AT_ONCE + 16 * n_pcs * len(clusters.share) ** 2, "assigning")
    at_once = int(np.clip(PAIRS_AT_ONCE // len(clusters.share) ** 2, 1, SAMPLES_AT_ONCE))
    found = Assignment(
        projection.samples,
        reference.names,
        np.full((n_samples, len(reference.names)), np.nan),
        np.full(n_samples, np.nan),
        np.full((n_samples, n_pcs), np.nan),
        np.full((n_samples, 2), -1),
        strings([UNPLACED] * n_samples),
    )
    placed, scores = np.isfinite(projection.errors).all(axis=1), projection.scores[:, :n_pcs]
    # A population's spread has the error of a whole genome in it already.
    complete = projection.completeness >= COMPLETE
    further = np.where(complete, 0, 1 - projection.completeness)[:, None] * projection.errors[:, :n_pcs] ** 2
    for group in np.flatnonzero(placed & complete), np.flatnonzero(placed & ~complete):
        for rows in (group[span] for span in even_spans(len(group), at_once)):
            _assign_rows(found, rows, scores[rows], further[rows[:1] if complete[rows[0]] else rows], clusters)
    for number in range(len(reference.names)):
        rows = np.flatnonzero((found.nearest == number) & (found.reason != FAR))
        members = reference.scores[reference.population == number]
        beyond = _crowd_beyond(scores[rows], further[rows], members, clusters.spread)
        found.reason[rows[beyond & (found.reason[rows] == "")]] = BEYOND
    return found


def _assign_rows(found: Assignment, rows: Indices, scores: Floats, further: Floats, clusters: Clusters) -> None:
    """`further` are the variances that the samples' missing calls add: a row for each, or one for all."""
    (density, squares), n_populations = clusters.compare_each(scores, further), len(found.names)
    # The clusters' own errors count for less beside a sample's wider one.
    heat = (clusters.temperature - 1) * np.sqrt(clusters.spread / (clusters.spread + further)).mean(
        axis=1, keepdims=True
    )
    found.probabilities[rows] = softmax(clusters.by_population(density) / (1 + heat), axis=1)
    own, best = clusters.population == found.probabilities[rows].argmax(axis=1)[:, None], density.argmax(axis=1)
    found.p_fit[rows] = np.where(own, clusters.tail(squares), 0).max(axis=1)
    found.offsets[rows] = (scores - clusters.centre[best]) / np.sqrt(
        np.einsum("sii->si", clusters.scale)[best] + further
    )
    found.reason[rows] = np.where(found.p_fit[rows] < LEAST_FIT, FAR, "").tolist()
    if n_populations > 1:
        as_child, child_fit, found.parents[rows] = _as_child(scores, further, clusters)
        odds = as_child - np.logaddexp.reduce(density, axis=1) + np.log(CHILD_PRIOR * 2 / (n_populations - 1))
        found.reason[rows[(odds > np.log(1 - CHILD_PRIOR)) & (child_fit >= LEAST_FIT)]] = BETWEEN


def _as_child(scores: Floats, further: Floats, clusters: Clusters) -> tuple[Floats, Floats, Indices]:
    """The log density as a child of two populations, its best fit as one, and those two."""
    pairs = np.argwhere(clusters.population[:, None] < clusters.population)
    centres = clusters.centre[pairs].mean(axis=1)
    weights = 1 / (clusters.spread + further)
    distances = weights @ centres.T**2 - 2 * (weights * scores) @ centres.T
    closest = pairs[np.argpartition(distances, min(PAIRS_TRIED, len(pairs)) - 1, axis=1)[:, :PAIRS_TRIED]]
    density, tail = np.empty((2, *closest.shape[:2]))
    for rank in range(closest.shape[1]):
        children = clusters.children(closest[:, rank])
        density[:, rank], squares = children.compare(scores, further)
        tail[:, rank] = children.tail(squares)
    parents = clusters.population[closest[np.arange(len(scores)), density.argmax(axis=1)]]
    return np.logaddexp.reduce(density, axis=1), tail.max(axis=1), parents


def _crowd_beyond(scores: Floats, further: Floats, members: Floats, spread: Floats) -> Mask:
    """Those that lie past a population's outermost member, if most of those nearest to it do, in one direction.

    One such sample may be the next member. A crowd is another population, such as the source of an admixed one.
    """
    if len(scores) < MIN_GROUP or len(members) < 2 * len(spread) + MIN_GROUP:
        return np.zeros(len(scores), np.bool_)
    centre = np.median(scores, axis=0)
    scatter = (scores - centre).T @ (scores - centre) + MIN_GROUP * np.diag(spread)
    direction = np.linalg.solve(scatter, centre - members.mean(axis=0))
    beyond = scores @ direction - np.sqrt(further @ direction**2) > (members @ direction).max()
    return np.asarray(beyond & (beyond.mean() > 0.5))
