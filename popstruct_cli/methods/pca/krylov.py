"""The top eigenpairs of a symmetric matrix known only by its products: block Lanczos with thick restarts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.journal import Journal
from popstruct_cli.kernels.genotype.products import LANES, NARROW

BLOCK = LANES
"""The most columns in a product."""
CLEAR_GAP = 0.01
"""Between eigenvalues, relatively, that parts structure from noise. Our choice."""
STRAY = 0.01
"""The random part of a warm start, from which anything that it lacks can grow."""
LEAST_INDEPENDENCE = 1e-8
"""Of a block's overlaps, as least over greatest eigenvalue. Cholesky then leaves errors of that size at worst."""
MAX_PRODUCTS = 5000
MIN_BULK_PRODUCTS = {NARROW: 18, LANES: 15}
"""By block. Before this, a weak PC may not yet have risen out of the noise, whatever the residuals. Our choices."""
STRUCTURE_RESIDUAL = 1e-4
BULK_RESIDUAL = 0.025
"""Relative residuals at which to stop, above and inside the noise. Ours; the second is tested against plink2."""


@dataclass(frozen=True)
class Ritz:
    """The best eigenpairs in the basis so far, largest first."""

    values: Floats
    coordinates: Floats
    residuals: Floats
    """‖Ku − λu‖ for each."""
    searched: bool
    """Whether there have been products enough for any weak PC to show."""

    def errors(self, count: int) -> Floats:
        """An estimate of how far each value lies below its eigenvalue: residual² / gap, and at most the residual."""
        residuals = self.residuals[:count]
        gaps = self.values[:count] - self.values[np.minimum(np.arange(count) + BLOCK, len(self.values) - 1)]
        return np.minimum(residuals, 4 * residuals**2 / np.maximum(gaps, 1e-300))


def streamed_tolerance(ritz: Ritz, count: int, effort: int) -> Floats:
    """Tight above the last clear gap in the spectrum, and loose below it, where eigenvectors are arbitrary anyway."""
    values, residuals = ritz.values[: count + 2 * BLOCK], ritz.residuals[: count + 2 * BLOCK]
    gaps = -np.diff(values)
    clear = np.flatnonzero((gaps > CLEAR_GAP * values[:-1]) & (gaps > 2 * residuals[:-1]))
    structure = np.arange(count) <= clear.max(initial=-1)
    bulk = max(BULK_RESIDUAL * min(1, (10 / count) ** 2) / 25**effort, STRUCTURE_RESIDUAL)
    # Products are in single precision, so no residual can be known to better than the last term.
    structure |= not ritz.searched
    return np.where(structure, STRUCTURE_RESIDUAL, bulk) * values[:count] + 1e-7 * values[0]


@contextmanager
def convergence_shown(journal: Journal, label: str) -> Iterator[Callable[[float], None]]:
    """Yields an `after_test` for `converge`. Residuals fall roughly geometrically."""
    worst, shown = 0.0, 0

    def after_test(excess: float) -> None:
        nonlocal worst, shown
        worst = max(worst, np.log(excess))
        advance(step := max(0, int(100 * (1 - np.log(excess) / worst)) - shown))
        shown += step

    with journal.progress(label, 100) as advance:
        yield after_test


def capacity_for(count: int, spare_blocks: int = 14) -> int:
    """Rows of basis for `count` pairs. Fewer spare blocks, down to six, save memory and cost a few more products."""
    return 2 * count + spare_blocks * BLOCK


