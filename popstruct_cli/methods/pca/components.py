"""Principal components, and the choice of solver."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import ANALYSIS_SEED, DEFAULT_PCS, Scale, Solver
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.pca.held_covariance import DECOMPOSITION_MATRICES, HeldCovariance
from popstruct_cli.methods.pca.krylov import BLOCK, capacity_for
from popstruct_cli.methods.pca.matrix import GenotypeMatrix
from popstruct_cli.methods.pca.standardise import standardise, standardise_bytes
from popstruct_cli.methods.pca.streamed_covariance import MIN_SAMPLES, StreamedCovariance

ABOUT_A_SECOND = 2e11
"""In multiplications, by which the solvers are compared. Below it the exact one is always taken: our choice."""
HELD_SOLVER_COLUMNS, STREAMED_PASSES = 4000, 60
"""Our estimates of what each solver multiplies by, for about the same precision."""


@dataclass(frozen=True)
class Pca:
    data: GenotypeMatrix
    spectrum: Spectrum
    vectors: Floats
    """Shape (samples, PCs), columns of unit length."""

    def first(self, count: int) -> Self:
        return replace(self, spectrum=self.spectrum.first(count), vectors=self.vectors[:, :count])

    def standardised(self, positions: Floats) -> Floats:
        """Columns like `vectors`, in a form in which they are centred, and every sample has about the same noise."""
        return positions - positions.mean(axis=0)

    def loadings(self) -> Floats:
        """Shape (variants, PCs), columns of unit length: Z′u / √(variants × λ)."""
        products = self.data.transposed_times(self.vectors, "Computing loadings")
        return products / np.sqrt(self.data.shape[1] * self.spectrum.values)


def covariance_of(
    genotypes: Genotypes,
    engine: Engine,
    scale: Scale = "patterson",
    solver: Solver = "auto",
    seed: int = ANALYSIS_SEED,
    for_factors: bool = False,
) -> Covariance:
    """`for_factors` says that axes will be fitted too, which takes several searches."""
    data = standardise(genotypes, engine, scale)
    preferred = _prefers_matrix(*data.shape, solver, for_factors)
    if preferred and _matrix_fits(data):
        return HeldCovariance(data, seed, rough=True)
    engine.journal.note("Using the iterative solver" + ", as the matrix does not fit in memory" * preferred)
    covariance = StreamedCovariance(data, seed, exact=preferred or solver == "exact")
    covariance.thorough = preferred  # so that the cap changes the time, and not the result
    return covariance


def pca_bytes(genotypes: Genotypes, count: int, engine: Engine) -> int:
    """With the leaner solver. The other is chosen only if there is memory to spare."""
    m = genotypes.n_samples
    if m < MIN_SAMPLES:
        return HeldCovariance.bytes_needed(m, 0, engine) + standardise_bytes(genotypes, engine)
    decomposition = 8 * m**2 * DECOMPOSITION_MATRICES * (capacity_for(count) > m / 2)
    return StreamedCovariance.bytes_needed(m, count, engine) + decomposition + standardise_bytes(genotypes, engine)


def _matrix_fits(data: GenotypeMatrix) -> bool:
    (m, n_variants), engine = data.shape, data.engine
    its_own = StreamedCovariance.bytes_needed(m, 0, engine) + standardise_bytes(data.genotypes, engine)
    room = engine.resources.free() - max(engine.resources.ledger.planned - its_own, 0)  # other steps keep their share
    return m < MIN_SAMPLES or HeldCovariance.bytes_needed(m, n_variants, engine) <= room


def _prefers_matrix(m: int, n_variants: int, solver: Solver, for_factors: bool) -> bool:
    held = m**2 * (n_variants / 2 + HELD_SOLVER_COLUMNS)
    streamed = STREAMED_PASSES * (3 if solver == "exact" else 1.5 if for_factors else 1) * 2 * BLOCK * m * n_variants
    return m < MIN_SAMPLES or (solver != "iterative" and held <= max(streamed, ABOUT_A_SECOND))


def principal_components(covariance: Covariance, count: int | None = None) -> Pca:
    """`count` must not exceed the rank."""
    count = count or min(DEFAULT_PCS, covariance.rank)
    covariance.make_exact(count)
    return Pca(covariance.data, covariance.spectrum(count), covariance.top(count).vectors)


def scores_table(samples: Samples, scores: Floats) -> Table:
    return samples.id_columns | {f"PC{number}": column for number, column in enumerate(scores.T, 1)}
