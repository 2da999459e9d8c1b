"""When two variants are linked, if the user gives no r²: beyond chance, and not because of population structure."""

from statistics import NormalDist

import numpy as np

from popstruct_cli.core.arrays import Floats, Singles
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.pca.standardise import matrix_of
from popstruct_cli.methods.qc.counts import count_variants, in_parts

LABEL = "Allowing for structure"
CHANCE_LOSS = 0.01
"""The share of unlinked variants that may seem linked to some other in their window."""


def chance_deviance(partners: float) -> float:
    """The χ² that a pair must reach, given how many partners a variant meets on average."""
    return NormalDist().inv_cdf(CHANCE_LOSS / max(partners, 1) / 2) ** 2


def correlations_with(genotypes: Genotypes, scores: Floats, engine: Engine) -> Singles:
    """Shape (variants, axes): each minor allele's correlations with orthonormal combinations of the `scores`."""
    if not scores.size:
        return np.empty((genotypes.n_variants, 0), np.float32)
    axes = np.linalg.qr(scores - scores.mean(axis=0))[0]
    engine.resources.require(4 * genotypes.n_variants * axes.shape[1], "allowing for structure")
    correlations = np.empty((genotypes.n_variants, axes.shape[1]), np.float32)
    for span in in_parts(genotypes, engine, LABEL):
        counts = count_variants(part := genotypes.take_variants(span), engine)
        called = np.maximum(counts.called, 1)
        mean = counts.copies / called
        sum_of_squares = counts.copies * (2 - mean) - counts.heterozygous
        divisor = np.sqrt(np.maximum(sum_of_squares, 1e-9) * called / genotypes.n_samples)
        divisor[counts.copies >= counts.called] *= -1
        correlations[span] = matrix_of(part, mean, divisor, engine).transposed_times(axes, LABEL)
    return correlations
