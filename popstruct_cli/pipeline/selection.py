"""Which samples and variants `run` fits on, as the options and the data decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Mask, Table
from popstruct_cli.core.choices import RUN_MAF
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import keep_in_turn
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.diagnostics.findings import Finding, merged, outside, regions_table
from popstruct_cli.methods.factors.fit import Factors, fit_factors
from popstruct_cli.methods.factors.whitened import PairValues, Whitened
from popstruct_cli.methods.genome.chromosomes import for_analysis
from popstruct_cli.methods.kinship.adjusted import AdjustedPairs
from popstruct_cli.methods.kinship.relatives import (
    HIGHEST_KINSHIP,
    MIN_POPULATION,
    above_cutoff,
    unrelated_by_king,
    with_implied_links,
)
from popstruct_cli.methods.ld.pruning import PruneSettings, unlinked_variants
from popstruct_cli.methods.pca.components import covariance_of
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.pca.outliers import Outlier, without_outliers
from popstruct_cli.methods.pca.standardise import CONSTANT
from popstruct_cli.methods.qc.call_rate import informative_limit
from popstruct_cli.methods.qc.filters import FilterSettings, filter_by_calls, filter_sites_and_samples
from popstruct_cli.methods.qc.founders import founders_suffice
from popstruct_cli.methods.qc.uncalled import have_enough_calls, uncalled
from popstruct_cli.pipeline.pca import PcaSettings
from popstruct_cli.pipeline.settle import settle
from popstruct_cli.pipeline.survey import Survey, survey, survey_bytes

RELATED, DISTANTLY_RELATED = "close kin of another sample", "distant kin who would make a PC"
CONTAMINATED, FEW_CALLS = "contaminated", "too few calls"
LINKED_ELSEWHERE = "in LD with a variant outside its window"
NOT_ANCESTRY, PARALOGUE = "part of an axis that is not ancestry", "too many heterozygotes, as at a paralogue"


@dataclass(frozen=True)
class SelectionSettings:
    filters: FilterSettings
    """Without a limit on variants' missing calls, the data give one."""
    king_cutoff: float | None
    """None leaves the relatives to kinship net of ancestry."""
    pruning: PruneSettings | None
    leave_out: bool
    """Whether the variants and samples that make artefacts are left out."""
    pca: PcaSettings
    alpha: float
    seed: int


@dataclass(frozen=True)
class Selection:
    filters: FilterSettings
    """As they were applied."""
    survey: Survey
    pruning: tuple[Variants, Mask] | None
    """The variants that pruning saw, and which it kept."""
    findings: list[Finding]
    regions: Table
    outliers: list[Outlier]
    factors: Factors
    distant: PairValues
    """The links, among the survey's rows, for which distant kin were set aside."""

    @property
    def surveyed(self) -> Samples:
        """Those that passed the filters. The survey's rows are theirs."""
        return self.survey.genotypes.samples

    @cached_property
    def relatives(self) -> AdjustedPairs:
        """The pairs that are clearly related, and all others that had a part in setting a sample aside."""
        seen, n_samples = self.survey, len(self.surveyed)
        pairs = seen.estimate(seen.links.related.joined(self.distant)) if len(self.distant) else seen.pairs
        acted_on = np.isin(pairs.first * n_samples + pairs.second, self.distant.first * n_samples + self.distant.second)
        return pairs.take(pairs.related | acted_on)


def filter_and_survey(
    offered: Genotypes,
    filters: FilterSettings,
    engine: Engine,
    seed: int,
    leave_out: bool,
    least_kinship: float | None = np.inf,
) -> tuple[FilterSettings, Genotypes, Survey]:
    filters, autosomal, everything = passing_filters(offered, filters, engine, seed)
    return filters, autosomal, survey(autosomal, everything, engine, seed, leave_out, least_kinship)


def passing_filters(
    offered: Genotypes, filters: FilterSettings, engine: Engine, seed: int
) -> tuple[FilterSettings, Genotypes, Genotypes]:
    """The filters, and the samples that pass: at the autosomal variants that do, and at all.

    A sample without calls stays, and has no say.
    """
    if offered.kind:  # which are slow to decode
        offered = engine.hold(offered)
    if (empty := uncalled(offered, engine)).all():
        raise PopstructError("every call is missing")
    mind_drops_them = filters.mind is not None and filters.mind < 1
    called = offered if mind_drops_them else offered.take_samples(~empty)
    filtered = filter_sites_and_samples(called, filters, engine, seed)
    if filters.geno is None:
        filters = replace(filters, geno=informative_limit(filtered, engine))
    filtered = filter_by_calls(filtered, filters, engine)
    everything = offered.take_samples(offered.samples.among(filtered.samples) | (empty & (not mind_drops_them)))
    return filters, everything.on_variants_of(for_analysis(filtered, engine)), everything


