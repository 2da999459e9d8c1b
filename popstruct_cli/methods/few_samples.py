"""PCs that a few samples drive: relatives, duplicates and outliers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.calls import Block
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.calls import unpack
from popstruct_cli.methods.pca import Pca

FAR_SD, FAR_SHARE = 2, 0.4
"""A PC is examined if samples beyond so many standard deviations hold this share. Of a normal one they hold 26%."""
RELATIVES_SHARE = 0.25
"""Of the eigenvalue's excess over noise, that kinship must account for."""
OUTLIERS_SHARE = 0.5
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
        who = counted(len(self.samples), "relative" if self.related else "outlier")
        remedy = f"`--king-cutoff {SECOND_DEGREE}` drops relatives" if self.related else "`--remove` drops samples"
        return f"{who} ({examples(self.samples.names())}) with {self.share:.0%} of its variance; {remedy}"


def few_sample_drivers(pca: Pca, n_pcs: int, engine: Engine) -> list[FewSamples | None]:
    """For each of the first PCs. Genotypes are read only for samples that stand out."""
    return [_drivers(pca, pc, engine) for pc in range(n_pcs)]


def warn_of_few_samples(pca: Pca, engine: Engine) -> None:
    """One warning, which describes the first such PC and lists the others."""
    found = {pc: each for pc, each in enumerate(few_sample_drivers(pca, len(pca.spectrum), engine), 1) if each}
    if found:
        first, *later = found
        others = f". A few samples also drive {examples([f'PC{pc}' for pc in later], 8)}" if later else ""
        engine.journal.warn(f"PC{first} is driven by {found[first].describe()}{others}")


def _drivers(pca: Pca, pc: int, engine: Engine) -> FewSamples | None:
    genotypes, vector = pca.data.genotypes, pca.vectors[:, pc]
    squares = vector**2
    is_far = squares * len(vector) > FAR_SD**2
    if squares[is_far].sum() < FAR_SHARE:
        return None
    far = np.flatnonzero(is_far)
    far = far[np.argsort(-squares[far], kind="stable")]

    # Relatives add twice their kinship to their covariance. In a real population they add little to what is there.
    tested = far[:KINSHIP_SAMPLES]
    added = 2 * _close_kinship(genotypes, tested, engine) * np.outer(vector[tested], vector[tested])
    noise = noise_variance(pca, pc + 1)
    if added.sum() * noise > RELATIVES_SHARE * max(pca.spectrum.values[pc] - noise, 0.1 * noise):
        relatives = tested[added.sum(axis=1) > 0]
        return FewSamples(genotypes.samples.take(relatives), float(squares[relatives].sum()), related=True)

    rest = vector[~is_far]
    outliers = far[abs(vector[far] - rest.mean()) > OUTLIER_SD * rest.std()]
    share = float(squares[outliers].sum())
    if share < OUTLIERS_SHARE or _is_population(genotypes.samples, outliers):
        return None
    return FewSamples(genotypes.samples.take(outliers), share, related=False)


def noise_variance(pca: Pca, n_pcs: int) -> float:
    """A sample's variance outside the first PCs."""
    rest = pca.spectrum.tail_sum[0] - pca.spectrum.values[:n_pcs].sum()
    return float(max(rest, 0) / max(len(pca.vectors) - 1 - n_pcs, 1))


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


def _close_kinship(genotypes: Genotypes, group: Indices, engine: Engine) -> Floats:
    """KING's robust kinship, which does not take a drifted population for a family; 0 where it is not clearly close."""
    if len(group) < 2:
        return np.zeros((1, 1))
    few = genotypes.take_variants(slice(None, None, -(-genotypes.n_variants // KINSHIP_VARIANTS))).take_samples(group)
    start, spans = partial(np.zeros, (2, len(group), len(group))), engine.spans(few, 2048, 24 * len(group))
    distance, heterozygous = engine.accumulate(few, start, _add_pair_sums, "Looking for relatives", spans)
    informative = np.minimum(heterozygous, heterozygous.T)
    kinship = 0.5 - distance / np.maximum(4 * informative, 1)
    np.fill_diagonal(kinship, 0)
    return np.where((kinship > SECOND_DEGREE) & (kinship * np.sqrt(informative) > 2), kinship, 0)


def _add_pair_sums(block: Block, total: Floats) -> None:
    copies = unpack(block)
    called, heterozygous = (copies >= 0).astype(np.float32), (copies == 1).astype(np.float32)
    centred = (copies - 1) * called
    heterozygous_where_called = heterozygous.T @ called
    homozygous_where_called = called.T @ called - heterozygous_where_called
    total[0] += homozygous_where_called + homozygous_where_called.T - 2 * centred.T @ centred
    total[1] += heterozygous_where_called
