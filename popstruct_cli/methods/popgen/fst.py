"""F_ST between every two populations, as a ratio of sums over variants."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask, Table
from popstruct_cli.core.calls import Block
from popstruct_cli.core.choices import FstEstimator
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.labels import number_labels
from popstruct_cli.core.samples import strings
from popstruct_cli.core.wording import counted, examples, span_text
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.group_counts import SampleGroups
from popstruct_cli.methods.genome.chromosomes import for_analysis
from popstruct_cli.methods.genome.genome_blocks import genome_blocks
from popstruct_cli.methods.popgen.jackknife import Jackknifed, Statistic, jackknife
from popstruct_cli.methods.popgen.populations import labels_of
from popstruct_cli.methods.qc.counts import VariantCounts, count_heterozygous, count_missing, count_variants, in_parts
from popstruct_cli.methods.qc.uncalled import refuse_uncalled

TELLING_HETEROZYGOTES = 30
"""A sample that has none where this many are expected is haploid: by Poisson's law, chance is under 1e-13."""


@dataclass(frozen=True)
class PairwiseFst:
    genotypes: Genotypes
    names: list[str]
    result: Jackknifed
    n_blocks: int

    def table(self) -> Table:
        return pair_columns(self.names) | {
            "fst": self.result.estimate,
            "se": self.result.se,
            "fst_jackknife": self.result.debiased,
            "variants": self.result.sums[2].astype(np.int64),
        }

    def describe(self) -> str:
        values = self.result.estimate
        if len(values) == 1:
            error = "" if np.isnan(self.result.se[0]) else f" ± {self.result.se[0]:.2g}"
            return f"between {' and '.join(self.names)} is {values[0]:.4g}{error}"
        span = span_text(f"{np.nanmin(values):.4g}", f"{np.nanmax(values):.4g}")
        return f"among {len(self.names):,} populations is {span}"


def pair_columns(names: list[str]) -> dict[str, np.ndarray]:
    first, second = np.triu_indices(len(names), 1)
    return {"pop1": strings(names)[first], "pop2": strings(names)[second]}


def fst_terms(
    between: Floats, within_first: Floats, within_second: Floats, share: Floats, estimator: FstEstimator
) -> tuple[Floats, Floats]:
    """Numerator and denominator, from mean differences (or coalescence times) between and within two populations.

    Hudson's takes pairs of distinct genomes within a population. Wright's also pairs each genome with itself, and
    weighs the first population by its `share` of the two samples.
    """
    divergence = between - (within_first + within_second) / 2
    if estimator == "hudson":
        return divergence, between
    among = 2 * share * (1 - share) * divergence
    return among, among + share * within_first + (1 - share) * within_second


def pairwise_fst(
    genotypes: Genotypes,
    engine: Engine,
    estimator: FstEstimator = "hudson",
    block_cm: float | None = None,
    ploidy: int | None = None,
) -> PairwiseFst:
    journal = engine.journal
    genotypes = journal.keep_samples(genotypes, labels_of(genotypes.samples) != "", "no population label")
    names, population = number_labels(labels_of(genotypes.samples))
    if len(names) < 2:
        raise PopstructError(f"F_ST needs two populations, and every sample is in {names[0]}; check --pops")
    genotypes = for_analysis(genotypes, engine)
    refuse_uncalled(genotypes, engine)
    polymorphic = np.empty(genotypes.n_variants, np.bool_)
    for span in in_parts(genotypes, engine, "Counting alleles"):
        counts = count_variants(genotypes.take_variants(span), engine)
        polymorphic[span] = (counts.copies > 0) & (counts.copies < 2 * counts.called)
    genotypes = journal.keep_variants(genotypes, polymorphic, "only one allele among these samples")
    haploid = np.full(len(population), ploidy == 1) if ploidy else _haploids(genotypes, engine)
    statistic, pairs = fst_statistic(population, len(names), haploid, estimator), np.triu_indices(len(names), 1)
    bounds = genome_blocks(genotypes.variants, journal, block_cm)
    result = jackknife(statistic, genotypes, bounds, engine, f"Comparing {len(names):,} populations")
    fst = PairwiseFst(genotypes, names, result, len(bounds) - 1)
    if len(unknown := np.flatnonzero(np.isnan(result.estimate))):
        listed = [f"{names[pairs[0][pair]]}–{names[pairs[1][pair]]}" for pair in unknown]
        problem = (
            f"there is no F_ST for {counted(len(listed), 'pair')} ({examples(listed)}): no variant varies within the "
            f"pair and has {'two called alleles' if estimator == 'hudson' else 'a call'} in each population"
        )
        if len(unknown) == len(pairs[0]):
            raise PopstructError(problem)
        journal.warn(problem)
    if fst.n_blocks < 2:
        journal.warn("there are no standard errors, as all variants lie in one block; lower --block-cm")
    return fst


