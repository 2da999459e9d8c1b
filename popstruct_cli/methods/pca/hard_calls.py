"""The genotype matrix of packed hard calls, which is 0 where a call is missing."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from popstruct_cli.core.arrays import Array, Floats, Indices, Singles
from popstruct_cli.core.calls import COPIES_BY_CODE, MISSING, Block, row_bytes
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import count_codes, decode
from popstruct_cli.kernels.genotype.fit_residuals import residual_products
from popstruct_cli.kernels.genotype.missing import subtract_where_missing
from popstruct_cli.kernels.genotype.products import NARROW, PackedMatrix
from popstruct_cli.methods.pca.matrix import BLOCK_VARIANTS, BlockMatrix, GenotypeMatrix, Operator
from popstruct_cli.methods.pca.rounded_gram import rounded_gram

MIN_BLOCK_VARIANTS = 128
MAX_BLOCK_BYTES = 30 * 2**20
"""malloc reuses blocks up to this size, and maps larger ones afresh each time."""
SPARSE_MISSINGNESS = 0.05
"""Up to this share, visiting each missing call is quicker than a product over all calls. Our choice."""


class CallBlock(BlockMatrix):
    """Each call stands for `by_copies[copies]` or `missing`. `by_copies` has shape (3,) or (variants, 3)."""

    def __init__(self, block: Block, by_copies: ArrayLike, missing: float = 0) -> None:
        self.block, self._levels = block, np.empty((len(block), 4))
        self._levels[:] = np.asarray(by_copies)[..., COPIES_BY_CODE]
        self._levels[:, MISSING] = missing
        self._regrouped: PackedMatrix | None = None  # for a block that is multiplied by again

    def values(self, dtype: DTypeLike = np.float32) -> Array:
        return decode(self.block, self._levels.astype(dtype))

    def transposed_times(self, panels: Singles) -> Singles:
        return PackedMatrix(self.block, self._levels).transposed_times(panels)

    def add_times(self, columns: Array, total: Floats) -> None:
        PackedMatrix(self.block, self._levels).add_times(columns, total)

    def add_gram_times(self, panels: Singles, total: Floats) -> None:
        self._regrouped = self._regrouped or PackedMatrix(self.block, self._levels)
        self._regrouped.add_times(self._regrouped.transposed_times(panels), total)

    def add_gram(self, total: Floats) -> None:
        PackedMatrix(self.block, self._levels).add_gram(total)

    def add_gram_diagonal(self, total: Floats) -> None:
        PackedMatrix(self.block, self._levels**2).add_times(np.ones((len(self.block), 1), np.float32), total)

    def residual_products(self, called: BlockMatrix, terms: Singles, coefficients: Singles, cuts: Indices) -> Singles:
        if not isinstance(called, _CalledBlock):  # the kernel knows no weights but 0 and 1
            return super().residual_products(called, terms, coefficients, cuts)
        return residual_products(self.block, self._levels, terms, coefficients, cuts)


class _CalledBlock(CallBlock):
    def __init__(self, block: Block) -> None:
        super().__init__(block, (1, 1, 1))

    def add_times(self, columns: Array, total: Floats) -> None:
        if count_codes(self.block)[:, MISSING].mean() > SPARSE_MISSINGNESS * self.block.n_samples:
            return super().add_times(columns, total)
        rows = np.zeros((len(columns), total.shape[1]))
        rows[:, : columns.shape[1]] = columns
        total += rows.sum(axis=0)
        return subtract_where_missing(self.block.packed, rows, total)


def _standardised(mean: Floats, divisor: Floats, block: Block) -> CallBlock:
    return CallBlock(block, (np.arange(3) - mean[block.span, None]) / divisor[block.span, None])


class HardCalls(GenotypeMatrix):
    columns_at_once = NARROW

    @property
    def operator(self) -> Operator:
        return partial(_standardised, self.mean, self.divisor)

    def mask(self, called: bool = False) -> GenotypeMatrix:
        return _CallMask(self.genotypes, self.mean, self.divisor, self.engine, called)

    @staticmethod
    def pass_bytes(genotypes: Genotypes, engine: Engine) -> int:
        return engine.resources.threads * 3 * MIN_BLOCK_VARIANTS * row_bytes(genotypes.calls.source.n_samples)

    def spans(self, work_bytes: float = 0) -> list[slice]:
        size = BLOCK_VARIANTS
        while size > MIN_BLOCK_VARIANTS and size * row_bytes(self.shape[0]) > MAX_BLOCK_BYTES:
            size //= 2
        return self.engine.spans(self.genotypes, size, work_bytes)

    def rough_gram(self) -> Singles | None:
        return rounded_gram(self)


@dataclass(frozen=True)
class _CallMask(HardCalls):
    called: bool

    def rough_gram(self) -> None:
        return None

    @property
    def operator(self) -> Operator:
        return _CalledBlock if self.called else partial(CallBlock, by_copies=(0, 0, 0), missing=1)
