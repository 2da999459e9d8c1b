"""The exact solver: the samples × samples matrix in memory."""

from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.pca.covariance import Covariance, Eigenpairs, fix_signs
from popstruct_cli.methods.pca.krylov import BLOCK, Krylov, Ritz, capacity_for, convergence_shown
from popstruct_cli.methods.pca.matrix import GenotypeMatrix

RESIDUAL = 1e-6
"""Of each eigenpair, relative to its eigenvalue; it bounds the eigenvalue's error too. Our choice."""
ROUGH_RESIDUAL, SINGLE_ROUNDING = 5e-4, 3e-7
"""For the vectors along which a rough matrix is corrected; and the least in single precision, of the top eigenvalue."""
MANY_PAIRS = 1 / 20
"""Of the samples. For more eigenpairs, or up to SMALL samples, a full decomposition is quicker. Our estimates."""
SMALL = 500
MAX_EXACT_RANK = 2000
"""Up to so many samples, a full decomposition is worth making for the rank alone. Our choice."""
DECOMPOSITION_MATRICES = 4
STEPS_PER_TEST = 6
"""A test costs as much as two products."""
BAND_ENTRIES = 1_600_000
"""A thread's share of a product: a millisecond or two."""


def _needs_double(n_samples: int, n_variants: int) -> bool:
    # Only with few variants can true eigenvalues be small enough to get lost in single precision.
    return n_variants <= 4 * n_samples or n_samples**2 * n_variants < 1e8