def fst_statistic(
    population: Indices, count: int, haploid: Mask, estimator: FstEstimator, inbred: bool = False
) -> Statistic:
    """`inbred` takes the diversity within a population from pairs of distinct diploid samples, not of genomes."""
    groups = SampleGroups.of(population + count * haploid, count * (2 if haploid.any() else 1))
    pairs, genomes = np.triu_indices(count, 1), np.bincount(population, 2 - haploid, count)
    share = genomes[pairs[0]] / np.maximum(genomes[pairs[0]] + genomes[pairs[1]], 1)
    sums = partial(_sums, groups, count, pairs, share, estimator, inbred)
    return Statistic(sums, _ratio, sums_bytes=16 * count**2, work_bytes=120 * count)


def _haploids(genotypes: Genotypes, engine: Engine) -> Mask:
    """Samples whose two alleles are one, written twice. Counting both would raise F_ST by about 1 / (2 × samples)."""
    haploid = count_heterozygous(genotypes, engine) == 0
    if haploid.any():
        counts = count_variants(genotypes, engine)
        frequency = counts.copies / (2 * counts.called)
        called = genotypes.n_variants - count_missing(genotypes, engine)
        haploid &= called * np.mean(2 * frequency * (1 - frequency)) > TELLING_HETEROZYGOTES
    if haploid.any():
        engine.journal.note(
            f"Counting one allele per call in {counted(haploid.sum(), 'sample')} with no heterozygous call "
            f"({examples(genotypes.samples.take(haploid).names())}); --ploidy 2 counts two"
        )
    return haploid


def _sums(
    groups: SampleGroups,
    n_populations: int,
    pairs: tuple[Indices, ...],
    share: Floats,
    estimator: FstEstimator,
    inbred: bool,
    block: Block,
) -> Floats:
    """Shape (3, pairs): numerator, denominator and variants. A second set of groups holds the haploid samples."""
    counts = VariantCounts(groups.count_codes(block))
    copies, alleles = counts.copies.astype(float), 2.0 * counts.called
    if len(groups.sizes) > n_populations:
        copies, alleles = (each[:, :n_populations] + each[:, n_populations:] / 2 for each in (copies, alleles))
    partners = alleles - (estimator == "hudson") - inbred
    usable = (partners > 0).astype(float)
    frequency = usable * copies / np.maximum(alleles, 1)
    mismatch = frequency.T @ (usable - frequency)
    differences = frequency * (alleles - copies) - (
        usable * counts.heterozygous / np.maximum(alleles, 1) if inbred else 0
    )
    within = (2 * differences / np.maximum(partners, 1)).T @ usable
    mirrored = pairs[::-1]
    terms = fst_terms(mismatch[pairs] + mismatch[mirrored], within[pairs], within[mirrored], share, estimator)
    return np.stack([*terms, (usable.T @ usable)[pairs]])


def _ratio(sums: Floats) -> Floats:
    # Taking a block out of a sum that holds nothing else leaves rounding error, not zero.
    return np.where(sums[1] > 1e-9, sums[0] / sums[1], np.nan)
