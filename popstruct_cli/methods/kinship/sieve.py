"""Proposing close pairs in a large cohort, from the products of their calls at a draw of the variants.

With y the centred calls, KING's estimate reaches t only if y·y′ ≥ b + b′, where b = (y·y − (1 − 2t) heterozygotes) / 2
belongs to one sample. So b can come from all variants, and the draw has only y·y′ to estimate, which takes a third as
many variants as the whole estimate would. Unlike the bound in `screen`, this rests on the normal law.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Singles
from popstruct_cli.core.calls import Block, CallView
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine, read_block
from popstruct_cli.kernels.aligned import aligned_zeros
from popstruct_cli.kernels.genotype.by_sample import GROUP
from popstruct_cli.kernels.genotype.integer_gram import COLUMNS, Steps, WholeCalls
from popstruct_cli.methods.kinship.pair_counts import CHANCE_PAIRS
from popstruct_cli.methods.pca.hard_calls import HardCalls
from popstruct_cli.methods.pca.rounded_gram import MAX_MISSING
from popstruct_cli.methods.qc.counts import count_variants

MARGIN = 2.33
"""In errors of the draw: it loses 1% of the pairs that lie at the threshold, and next to none that are well above."""
SEPARATION = 5.2
"""Of the threshold from strangers, in the same errors. More draws would cost more than the strangers that pass."""
SHORT_OF_CHANCE = 0.6
"""Of the kinship at which a typical pair is `clear_of_chance`. Pairs with more heterozygotes are so sooner."""
MIN_SAMPLES = 1500
"""With fewer, there is under a fifth of a second to gain."""
MAX_DRAWS = 8192
BAND = 2048
"""Samples whose sums stay in cache."""


@dataclass(frozen=True)
class Sieve:
    draws: Indices
    mean: Floats
    """Of the variants drawn."""
    bars: Singles
    """A pair passes if its Σ t t′, as `WholeCalls` gives it, is above the sum of its two bars."""

    def pairs_in(self, drawn: CallView, tile: tuple[slice, slice]) -> Indices | None:
        """The codes of the tile's pairs that pass, or None if there are too many to hand back."""
        rows, columns = tile
        samples, n_columns = np.union1d(np.r_[rows], np.r_[columns]), columns.stop - columns.start
        view = replace(drawn, columns=drawn.columns[samples])
        packed = np.vstack([read_block(view, span).packed for span in even_spans(len(self.mean), GROUP)])
        steps = Steps.of(self.mean, np.ones(len(packed)))
        calls, bars = WholeCalls(Block(packed, len(samples), 0), steps, self.mean), self.bars[samples]
        found, room = [np.empty(0, np.int64)], (rows.stop - rows.start) * n_columns / 16
        for panel, span in enumerate(even_spans(n_columns, COLUMNS)):
            for first in range(span.start if rows == columns else n_columns, len(samples), BAND):
                sums = aligned_zeros(min(BAND, len(samples) - first), COLUMNS)
                calls.add_products(panel, first, sums)
                passed = sums[:, : span.stop - span.start] - bars[span] > bars[first : first + len(sums), None]
                row, column = np.divmod(np.flatnonzero(passed), passed.shape[1])
                later, earlier = samples[first + row], samples[span.start + column]
                found.append((later * len(self.bars) + earlier)[later > earlier])
                if (room := room - len(found[-1])) < 0:
                    return None
        return np.concatenate(found)


def plan_sieve(genotypes: Genotypes, threshold: float, engine: Engine, seed: int) -> Sieve | None:
    """None where it would not pay. With few variants the threshold rises, to what chance could not explain."""
    m, n_variants = genotypes.n_samples, genotypes.n_variants
    if m < MIN_SAMPLES:
        return None
    counts = count_variants(genotypes, engine)
    mean = counts.copies / np.maximum(counts.called, 1)
    diversity = mean * (1 - mean / 2)
    spread = np.sqrt(np.mean(diversity**2))
    # Samples that lack the same calls look alike, and pass in crowds. The screen is then quicker, where it can work.
    if not spread or (counts.missing.mean() > MAX_MISSING * m and n_variants >= MAX_DRAWS):
        return None
    king_error = np.sqrt(0.75 / n_variants) * spread / diversity.mean()
    threshold = max(threshold, -SHORT_OF_CHANCE * NormalDist().inv_cdf(CHANCE_PAIRS / (m**2 / 2)) * king_error)
    if (n_draws := min(int((SEPARATION * spread / (2 * threshold * diversity.mean())) ** 2), n_variants)) > MAX_DRAWS:
        return None
    data = HardCalls(genotypes, mean, np.ones(n_variants), engine)
    squares, lacking = data.gram_diagonal, data.missing_by_sample / n_variants
    own = (squares - (1 - 2 * threshold) * data.heterozygous_by_sample / n_variants) / 2
    # A sample's missing calls shrink its own b once, and the pair's product by as much of both.
    own -= np.abs(own) * lacking / np.maximum(1 - lacking, 0.5)
    # They also change the variants on which the other's b rests.
    error = np.sqrt(1 / n_draws + (4 * lacking - 1) / n_variants) / np.maximum(1 - lacking, 0.5)
    error *= spread * squares / diversity.mean()
    draws = np.sort(np.random.default_rng(seed).choice(n_variants, n_draws, replace=False))
    mean, whole = mean[draws], np.round(mean[draws])
    ternary, offsets = HardCalls(genotypes.take_variants(draws), whole, np.ones(n_draws), engine), mean - whole
    centring = ternary.times(offsets[:, None], "Centring")[:, 0] - offsets @ offsets / 2
    return Sieve(draws, mean, (n_draws * (own - MARGIN * error / 2) + centring).astype(np.float32))