class HeldCovariance(Covariance):
    """With `rough`, the matrix may be held in single precision, or be a `rough_gram`: see `make_exact`."""

    is_held = thorough = True

    def __init__(self, data: GenotypeMatrix, seed: int, matrix: Array | None = None, rough: bool = False) -> None:
        super().__init__(data, seed)
        resources = self.engine.resources
        self._corrected = self.size  # how many top eigenpairs are those of the true K
        if matrix is None:
            self._make_room()
            double = _needs_double(*data.shape)
            if not rough or self.size <= (MAX_EXACT_RANK if double else SMALL):
                matrix = data.gram(double)
            elif (matrix := data.rough_gram()) is not None:
                self._corrected = 0
            else:
                matrix, self._corrected = data.gram().astype(np.float32), int(MANY_PAIRS * self.size)
        resources.enter(self, matrix.nbytes)
        self.matrix: Array = matrix
        self._krylov: Krylov | None = None
        self._residual = RESIDUAL

    @staticmethod
    def bytes_needed(n_samples: int, n_variants: int, engine: Engine) -> int:
        """A matrix for each thread while it is built; later K, its correlation form and the solver's basis."""
        matrices = max(engine.resources.threads * (1 + _needs_double(n_samples, n_variants)), 2)
        return 8 * n_samples * (matrices * n_samples + 1024)

    def _make_room(self) -> None:
        needed = self.bytes_needed(*self.data.shape, self.engine)
        self.engine.resources.take(self, needed, f"the matrix of {self.size:,} samples")

    def multiply(self, columns: Floats) -> Floats:
        rows, bands = columns.T.astype(self.matrix.dtype), even_spans(self.size, max(BAND_ENTRIES // self.size, 256))
        parts = self.engine.quiet().map(lambda band: rows[:, band] @ self.matrix[band], bands, "Multiplying")
        return sum(parts, np.zeros(rows.shape)).T

    @cached_property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal().astype(np.float64)

    def among(self, rows: Indices) -> Floats:
        return self.matrix if len(rows) == self.size else self.matrix[np.ix_(rows, rows)]

    def correlation(self) -> "HeldCovariance":
        scale = self.matrix.diagonal() ** -0.5
        matrix = self.matrix * scale
        matrix *= scale[:, None]
        scaled = HeldCovariance(self.data, self.seed, matrix)
        scaled.rank = self.rank
        if self._corrected < self.size:  # its vectors are never shown, and are no better than the matrix
            scaled._residual = ROUGH_RESIDUAL
        return scaled

    def top(self, count: int, effort: int = 0) -> Eigenpairs:
        self.make_exact(min(count, BLOCK))
        many = count > MANY_PAIRS * self.size and self._can_decompose()
        if self.size <= SMALL or many or "_decomposition" in vars(self):
            values, vectors = self._decomposition
        else:
            values, vectors = self._iterate(count, self._residual)
        return Eigenpairs(values[:count], fix_signs(vectors[:, :count]), np.zeros(count))

    def rest_sum_sq(self, top: Eigenpairs, effort: int) -> tuple[float, float]:
        return float(self._sum_sq - top.values @ top.values), 0

    def make_exact(self, count: int) -> None:
        if count <= self._corrected:
            return
        if count > MANY_PAIRS * self.size and count > BLOCK:
            self._corrected, self._krylov, self.matrix = self.size, None, np.empty(0)
            self._make_room()
            self.matrix = self.data.gram(_needs_double(*self.data.shape))
            self.engine.resources.enter(self, self.matrix.nbytes)
        else:
            self._correct(count)
        for stale in "_sum_sq", "_decomposition":
            vars(self).pop(stale, None)

    def _correct(self, count: int) -> None:
        """Make a rough matrix agree with K on its own top vectors. Their errors then fall to the second order."""
        self._corrected = count + -count % BLOCK
        basis = self._iterate(count, ROUGH_RESIDUAL)[1][:, : self._corrected]
        error = self.data.gram_times(basis, "Refining the PCs") - self.multiply(basis)
        error -= basis @ (basis.T @ error) / 2
        left, right = (np.hstack(pair).astype(np.float32) for pair in ((basis, error), (error, basis)))
        for band in even_spans(self.size, 256):
            self.matrix[band] += left[band] @ right.T
        self._krylov = Krylov.start(self.size, np.random.default_rng(self.seed), near=basis, stray=ROUGH_RESIDUAL)

    def _can_decompose(self) -> bool:
        return DECOMPOSITION_MATRICES * 8 * self.size**2 < self.engine.resources.spare()

    def _mix_rows(self, random: np.random.Generator) -> Floats:
        return self.multiply(random.standard_normal((self.size, 4)))

    def _find_rank(self) -> int:
        double = _needs_double(*self.data.shape)
        if self.size > SMALL and not (double and self.size <= MAX_EXACT_RANK and self._can_decompose()):
            return super()._find_rank()
        values = self._decomposition[0]
        return min(int((values > (1e-12 if double else 2e-6) * values[0]).sum()), self.size - 1)

    @cached_property
    def _sum_sq(self) -> float:
        return float(np.einsum("ij,ij->i", self.matrix, self.matrix, dtype=np.float64).sum())

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats]:
        with self.engine.blas_threads(self.size**3 / 6):
            values, vectors = np.linalg.eigh(self.matrix.astype(np.float64, copy=False))
        self.engine.resources.enter(vectors, vectors.nbytes)
        return values[::-1], vectors[:, ::-1]

    def _iterate(self, count: int, residual: float) -> tuple[Floats, Floats]:
        if capacity_for(count) > self.size / 2:
            self.engine.resources.require(DECOMPOSITION_MATRICES * 8 * self.size**2, f"finding {count:,} PCs")
            return self._decomposition
        krylov = self._krylov = self._krylov or Krylov.start(self.size, np.random.default_rng(self.seed))
        self.engine.resources.take(krylov, 16 * self.size * capacity_for(count), f"finding {count:,} PCs")

        def tolerance(ritz: Ritz) -> Floats:
            rounding = SINGLE_ROUNDING if self.matrix.dtype == np.float32 else 1e-13
            return residual * ritz.values[:count] + rounding * ritz.values[0]

        with convergence_shown(self.engine.journal, f"Finding the top {count} PCs") as show:
            ritz = krylov.converge(self.multiply, count, tolerance, None, STEPS_PER_TEST, show)
        return ritz.values, krylov.vectors(ritz, count + BLOCK)