@dataclass
class Krylov:
    """Keeps its basis, so that asking for more pairs or a smaller residual goes on from the work already done."""

    basis: Floats
    """Orthonormal rows. The first `size` have been multiplied, and the next `block` come next."""
    projected: Floats
    """Shape (size + block, size): K in the basis."""
    products: int = 0
    threads: Callable[[float], AbstractContextManager[object]] = nullcontext
    """For a long basis, `Engine.blas_threads`."""

    @classmethod
    def start(
        cls,
        dimension: int,
        random: np.random.Generator,
        block: int = BLOCK,
        near: Floats | None = None,
        stray: float = STRAY,
    ) -> Self:
        """From random columns, or `near` the first of these orthonormal ones."""
        first = random.standard_normal((dimension, block))
        if near is not None:
            known = min(block, near.shape[1])
            first[:, :known] = near[:, :known] + stray * first[:, :known] / np.sqrt(dimension)
        return cls(np.linalg.qr(first)[0].T.copy(), np.zeros((block, 0)))

    @property
    def size(self) -> int:
        return self.projected.shape[1]

    @property
    def block(self) -> int:
        return len(self.projected) - self.size

    def ritz(self) -> Ritz:
        values, coordinates = np.linalg.eigh(self.projected[: self.size], UPLO="U")
        values, coordinates = values[::-1], coordinates[:, ::-1]
        residuals = np.linalg.norm(self.projected[self.size :] @ coordinates, axis=0)
        return Ritz(values, coordinates, residuals, self.products >= MIN_BULK_PRODUCTS[self.block])

    def vectors(self, ritz: Ritz, count: int) -> Floats:
        return self.basis[: self.size].T @ ritz.coordinates[:, :count]

    def converge(
        self,
        multiply: Callable[[Floats], Floats],
        count: int,
        tolerance: Callable[[Ritz], Floats],
        capacity: int | None = None,
        steps_per_test: int = 1,
        after_test: Callable[[float], None] = lambda excess: None,
    ) -> Ritz:
        """Go on until the top residuals are within `tolerance`. `after_test` is told by what factor they are not.

        The nearer they are, the fewer of the `steps_per_test` are taken.
        """
        while self.products < MAX_PRODUCTS:
            excess = 1.0
            if self.size >= count + BLOCK:
                ritz = self.ritz()
                if (excess := float((ritz.residuals[:count] / tolerance(ritz)).max())) <= 1:
                    return ritz
                after_test(excess)
            for _ in range(min(steps_per_test, 2 + int(np.log(excess)))):
                self.step(multiply, capacity or capacity_for(count), keep=count + 2 * BLOCK)
        raise PopstructError(f"the top {count} eigenvalues did not converge in {MAX_PRODUCTS} passes; ask for fewer")

    def step(self, multiply: Callable[[Floats], Floats], capacity: int, keep: int) -> None:
        """One product. A basis that would pass `capacity` rows first shrinks to its best `keep` vectors."""
        block = self.block
        if self.size + 2 * block > capacity:
            self._restart(keep)
        known = self.size + block
        if len(self.basis) < known + block:
            self.basis.resize((capacity, self.basis.shape[1]), refcheck=False)  # in place, to need no second copy
        image = np.array(multiply(self.basis[known - block : known].T), np.float64)
        with self.threads(4 * known * image.size):
            self._extend(image, known)

    def _extend(self, image: Floats, known: int) -> None:
        basis, block = self.basis[:known], self.block
        overlap = basis @ image
        image -= basis.T @ overlap
        image, triangle = _qr(image)
        # The second round mends what cancellation lost, and fills in a block that the image does not span.
        image, correction = _qr(image - basis.T @ (basis @ image))
        self.basis[known : known + block] = image.T
        self.projected = np.pad(self.projected, (0, block))
        self.projected[:, -block:] = np.vstack([overlap, correction @ triangle])
        self.products += 1

    def _restart(self, keep: int) -> None:
        ritz, size, block = self.ritz(), self.size, self.block
        best = ritz.coordinates[:, :keep]
        for start in range(0, self.basis.shape[1], 4096):  # in place: the basis is most of the memory in use
            part = self.basis[:, start : start + 4096]
            part[: keep + block] = np.vstack([best.T @ part[:size], part[size : size + block]])
        self.projected = np.vstack([np.diag(ritz.values[:keep]), self.projected[size:] @ best])


def _qr(columns: Floats) -> tuple[Floats, Floats]:
    """By Cholesky's factor, which is several times quicker, unless the columns are nearly dependent."""
    overlaps = columns.T @ columns
    extremes = np.linalg.eigvalsh(overlaps)[[0, -1]]
    if extremes[0] <= LEAST_INDEPENDENCE * extremes[1]:
        return np.linalg.qr(columns)
    triangle = np.asarray(np.linalg.cholesky(overlaps, upper=True), np.float64)
    return columns @ np.linalg.inv(triangle), triangle


def top_eigenpairs(multiply: Callable[[Floats], Floats], size: int, count: int, seed: int) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of a symmetric operator on (size, k) arrays, and their vectors as columns."""
    if size < capacity_for(count):
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    krylov = Krylov.start(size, np.random.default_rng(seed))
    ritz = krylov.converge(multiply, count, partial(streamed_tolerance, count=count, effort=1))
    return ritz.values[:count], krylov.vectors(ritz, count)
