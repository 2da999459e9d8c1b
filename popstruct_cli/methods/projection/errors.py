"""The errors of least-squares fits, from each sample's own residuals.

The residuals' products with the loadings are summed within blocks of the genome, and the blocks taken as independent
(a sandwich estimate). That allows for LD, for the sample's diversity and for its ploidy without being told of them.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import Variants
from popstruct_cli.methods.genome.genome_blocks import genome_blocks
from popstruct_cli.methods.pca.hard_calls import HardCalls
from popstruct_cli.methods.pca.matrix import GenotypeMatrix, Operator
from popstruct_cli.methods.projection.least_squares import Fits, fitted_batches

ENOUGH_BLOCKS, LARGE_BLOCK = 256, 64
"""Beyond so many, blocks of fewer variants are joined: more would cost time and hardly steady the error."""
BLOCKS_AT_ONCE = 32
RESIDUAL_BYTES = 4
"""For each dosage or likelihood. Those of calls are never all held."""


def error_bytes(n_pcs: int, threads: int) -> int:
    """For each sample of a batch."""
    return threads * (8 * n_pcs**2 + 4 * (2 * BLOCKS_AT_ONCE + 1) * n_pcs) + 32 * n_pcs**2


def fits_with_errors(data: GenotypeMatrix, loadings: Floats) -> Iterator[tuple[slice, Fits, Floats]]:
    """Batches of samples, their fits, and the covariance of each one's coefficients."""
    count, engine, bounds = loadings.shape[1], data.engine, _bounds(data.genotypes.variants)
    n_blocks, spans = len(bounds) - 1, _whole_blocks(bounds, data.spans()[0].stop)
    for batch, part, fits, normal in fitted_batches(data, loadings, error_bytes(count, engine.resources.threads)):
        coefficients = np.ascontiguousarray(np.nan_to_num(fits.coefficients.T), np.float32)
        step = part.spans(RESIDUAL_BYTES * part.shape[0] * (type(part) is not HardCalls))[0].stop
        add = partial(_add_blocks, part.operator, part.mask(called=True).operator, loadings, coefficients, bounds, step)
        start = partial(np.zeros, (count, count, part.shape[0]))
        lower = engine.accumulate(part.genotypes, start, add, "Measuring errors", spans).transpose(2, 0, 1)
        inverse = np.linalg.inv(normal)
        # The fit has absorbed this share of the residuals' variance.
        freedom = (1 - count / np.maximum(fits.calls, 1)) * (1 - 1 / n_blocks)
        freedom[(freedom <= 0) | np.isnan(fits.coefficients[:, 0])] = np.nan
        yield batch, fits, inverse @ (lower + np.tril(lower, -1).mT) @ inverse / freedom[:, None, None]


def _bounds(variants: Variants) -> Indices:
    """By position alone, which is all that a model keeps."""
    bounds = genome_blocks(variants.changed(centimorgans=TextColumn.repeat("0", len(variants))), Journal())
    size = min(len(variants) / ENOUGH_BLOCKS, LARGE_BLOCK)
    return np.union1d(bounds[np.searchsorted(bounds, np.arange(0, len(variants), size))], len(variants))


def _whole_blocks(bounds: Indices, size: int) -> list[slice]:
    cuts = bounds[np.searchsorted(bounds, np.arange(0, bounds[-1], size))]
    return [slice(*pair) for pair in pairwise(np.unique([*cuts, *bounds[::BLOCKS_AT_ONCE], bounds[-1]]).tolist())]


def _add_blocks(
    z: Operator, called: Operator, loadings: Floats, coefficients: Singles, bounds: Indices, step: int, block: Block,
    total: Floats,
) -> None:  # fmt: skip
    cuts = bounds[(bounds >= block.span.start) & (bounds <= block.span.stop)] - block.start
    sums = np.zeros((len(cuts) - 1, *coefficients.shape), np.float32)
    for span in even_spans(len(block), step):  # a block of the genome can be longer than memory allows
        part, inside = block.part(span.start, span.stop), np.clip(cuts, span.start, span.stop) - span.start
        sums += z(part).residual_products(called(part), loadings[part.span].astype(np.float32), coefficients, inside)
    for row in range(len(coefficients)):
        total[row, : row + 1] += np.einsum("bs,bcs->cs", sums[:, row], sums[:, : row + 1])
