"""Filters on samples and variants, in plink2's order and with its boundaries."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask
from popstruct_cli.core.errors import UsageError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.regions import Regions
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.genome.chromosomes import has_role
from popstruct_cli.methods.genome.in_regions import in_regions
from popstruct_cli.methods.genome.ploidy import Tally, missing_by_sample
from popstruct_cli.methods.qc.counts import count_variants, in_parts
from popstruct_cli.methods.qc.founders import founders_for_frequencies
from popstruct_cli.methods.qc.hardy_weinberg import in_equilibrium
from popstruct_cli.methods.qc.rounding import as_calls

EPSILON = 2**-44
"""plink2's allowance for rounding, by which a value exactly at a threshold is kept."""


@dataclass(frozen=True)
class FilterSettings:
    """The filters in the order in which they apply. None and False turn one off."""

    autosome: bool = False
    snps_only: bool = False
    exclude_range: Regions | None = None
    thin_count: int | None = None
    founders: bool = False
    mind: float | None = None
    geno: float | None = None
    min_info: float | None = None
    hwe: float | None = None
    maf: float | None = None
    max_maf: float | None = None
    mac: int | None = None
    nonfounders: bool = False
    """Count non-founders too for `hwe`, `maf`, `max_maf` and `mac`."""


def apply_filters(genotypes: Genotypes, settings: FilterSettings, engine: Engine, seed: int) -> Genotypes:
    """Each filter sees what the earlier ones left. The journal records what went."""
    return filter_by_calls(filter_sites_and_samples(genotypes, settings, engine, seed), settings, engine)


def filter_sites_and_samples(genotypes: Genotypes, settings: FilterSettings, engine: Engine, seed: int) -> Genotypes:
    return _filter_samples(_filter_by_site(genotypes, settings, engine, seed), settings, engine)


def _filter_by_site(genotypes: Genotypes, settings: FilterSettings, engine: Engine, seed: int) -> Genotypes:
    journal = engine.journal
    if settings.autosome:
        autosomal = has_role(genotypes, "autosome")
        genotypes = journal.keep_variants(genotypes, autosomal, "not placed on an autosome (--autosome)")
    if settings.snps_only:
        single = genotypes.variants.where(lambda part: (part.allele1.lengths <= 1) & (part.allele2.lengths <= 1))
        genotypes = journal.keep_variants(genotypes, single, "an allele longer than one base (--snps-only)")
    if settings.exclude_range:
        inside = in_regions(genotypes, settings.exclude_range, engine)
        genotypes = journal.keep_variants(genotypes, ~inside, "in a region of --exclude-range")
    if count := settings.thin_count:
        if count > genotypes.n_variants:
            journal.warn(f"--thin-count {count} is more than the {counted(genotypes.n_variants, 'variant')} at hand")
        drawn = np.zeros(genotypes.n_variants, np.bool_)
        drawn[:count] = True
        np.random.default_rng(seed).shuffle(drawn)
        genotypes = journal.keep_variants(genotypes, drawn, f"not drawn by --thin-count {count}")
    return genotypes


def _filter_samples(genotypes: Genotypes, settings: FilterSettings, engine: Engine) -> Genotypes:
    journal = engine.journal
    if settings.founders:
        genotypes = journal.keep_samples(genotypes, genotypes.samples.founders, "a parent is named (--founders)")
    if settings.mind is not None and settings.mind < 1:
        missing, possible = missing_by_sample(genotypes, engine)
        complete = missing <= settings.mind * (1 + EPSILON) * possible
        genotypes = journal.keep_samples(genotypes, complete, f"missing rate above --mind {settings.mind:g}")
    return genotypes


