"""shrinkmode: each fitted sample is projected on axes from which it has been taken out, to first order."""

from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.calls import Block
from popstruct_cli.core.rows import even_spans
from popstruct_cli.methods.pca.covariance import Eigenpairs
from popstruct_cli.methods.pca.matrix import GenotypeMatrix, Operator


def left_out_scores(data: GenotypeMatrix, gram: Floats, pairs: Eigenpairs, count: int, jointly: bool) -> Floats:
    """Least-squares coefficients on loadings of unit length. `gram` is the K of `data`, and `pairs` are complete.

    A PC's coefficient comes from a fit in which that PC alone is adjusted, or `jointly` all are. The loadings Z′e of
    an axis e are never made in full: their products are e′Ke, less the part at the sample's missing calls.
    """
    (size, n_variants), engine, axes = data.shape, data.engine, pairs.vectors[:, :count]
    sample_bytes = 16 * count * (3 * size + 2 * count * (engine.resources.threads + 4))
    engine.resources.require(3 * sample_bytes, "shrinkmode")
    diagonal, scores, pcs = np.einsum("ak,ak,k->a", pairs.vectors, pairs.vectors, pairs.values), [], np.arange(count)
    for batch in even_spans(size, max(1, (engine.resources.free() - pairs.vectors.nbytes) // 3 // sample_bytes)):
        bases = np.empty((batch.stop - batch.start, 2 * count, size))
        bases[:, :count] = axes.T
        for pc in range(count):
            bases[:, count + pc] = _adjusted_axes(pairs, diagonal[batch], pc, batch)
        products = n_variants * (bases.reshape(-1, size) @ gram).reshape(bases.shape)
        normal, right = products @ bases.transpose(0, 2, 1), np.einsum("aja->aj", products[:, :, batch])
        lengths = np.sqrt(np.einsum("ajj->aj", normal))[:, count:]
        add = partial(_add_missing, data.operator, data.mask().operator, bases, batch.start)
        start, spans = partial(np.zeros, normal.shape), data.spans(20 * size)
        normal -= engine.accumulate(data.genotypes, start, add, "Leaving samples out", spans)
        if jointly:
            scores.append(lengths * _solve(normal, right, count + pcs))
        else:
            scores.append(lengths * np.array([_solve(normal, right, pcs + count * (pcs == pc))[:, pc] for pc in pcs]).T)
    values = pairs.values[:count]
    lowered = values - axes**2 * (2 * values - diagonal[:, None])
    return np.vstack(scores) * np.where(jointly & (lowered <= 0), 1, values / lowered)


def _adjusted_axes(pairs: Eigenpairs, diagonal: Floats, pc: int, batch: slice) -> Floats:
    """A row for each sample of the batch: the eigenvector after that sample's row and column of K are set to 0."""
    values, vectors, own = pairs.values, pairs.vectors, np.eye(len(diagonal), len(pairs.values), batch.start, bool)
    gaps = np.where(np.arange(len(values)) == pc, np.inf, values[pc] - values)
    mixing = vectors[batch, pc, None] * vectors[batch] * (values + values[pc] - diagonal[:, None]) / gaps
    axes = np.where(own, 0, vectors[:, pc] - mixing @ vectors.T)
    return np.where(own, 0, axes - axes.sum(axis=1, keepdims=True) / (len(values) - 1))


def _add_missing(z: Operator, missing: Operator, bases: Floats, first: int, block: Block, total: Floats) -> None:
    values, lacking = z(block).values(np.float64), missing(block).values()[:, first : first + len(bases)].T > 0
    for sample in np.flatnonzero(lacking.any(axis=1)):
        loadings = bases[sample] @ values[lacking[sample]].T
        total[sample] += loadings @ loadings.T


def _solve(normal: Floats, right: Floats, columns: np.ndarray) -> Floats:
    inverse = np.linalg.pinv(normal[:, columns[:, None], columns], hermitian=True)
    return np.einsum("aij,aj->ai", inverse, right[:, columns])
