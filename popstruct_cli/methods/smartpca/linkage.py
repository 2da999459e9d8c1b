"""smartpca's two ways with LD: dropping one of each correlated pair, and regressing variants on those before them."""

from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.calls import Block
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.variants import Variants, contig_bounds
from popstruct_cli.methods.genome.genome_blocks import BASES_PER_CENTIMORGAN, map_places
from popstruct_cli.methods.pca.matrix import GenotypeMatrix, Operator

BLOCK_VARIANTS = 256
MAX_WINDOW = 5000
"""The variants that smartpca is sure to look ahead."""
RIDGE = 1e-12
"""Relative. It only settles a regression whose predictors are collinear."""


def window_starts(variants: Variants, bases: float, morgans: float) -> Indices:
    """For each variant, the first on its chromosome that is within both distances."""
    contigs, starts = contig_bounds(variants.contig), np.empty(len(variants), np.int64)
    scales = (variants.position, bases), (map_places(variants, contigs), 100 * BASES_PER_CENTIMORGAN * morgans)
    for span in map(slice, contigs, contigs[1:]):
        starts[span] = span.start + np.max([at[span].searchsorted(at[span] - limit) for at, limit in scales], axis=0)
    return starts


def uncorrelated(data: GenotypeMatrix, starts: Indices, threshold: float) -> Mask:
    """Each variant in turn drops its later partners, with an r² of `threshold` or more, unless one has more calls."""
    (n_samples, count), engine, calls = data.shape, data.engine, data.variant_counts.called
    ends = np.minimum(starts.searchsorted(np.arange(count), side="right"), np.arange(count) + MAX_WINDOW)
    blocks = even_spans(count, BLOCK_VARIANTS)
    spans = [slice(block.start, int(ends[block.stop - 1])) for block in blocks]
    widest = max(span.stop - span.start for span in spans)
    engine.resources.require(engine.resources.threads * widest * (8 * n_samples + 20 * BLOCK_VARIANTS), "killr2")
    results = engine.blocks(data.genotypes, partial(_linked, data.operator, threshold), "Comparing variants", spans)
    kept = np.ones(count, bool)
    for block, linked in zip(blocks, results, strict=True):
        for variant, row in zip(range(block.start, block.stop), linked, strict=True):
            if kept[variant]:
                after = slice(variant + 1, ends[variant])
                partners = row[after.start - block.start : after.stop - block.start] & kept[after]
                if (calls[after][partners] > calls[variant]).any():
                    kept[variant] = False
                else:
                    kept[after] &= ~partners
    return kept


def _linked(z: Operator, threshold: float, block: Block) -> Mask:
    values = z(block).values()
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    return (values[:BLOCK_VARIANTS] @ values.T) ** 2 >= threshold


def regressed_gram(
    data: GenotypeMatrix, starts: Indices, most: int, low: float, high: float, variance: float
) -> tuple[Floats, float]:
    """K of the residuals, and how many whole variants their variance amounts to (Patterson et al. 2006).

    The predictors are those with an r² above `low` among the `most` variants before; the window is that of the nearest.
    A variant with an r² above `high` is left out. r² takes every variant to have this `variance`.
    """
    (n_samples, count), engine, contig = data.shape, data.engine, data.genotypes.variants.contig
    order = np.arange(count)
    first = np.where(np.diff(contig, prepend=-1), order, np.maximum(np.roll(starts, 1), order - most))
    blocks, widest = even_spans(count, BLOCK_VARIANTS), BLOCK_VARIANTS + int((order - first).max())
    waiting = 2 * engine.resources.threads + 4
    engine.resources.require(8 * (2 * n_samples**2 + waiting * widest * (n_samples + widest)), "ldregress")
    spans = [slice(int(first[block].min()), block.stop) for block in blocks]
    results = engine.blocks(data.genotypes, partial(_with_products, data.operator), "Regressing variants", spans)
    gram, used, worth = np.zeros((n_samples, n_samples)), np.ones(count, bool), 0.0
    for block, span, (values, products) in zip(blocks, spans, results, strict=True):
        r2, usable = (products / (variance * (n_samples - 1))) ** 2, used[span]
        rows = order[block] - span.start
        weights = np.eye(len(values))[rows]
        for row, start, own in zip(rows, first[block] - span.start, weights, strict=True):
            near = r2[row, start:row] * usable[start:row]
            if near.max(initial=0) > high:
                usable[row] = own[row] = 0
            elif len(chosen := start + np.flatnonzero((near > low) & usable[start:row])):
                normal = products[np.ix_(chosen, chosen)]
                normal.flat[:: len(chosen) + 1] *= 1 + RIDGE
                own[chosen] = -np.linalg.solve(normal, products[chosen, row])
        residuals = weights @ values
        gram += residuals.T @ residuals
        worth += float(((residuals**2).sum(axis=1) / products[rows, rows]).sum())
    return gram / count, worth


def _with_products(z: Operator, block: Block) -> tuple[Floats, Floats]:
    values = z(block).values(np.float64)
    return values, values @ values.T
