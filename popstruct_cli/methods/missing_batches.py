"""PCs that come from which calls are missing.

That happens in two ways. Calls can fail, or be wrong, in a batch, and then the PC follows the pattern of missing calls.
Or a batch lacks a set of variants, and setting them to the mean leaves an echo of a stronger, real PC.
"""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices
from popstruct_cli.core.calls import MISSING
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.wording import examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.counts import count_samples, count_variants
from popstruct_cli.methods.pca import Pca
from popstruct_cli.methods.standardise import Standardised

MOST_SAMPLES, MOST_VARIANTS = 4096, 16384
"""Enough for a correlation, so the cost does not grow with the cohort."""
ECHOED_PCS = 3
"""An echo is a fraction of its source, so only the strongest PCs have one."""
DRIVING_SHARE = 0.5
MOST_SHIFT = 7
"""How many standard deviations of a genotype a batch's mean may plausibly move, per unit of missing rate."""
LEAST_ECHO = 0.2


@dataclass(frozen=True)
class MissingBatch:
    samples: Samples
    """The most affected first. In a large cohort, those among the samples examined."""
    share: float
    """The squared correlation of the PC with what the missing calls predict."""
    rate: float
    other_rate: float

    def describe(self) -> str:
        who = f"a batch that includes {examples(self.samples.names()[:3])}"
        if self.rate > 1.5 * self.other_rate:
            return (
                f"missing calls (r² {self.share:.2f}): {who} lacks {self.rate:.1%} of its calls, against "
                f"{self.other_rate:.1%} in the rest; `--geno` drops the variants that it lacks, `--mind` the batch"
            )
        return f"missing calls (r² {self.share:.2f}): {who} lacks other variants than the rest; `--geno` drops them"


class Missingness:
    """The missing calls of a spread of samples and variants, as a matrix of zeros and ones."""

    def __init__(self, pca: Pca, engine: Engine) -> None:
        self.pca, self.engine = pca, engine
        m, n_variants = pca.data.shape
        self.columns: Indices = np.sort(np.random.default_rng(0).permutation(m)[:MOST_SAMPLES])
        genotypes = pca.data.genotypes.take_samples(self.columns)
        incomplete = np.flatnonzero(count_variants(genotypes, engine).missing)
        self.rows = incomplete[:: max(1, -(-len(incomplete) // MOST_VARIANTS))]
        self._weight = len(incomplete) / max(len(self.rows), 1) / n_variants
        """Turns a sum over the chosen variants into a mean over all."""
        self._genotypes = genotypes.take_variants(self.rows)

    def batches(self, loadings: Array, signal_shares: Floats) -> list[MissingBatch | None]:
        """For each PC. `loadings` has a row for each of `rows`."""
        if not len(self.rows):
            return [None] * len(signal_shares)
        engine, (m, n_variants) = self.engine, self.pca.data.shape
        genotypes = engine.hold(self._genotypes)
        matrix = _MissingMatrix(genotypes, np.zeros(0), np.zeros(0))
        counts = count_samples(genotypes, engine)
        rates = self._weight * counts
        values = self.pca.spectrum.values[: len(signal_shares)]
        scores = self.pca.vectors[self.columns, : len(values)]
        scores = (scores - scores.mean(axis=0)) * np.sqrt(m)

        # What the other samples' scores, at the calls that a sample lacks, say about its own.
        label = "Examining missing calls"
        pattern = matrix.times(matrix.transposed_times(scores, engine, label), engine, label) - counts[:, None] * scores
        pattern *= self._weight / len(scores)
        strong = (scores * pattern).mean(axis=0) * MOST_SHIFT**2 > values * signal_shares / m

        # What the stronger PCs would have added at those calls, and so is lacking from the score.
        sources, pcs = np.nonzero(np.arange(ECHOED_PCS)[:, None] < np.arange(len(values)))
        echo = np.zeros_like(scores)
        if len(pcs):
            overlap = matrix.times(loadings[:, sources] * loadings[:, pcs], engine, label) * self._weight * n_variants
            whole = scores[:, sources] * np.sqrt(values[sources] / values[pcs]) / np.maximum(1 - rates, 0.05)[:, None]
            np.subtract.at(echo.T, pcs, (overlap * whole).T)
        loud = (scores * echo).mean(axis=0) > LEAST_ECHO * signal_shares

        found: list[MissingBatch | None] = []
        for pc, score in enumerate(scores.T):
            by_pattern, by_echo = (
                strong[pc] * _r_squared(score, pattern[:, pc]),
                loud[pc] * _r_squared(score, echo[:, pc]),
            )
            if max(by_pattern, by_echo) < DRIVING_SHARE:
                found.append(None)
            elif by_pattern >= by_echo:
                found.append(self._batch(pattern[:, pc], rates, by_pattern))
            else:
                strongest = np.flatnonzero(pcs == pc)[((overlap * whole)[:, pcs == pc] ** 2).sum(axis=0).argmax()]
                found.append(self._batch(overlap[:, strongest], rates, by_echo))
        return found

    def _batch(self, sign_of_batch: Floats, rates: Floats, share: float) -> MissingBatch:
        """Split the samples in two. The batch is the side with more missing calls."""
        offset = sign_of_batch - (sign_of_batch.min() + sign_of_batch.max()) / 2
        if rates[offset > 0].mean() < rates[offset <= 0].mean():
            offset = -offset
        inside = offset > 0
        members = np.argsort(-offset, kind="stable")[: inside.sum()]
        return MissingBatch(self._genotypes.samples.take(members), share, rates[inside].mean(), rates[~inside].mean())


class _MissingMatrix(Standardised):
    @property
    def levels(self) -> Floats:
        return np.tile((np.arange(4) == MISSING).astype(float), (self.shape[1], 1))


def _r_squared(score: Floats, predicted: Floats) -> float:
    return float(np.corrcoef(score, predicted)[0, 1] ** 2) if np.ptp(predicted) and np.ptp(score) else 0
