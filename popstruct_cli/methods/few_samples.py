"""PCs that a few samples drive: relatives, duplicates and outliers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.calls import Block
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.calls import unpack
from popstruct_cli.methods.pca import Pca

FAR_SD = 3
"""Of a normally distributed PC, the samples beyond this many standard deviations hold 3%."""
RELATIVES_SHARE, OUTLIERS_SHARE = 0.3, 0.5
"""Of the PC's variance. Relatives need less, because their kinship is evidence too."""
OUTLIER_SD = 6
"""In standard deviations of the other samples."""
SMALLEST_POPULATION, SMALLEST_POPULATION_SHARE = 5, 0.01
"""An unrelated group that is larger than both is a population."""
SECOND_DEGREE = 0.0884
KINSHIP_SAMPLES, KINSHIP_VARIANTS = 128, 16384


@dataclass(frozen=True)
class FewSamples:
    samples: Samples
    """The most extreme first."""
    share: float
    """Of the PC's sum of squares."""
    related: bool

    def describe(self) -> str:
        who = f"{counted(len(self.samples), 'sample')} ({examples(self.samples.names())})"
        holding = f"{self.share:.0%} of its variance"
        if self.related:
            return f"relatives among {who}, with {holding}; `--king-cutoff {SECOND_DEGREE}` drops relatives"
        return f"{who} far from all others, with {holding}; `--remove` drops outliers"


def few_sample_drivers(pca: Pca, n_pcs: int, engine: Engine) -> list[FewSamples | None]:
    """For each of the first PCs. Genotypes are read only for samples that stand out."""
    return [_drivers(pca.data.genotypes, vector, engine) for vector in pca.vectors.T[:n_pcs]]


def warn_of_few_samples(pca: Pca, engine: Engine) -> None:
    """One warning, which describes the first such PC and lists the others."""
    found = {pc: each for pc, each in enumerate(few_sample_drivers(pca, len(pca.spectrum), engine), 1) if each}
    if found:
        first, *later = found
        others = f". A few samples also drive {examples([f'PC{pc}' for pc in later], 8)}" if later else ""
        engine.journal.warn(f"PC{first} is driven by {found[first].describe()}{others}")


def _drivers(genotypes: Genotypes, vector: Floats, engine: Engine) -> FewSamples | None:
    squares = vector**2
    is_far = squares * len(vector) > FAR_SD**2
    if (share := float(squares[is_far].sum())) < RELATIVES_SHARE:
        return None
    far = np.flatnonzero(is_far)
    far = far[np.argsort(-squares[far], kind="stable")]
    tested = np.sort(far[:KINSHIP_SAMPLES])
    if len(far) > 1 and np.average(_has_relative(genotypes, tested, engine), weights=squares[tested]) >= 0.5:
        return FewSamples(genotypes.samples.take(far), share, related=True)
    rest = vector[~is_far]
    outliers = far[abs(vector[far] - rest.mean()) > OUTLIER_SD * rest.std()]
    share = float(squares[outliers].sum())
    if share < OUTLIERS_SHARE or _is_population(genotypes.samples, outliers):
        return None
    return FewSamples(genotypes.samples.take(outliers), share, related=False)


def _is_population(samples: Samples, group: Indices) -> bool:
    """Is it large enough, or else most of a labelled population and little besides?"""
    if len(group) < SMALLEST_POPULATION:
        return False
    if len(group) > SMALLEST_POPULATION_SHARE * len(samples):
        return True
    if samples.population is None or not (label := samples.population[group[0]]):
        return False
    labelled = samples.population == label
    return bool(labelled[group].sum() >= 0.8 * max(len(group), labelled.sum()))


def _has_relative(genotypes: Genotypes, group: Indices, engine: Engine) -> Mask:
    """By KING's robust kinship within the group, which does not take a drifted population for a family."""
    few = genotypes.take_variants(slice(None, None, -(-genotypes.n_variants // KINSHIP_VARIANTS))).take_samples(group)
    start, spans = partial(np.zeros, (2, len(group), len(group))), engine.spans(few, 2048, 24 * len(group))
    distance, heterozygous = engine.accumulate(few, start, _add_pair_sums, "Looking for relatives", spans)
    related = distance < (2 - 4 * SECOND_DEGREE) * np.minimum(heterozygous, heterozygous.T)
    np.fill_diagonal(related, False)
    return np.asarray(related.any(axis=1))


def _add_pair_sums(block: Block, total: Floats) -> None:
    copies = unpack(block)
    called, heterozygous = (copies >= 0).astype(np.float32), (copies == 1).astype(np.float32)
    centred = (copies - 1) * called
    heterozygous_where_called = heterozygous.T @ called
    homozygous_where_called = called.T @ called - heterozygous_where_called
    total[0] += homozygous_where_called + homozygous_where_called.T - 2 * centred.T @ centred
    total[1] += heterozygous_where_called
