"""The memory of a whole analysis, from what each step says that it needs, so that a refusal comes before the work."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from popstruct_cli.core.choices import DEFAULT_PCS
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.pca.components import pca_bytes
from popstruct_cli.methods.projection.placement import model_bytes, placing_bytes
from popstruct_cli.methods.projection.sketch import sketch_bytes
from popstruct_cli.methods.qc.counts import count_variants
from popstruct_cli.methods.qc.drawn import draw_variants

if TYPE_CHECKING:
    from popstruct_cli.pipeline.workflow import WorkflowSettings

TESTED_PCS = 32
"""The tests are sure of room for so many. With more and a tight cap, a count is given as not settled."""
SURVIVING_VARIANTS = 250_000
"""A larger input is not refused at the start for variants that filters and pruning will most likely drop."""
TESTING_BYTES = 80
"""For each variant, what the model of the cohort and the tests take beside the matrix."""
REPORT_BYTES, REPORT_SAMPLE_BYTES = 36 * 2**20, 320


def expect_fit(engine: Engine) -> None:
    """Call before reading, so that a reader's refusal also covers the plan, whose sizes are not yet known."""
    engine.resources.ledger.growth = 9  # a default run's bytes for a sample or a variant, over a reader's


def fit_bytes(
    genotypes: Genotypes, engine: Engine, pcs: int | None, n_projected: int | None, sketched: bool = True
) -> int:
    """A fit, and unless `n_projected` is None, its model and the scores of so many other samples."""
    n_pcs = min(pcs or DEFAULT_PCS, genotypes.n_samples, genotypes.n_variants)
    fit = pca_bytes(genotypes, n_pcs, engine)
    if n_projected is None:
        return fit
    shape = genotypes.n_samples, genotypes.n_variants
    model = model_bytes(*shape, n_pcs) + sketch_bytes(*shape, engine) * sketched + genotypes.variants.column_bytes
    return fit + model + placing_bytes(n_projected, genotypes.n_samples * sketched, genotypes.n_variants, n_pcs, engine)


def counting_bytes(genotypes: Genotypes, engine: Engine, tests: Sequence[str]) -> int:
    from popstruct_cli.methods.counting.signflip_null import Replicates

    replicates = Replicates.bytes_needed(genotypes.n_samples, engine) * ("signflip" in tests)
    return pca_bytes(genotypes, TESTED_PCS, engine) + TESTING_BYTES * genotypes.n_variants + replicates if tests else 0


def plan_fit(genotypes: Genotypes, needs: Callable[[Genotypes], int], engine: Engine, work: str) -> None:
    """For a fit on the variants that vary. A draw tells how many of a large input do."""
    likely = enough = needs(genotypes)
    if genotypes.n_variants > SURVIVING_VARIANTS and enough > engine.resources.free():
        drawn = draw_variants(genotypes)
        likely -= int((enough - needs(drawn)) * (1 - count_variants(drawn, engine.quiet()).varies.mean()))
    engine.resources.plan(likely, f"{work} of {genotypes.shape_text}", enough)


def plan_run(offered: Genotypes, n_scored: int, settings: "WorkflowSettings", engine: Engine, final: bool) -> None:
    """Before the filters, and with the `final` variants. The amount in a refusal is enough even if none is pruned."""
    resources, needs = engine.resources, partial(_run_bytes, n_scored, settings, engine, final)
    enough = needs(offered, surely=True)
    if final:
        resources.ledger.enough = 0
    elif offered.n_variants > SURVIVING_VARIANTS and enough > resources.free():
        drawn = draw_variants(offered)
        enough -= int(
            (enough - needs(drawn, surely=True)) * _least_rare_share(drawn, settings.filters.maf or 0, engine)
        )
    likely = needs(offered if final else offered.take_variants(slice(SURVIVING_VARIANTS)), surely=False)
    resources.plan(likely, f"the analysis of {offered.shape_text}", enough)


def _least_rare_share(drawn: Genotypes, maf: float, engine: Engine) -> float:
    """Of the variants, that --maf drops: less four standard errors of the draw."""
    counts = count_variants(drawn, engine.quiet())
    share = float(np.mean(np.minimum(counts.copies, 2 * counts.called - counts.copies) < 2 * maf * counts.called))
    return max(share - 4 * math.sqrt(share * (1 - share) / drawn.n_variants), 0)


def _run_bytes(
    n_scored: int, settings: "WorkflowSettings", engine: Engine, final: bool, offered: Genotypes, surely: bool
) -> int:
    from popstruct_cli.methods.diagnostics.artefacts import examining_bytes
    from popstruct_cli.methods.kinship.king import kinship_bytes
    from popstruct_cli.methods.ld.pruning import pruning_bytes
    from popstruct_cli.pipeline.survey import survey_bytes

    pca = settings.pca
    sketched = pca.needs_model or n_scored > offered.n_samples  # else the survey knows everybody's relatives
    fit = fit_bytes(offered, engine, pca.pcs, n_scored if pca.needs_model or pca.needs_projection else None, sketched)
    examining = examining_bytes(offered.n_variants, TESTED_PCS if surely else DEFAULT_PCS)
    examining += fit if surely else fit_bytes(offered, engine, pca.pcs, None)  # as a rule the model comes later
    report = fit + REPORT_BYTES + REPORT_SAMPLE_BYTES * n_scored
    fitting = max(counting_bytes(offered, engine, settings.tests), examining, report)
    if final:
        return fitting
    return max(
        survey_bytes(offered, engine),
        kinship_bytes(offered, engine) * (settings.king_cutoff is not None),
        pruning_bytes(offered, settings.pruning, engine) if settings.pruning else 0,
        fitting,
    )
