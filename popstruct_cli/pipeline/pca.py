"""PCA as a step: who is fitted, outliers, balance, the model, and projection of the rest."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask, Table
from popstruct_cli.core.choices import DEFAULT_PCS, Missing, Scale, Solver
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.labels import number_labels
from popstruct_cli.core.model import Model
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.factors.fit import Factors, fit_factors
from popstruct_cli.methods.factors.weighted_pca import WeightedPca, weighted_components
from popstruct_cli.methods.factors.whitened import Whitened
from popstruct_cli.methods.pca.balance import BalancedPca, balanced_components
from popstruct_cli.methods.pca.bending import is_bent, warn_of_bending
from popstruct_cli.methods.pca.components import Pca, covariance_of, principal_components
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.methods.pca.outliers import Outlier, OutlierRule, outlier_table, without_outliers
from popstruct_cli.methods.popgen.populations import labels_of
from popstruct_cli.methods.projection.placement import Projection, model_of, project
from popstruct_cli.methods.projection.relatives import KnownRelatives
from popstruct_cli.methods.projection.sketch import with_sketch
from popstruct_cli.methods.projection.weighted_model import weighted_model
from popstruct_cli.pipeline.memory_plan import fit_bytes, plan_fit


@dataclass(frozen=True)
class PcaSettings:
    pcs: int | None = None
    scale: Scale = "patterson"
    solver: Solver = "auto"
    balance: bool = False
    missing: Missing = "auto"
    outliers: OutlierRule | None = None
    correct_shrinkage: bool = True
    needs_model: bool = False
    needs_projection: bool = True
    """Whether they will be asked for, so that the fit must leave room for them."""


@dataclass
class FittedPca:
    """The model and the projection are made when they are first asked for."""

    genotypes: Genotypes
    chosen: Mask
    """The samples that were offered to the fit. The others are projected."""
    settings: PcaSettings
    covariance: Covariance
    """Of the fitted samples, unweighted: what the tests work on."""
    outliers: list[Outlier]
    pca: Pca
    balanced: BalancedPca | None
    known: KnownRelatives | None = None
    """Without it, relatives are found as `project` finds them."""

    @property
    def fitted_samples(self) -> Samples:
        return self.pca.data.genotypes.samples

    @cached_property
    def model(self) -> Model:
        if isinstance(self.pca, WeightedPca):
            model = weighted_model(self.pca)
        else:
            model = self.balanced.model() if self.balanced else model_of(self.pca)
        needs_sketch = self.settings.needs_model or (self.settings.correct_shrinkage and self.known is None)
        return with_sketch(model, self.pca.data) if needs_sketch else model

    @cached_property
    def projection(self) -> Projection | None:
        if self.chosen.all():
            return None
        others = self.genotypes.take_samples(~self.chosen).on_variants_of(self.pca.data.genotypes)
        engine = self.covariance.engine
        return project(self.model, self.model.sites, others, engine, self.settings.correct_shrinkage, self.known)

    def all_scores(self) -> tuple[Samples, Floats]:
        """Fitted and projected samples in the input's order, without the outliers."""
        samples, scores = self.genotypes.samples, np.empty((len(self.chosen), len(self.pca.spectrum)))
        scores[samples.rows_of(self.fitted_samples.index)] = self.pca.vectors
        if self.projection:
            scores[~self.chosen] = self.projection.scores
        present = ~self.chosen | samples.among(self.fitted_samples)
        return samples.take(present), scores[present]

    def outlier_table(self) -> Table:
        return outlier_table(self.outliers, self.genotypes.samples)


def fit_pca(
    genotypes: Genotypes, engine: Engine, settings: PcaSettings, seed: int, chosen: Mask | None = None
) -> FittedPca:
    """Fit on the `chosen` samples, by default all."""
    chosen = np.ones(genotypes.n_samples, bool) if chosen is None else chosen
    offered = genotypes.take_samples(chosen)
    if settings.balance:
        require_balance(offered.samples)
    fit = partial(covariance_of, engine=engine, scale=settings.scale, solver=settings.solver, seed=seed)
    n_others = genotypes.n_samples - offered.n_samples
    projected = n_others if settings.needs_model or (settings.needs_projection and n_others) else None
    plan_fit(offered, lambda each: fit_bytes(each, engine, settings.pcs, projected), engine, "PCA")
    covariance, outliers = (
        without_outliers(offered, fit, settings.outliers) if settings.outliers else (fit(offered), [])
    )
    pca, balanced = components_of(covariance, settings)
    return FittedPca(genotypes, chosen, settings, covariance, outliers, pca, balanced)


def components_of(
    covariance: Covariance, settings: PcaSettings, factors: Factors | None = None, least: int = 0
) -> tuple[Pca, BalancedPca | None]:
    """The PCs that the settings ask for, and at `least` so many. `factors` are fitted here if they are needed."""
    data = covariance.data
    if settings.balance:
        warn_of_bending(data, "project them with --fit")
        balanced = _balanced(covariance, settings.pcs, least)
        return balanced.pca, balanced
    if settings.pcs and settings.pcs > covariance.rank:
        raise PopstructError(
            f"--pcs {settings.pcs} is more than there are: {data.genotypes.shape_text} give at most "
            f"--pcs {covariance.rank}"
        )
    count = min(max(settings.pcs or DEFAULT_PCS, least), covariance.rank)
    if settings.missing == "model" or (settings.missing == "auto" and is_bent(data)):
        causes = (
            "each sample's depth, ploidy and missing data"
            if data.genotypes.kind
            else "missing and pseudo-haploid calls"
        )
        data.engine.journal.note(f"Allowing for {causes} (--missing model)")
        return weighted_components(factors or fit_factors(Whitened.start(covariance)), count), None
    warn_of_bending(data, "`--missing model` allows for that")
    return principal_components(covariance, count), None


def require_balance(samples: Samples) -> None:
    names, numbers = number_labels(labels_of(samples))
    way_out = "leave them out with --remove, or project them with --fit"
    if unlabelled := samples.take(numbers < 0).names():
        raise PopstructError(
            f"--balance needs a population for every sample, and has none for {counted(len(unlabelled), 'sample')} "
            f"({examples(unlabelled)}); label them in --pops, {way_out}"
        )
    if len(names) < 2:
        raise PopstructError(f"--balance needs at least 2 populations, and every sample is in {names[0]}")
    if alone := [names[number] for number in np.flatnonzero(np.bincount(numbers) == 1)]:
        raise PopstructError(
            f"--balance needs at least 2 samples in each population to measure its noise, and has 1 in "
            f"{examples(alone)}; {way_out}"
        )


def _balanced(covariance: Covariance, pcs: int | None, least: int) -> BalancedPca:
    balanced = balanced_components(covariance, min(max(pcs or DEFAULT_PCS, least), covariance.rank))
    if pcs and (found := len(balanced.pca.spectrum)) < pcs:
        raise PopstructError(
            f"--pcs {pcs} is more than there are: with --balance only {counted(found, 'PC')} can rise above sampling "
            f"noise; give at most --pcs {found}"
        )
    return balanced
