"""The four ways of counting PCs, by the names that tables and options use."""

from popstruct_cli.core.choices import DEFAULT_ALPHA, Scale, Solver
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.wording import examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.counting.result import RealPcs
from popstruct_cli.methods.counting.signflip import real_axes
from popstruct_cli.methods.counting.tracy_widom import require_testable, tracy_widom_test
from popstruct_cli.methods.counting.velicer import map_test
from popstruct_cli.methods.diagnostics.findings import Finding
from popstruct_cli.methods.factors.fit import fit_factors
from popstruct_cli.methods.factors.whitened import Whitened
from popstruct_cli.methods.pca.bending import warn_of_bending
from popstruct_cli.methods.pca.components import covariance_of
from popstruct_cli.methods.pca.covariance import Covariance
from popstruct_cli.pipeline.memory_plan import counting_bytes, plan_fit
from popstruct_cli.pipeline.pca import PcaSettings, components_of


def covariance_to_test(
    test: str, genotypes: Genotypes, engine: Engine, scale: Scale, solver: Solver, seed: int
) -> Covariance:
    plan_fit(genotypes, lambda each: counting_bytes(each, engine, [test]), engine, "testing the PCs")
    covariance = covariance_of(genotypes, engine, scale, solver, seed, for_factors=test == "signflip")
    if test != "signflip" and not genotypes.kind:
        warn_of_bending(covariance.data, "`signflip` allows for that")
    return covariance


def signflip_test(covariance: Covariance, alpha: float = DEFAULT_ALPHA) -> RealPcs:
    """Of the PCs that `pca` gives by default."""
    require_testable(covariance.rank)
    axes = real_axes(fit_factors(Whitened.start(covariance), alpha), alpha)
    pca = components_of(covariance, PcaSettings(), axes.factors, axes.pcs_to_search)[0]
    test, journal = axes.among(pca), covariance.engine.journal
    for index, artefact in zip(axes.pcs_of_artefacts(pca), axes.artefacts, strict=True):
        cause = "a bias of the calls" if artefact.is_allele_bias else Finding.of(artefact, axes.factors).describe()
        journal.warn(f"PC{index + 1} is not counted, as it is made by {cause}; `run` allows for that")
    shares = test.table()["axis_share"]
    if apart := [f"PC{pc}" for pc in test.real if shares[pc - 1] < 0.5]:
        journal.note(
            f"The significant axes hold less than half of {examples(apart)}: samples with more noise than others hide "
            "some from PCA, and `pca --missing model` shows them"
        )
    return test


def count_pcs(test: str, covariance: Covariance, alpha: float) -> RealPcs:
    if test == "map":
        return map_test(covariance, thorough=False)
    if test == "signflip":
        return signflip_test(covariance, alpha)
    if test == "tw_shriner":
        return tracy_widom_test(covariance, "shriner", alpha)
    return tracy_widom_test(covariance, "patterson", alpha, thorough=False)
