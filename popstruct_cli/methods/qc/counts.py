"""Counts of calls, by variant and by sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Indices, Mask
from popstruct_cli.core.calls import MISSING, NO_COPIES, ONE_COPY, TWO_COPIES, Block, cells_of
from popstruct_cli.core.estimates import CellBlock
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import PART, even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import count_code_by_sample, count_codes
from popstruct_cli.kernels.genotype.estimates import GUESSED, SQUARES, tally_estimates

MOST_GUESSED = 0.05
COUNTED_BYTES = 48
"""For each variant: its counts, and a few columns that are made of them."""


@dataclass(frozen=True)
class VariantCounts:
    by_code: NDArray[np.int32]
    """Shape (variants, 4), or (variants, 4, groups): how many samples have each two-bit code."""

    @classmethod
    def zeros(cls, n_variants: int) -> "VariantCounts":
        return cls(np.zeros((n_variants, 4), np.int32))

    @property
    def diploid(self) -> NDArray[np.int32]:
        """The samples with two, one and no copies of allele 1, along the second axis."""
        return self.by_code[:, [TWO_COPIES, ONE_COPY, NO_COPIES]]

    @property
    def heterozygous(self) -> NDArray[np.int32]:
        return self.by_code[:, ONE_COPY]

    @property
    def missing(self) -> NDArray[np.int32]:
        return self.by_code[:, MISSING]

    @property
    def called(self) -> NDArray[np.int32]:
        return self.by_code[:, TWO_COPIES] + self.by_code[:, ONE_COPY] + self.by_code[:, NO_COPIES]

    @property
    def copies(self) -> NDArray[np.int32]:
        """Of allele 1, over all called samples."""
        return 2 * self.by_code[:, TWO_COPIES] + self.by_code[:, ONE_COPY]

    @property
    def varies(self) -> Mask:
        """False where all calls are equal (all heterozygous too) or missing."""
        called, counts = self.called, self.by_code
        return (counts[:, TWO_COPIES] < called) & (counts[:, ONE_COPY] < called) & (counts[:, NO_COPIES] < called)

    @property
    def quality(self) -> Array:
        """The share of the calls' variance that these genotypes have."""
        return np.ones(len(self.by_code))

    @property
    def classes_known(self) -> Mask:
        """Whether the count of heterozygotes means what it says."""
        return np.ones(len(self.by_code), np.bool_)

    def take(self, which: Indices | Mask | slice) -> "VariantCounts":
        return type(self)(self.by_code[which])

    def less_one(self, copies: int, group: int) -> "VariantCounts":
        """Without one member of a group, who has so many copies at every variant."""
        by_code = self.by_code.copy()
        by_code[:, (NO_COPIES, ONE_COPY, TWO_COPIES)[copies], group] -= 1
        return VariantCounts(by_code)


class EstimateCounts(VariantCounts):
    """Expected counts. Two more columns have the sum of squares, and the dosages that are no certain diploid call."""

    @property
    def quality(self) -> Array:
        """MaCH's r²: the variance, over that of Hardy-Weinberg proportions."""
        expected = self.copies * (1 - self.copies / np.maximum(2 * self.called, 1))
        return np.minimum(self.by_code[:, SQUARES] / np.maximum(expected, 1e-9), 1)

    @property
    def classes_known(self) -> Mask:
        return self.by_code[:, GUESSED] <= MOST_GUESSED * self.called

    @property
    def varies(self) -> Mask:
        return self.by_code[:, SQUARES] > 1e-6


def count_variants(genotypes: Genotypes, engine: Engine) -> VariantCounts:
    if genotypes.n_variants > PART:
        needed = COUNTED_BYTES * genotypes.n_variants * (2 if genotypes.kind else 1)
        engine.resources.require(needed, f"counting the alleles of {genotypes.shape_text}")
    if genotypes.kind:
        return EstimateCounts(engine.stack(genotypes, _tally_estimates, "Estimating allele frequencies"))
    return VariantCounts(engine.stack(genotypes, count_codes, "Counting alleles"))


def in_parts(genotypes: Genotypes, engine: Engine, label: str) -> Iterator[slice]:
    """For a pass whose results are too large to hold for every variant. A single part shows its own progress."""
    spans = even_spans(genotypes.n_variants)
    with (engine if len(spans) > 1 else engine.quiet()).journal.progress(label, len(spans)) as advance:
        for span in spans:
            yield span
            advance(1)


def count_missing(genotypes: Genotypes, engine: Engine) -> Indices:
    """For each sample."""
    return count_by_sample(genotypes, engine, MISSING)


def count_heterozygous(genotypes: Genotypes, engine: Engine) -> Indices:
    """For each sample."""
    return count_by_sample(genotypes, engine, ONE_COPY)


def count_by_sample(genotypes: Genotypes, engine: Engine, code: int) -> Indices:
    start = partial(np.zeros, genotypes.n_samples, np.int64)
    return engine.accumulate(genotypes, start, partial(_add_sample_counts, code), "Counting calls")


def _add_sample_counts(code: int, block: Block, total: Indices) -> None:
    if code == MISSING and isinstance(block, CellBlock):
        total += (cells_of(block) == 0).sum(axis=0, dtype=np.int32)
    else:
        total += count_code_by_sample(block, code)


def _tally_estimates(block: Block) -> Array:
    assert isinstance(block, CellBlock)
    return tally_estimates(block)
