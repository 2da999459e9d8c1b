"""Each sample's heterozygous calls, against those that its own allele frequencies would give."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Mask, Singles
from popstruct_cli.core.calls import Block
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.fit_residuals import diversity_sums
from popstruct_cli.kernels.genotype.products import padded_width
from popstruct_cli.methods.pca.frequencies import Frequencies
from popstruct_cli.methods.pca.hard_calls import CallBlock
from popstruct_cli.methods.pca.leverage import Leverage
from popstruct_cli.methods.pca.matrix import BLOCK_VARIANTS
from popstruct_cli.methods.qc.counts import count_missing
from popstruct_cli.methods.qc.drawn import draw_variants
from popstruct_cli.methods.qc.inbred import MIN_EXPECTED

ENOUGH_CALLS = 2**15
"""They give inbreeding to about 0.01 and kinship to 0.003: less than either varies with the luck of inheritance."""
BLOCK_CELLS = 2**18
LEAST_RETAINED = 0.25


@dataclass(frozen=True)
class Heterozygotes:
    """Sums over each sample's calls."""

    calls: Floats
    observed: Floats
    expected: Floats
    """Of 2π(1 − π)."""

    def inbreeding(self, retained: Floats) -> Floats:
        """F, or NaN if no heterozygote is expected. `retained` is as `retained_diversity` gives it."""
        return 1 - retained * ratio(self.observed, self.expected)

    @property
    def haploid(self) -> Mask:
        return (self.observed == 0) & (self.expected >= MIN_EXPECTED)


def ratio(top: Array, bottom: Array) -> Floats:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


def enough_variants(genotypes: Genotypes, judged: Indices, together: int, engine: Engine) -> Genotypes:
    """A draw in which nearly any `together` of the `judged` samples share ENOUGH_CALLS calls, or else all variants."""
    if genotypes.n_variants <= ENOUGH_CALLS:
        return genotypes
    trial = draw_variants(genotypes.take_samples(judged), 1024)
    rate = 1 - np.quantile(count_missing(trial, engine.quiet()), 0.9) / (trial.n_variants + 1)
    return draw_variants(genotypes, int(ENOUGH_CALLS / rate**together))


def block_variants(genotypes: Genotypes) -> int:
    """For work with a few numbers per call. An odd multiple of 16, so that rows of them do not share cache sets."""
    return 16 * (int(np.clip(BLOCK_CELLS // genotypes.n_samples, 128, 2048)) // 16 | 1)


def tally_heterozygotes(
    genotypes: Genotypes, frequencies: Frequencies, engine: Engine, *weightings: Floats
) -> list[Heterozygotes]:
    """The plain sums, and then those with each of the `weightings` of the variants."""
    weights = np.column_stack([np.ones(genotypes.n_variants), *weightings]).astype(np.float32)
    n_sums, m = weights.shape[1], genotypes.n_samples
    start = partial(np.zeros, (3, m, padded_width(n_sums)))
    add = partial(_add_heterozygotes, frequencies, weights)
    spans = engine.spans(genotypes, BLOCK_VARIANTS)
    sums = engine.accumulate(genotypes, start, add, "Counting heterozygotes", spans)
    return [Heterozygotes(*sums[:, :, column]) for column in range(n_sums)]


def _add_heterozygotes(frequencies: Frequencies, weights: Singles, block: Block, total: Floats) -> None:
    weights, coefficients = weights[block.span], frequencies.coefficients[block.span]
    CallBlock(block, (1, 1, 1)).add_times(weights, total[0])
    CallBlock(block, (0, 1, 0)).add_times(weights, total[1])
    total[2, :, : weights.shape[1]] += 2 * diversity_sums(block, coefficients, frequencies.design.T, weights).T


def self_kinship(inbreeding: Floats) -> Floats:
    """The variance of a sample's calls, over 4π(1 − π)."""
    return (1 + np.clip(np.nan_to_num(inbreeding), -1, 1)) / 2


def retained_diversity(heterozygotes: Heterozygotes, leverage: Leverage) -> Floats:
    """The share of the true π(1 − π) that each sample's fitted frequencies show, as their noise lowers it.

    The noise grows with the inbreeding of the fitted samples, which is itself measured against that share.
    """
    retained = np.ones(len(heterozygotes.calls))
    for _ in range(4):
        variance = leverage.around(self_kinship(heterozygotes.inbreeding(retained)))
        retained = np.maximum(1 - leverage.own * variance, LEAST_RETAINED)
    return retained
