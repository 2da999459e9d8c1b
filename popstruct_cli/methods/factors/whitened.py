"""K as complete calls would give it, centred, and scaled so that no sample has more than unit noise."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices
from popstruct_cli.core.samples import Samples
from popstruct_cli.methods.factors.call_pattern import CallPattern
from popstruct_cli.methods.pca.covariance import Covariance


def without(directions: Array, columns: Array) -> Array:
    return columns - directions @ (directions.T @ columns)


@dataclass(frozen=True)
class PairValues:
    """A sparse symmetric matrix, with each pair of samples listed once."""

    first: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    second: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.first)

    def take(self, which: Array) -> "PairValues":
        return PairValues(self.first[which], self.second[which], self.values[which])

    def renumbered(self, numbers: Indices) -> "PairValues":
        return PairValues(numbers[self.first], numbers[self.second], self.values)

    def among(self, samples: Samples) -> "PairValues":
        """From indices in the input to rows of these samples, without the pairs that have others in them."""
        pairs = self.take(np.isin(self.first, samples.index) & np.isin(self.second, samples.index))
        return PairValues(samples.rows_of(pairs.first), samples.rows_of(pairs.second), pairs.values)

    def joined(self, other: "PairValues") -> "PairValues":
        """A pair that both have keeps this one's value."""
        pairs = np.sort(np.hstack([[self.first, self.second], [other.first, other.second]]), axis=0)[::-1]
        distinct, places = np.unique(pairs, axis=1, return_index=True)
        return PairValues(distinct[0], distinct[1], np.append(self.values, other.values)[places])

    def times(self, columns: Floats) -> Floats:
        rows, others = np.append(self.first, self.second), np.append(self.second, self.first)
        values = np.tile(self.values, 2)
        return np.column_stack([np.bincount(rows, values * column[others], len(column)) for column in columns.T])


@dataclass(frozen=True)
class Whitened:
    """`noise`, `common` and `kin` are in the units of K divided by the call rates."""

    covariance: Covariance
    calls: CallPattern
    noise: Floats
    """Each sample's own variance, which comes off the diagonal."""
    common: Floats
    """Shape (samples, axes). Its products stand in for the calls that two batches do not share."""
    kin: PairValues = field(default_factory=PairValues)
    """What kinship adds to some entries, which comes off them."""

    @classmethod
    def start(cls, covariance: Covariance) -> "Whitened":
        """With all variance taken for noise."""
        calls = CallPattern.of(covariance.data, covariance.seed)
        return cls(covariance, calls, covariance.diagonal / calls.rate**2, np.empty((covariance.size, 0)))

    @cached_property
    def level(self) -> Floats:
        """The variance that each sample is divided by.

        It is never below the usual one. Otherwise duplicates, or the few haplotypes of a bottlenecked population, would
        be magnified into the top axes.
        """
        factor = self.calls.noise_factor
        least = 1e-3 * np.median(self.covariance.diagonal / self.calls.rate**2 / factor) + 1e-12
        return np.maximum(self.noise, factor * max(np.median(self.noise / factor), least))

    @cached_property
    def outbred_noise(self) -> Floats:
        """The noise that each sample would have if it were outbred, by its heterozygous calls."""
        data = self.covariance.data
        if data.genotypes.kind:  # estimates do not show it
            return self.noise
        diversity, weight = data.mean * (1 - data.mean / 2), data.variant_counts.called
        share = data.heterozygous_by_sample / (data.shape[1] - data.missing_by_sample)
        return share * self.calls.noise_factor * (weight @ (diversity / data.divisor**2)) / (weight @ diversity)

    @cached_property
    def scale(self) -> Floats:
        """What each sample's z is multiplied by."""
        return self.level**-0.5 / self.calls.rate

    @cached_property
    def mean(self) -> Floats:
        """The direction, as a column, in which an error of the variants' means shows."""
        return (self.level**-0.5 / np.linalg.norm(self.level**-0.5))[:, None]

    @cached_property
    def lacking(self) -> tuple[Floats, Floats]:
        left, right = (each / np.sqrt(self.level)[:, None] for each in self.calls.lacking(self.common))
        return left, right

    @cached_property
    def uncentred_diagonal(self) -> Floats:
        added = np.einsum("ij,ij->i", *self.lacking)
        return np.asarray(self.covariance.diagonal * self.scale**2 + 1 - self.noise / self.level + added)

    @cached_property
    def image_of_mean(self) -> Floats:
        """With no kinship taken off."""
        return replace(self, kin=PairValues()).uncentred_times(self.mean)

    def uncentred_times(self, columns: Floats) -> Floats:
        scale, root, (left, right) = self.scale[:, None], np.sqrt(self.level)[:, None], self.lacking
        image = scale * self.covariance.multiply(scale * columns) + (1 - self.noise / self.level)[:, None] * columns
        if left.size:
            image += left @ (right.T @ columns)
        if len(self.kin):
            image -= self.kin.times(columns / root) / root
        return image

    def multiply(self, columns: Floats) -> Floats:
        return without(self.mean, self.uncentred_times(without(self.mean, columns)))