def filter_by_calls(genotypes: Genotypes, settings: FilterSettings, engine: Engine) -> Genotypes:
    """These filters judge each variant by itself, so one count serves all of them, and only the verdict is held."""
    limits = {"--hwe": settings.hwe, "--maf": settings.maf, "--mac": settings.mac}
    on_founders = [name for name, limit in limits.items() if limit] + ["--max-maf"] * (settings.max_maf is not None)
    founders = founders_for_frequencies(genotypes, settings.nonfounders, on_founders[0]) if on_founders else None
    if settings.min_info and not genotypes.kind:
        raise UsageError("--min-info judges dosages or likelihoods, and these are calls; choose others with --field")
    judge = _Judge(
        genotypes, founders, as_calls(founders, engine, "--hwe") if founders and settings.hwe else None, settings
    )
    failed, reasons = np.zeros(genotypes.n_variants, np.uint8), dict[str, Mask]()
    for span in in_parts(genotypes, engine, "Filtering variants"):
        reasons = judge.verdicts(span, engine)
        for number, passed in reversed(list(enumerate(reasons.values(), 1))):
            failed[span] = failed[span] * passed + np.uint8(number) * ~passed
    if 2 * judge.calls_kept < judge.calls:
        engine.journal.warn(
            f"--geno {settings.geno:g} drops {(failed == 1).sum():,} of {counted(len(failed), 'variant')}. If some "
            "samples or a batch lack those calls, drop them with --mind"
        )
    for number, reason in enumerate(reasons, 1):
        keep = failed != number
        genotypes = engine.journal.keep_variants(genotypes, keep, reason)
        failed = failed[keep] if number < len(reasons) and genotypes.n_variants < len(keep) else failed
    return genotypes


@dataclass
class _Judge:
    everybody: Genotypes
    founders: Genotypes | None
    founders_calls: Genotypes | None
    settings: FilterSettings
    calls: int = 0
    calls_kept: int = 0
    """So far, by --geno."""

    def verdicts(self, span: slice, engine: Engine) -> dict[str, Mask]:
        settings, genotypes, verdicts = self.settings, self.everybody.take_variants(span), {}
        tally = Tally.of(self.founders.take_variants(span), engine) if self.founders else None
        if settings.geno is not None and settings.geno < 1:
            everybody = tally if tally and tally.n_samples == genotypes.n_samples else Tally.of(genotypes, engine)
            missing, possible = everybody.missing_calls()
            complete, calls = missing <= settings.geno * (1 + EPSILON) * possible, possible - missing
            verdicts[f"missing rate above --geno {settings.geno:g}"] = complete
            self.calls, self.calls_kept = self.calls + calls.sum(), self.calls_kept + (calls * complete).sum()
        if settings.min_info:
            good = count_variants(genotypes, engine).quality >= settings.min_info
            verdicts[f"r² below --min-info {settings.min_info:g}"] = good
        if tally and settings.hwe and self.founders_calls:
            of_calls = Tally.of(self.founders_calls.take_variants(span), engine) if genotypes.kind else tally
            balanced = in_equilibrium(of_calls.genotype_classes(), settings.hwe, engine)
            verdicts[f"Hardy-Weinberg p-value below --hwe {settings.hwe:g}"] = balanced
        return verdicts | (_judge_frequencies(tally, settings) if tally else {})


def _judge_frequencies(tally: Tally, settings: FilterSettings) -> dict[str, Mask]:
    verdicts = {}
    copies, alleles = tally.allele_counts()
    frequency = _minor_frequency(copies, alleles)
    if settings.maf:
        common = frequency >= settings.maf * (1 - EPSILON)
        verdicts[f"minor allele frequency below --maf {settings.maf:g}"] = common
    if settings.max_maf is not None:
        rare = frequency <= settings.max_maf * (1 + EPSILON)
        verdicts[f"minor allele frequency above --max-maf {settings.max_maf:g}"] = rare
    if settings.mac:
        seen = np.minimum(copies, alleles - copies) >= settings.mac
        verdicts[f"minor allele count below --mac {settings.mac}"] = seen
    return verdicts


def _minor_frequency(copies: Floats, alleles: Floats) -> Floats:
    """One half without calls. The arithmetic is plink2's, since its rounding outweighs EPSILON at tiny thresholds."""
    frequency = (alleles - copies) * (1 / np.maximum(alleles, 1))
    frequency[alleles == 0] = 0.5
    return np.minimum(frequency, 1 - frequency)
