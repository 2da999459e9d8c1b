"""The whole workflow: choose what to fit on, count the real PCs, place everybody, and see what drives each PC."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask, Strings, Table
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.samples import Samples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.counting.result import RealPcs
from popstruct_cli.methods.counting.signflip import RealAxes, real_axes
from popstruct_cli.methods.counting.tracy_widom import require_testable
from popstruct_cli.methods.diagnostics.diagnose import Diagnostics, diagnose
from popstruct_cli.methods.factors.weighted_pca import WeightedPca
from popstruct_cli.methods.pca.components import principal_components
from popstruct_cli.methods.projection.relatives import KnownRelatives
from popstruct_cli.methods.qc.heterozygosity import self_kinship
from popstruct_cli.methods.qc.samples import SampleChecks, check_samples
from popstruct_cli.pipeline.counting import count_pcs
from popstruct_cli.pipeline.memory_plan import plan_run
from popstruct_cli.pipeline.pca import FittedPca, PcaSettings, components_of, require_balance
from popstruct_cli.pipeline.selection import Selection, SelectionSettings, select
from popstruct_cli.pipeline.survey import Survey

BY_TRUST = "signflip", "map", "tw_shriner", "tw_patterson"
MIN_AXIS_SHARE = 0.8
"""Of each real PC, in the real axes. With less, unequal noise or missing calls have bent the plain PCs."""


@dataclass(frozen=True)
class WorkflowSettings(SelectionSettings):
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Analysis:
    settings: WorkflowSettings
    journal: Journal
    """Its removals are in order, the selection options' included."""
    selection: Selection
    fitted: FittedPca
    """With the PCs that are written."""
    examined: FittedPca
    """With the real PCs at least."""
    counts: dict[str, RealPcs]
    checks: SampleChecks
    diagnostics: Diagnostics

    @property
    def leading_test(self) -> str | None:
        return _leading(self.counts)

    @property
    def real(self) -> tuple[int, ...]:
        return _real(self.counts)

    def summary(self) -> Table:
        return {
            "method": list(self.counts),
            "pcs": [each.count for each in self.counts.values()],
            "settled": [each.settled for each in self.counts.values()],
        }

    @property
    def with_real_pcs(self) -> FittedPca:
        return self.fitted if max(self.real, default=0) <= len(self.fitted.pca.spectrum) else self.examined

    def covariates(self) -> Table:
        samples, scores = _placed(self.with_real_pcs)
        return samples.id_columns | {f"PC{pc}": scores[:, pc - 1] for pc in self.real if pc <= scores.shape[1]}

    def roles(self, samples: Samples) -> Strings:
        others = np.where(samples.among(_placed(self.fitted)[0]), "projected", "dropped")
        return np.where(samples.among(self.fitted.fitted_samples), "fitted", others).astype(object)


def _leading(counts: dict[str, RealPcs]) -> str | None:
    return next((test for test in BY_TRUST if test in counts), None)


def _real(counts: dict[str, RealPcs]) -> tuple[int, ...]:
    return counts[leading].real if (leading := _leading(counts)) else ()


def _placed(fitted: FittedPca) -> tuple[Samples, Floats]:
    samples, scores = fitted.all_scores()
    return samples.take(placed := ~np.isnan(scores[:, 0])), scores[placed]


def analyse(genotypes: Genotypes, settings: WorkflowSettings, engine: Engine, chosen: Mask | None = None) -> Analysis:
    """Samples outside `chosen` have no say in any step, and are projected."""
    chosen = np.ones(genotypes.n_samples, np.bool_) if chosen is None else chosen
    offered = genotypes.take_samples(chosen)
    plan_run(offered, genotypes.n_samples, settings, engine, final=False)
    selection = select(
        offered, settings, engine, lambda left: plan_run(left, len(chosen), settings, engine, final=True)
    )
    scored = genotypes.take_samples(~chosen | genotypes.samples.among(selection.surveyed))
    covariance, axes = selection.factors.covariance, None
    if settings.tests:
        require_testable(covariance.rank)
        axes = real_axes(selection.factors, settings.alpha, flip="signflip" in settings.tests)
    wanted = axes.pcs_to_search if axes else 0
    examined = _fit(scored, selection, settings.pca, wanted, axes)
    counts = {}
    for test in sorted(settings.tests, key=lambda test: test == "map"):  # MAP frees the basis that the others reuse
        if axes and test == "signflip":
            counts[test] = axes.among(principal_components(covariance, wanted) if examined.balanced else examined.pca)
        else:
            counts[test] = count_pcs(test, covariance, settings.alpha)
    counts, fitted = {test: counts[test] for test in settings.tests}, examined
    if (last := max(_real(counts), default=0)) > len(examined.pca.spectrum):
        fitted = examined = _fit(scored, selection, examined.settings, last, None)
    if (written := settings.pca.pcs) and written < len(examined.pca.spectrum):
        fitted = _fit(scored, selection, examined.settings, 0, None)
    checks = selection.survey.checks if chosen.all() else _check_everybody(scored, examined, _real(counts), selection)
    diagnostics = diagnose(examined.pca, _real(counts), axes, checks) if axes else Diagnostics([], None)
    return Analysis(settings, engine.journal, selection, fitted, examined, counts, checks, diagnostics)


def _fit(
    scored: Genotypes, selection: Selection, settings: PcaSettings, least: int, axes: RealAxes | None
) -> FittedPca:
    """At least so many PCs, and by a fit that shows the `axes`."""
    factors, samples = selection.factors, scored.samples
    used = factors.covariance.data.genotypes
    if settings.balance:
        require_balance(used.samples)
    pca, balanced = components_of(factors.covariance, settings, factors, least)
    plain = settings.missing == "auto" and not (balanced or isinstance(pca, WeightedPca))
    if plain and axes and axes.count and axes.shares_of(pca, factors.axes)[: factors.count].min() < MIN_AXIS_SHARE:
        return _fit(scored, selection, replace(settings, missing="model"), least, None)
    chosen = samples.among(used.samples) | np.isin(samples.index, [each.index for each in selection.outliers])
    genotypes = scored.on_variants_of(used)
    known = _known_relatives(selection.survey) if len(samples) == len(selection.surveyed) else None
    return FittedPca(genotypes, chosen, settings, factors.covariance, selection.outliers, pca, balanced, known)


def _known_relatives(survey: Survey) -> KnownRelatives:
    index, pairs = survey.genotypes.samples.index, survey.pairs
    pairs, own = pairs.take(~np.isnan(pairs.kinship)), self_kinship(survey.checks.inbreeding)
    first, second = np.append(index[pairs.first], index), np.append(index[pairs.second], index)
    return KnownRelatives(first, second, np.append(pairs.kinship, own))


def _check_everybody(scored: Genotypes, fitted: FittedPca, real: tuple[int, ...], selection: Selection) -> SampleChecks:
    """The survey saw only the samples that were offered to the fit."""
    (samples, scores), pairs = fitted.all_scores(), selection.survey.pairs
    everything, columns = scored.take_samples(scored.samples.among(samples)), [pc - 1 for pc in real]
    twins = selection.surveyed.index[np.array([pairs.first, pairs.second])[:, pairs.relationship == "duplicate"]]
    return check_samples(
        everything,
        everything.on_variants_of(fitted.genotypes),
        scores[:, columns or slice(1)],
        samples.among(fitted.fitted_samples),
        fitted.covariance.engine,
        np.isin(samples.index, twins),
    )
