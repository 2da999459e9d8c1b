"""The genotype matrices of dosages and of likelihoods, which are 0 where a cell has no data.

A posterior mean moves with the true copies by the cell's share of the information in a call, and has that share of a
call's noise. A missing call is the same with a share of 0, so the shares take the place of the mask of calls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from popstruct_cli.core.arrays import Array, Floats
from popstruct_cli.core.calls import Block, cells_of, stored_bytes
from popstruct_cli.core.estimates import Cells
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.estimates import dosage_values, posterior_values
from popstruct_cli.methods.pca.matrix import BLOCK_VARIANTS, BlockMatrix, GenotypeMatrix, Operator
from popstruct_cli.methods.qc.counts import count_missing

MIN_BLOCK_VARIANTS, BLOCK_CELLS = 32, 2**22
CELL_BYTES = 8
"""Its value, and a square of that."""
BAND = 512
LEAST_INFORMATION = 0.05
"""Of a sample's cells with data, on average. A few cells can sum to less than nothing."""

Fill = Callable[[Cells, slice, Array], Array]


class DenseBlock(BlockMatrix):
    def __init__(self, fill: Fill, block: Block) -> None:
        self._fill, self._cells, self._span = fill, cells_of(block), block.span

    def values(self, dtype: DTypeLike = np.float32) -> Array:
        return self._singles if dtype is np.float32 else self._as(dtype)

    @cached_property
    def _singles(self) -> Array:
        return self._as(np.float32)

    def _as(self, dtype: DTypeLike) -> Array:
        return self._fill(self._cells, self._span, np.empty(self._cells.shape, dtype))

    def add_gram(self, total: Floats) -> None:
        """In bands, so that no thread needs a second matrix."""
        values = self.values()
        for band in even_spans(len(total), BAND):
            total[band, band] += values[:, band].T @ values[:, band]
            total[band, : band.start] += values[:, band].T @ values[:, : band.start]


def _standardised(values: Callable[..., Array], mean: Floats, divisor: Floats | None) -> Operator:
    return partial(DenseBlock, partial(_at_span, values, mean, divisor))


def _at_span(
    values: Callable[..., Array], mean: Floats, divisor: Floats | None, cells: Cells, span: slice, out: Array
) -> Array:
    return values(cells, mean[span], None if divisor is None else divisor[span], out)


def _presence(present: bool, cells: Cells, span: slice, out: Array) -> Array:
    return (np.not_equal if present else np.equal)(cells, 0, out=out)


class Dosages(GenotypeMatrix):
    """A polyploid has twice its share of allele 1."""

    @property
    def operator(self) -> Operator:
        return _standardised(dosage_values, self.mean, self.divisor)

    def mask(self, called: bool = False) -> GenotypeMatrix:
        return _Presence(self.genotypes, self.mean, self.divisor, self.engine, called)

    @staticmethod
    def pass_bytes(genotypes: Genotypes, engine: Engine) -> int:
        per_variant = 4 * stored_bytes(genotypes.calls.source) + CELL_BYTES * genotypes.n_samples
        return engine.resources.threads * MIN_BLOCK_VARIANTS * per_variant

    def spans(self, work_bytes: float = 0) -> list[slice]:
        size = int(np.clip(BLOCK_CELLS // self.shape[0], MIN_BLOCK_VARIANTS, BLOCK_VARIANTS))
        return self.engine.spans(self.genotypes, size, work_bytes + CELL_BYTES * self.shape[0])


@dataclass(frozen=True)
class _Presence(Dosages):
    called: bool

    @property
    def operator(self) -> Operator:
        return partial(DenseBlock, partial(_presence, self.called))


class Likelihoods(Dosages):
    """The prior is Hardy-Weinberg's at the variant's mean."""

    @property
    def operator(self) -> Operator:
        return _standardised(posterior_values, self.mean, self.divisor)

    def mask(self, called: bool = False) -> GenotypeMatrix:
        return _Information(self.genotypes, self.mean, self.divisor, self.engine) if called else super().mask()

    @cached_property
    def missing_by_sample(self) -> Array:
        """In calls' worth of information."""
        n_variants = self.shape[1]
        held = self.mask(called=True).times(np.ones((n_variants, 1), np.float32), "Measuring depth")[:, 0]
        return n_variants - np.maximum(
            held, LEAST_INFORMATION * (n_variants - count_missing(self.genotypes, self.engine))
        )

    @property
    def mean_weight_of_calls(self) -> Floats:
        return self.mask(called=True).gram_diagonal / (1 - self.missing_by_sample / self.shape[1])


class _Information(Dosages):
    @property
    def operator(self) -> Operator:
        return _standardised(posterior_values, self.mean, None)
