"""What heterozygosity says about numbered chromosomes. A few hundred variants of each are enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.qc.counts import count_variants

VARIANTS_SAMPLED = 400
MIN_OF_A_SEX = 3
"""One or two animals can be homozygous along a whole chromosome by descent."""
NEARLY_USUAL = 0.85
"""Of the usual heterozygosity. Our choice."""
MIN_HETEROZYGOTES = 20
"""Our choice: fewer say too little about ploidy."""
ALMOST_NEVER = 0.2
"""Room for errors and for a pseudoautosomal region. Our choice."""


@dataclass(frozen=True)
class Tally:
    heterozygous: int
    expected: float
    """Heterozygous calls under Hardy-Weinberg."""
    called: int
    missing: int

    @property
    def rate(self) -> float:
        return self.heterozygous / max(self.called, 1)

    @property
    def share_of_expected(self) -> float:
        return self.heterozygous / self.expected if self.expected else 1


@dataclass(frozen=True)
class Evidence:
    genotypes: Genotypes
    contigs: dict[int, int]
    """From a chromosome's number to its index among the contigs."""
    engine: Engine

    @cached_property
    def males(self) -> Mask:
        return self.genotypes.samples.males

    @cached_property
    def females(self) -> Mask:
        return self.genotypes.samples.females

    def is_diploid(self, number: int, absent_in_females: bool) -> bool:
        """Whether a chromosome is about as heterozygous as the first ones. Females' calls on a Y are noise."""
        carriers = ~self.females if absent_in_females and (~self.females).sum() >= MIN_OF_A_SEX else None
        tally, usual = self._tallies([number], carriers)
        if usual.share_of_expected < ALMOST_NEVER and absent_in_females and self.females.sum() >= MIN_OF_A_SEX:
            # Inbred lines and pseudo-haploid calls have no heterozygotes to show.
            of_females = self._tallies([number], self.females)[0]
            return of_females.expected >= MIN_HETEROZYGOTES and of_females.called > 4 * of_females.missing
        least_share = max(usual.share_of_expected / 2, ALMOST_NEVER)
        return tally.heterozygous >= MIN_HETEROZYGOTES and tally.share_of_expected > least_share

    def lacks_hemizygotes(self, number: int) -> bool:
        """Whether the samples that could be male are as heterozygous on a chromosome as on the first ones."""
        if not (possible := self.males if self.males.any() else ~self.females).any():
            return False
        tally, usual = self._tallies([number], possible)
        return (
            tally.heterozygous >= MIN_HETEROZYGOTES and tally.share_of_expected > NEARLY_USUAL * usual.share_of_expected
        )

    def sex_chromosome(self, numbers: Sequence[int]) -> tuple[int, str] | None:
        """The first of these on which one sex is almost never heterozygous and the other is, with that one sex."""
        if not numbers or min(self.males.sum(), self.females.sum()) < MIN_OF_A_SEX:
            return None
        by_sex = {"males": self._tallies(numbers, self.males), "females": self._tallies(numbers, self.females)}
        for place, number in enumerate(numbers):
            for sex, other in ("males", "females"), ("females", "males"):
                own, others = by_sex[sex], by_sex[other]
                # The sexes can differ everywhere, as in bees, or where they come from different populations.
                usual = min(1, own[-1].rate / others[-1].rate) if others[-1].rate else 1
                expected = usual * others[place].rate * own[place].called
                if expected >= 2 * MIN_HETEROZYGOTES and own[place].heterozygous < ALMOST_NEVER * expected:
                    return number, sex
        return None

    def _tallies(self, numbers: Sequence[int], samples: Mask | None) -> list[Tally]:
        """One for each of these chromosomes, and last one for the lowest-numbered few others together."""
        others = [number for number in sorted(self.contigs) if 0 < number < min(*numbers, 23)][:4]
        groups = [self._spread([number]) for number in numbers] + [self._spread(others)]
        if not len(rows := np.concatenate(groups)):
            return [Tally(0, 0, 0, 0)] * len(groups)
        genotypes = self.genotypes.take_variants(rows)
        counts = count_variants(genotypes if samples is None else genotypes.take_samples(samples), self.engine)
        alleles = 2.0 * counts.called
        expected = counts.copies * (alleles - counts.copies) / np.maximum(alleles - 1, 1)
        table = np.column_stack([counts.heterozygous, expected, counts.called, counts.missing])
        return [Tally(*part.sum(axis=0)) for part in np.split(table, np.cumsum(list(map(len, groups)))[:-1])]

    def _spread(self, numbers: Sequence[int]) -> Indices:
        (contigs, bounds), spread = self.genotypes.variants.runs, [np.empty(0, np.int64)]
        for number in numbers:
            start, stop = bounds[np.searchsorted(contigs, np.array([0, 1], np.int32) + self.contigs[number])]
            spread.append(np.arange(start, stop, 1 + (stop - start) * len(numbers) // VARIANTS_SAMPLED))
        return np.concatenate(spread)
