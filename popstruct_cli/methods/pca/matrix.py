"""Z, the centred and scaled genotypes (samples × variants), as solvers, tests, diagnostics and projection see it.

An implementation says what the Z of one block is. The products of the whole, each one pass, are written here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from popstruct_cli.core.arrays import Array, Floats, Indices, Mask, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.products import LANES, padded_width, to_panels
from popstruct_cli.methods.qc.counts import VariantCounts, count_heterozygous, count_missing, count_variants
from popstruct_cli.methods.qc.drawn import draw_variants
from popstruct_cli.methods.qc.inbred import inbred_samples
from popstruct_cli.methods.qc.rounding import CertainPart

KING_VARIANTS = 20_000
GRAM_LABEL = "Building the covariance matrix"
BLOCK_VARIANTS = 2048
"""Few enough for sums within a block to be in single precision."""


class BlockMatrix(ABC):
    """The Z of one block. `values` is enough; the products are there to be overridden by quicker ones.

    X comes as `to_panels` gives it, and the width of every result and `total` is a `padded_width`.
    """

    @abstractmethod
    def values(self, dtype: DTypeLike = np.float32) -> Array:
        """Z′, of shape (variants, samples)."""

    def transposed_times(self, panels: Singles) -> Singles:
        """Z′X."""
        return self.values() @ np.hstack(list(panels))

    def add_times(self, columns: Array, total: Floats) -> None:
        """total += ZY, for Y of shape (the block's variants, k)."""
        total[:, : columns.shape[1]] += self.values().T @ columns.astype(np.float32, copy=False)

    def add_gram_times(self, panels: Singles, total: Floats) -> None:
        """total += ZZ′X."""
        self.add_times(self.transposed_times(panels), total)

    def add_gram(self, total: Floats) -> None:
        """total += ZZ′, in the lower triangle at least."""
        values = self.values()
        total[:, : len(total)] += values.T @ values

    def add_gram_diagonal(self, total: Floats) -> None:
        """total[:, 0] += the diagonal of ZZ′."""
        total[:, 0] += np.square(self.values()).sum(axis=0)

    def residual_products(self, called: "BlockMatrix", terms: Singles, coefficients: Singles, cuts: Indices) -> Singles:
        """L′(called ∘ LC − Z′) within each stretch of variants between `cuts`: shape (stretches, terms, samples)."""
        residuals = terms @ coefficients
        residuals *= called.values()
        residuals -= self.values()
        return np.array([terms[first:last].T @ residuals[first:last] for first, last in pairwise(cuts)])


Operator = Callable[[Block], BlockMatrix]


@dataclass(frozen=True)
class GenotypeMatrix(ABC):
    """z = (copies − mean) / divisor. K is ZZ′ / variants. Counts are made when first asked for, and kept."""

    genotypes: Genotypes
    mean: Floats
    divisor: Floats
    engine: Engine
    columns_at_once: ClassVar[int] = LANES
    """With which an iterative solver takes the least time."""

    @property
    @abstractmethod
    def operator(self) -> Operator:
        """For a pass over `genotypes`. It travels to workers, so it can be pickled and holds no more than it needs."""

    @abstractmethod
    def mask(self, called: bool = False) -> "GenotypeMatrix":
        """The matrix that is 1 where a call is missing (or, with `called`, where it is not) and 0 elsewhere."""

    @abstractmethod
    def spans(self, work_bytes: float = 0) -> list[slice]:
        """Blocks that suit the operator and fit in memory, beside a task's own `work_bytes` for each variant."""

    @staticmethod
    @abstractmethod
    def pass_bytes(genotypes: Genotypes, engine: Engine) -> int:
        """What the blocks of a product take when they are as small as is still quick."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.genotypes.n_samples, self.genotypes.n_variants

    @cached_property
    def variant_counts(self) -> VariantCounts:
        return count_variants(self.genotypes, self.engine)

    @cached_property
    def missing_by_sample(self) -> Indices:
        return count_missing(self.genotypes, self.engine)

    @cached_property
    def heterozygous_by_sample(self) -> Indices:
        return count_heterozygous(self.genotypes, self.engine)

    @cached_property
    def hidden_from_king(self) -> Mask:
        """Among dosages or likelihoods, the samples with no certain calls, or next to no heterozygous one."""
        certain = CertainPart.of(draw_variants(self.genotypes, KING_VARIANTS), self.engine)
        return ~certain.samples | inbred_samples(certain.calls, self.engine)

    @property
    def mean_weight_of_calls(self) -> Floats:
        """Of each sample's mask of calls, the sum of squares over the sum."""
        return np.ones(self.shape[0])

    def knowing(self, counts: VariantCounts) -> Self:
        """Take `variant_counts` from a caller that has them already."""
        vars(self)["variant_counts"] = counts
        return self

    def take_variants(self, which: Indices | Mask | slice) -> Self:
        genotypes = self.genotypes.take_variants(which)
        return replace(self, genotypes=genotypes, mean=self.mean[which], divisor=self.divisor[which])

    def take_samples(self, which: Indices | Mask) -> Self:
        """With the same mean and divisor."""
        return replace(self, genotypes=self.genotypes.take_samples(which))

    def held(self) -> Self:
        """See `Engine.hold`."""
        return replace(self, genotypes=self.engine.hold(self.genotypes))

    def transposed_times(self, columns: Array, label: str) -> Singles:
        """Z′X, for X of shape (samples, k). Single precision."""
        task = partial(_transposed_times, self.operator, to_panels(columns), columns.shape[1])
        return self.engine.stack(self.genotypes, task, label, self.spans(12 * padded_width(columns.shape[1])))

    def times(self, columns: Array, label: str) -> Floats:
        """ZY, for Y of shape (variants, k)."""
        return self._sum(partial(_add_times, self.operator, columns), columns.shape[1], label)

    def gram_times(self, columns: Array, label: str) -> Floats:
        """KX."""
        return self._mean(partial(_add_gram_times, self.operator, to_panels(columns)), columns.shape[1], label)

    @cached_property
    def gram_diagonal(self) -> Floats:
        return self._mean(partial(_add_gram_diagonal, self.operator), 1, "Measuring samples")[:, 0].copy()

    def gram(self, double: bool = False) -> Floats:
        """K itself: good to about 1e-7 of its largest eigenvalue, or to 1e-15 with the slower `double`."""
        m, label = self.shape[0], GRAM_LABEL
        if not double:
            return _mirror_lower_triangle(self._mean(partial(_add_gram, self.operator), max(m, LANES), label)[:, :m])
        add, spans = partial(_add_gram_double, self.operator), self.engine.spans(self.genotypes, 1024, 8 * m)
        gram = self.engine.accumulate(self.genotypes, partial(np.zeros, (m, m)), add, label, spans)
        gram /= self.shape[1]
        return gram

    def rough_gram(self) -> Singles | None:
        """K for divisors that are off by up to 0.1%, if that is much quicker to build."""
        return None

    def _sum(self, add: partial[None], n_columns: int, label: str) -> Floats:
        start = partial(np.zeros, (self.shape[0], padded_width(n_columns)))
        return self.engine.accumulate(self.genotypes, start, add, label, self.spans())[:, :n_columns]

    def _mean(self, add: partial[None], n_columns: int, label: str) -> Floats:
        total = self._sum(add, n_columns, label)
        total /= self.shape[1]
        return total


def _transposed_times(z: Operator, panels: Singles, n_columns: int, block: Block) -> Singles:
    return z(block).transposed_times(panels)[:, :n_columns]


def _add_times(z: Operator, columns: Array, block: Block, total: Floats) -> None:
    z(block).add_times(columns[block.span], total)


def _add_gram_times(z: Operator, panels: Singles, block: Block, total: Floats) -> None:
    z(block).add_gram_times(panels, total)


def _add_gram_diagonal(z: Operator, block: Block, total: Floats) -> None:
    z(block).add_gram_diagonal(total)


def _add_gram(z: Operator, block: Block, total: Floats) -> None:
    z(block).add_gram(total)


def _add_gram_double(z: Operator, block: Block, total: Floats) -> None:
    values = z(block).values(np.float64)
    total += values.T @ values


def _mirror_lower_triangle(matrix: Floats) -> Floats:
    for start in range(0, len(matrix), 128):
        band, after = slice(start, start + 128), slice(start + 128, None)
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
        matrix[band, after] = matrix[after, band].T
    return matrix