def survey_by_default(genotypes: Genotypes, engine: Engine, seed: int, least_kinship: float = np.inf) -> Survey:
    """As `run` makes it with no options, for the commands that tell of samples."""
    engine.resources.plan(survey_bytes(genotypes, engine), f"examining {genotypes.shape_text}")
    filters = FilterSettings(maf=RUN_MAF, nonfounders=not founders_suffice(genotypes.samples))
    return filter_and_survey(genotypes, filters, engine.hushed(), seed, True, least_kinship)[2]


def select(
    offered: Genotypes, settings: SelectionSettings, engine: Engine, plan: Callable[[Genotypes], None]
) -> Selection:
    """`plan` is shown what is left to fit on, before the fit."""
    journal, hushed = engine.journal, engine.hushed()
    least_kinship = None if (settings.king_cutoff or 0) >= HIGHEST_KINSHIP else np.inf
    filters, autosomal, seen = filter_and_survey(
        offered, settings.filters, engine, settings.seed, settings.leave_out, least_kinship
    )
    candidates = _without_relatives(autosomal, seen, settings, engine)
    candidates = candidates.take_variants(~seen.paralogues & outside(seen.findings, autosomal.variants))
    pruning = None
    if settings.pruning:
        strong = seen.scores[autosomal.samples.rows_of(candidates.samples.index), : seen.n_strong]
        kept = unlinked_variants(candidates, settings.pruning, hushed, settings.filters.nonfounders, strong)
        pruning = candidates.variants, kept
        candidates = hushed.journal.keep_variants(candidates, kept, settings.pruning.reason)
    plan(candidates)
    candidates = engine.hold(candidates)
    candidates = journal.set_aside(candidates, have_enough_calls(candidates, engine), FEW_CALLS)

    def fit(genotypes: Genotypes) -> Factors:
        return fit_factors(Whitened.start(_covariance(genotypes, settings, hushed)), settings.alpha)

    links = with_implied_links(seen.links.related, autosomal.n_samples).renumbered(autosomal.samples.index)
    prune = settings.pruning is not None and settings.pruning.r2 is None
    state = settle(candidates, fit, settings.leave_out, prune, links if settings.king_cutoff is None else None)
    factors, findings = state.factors, merged([*seen.findings, *state.findings])
    settled, distant = factors.covariance.data.genotypes, state.distant.among(autosomal.samples)
    journal.set_aside(candidates, candidates.samples.among(settled.samples), DISTANTLY_RELATED)
    # Recorded once, after the last round. A region is the reason for all its variants, whichever step took them first.
    variants = autosomal.variants
    choices = {NOT_ANCESTRY: outside(findings, variants), PARALOGUE: ~seen.paralogues}
    if pruning and settings.pruning:
        choices[settings.pruning.reason] = variants.among(pruning[0].take(pruning[1]))
        choices[LINKED_ELSEWHERE] = ~np.isin(variants.index, state.linked)
        pruning = pruning[0], pruning[1] & ~np.isin(pruning[0].index, state.linked)
    keep_in_turn(autosomal, choices | {CONSTANT: variants.among(settled.variants)}, journal.keep_variants)
    outliers: list[Outlier] = []
    if rule := settings.pca.outliers:
        del factors, state  # two matrices may not fit
        covariance, outliers = without_outliers(settled, lambda each: _covariance(each, settings, engine), rule)
        factors = fit_factors(Whitened.start(covariance), settings.alpha)
    regions = regions_table(findings, autosomal.variants)
    return Selection(filters, seen, pruning, findings, regions, outliers, factors, distant)


def _covariance(genotypes: Genotypes, settings: SelectionSettings, engine: Engine) -> Covariance:
    return covariance_of(genotypes, engine, settings.pca.scale, settings.pca.solver, settings.seed, for_factors=True)


def _without_relatives(genotypes: Genotypes, seen: Survey, settings: SelectionSettings, engine: Engine) -> Genotypes:
    """And without the samples that are unfit for other reasons."""
    unfit = {FEW_CALLS: seen.call_rate == 0, CONTAMINATED: seen.checks.flags["contaminated"] & settings.leave_out}
    sound = ~np.any(list(unfit.values()), axis=0)
    if (cutoff := settings.king_cutoff) is None:
        reason, unrelated = RELATED, seen.unrelated
    else:
        reason, unrelated = above_cutoff(cutoff), sound.copy()
        unrelated[sound] = unrelated_by_king(genotypes.take_samples(sound), cutoff, engine)
    if (n_left := int((sound & unrelated).sum())) < max(sound.sum() / 2, min(sound.sum(), MIN_POPULATION)):
        outcome = (
            f"only {counted(n_left, 'sample')} of {sound.sum():,} can be fitted, as the others are their relatives; "
            "`--king-cutoff off` fits them all"
        )
        if n_left >= MIN_POPULATION:
            engine.journal.warn(outcome)
        elif cutoff is not None:
            raise PopstructError(outcome)
        else:
            engine.journal.warn("nearly all samples are relatives, so all are fitted and the PCs may follow families")
            unrelated = sound
    choices = {why: ~which for why, which in unfit.items()} | {reason: unrelated}
    return keep_in_turn(genotypes, choices, engine.journal.set_aside)
