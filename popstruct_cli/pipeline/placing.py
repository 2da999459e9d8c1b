"""The samples on the axes of ancestry, prepared as `run` does, for the commands that build on those axes."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.choices import SECOND_DEGREE
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.wording import first_pcs
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.diagnostics.artefacts import FOR_A_REFIT, find_artefacts
from popstruct_cli.methods.diagnostics.findings import Finding
from popstruct_cli.methods.factors.fit import Factors, fit_factors
from popstruct_cli.methods.factors.weighted_pca import WeightedPca, weighted_components
from popstruct_cli.methods.factors.whitened import Whitened
from popstruct_cli.methods.kinship.relatives import links_that_weigh, pairs_with_an_axis
from popstruct_cli.methods.kinship.residual import links_left
from popstruct_cli.methods.ld.pruning import unlinked_variants
from popstruct_cli.methods.pca.components import covariance_of
from popstruct_cli.methods.pca.places import Places
from popstruct_cli.methods.qc.filters import FilterSettings
from popstruct_cli.methods.qc.paralogues import paralogous
from popstruct_cli.methods.qc.uncalled import have_enough_calls
from popstruct_cli.pipeline.memory_plan import plan_run
from popstruct_cli.pipeline.pca import FittedPca
from popstruct_cli.pipeline.selection import PARALOGUE, passing_filters
from popstruct_cli.pipeline.workflow import WorkflowSettings, analyse


@dataclass(frozen=True)
class Placing:
    passed: Genotypes
    """What the filters left, before anything was pruned or set aside."""
    used: Genotypes
    """What the axes were fitted on."""
    places: Places
    findings: list[Finding]


def place(genotypes: Genotypes, settings: WorkflowSettings, engine: Engine, n_axes: int | None, asked: str) -> Placing:
    """On the real axes, and on `n_axes` at least. `asked` is the option that gave that number, for messages."""
    plan_run(genotypes, genotypes.n_samples, settings, engine, final=False)
    passed = passing_filters(genotypes, settings.filters, engine, settings.seed)[1]
    if n_axes is not None and (factors := _if_prepared(passed, settings, engine)):
        fitted, real, findings = None, first_pcs(factors.count), []
    else:
        no_filters = FilterSettings(geno=1, nonfounders=settings.filters.nonfounders)
        analysis = analyse(passed, replace(settings, filters=no_filters), engine)
        factors, findings = analysis.selection.factors, analysis.selection.findings
        fitted, real = analysis.examined, analysis.real
    covariance, count = factors.covariance, max(n_axes or 1, *real, 1)
    used = covariance.data.genotypes
    if count > covariance.rank:
        raise PopstructError(f"{asked} needs {count:,} PCs, and the {used.shape_text} that are fitted have fewer")
    if not fitted or len(fitted.pca.spectrum) < count:
        pca = weighted_components(factors, count)
        fitted = fitted or FittedPca(used, np.ones(used.n_samples, np.bool_), settings.pca, covariance, [], pca, None)
        fitted = replace(fitted, pca=pca)
    return Placing(passed, used, places_of(fitted, factors, real), findings)


def places_of(fitted: FittedPca, factors: Factors, real: tuple[int, ...]) -> Places:
    pca, (samples, scores) = fitted.pca, fitted.all_scores()
    pcs = (*real, *(pc for pc in first_pcs(len(pca.spectrum)) if pc not in real))
    noise, inside = np.ones(len(samples)), samples.among(fitted.fitted_samples)
    if isinstance(pca, WeightedPca):
        noise[inside] = pca.weight**-0.5
    if projection := fitted.projection:
        rates = np.maximum(projection.calls, 1) / pca.data.shape[1] / factors.whitened.calls.rate.mean()
        noise[samples.rows_of(projection.samples.index)] = rates**-0.5
    columns, placed = np.array(pcs) - 1, ~np.isnan(scores[:, 0])
    values = pca.spectrum.values[columns] * np.mean(1 / factors.whitened.level)
    scores = scores[placed][:, columns]
    return Places(samples.take(placed), inside[placed], scores, pcs, len(real), values, factors.spread, noise[placed])


def _if_prepared(passed: Genotypes, settings: WorkflowSettings, engine: Engine) -> Factors | None:
    """One fit of everybody's hard calls, unless it shows relatives or an artefact. That spares the survey."""
    if passed.kind or settings.king_cutoff is not None or not have_enough_calls(passed, engine).all():
        return None
    hushed, sound = engine.hushed(), ~(paralogous(passed, engine) & settings.leave_out)
    candidates = passed.take_variants(sound)
    if settings.pruning:
        unlinked = unlinked_variants(candidates, settings.pruning, hushed, settings.filters.nonfounders)
        candidates = candidates.take_variants(unlinked)
    factors = fit_factors(
        Whitened.start(covariance_of(candidates, hushed, seed=settings.seed, for_factors=True)), settings.alpha
    )
    if settings.leave_out and find_artefacts(factors, FOR_A_REFIT):
        return None
    links = links_left(factors)  # a stray distant pair is no reason
    if (
        len(pairs_with_an_axis(factors))
        or len(links_that_weigh(links, factors))
        or (links.values > SECOND_DEGREE).any()
    ):
        return None
    left = engine.journal.keep_variants(passed, sound, PARALOGUE)
    if settings.pruning:
        engine.journal.keep_variants(left, unlinked, settings.pruning.reason)
    return factors
