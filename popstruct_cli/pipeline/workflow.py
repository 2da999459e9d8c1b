"""The whole workflow: filter, set relatives aside, prune, PCA, the tests and the diagnostics."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Mask, Table
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Removal
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.chromosomes import for_analysis
from popstruct_cli.methods.diagnostics import Diagnostics, diagnose
from popstruct_cli.methods.filters import FilterSettings, apply_filters
from popstruct_cli.methods.pca import principal_components, require_room
from popstruct_cli.methods.pruning import PruneSettings, unlinked_variants
from popstruct_cli.methods.relatives import unrelated
from popstruct_cli.pipeline.counting import Count, count_pcs
from popstruct_cli.pipeline.pca import FittedPca, PcaSettings, fit_pca

BY_TRUST = "signflip", "map", "tw_shriner", "tw_patterson"


@dataclass(frozen=True)
class WorkflowSettings:
    filters: FilterSettings
    king_cutoff: float | None
    pruning: PruneSettings | None
    pca: PcaSettings
    tests: tuple[str, ...]
    alpha: float
    seed: int


@dataclass(frozen=True)
class Analysis:
    settings: WorkflowSettings
    removals: list[Removal]
    """In order, the selection options' included. Relatives are among them, though they are projected."""
    n_relatives: int
    pruning: tuple[Variants, Mask] | None
    """The variants that pruning saw, and which it kept."""
    fitted: FittedPca
    counts: dict[str, Count]
    diagnostics: Diagnostics
    warnings: list[str]

    @property
    def leading_test(self) -> str | None:
        return _leading(self.counts)

    def summary(self) -> Table:
        return {
            "method": list(self.counts),
            "pcs": [each.count for each in self.counts.values()],
            "settled": [each.settled for each in self.counts.values()],
        }


def _leading(counts: dict[str, Count]) -> str | None:
    return next((test for test in BY_TRUST if test in counts), None)


def analyse(genotypes: Genotypes, settings: WorkflowSettings, engine: Engine, chosen: Mask | None = None) -> Analysis:
    """Samples outside `chosen` have no say in any step, and are projected along with the relatives."""
    journal = engine.journal
    chosen = np.ones(genotypes.n_samples, bool) if chosen is None else chosen
    reference = genotypes.take_samples(chosen)
    require_room(reference, engine, settings.pca.pcs, n_variants=0)
    filtered = reference = apply_filters(reference, settings.filters, engine, settings.seed)
    if (cutoff := settings.king_cutoff) is not None:
        reason = f"kinship with another sample above --king-cutoff {cutoff:g}; left out of the fit, and projected"
        reference = journal.keep_samples(reference, unrelated(reference, cutoff, engine), reason)
    reference, pruning = for_analysis(reference, engine), None
    if settings.pruning:
        kept = unlinked_variants(reference, settings.pruning, engine, settings.filters.nonfounders)
        pruning = reference.variants, kept
        reference = journal.keep_variants(reference, kept, settings.pruning.reason)

    # Each step gave a view of the same calls, so rows and columns identify what is left.
    scored = genotypes.take_samples(~chosen | np.isin(genotypes.calls.columns, filtered.calls.columns))
    scored = scored.take_variants(np.isin(scored.calls.rows, reference.calls.rows))
    in_fit = np.isin(scored.calls.columns, reference.calls.columns)
    fitted = fit_pca(scored, engine, settings.pca, settings.seed, in_fit)

    map_last = sorted(settings.tests, key=lambda test: test == "map")  # MAP frees the basis that the others reuse
    found = {test: count_pcs(test, fitted.covariance, settings.alpha) for test in map_last}
    counts = {test: found[test] for test in settings.tests}
    retained = counts[leading].count if (leading := _leading(counts)) else 0
    examined = fitted.pca
    if retained > len(examined.spectrum) and not fitted.balanced:
        journal.warn(f"{retained} PCs are retained and {len(examined.spectrum)} written; --pcs {retained} writes all")
        examined = principal_components(fitted.covariance, retained)
    diagnostics = diagnose(examined, retained, engine, max((each.count for each in counts.values()), default=0))
    n_relatives = filtered.n_samples - reference.n_samples
    return Analysis(settings, journal.removals, n_relatives, pruning, fitted, counts, diagnostics, journal.warnings)
