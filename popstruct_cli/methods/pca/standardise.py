"""From genotypes to the matrix of a PCA: which variants enter, and how they are centred and scaled."""

from array import array

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask
from popstruct_cli.core.choices import Scale
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import PART
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.genome.chromosomes import for_analysis
from popstruct_cli.methods.pca.estimated import Dosages, Likelihoods
from popstruct_cli.methods.pca.hard_calls import HardCalls
from popstruct_cli.methods.pca.matrix import GenotypeMatrix
from popstruct_cli.methods.qc.counts import VariantCounts, count_variants, in_parts
from popstruct_cli.methods.qc.uncalled import refuse_uncalled

KEPT_BYTES, PASSING_BYTES, PART_BYTES = 16, 16, 76
"""For each variant: its mean and divisor; its counts, or a few random columns; and while its part is counted."""
ESTIMATE_BYTES = 96
"""What expected counts add to that."""
MATRICES: dict[str | None, type[HardCalls | Dosages]] = {
    None: HardCalls,
    "dosages": Dosages,
    "likelihoods": Likelihoods,
}

CONSTANT = "the calls do not vary among these samples"


def standardise_bytes(genotypes: Genotypes, engine: Engine) -> int:
    """For the matrix and a pass over it."""
    per_variant = KEPT_BYTES + PASSING_BYTES + ESTIMATE_BYTES * bool(genotypes.kind)
    counting = PART_BYTES * min(genotypes.n_variants, PART)
    return per_variant * genotypes.n_variants + counting + MATRICES[genotypes.kind].pass_bytes(genotypes, engine)


def matrix_of(genotypes: Genotypes, mean: Floats, divisor: Floats, engine: Engine) -> GenotypeMatrix:
    """The one place that chooses an implementation."""
    return MATRICES[genotypes.kind](genotypes, mean, divisor, engine)


def mean_and_divisor(counts: VariantCounts, scale: Scale) -> tuple[Floats, Floats]:
    """For variants that vary. patterson takes p = (1 + copies) / (2 + 2 calls), binomial the plain frequency."""
    mean = counts.copies / counts.called
    frequency = (1 + counts.copies) / (2 + 2.0 * counts.called) if scale == "patterson" else mean / 2
    return mean, np.ones_like(mean) if scale == "none" else np.sqrt(2 * frequency * (1 - frequency))


def standardise(genotypes: Genotypes, engine: Engine, scale: Scale = "patterson") -> GenotypeMatrix:
    """Z of the autosomal variants that vary."""
    if genotypes.n_samples < 2:
        raise PopstructError("PCA needs at least 2 samples, and there is 1")
    genotypes = for_analysis(genotypes, engine)
    if genotypes.kind:  # which are slow to decode
        genotypes = engine.hold(genotypes)
    varies, mean, divisor, counts = _varying(genotypes, engine, scale)
    genotypes = engine.hold(engine.journal.keep_variants(genotypes, varies, CONSTANT))
    data = matrix_of(genotypes, mean, divisor, engine)
    if counts:
        data.knowing(counts)
    engine.resources.enter(data, KEPT_BYTES * genotypes.n_variants + (counts.by_code.nbytes if counts else 0))
    if (data.missing_by_sample == data.shape[1]).any():
        refuse_uncalled(genotypes, engine)
    return data


def _varying(genotypes: Genotypes, engine: Engine, scale: Scale) -> tuple[Mask, Floats, Floats, VariantCounts | None]:
    """Which variants vary; and of those the mean, the divisor, and the counts if there is memory to spare."""
    varies, means, divisors = np.empty(genotypes.n_variants, np.bool_), array("d"), array("d")  # which grow in place
    parts, keeps_counts = list[VariantCounts](), 8 * PASSING_BYTES * len(varies) < engine.resources.spare()
    for span in in_parts(genotypes, engine, "Counting alleles"):
        counts = count_variants(genotypes.take_variants(span), engine)
        varies[span] = counts.varies
        counts = counts.take(np.flatnonzero(varies[span]))
        engine.resources.require(KEPT_BYTES * len(counts.by_code), f"PCA of {genotypes.shape_text}")
        for column, values in zip((means, divisors), mean_and_divisor(counts, scale), strict=True):
            column.frombytes(values.astype(np.float64, copy=False).tobytes())
        parts += [counts] * keeps_counts
    known = type(parts[0])(np.concatenate([each.by_code for each in parts])) if parts else None
    return varies, np.frombuffer(means), np.frombuffer(divisors), known
