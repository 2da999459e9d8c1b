"""Each sample's least-squares fit to the loadings, over the variants at which it is called."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.calls import Block
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.products import padded_width
from popstruct_cli.methods.pca.matrix import GenotypeMatrix, Operator

MIN_SAMPLES = 64
MIN_INFORMATION = 1e-6
"""Calls that say less about one direction, relative to the best, place nobody. Our choice, for float32."""


@dataclass(frozen=True)
class Fits:
    """A row for each sample."""

    coefficients: Floats
    """NaN where the calls are too few to tell the PCs apart."""
    calls: Indices

    @classmethod
    def empty(cls, n_samples: int, n_pcs: int) -> "Fits":
        return cls(np.empty((n_samples, n_pcs)), np.empty(n_samples, np.int64))

    def put(self, rows: slice, part: "Fits") -> None:
        self.coefficients[rows], self.calls[rows] = part.coefficients, part.calls


def least_fitting_bytes(n_pcs: int, engine: Engine) -> int:
    return MIN_SAMPLES * _layout(n_pcs, engine)[1]


def _layout(count: int, engine: Engine) -> tuple[tuple[int, int], int]:
    """The widths of a sample's two rows of sums, and the bytes that the sample takes."""
    widths = padded_width(count), padded_width(count * (count + 1) // 2 + 1)
    return widths, 8 * ((engine.resources.threads + 2) * sum(widths) + 3 * count**2)


def fit_samples(data: GenotypeMatrix, loadings: Floats) -> Fits:
    fits = Fits.empty(data.shape[0], loadings.shape[1])
    for batch, _, part, _ in fitted_batches(data, loadings):
        fits.put(batch, part)
    return fits


def fitted_batches(
    data: GenotypeMatrix, loadings: Floats, further_bytes: int = 0
) -> Iterator[tuple[slice, GenotypeMatrix, Fits, Floats]]:
    """A pass for each batch of samples, as large as memory allows: their rows, matrix, fits and normal matrices."""
    count, engine = loadings.shape[1], data.engine
    widths, sample_bytes = _layout(count, engine)
    for batch in even_spans(data.shape[0], max(32, engine.resources.free() // 3 // (sample_bytes + further_bytes))):
        part = data.take_samples(np.arange(batch.start, batch.stop))
        add = partial(_add_block, part.operator, part.mask(called=True).operator, loadings, widths)
        start = partial(np.zeros, part.shape[0] * sum(widths))
        total = engine.accumulate(part.genotypes, start, add, "Projecting", part.spans(32 * sum(widths)))
        products, squares = _parts(total, widths)
        yield batch, part, *_solve(squares, products[:, :count])


def _parts(total: Floats, widths: tuple[int, int]) -> tuple[Floats, Floats]:
    """Each sample's products with z; and its count of calls and its L′L."""
    products, squares = np.split(total, [len(total) // sum(widths) * widths[0]])
    return products.reshape(-1, widths[0]), squares.reshape(-1, widths[1])


def _add_block(
    z: Operator, called: Operator, loadings: Floats, widths: tuple[int, int], block: Block, total: Floats
) -> None:
    (products, squares), rows = _parts(total, widths), loadings[block.span]
    z(block).add_times(rows, products)
    first, second = np.triu_indices(rows.shape[1])
    called(block).add_times(np.column_stack([np.ones(len(rows)), rows[:, first] * rows[:, second]]), squares)


def _solve(squares: Floats, products: Floats) -> tuple[Fits, Floats]:
    count, calls = products.shape[1], np.rint(squares[:, 0]).astype(np.int64)
    first, second = np.triu_indices(count)
    place = np.zeros((count, count), np.int64)
    place[first, second] = place[second, first] = 1 + np.arange(len(first))
    normal = squares[:, place]
    # Most matrices are plainly regular, by Gershgorin's bound, and need no eigenvalues.
    diagonal = np.einsum("ijj->ij", normal)
    floor = MIN_INFORMATION * diagonal.max(axis=1)
    regular = (2 * diagonal - np.abs(normal).sum(axis=2)).min(axis=1) > floor
    regular[~regular] = np.linalg.eigvalsh(normal[~regular])[:, 0] > floor[~regular]
    regular &= calls >= count
    normal[~regular] = np.eye(count)
    coefficients = np.linalg.solve(normal, products[:, :, None])[:, :, 0].astype(np.float64, copy=False)
    coefficients[~regular] = np.nan
    return Fits(coefficients, calls), normal
