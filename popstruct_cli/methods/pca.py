"""Principal components, and the choice of solver."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Table
from popstruct_cli.core.choices import ANALYSIS_SEED, DEFAULT_PCS, Scale, Solver
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.spectrum import Spectrum
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.covariance import Covariance
from popstruct_cli.methods.held_covariance import HeldCovariance
from popstruct_cli.methods.standardise import Standardised, standardise


@dataclass(frozen=True)
class Pca:
    data: Standardised
    spectrum: Spectrum
    vectors: Floats
    """Shape (samples, PCs), columns of unit length."""

    def loadings(self, engine: Engine) -> Floats:
        """Shape (variants, PCs), columns of unit length: Z′u / √(variants × λ)."""
        products = self.data.transposed_times(self.vectors, engine, "Computing loadings")
        return products / np.sqrt(self.data.shape[1] * self.spectrum.values)


def covariance_of(
    genotypes: Genotypes, engine: Engine, scale: Scale = "patterson", solver: Solver = "auto", seed: int = ANALYSIS_SEED
) -> Covariance:
    data = standardise(genotypes, engine, scale)
    return HeldCovariance(data, engine, seed)


def principal_components(covariance: Covariance, count: int | None = None) -> Pca:
    if count is not None and count > covariance.rank:
        raise PopstructError(
            f"--pcs {count} is more than there are: {covariance.data.genotypes.shape_text} give at most "
            f"--pcs {covariance.rank}"
        )
    count = count or min(DEFAULT_PCS, covariance.rank)
    return Pca(covariance.data, covariance.spectrum(count), covariance.top(count).vectors)


def scores_table(samples: Samples, scores: Floats) -> Table:
    return samples.id_columns | {f"PC{number}": column for number, column in enumerate(scores.T, 1)}
