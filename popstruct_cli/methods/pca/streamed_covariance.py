"""The iterative solver: K is never formed, and each product with it is one pass over the packed calls."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.engine.passes import Engine
from popstruct_cli.engine.resources import reuse_freed_blocks
from popstruct_cli.methods.pca.covariance import Covariance, Eigenpairs, fix_signs
from popstruct_cli.methods.pca.krylov import (
    BLOCK,
    MIN_BULK_PRODUCTS,
    Krylov,
    Ritz,
    capacity_for,
    convergence_shown,
    streamed_tolerance,
)
from popstruct_cli.methods.pca.matrix import GenotypeMatrix

MIN_SAMPLES = 256
"""With fewer, the solver's basis would be as large as the matrix."""
MAX_PAIRS = 200
"""That a test may ask for. Our choice, to bound the time."""
MIN_SPARE_BLOCKS = 6
WARM_PRODUCTS = 5
"""The least for a search that goes on from the axes. One that goes on from K's own vectors needs none."""
EXACT_RESIDUAL = 1e-5
"""Our choice: it bounds each eigenvalue's relative error, and single precision can reach it."""


def sign_probes(size: int, seed: int, number: int) -> Floats:
    """Block `number` of an endless series of columns of random signs."""
    return np.random.default_rng([seed, number]).integers(2, size=(size, BLOCK), dtype=np.int8) * 2.0 - 1


