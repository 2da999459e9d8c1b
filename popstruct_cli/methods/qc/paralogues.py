"""Variants with too many heterozygotes, as where two loci of the genome are read as one."""

import numpy as np

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.qc.counts import count_variants, in_parts
from popstruct_cli.methods.qc.false_discoveries import least_significant

PARALOGUE_BYTES = 32
"""For each variant: a few columns."""
FALSE_DISCOVERIES = 0.01
MIN_EXCESS = 0.1
"""Over Hardy-Weinberg's heterozygotes. A large cohort shows smaller excesses, which do no harm."""


def paralogous(genotypes: Genotypes, engine: Engine) -> Mask:
    """Structure and inbreeding only take heterozygotes away. A cross adds them everywhere, so the median is allowed."""
    engine.resources.require(PARALOGUE_BYTES * genotypes.n_variants, f"checking {genotypes.shape_text}")
    z, weight = np.empty((2, genotypes.n_variants))
    for span in in_parts(genotypes, engine, "Counting heterozygotes"):
        counts = count_variants(genotypes.take_variants(span), engine)
        called, copies = counts.called, counts.copies
        expected = copies * (2.0 * called - copies) / np.maximum(2 * called - 1, 1)
        z[span] = np.divide(counts.heterozygous, expected, out=np.ones_like(expected), where=expected > 0) - 1
        weight[span] = np.sqrt(called) * counts.classes_known
    z -= max(float(np.median(z)), 0)
    weight *= z > MIN_EXCESS
    z *= weight
    return z >= least_significant(z, len(z), FALSE_DISCOVERIES)
