"""K = ZZ′ / variants, the matrix that PCA and the tests work on, whether it is held or only multiplied by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.methods.pca.krylov import BLOCK
from popstruct_cli.methods.pca.matrix import GenotypeMatrix

SIGN_TIE = 0.999
"""Our choice: entries this near the largest tie with it, so that rounding cannot flip a PC."""
SAME_ROW = 1e-5
"""Our choice: well above the rounding of single precision."""


@dataclass(frozen=True)
class Eigenpairs:
    values: Floats
    vectors: Floats
    """Shape (samples, pairs), columns of unit length."""
    errors: Floats
    """How far below the true eigenvalue each may lie."""


def fix_signs(vectors: Floats) -> Floats:
    """Make each column's largest entry positive; of entries within 0.1% of the largest, the first."""
    size = np.abs(vectors)
    leaders = np.argmax(size >= SIGN_TIE * size.max(axis=0), axis=0)
    return vectors * np.sign(vectors[leaders, np.arange(vectors.shape[1])])


class Covariance(ABC):
    """Results are kept for the other steps of a run. `effort` asks for more precision, where any is lacking."""

    most_effort = 0
    is_held = False
    thorough = False
    """Whether every count is worth settling, whatever that costs."""

    def __init__(self, data: GenotypeMatrix, seed: int) -> None:
        self.data, self.engine, self.seed = data, data.engine, seed
        self.size, self.n_variants = data.shape

    @property
    def block(self) -> int:
        """The number of columns with which an iterative search is quickest."""
        return BLOCK

    @abstractmethod
    def multiply(self, columns: Floats) -> Floats: ...

    @abstractmethod
    def top(self, count: int, effort: int = 0) -> Eigenpairs:
        """The `count` largest eigenpairs; `count` must not exceed the rank."""

    @abstractmethod
    def correlation(self) -> "Covariance":
        """The same matrix scaled to a unit diagonal."""

    @property
    @abstractmethod
    def diagonal(self) -> Floats: ...

    @abstractmethod
    def rest_sum_sq(self, top: Eigenpairs, effort: int) -> tuple[float, float]:
        """The sum of squares of the eigenvalues after `top`, and its standard error."""

    @property
    def most_pairs(self) -> int:
        """How many eigenpairs a test may ask for."""
        return self.rank

    def among(self, rows: Indices) -> Floats:
        """The entries between these samples, in ascending order. The caller must not change them."""
        return self.data.take_samples(rows).gram()

    def start_near(self, vectors: Floats, variances: Floats) -> None:  # noqa: B027
        """A thorough search has found these top vectors of the matrix whose samples are scaled by these `variances`."""

    def make_exact(self, count: int) -> None:  # noqa: B027
        """Remove any rounding of the matrix itself from so many top pairs. The first BLOCK never have any."""

    def release(self) -> None:  # noqa: B027
        """Free what only further calls of `top` would use."""

    def spectrum(self, count: int, effort: int = 0) -> Spectrum:
        top = self.top(count, effort)
        if count == self.rank:
            return Spectrum(top.values, top.errors, self.rank)
        rest_sum = self.diagonal.sum() - top.values.sum()
        return Spectrum(top.values, top.errors, self.rank, rest_sum, *self.rest_sum_sq(top, effort))

    @cached_property
    def rank(self) -> int:
        return self._find_rank()

    def _find_rank(self) -> int:
        """min(samples − 1, variants), counting duplicates once: they are the rows that random products leave equal."""
        random = np.random.default_rng(self.seed)
        samples = _distinct_rows(self._mix_rows(random)) - 1
        if self.n_variants > 2 * self.size:
            return samples
        mixed = self.data.transposed_times(random.standard_normal((self.size, 4)), "Finding the rank")
        return min(samples, _distinct_rows(np.abs(mixed) / np.linalg.norm(mixed, axis=1, keepdims=True)))

    def _mix_rows(self, random: np.random.Generator) -> Floats:
        return self.data.times(random.standard_normal((self.n_variants, 4), np.float32), "Finding the rank")


def _distinct_rows(rows: Floats) -> int:
    ordered = rows[np.argsort(rows[:, 0])]
    return 1 + int((np.abs(np.diff(ordered, axis=0)).max(axis=1) > SAME_ROW * np.median(np.abs(rows))).sum())