class StreamedCovariance(Covariance):
    """With `scale`, the matrix is diag(scale) K diag(scale). With `exact`, the noise eigenvalues converge too."""

    most_effort = 3

    def __init__(self, data: GenotypeMatrix, seed: int, exact: bool = False, scale: Floats | None = None) -> None:
        super().__init__(data, seed)
        reuse_freed_blocks()
        self.exact, self.scale = exact, scale
        self._krylov: Krylov | None = None
        self._found: tuple[Eigenpairs, int] | None = None
        self._near: Floats | None = None
        self._rests: dict[tuple[bytes, int], tuple[float, float]] = {}

    @staticmethod
    def bytes_needed(n_samples: int, count: int, engine: Engine, spare_blocks: int = MIN_SPARE_BLOCKS) -> int:
        """The basis, the vectors found, each thread's sum, and the blocks of one step."""
        return 8 * n_samples * (capacity_for(count, spare_blocks) + 2 * count + (engine.resources.threads + 6) * BLOCK)

    @property
    def most_pairs(self) -> int:
        resources, blocks = self.engine.resources, self.data.pass_bytes(self.data.genotypes, self.engine)
        free = resources.free() + resources.entry(self._krylov) - blocks
        fitting = (free - self.bytes_needed(self.size, 0, self.engine)) // (32 * self.size)
        return min(self.rank, fitting, (self.size - capacity_for(0, MIN_SPARE_BLOCKS)) // 2, MAX_PAIRS)

    def multiply(self, columns: Floats) -> Floats:
        if self.scale is None:
            return self.data.gram_times(columns, "Multiplying")
        product = self.data.gram_times(columns * self.scale[:, None], "Multiplying")
        product *= self.scale[:, None]
        return product

    @property
    def diagonal(self) -> Floats:
        return self.data.gram_diagonal if self.scale is None else np.ones(self.size)

    def correlation(self) -> "StreamedCovariance":
        scaled = StreamedCovariance(self.data, self.seed, self.exact, self.diagonal**-0.5)
        scaled.rank = self.rank
        if self._found:
            scaled.start_near(self._found[0].vectors, self.diagonal)
        return scaled

    @property
    def block(self) -> int:
        return self.data.columns_at_once

    def start_near(self, vectors: Floats, variances: Floats) -> None:
        # A sample makes an eigenvector of its own only once its variance is off by more than the bulk's spread.
        if np.abs(variances / np.median(variances) - 1).max() < np.sqrt(self.size / self.n_variants) / 2:
            self._near = vectors

    def _start(self, count: int) -> Krylov:
        random, near = np.random.default_rng(self.seed), self._near
        if near is None or count > min(near.shape[1], BLOCK):
            return Krylov.start(self.size, random, self.block)
        krylov = Krylov.start(self.size, random, BLOCK, near)
        krylov.products = MIN_BULK_PRODUCTS[BLOCK] - WARM_PRODUCTS * (self.scale is None)
        return krylov

    def release(self) -> None:
        self._krylov = None

    def top(self, count: int, effort: int = 0) -> Eigenpairs:
        if self._found and count <= len(self._found[0].values) and effort <= self._found[1]:
            found = self._found[0]
            return Eigenpairs(found.values[:count], found.vectors[:, :count], found.errors[:count])
        self._found = None
        krylov = self._krylov = self._krylov or self._resume() or self._start(count)
        krylov.threads, capacity = self.engine.blas_threads, self._capacity(krylov, count)
        tolerance = partial(streamed_tolerance, count=count, effort=effort)

        def exact_tolerance(ritz: Ritz) -> Floats:
            return EXACT_RESIDUAL * ritz.values[:count] + 1e-7 * ritz.values[0]

        def after_test(excess: float) -> None:
            show(excess)
            if self.engine.checkpoints:
                state = {"basis": krylov.basis[: krylov.size + krylov.block], "projected": krylov.projected}
                self.engine.checkpoints.offer(self._checkpoint_key, state | {"products": np.array(krylov.products)})

        with convergence_shown(self.engine.journal, f"Finding the top {count} PCs") as show:
            ritz = krylov.converge(
                self.multiply, count, exact_tolerance if self.exact else tolerance, capacity, 1, after_test
            )
        self._found = (
            Eigenpairs(ritz.values[:count], fix_signs(krylov.vectors(ritz, count)), ritz.errors(count)),
            effort,
        )
        return self._found[0]

    def rest_sum_sq(self, top: Eigenpairs, effort: int) -> tuple[float, float]:
        key = top.values.tobytes(), effort
        if key not in self._rests:
            self._rests[key] = self._estimate_rest(top, 2 * 4**effort)
        return self._rests[key]

    def _estimate_rest(self, top: Eigenpairs, blocks: int) -> tuple[float, float]:
        """‖K‖² − Σλ², from random probes g with the top vectors U projected out by P.

        With c the mean of the other eigenvalues, ‖KP‖² = ‖(K − c)P‖² + c²(m − k), and only the small first term has to
        be estimated, as the mean of ‖(K − c)Pg‖². ‖KU‖² − Σλ² is ‖U′KPg‖², which the same probes give.
        """
        vectors, others = top.vectors, self.size - len(top.values)
        mean = (self.diagonal.sum() - top.values.sum()) / others
        complete = self.size <= 4 * BLOCK * blocks
        squares = []
        for probes in self._unit_probes() if complete else self._random_probes(blocks):
            probes -= vectors @ (vectors.T @ probes)
            image = self.multiply(probes) - mean * probes
            squares.append(np.einsum("ij,ij->j", image, image) + ((vectors.T @ image) ** 2).sum(axis=0))
        found = np.concatenate(squares)
        if complete:
            return float(found.sum() + mean**2 * others), 0.0
        return float(found.mean() + mean**2 * others), float(found.std(ddof=1) / np.sqrt(len(found)))

    def _unit_probes(self) -> Iterator[Floats]:
        return (np.eye(self.size, BLOCK, -first) for first in range(0, self.size, BLOCK))

    def _random_probes(self, blocks: int) -> Iterator[Floats]:
        with self.engine.journal.progress("Measuring the rest of the spectrum", blocks) as advance:
            for number in range(blocks):
                yield sign_probes(self.size, self.seed, number)
                advance(1)

    def _capacity(self, krylov: Krylov, count: int) -> int:
        if capacity_for(count, MIN_SPARE_BLOCKS) > self.size:
            raise PopstructError(
                f"{count} PCs of {self.size:,} samples are too many to iterate for; use --solver exact"
            )
        if len(krylov.basis) >= capacity_for(count, MIN_SPARE_BLOCKS) and self.engine.resources.entry(krylov):
            return len(krylov.basis)
        resources = self.engine.resources
        spare = min(resources.spare(), resources.free() - self.bytes_needed(self.size, count, self.engine))
        spare_blocks = MIN_SPARE_BLOCKS + int(np.clip(spare // (2 * 8 * self.size * BLOCK), 0, 10))
        needed = self.bytes_needed(self.size, count, self.engine, spare_blocks)
        resources.take(krylov, needed, f"finding {count} PCs of {self.size:,} samples")
        return min(max(capacity_for(count, spare_blocks), len(krylov.basis)), self.size)

    @cached_property
    def _checkpoint_key(self) -> str:
        digest = hashlib.sha256(repr((self.data.shape, self.seed, self.scale is None)).encode())
        digest.update(self.data.mean.tobytes() + self.data.divisor.tobytes())
        return digest.hexdigest()[:12]

    def _resume(self) -> Krylov | None:
        stored = self.engine.checkpoints.load(self._checkpoint_key) if self.engine.checkpoints else None
        if stored is None:
            return None
        krylov = Krylov(
            np.require(stored.pop("basis"), requirements=["C", "O"]), stored["projected"], int(stored["products"])
        )
        # Equal allele frequencies do not prove equal genotypes; one product does.
        expected = krylov.basis.T @ krylov.projected[:, : krylov.block]
        if np.linalg.norm(self.multiply(krylov.basis[: krylov.block].T) - expected) > 1e-5 * np.linalg.norm(expected):
            return None
        self.engine.journal.note(f"Going on from a checkpoint after {krylov.products} passes")
        return krylov
