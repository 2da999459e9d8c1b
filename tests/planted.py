"""Cohorts with a known artefact, or none, for the diagnostics. Allele counts are (variants, samples)."""

import numpy as np

from popstruct_cli.core.calls import Block
from popstruct_cli.kernels.calls import unpack
from popstruct_cli.methods.diagnostics import diagnose
from popstruct_cli.methods.pca import covariance_of, principal_components
from popstruct_cli.simulate.cohort import Cohort
from tests.support import genotypes_of


def linked_copies(n_variants, sizes, fst, ld_block, seed):
    """Populations of the given sizes, with rare variants and blocks of LD."""
    cohort = Cohort(max(sizes) * len(sizes), n_variants, len(sizes), fst, ld_block, seed=seed).genotypes()
    copies = unpack(Block(cohort.calls.source.read(cohort.calls.rows), cohort.n_samples, 0))
    return copies[:, np.concatenate([max(sizes) * number + np.arange(size) for number, size in enumerate(sizes)])]


def with_inversion(copies, span, random, frequency=0.3):
    """Two arrangements that never recombine, with allele frequencies of their own over the span."""
    carried = random.random((2, copies.shape[1])) < frequency
    by_arrangement = random.beta(0.5, 0.5, (len(copies[span]), 2))
    copies = copies.copy()
    copies[span] = sum(random.binomial(1, by_arrangement[:, haplotype.astype(int)]) for haplotype in carried)
    return copies


def with_family(copies, members, random):
    """The first two members are the parents of the others."""
    copies = copies.copy()
    for child in members[2:]:
        copies[:, child] = sum(random.binomial(1, copies[:, parent] / 2) for parent in members[:2])
    return copies


def with_dropout(copies, batch, variants, random, rate=0.8):
    """The batch's heterozygotes fail to be called at these variants."""
    copies, cells = copies.copy(), np.ix_(variants, batch)
    copies[cells] = np.where((copies[cells] == 1) & (random.random(copies[cells].shape) < rate), -1, copies[cells])
    return copies


def without(copies, batch, variants):
    """The batch was typed on an array that lacks these variants."""
    copies = copies.copy()
    copies[np.ix_(variants, batch)] = -1
    return copies


def diagnosed(copies, n_retained, engine, n_contigs=10, population=None):
    contig = np.arange(len(copies)) * n_contigs // len(copies)
    pca = principal_components(covariance_of(genotypes_of(copies, contig, population=population), engine), n_retained)
    return diagnose(pca, n_retained, engine)
