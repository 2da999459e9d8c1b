"""How much the fitted samples' chance departures move each sample's own frequencies.

Sample l's calls enter sample i's frequencies with the weight h[i, l], the regression's hat matrix. That is about 1/N
within a population of N, so it biases whatever is measured against the frequencies of a small one.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.calls import Block
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import select_samples, unpack
from popstruct_cli.kernels.genotype.regression import solve_over_called
from popstruct_cli.methods.pca.frequencies import RIDGE, Frequencies
from popstruct_cli.methods.qc.drawn import draw_variants

LEVERAGE_VARIANTS = 256
"""The weights differ between variants only by who is missing, so that few give their mean."""


@dataclass(frozen=True)
class Leverage:
    design: Floats
    pull: Floats
    """(X′X)⁻¹ design[i], on average over the variants that are called in i."""
    push: Floats
    """h[i, l] = pull[i] · push[l], where l is another sample, fitted and called."""
    presence: Floats
    """The call rate of a fitted sample, and 0 for the others."""

    def between(self, pair: Indices) -> Floats:
        return both_ways(self.pull, self.push, pair) / 2

    @property
    def own(self) -> Floats:
        return np.asarray((self.pull * self.design).sum(axis=1))

    def neighbours(self, sample: int) -> Floats:
        """A weight for every other sample: h², which is greatest for fitted ones of the same ancestry."""
        weights: Floats = self.presence * (self.design @ self.pull[sample]) ** 2
        weights[sample] = 0
        return weights

    def around(self, values: Floats, weights: Floats | float = 1) -> Floats:
        """For each sample, the mean of `values` over the fitted ones, weighted by h² and `weights`."""

        def weighted(by: Floats) -> Floats:
            return np.asarray((self.pull @ ((self.design.T * by) @ self.design) * self.pull).sum(axis=1))

        return weighted(self.presence * weights * values) / np.maximum(weighted(self.presence * weights), 1e-300)


def both_ways(left: Floats, right: Floats, pair: Indices) -> Floats:
    """left[i] · right[j] + left[j] · right[i] for each column (i, j) of `pair`, in little memory."""
    total = np.zeros(pair.shape[1])
    for span in even_spans(len(total), 4096):
        total[span] = np.einsum("spt,spt->p", left[pair[:, span]], right[pair[::-1, span]])
    return total


def weighted_quantiles(ascending: Floats, weights: Floats, shares: tuple[float, ...]) -> Floats:
    reached = weights.cumsum()
    return ascending[np.searchsorted(reached, reached[-1] * np.array(shares))]


def leverage_of(genotypes: Genotypes, frequencies: Frequencies, engine: Engine) -> Leverage:
    drawn, design, fitted = draw_variants(genotypes, LEVERAGE_VARIANTS), frequencies.design, frequencies.fitted
    start = partial(np.zeros, (design.shape[1] + 1, len(design)))
    add = partial(_add_pull, design, np.flatnonzero(fitted))
    spans = engine.spans(drawn, 32, 4 * (design.size + 6 * len(design)))
    total = engine.quiet().accumulate(drawn, start, add, "Measuring leverage", spans)
    # One more variant, at which everybody is called, serves a sample that has no call among those drawn.
    pull = (total[1:].T + design / fitted.sum()) / (total[0, :, None] + 1)
    presence = fitted * (total[0] + 1) / (drawn.n_variants + 1)
    # Where a sample is called, the regression rests on more than it does on average, and every weight is less.
    push = design / (1 + (fitted - presence) * (pull * design).sum(axis=1))[:, None]
    return Leverage(design, pull, push, presence)


def _add_pull(design: Floats, fitted: Indices, block: Block, total: Floats) -> None:
    identity = np.tile(np.eye(design.shape[1]), (len(block), 1, 1))
    inverse = solve_over_called(select_samples(block.packed, fitted), design[fitted], RIDGE, identity)
    columns, called = np.ascontiguousarray(design.T, np.float32), unpack(block) >= 0
    pull = inverse.astype(np.float32) @ columns
    # Frequencies are kept within [0, 1], so that they are never much worse than those of a single sample.
    weight = called / np.maximum(np.einsum("vts,ts->vs", pull, columns), 1)
    total[0] += called.sum(axis=0)
    total[1:] += np.einsum("vts,vs->ts", pull, weight)
