"""The first look at a cohort: a rough fit of every sample on a draw of the variants, before pruning.

It finds the relatives and the bad samples, the regions that pruning would hide, and the axes that it must allow for.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from popstruct_cli.core.arrays import Floats, Mask
from popstruct_cli.core.choices import SECOND_DEGREE, THIRD_DEGREE
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.diagnostics.artefacts import BEFORE_PRUNING
from popstruct_cli.methods.diagnostics.findings import Finding, findings_in, outside
from popstruct_cli.methods.factors.fit import FIRST_COUNT, Factors
from popstruct_cli.methods.factors.whitened import PairValues
from popstruct_cli.methods.kinship.adjusted import AdjustedPairs, adjusted_kinship, rough_pairs
from popstruct_cli.methods.kinship.king import kinship_bytes, pairs_above
from popstruct_cli.methods.kinship.relatives import unrelated_first, with_a_place_for_each_axis
from popstruct_cli.methods.kinship.residual import Links, fit_with_relatives, tile_bytes
from popstruct_cli.methods.pca.components import covariance_of, pca_bytes
from popstruct_cli.methods.qc.drawn import draw_variants
from popstruct_cli.methods.qc.paralogues import PARALOGUE_BYTES, paralogous
from popstruct_cli.methods.qc.rounding import CertainPart
from popstruct_cli.methods.qc.samples import SampleChecks, check_samples
from popstruct_cli.methods.qc.uncalled import have_enough_calls

SURVEYED_VARIANTS = 20_000
"""Kinship then has a standard error of 0.004."""
MAX_ROUNDS = 3
ALWAYS_SEARCHED = 4096
"""The pairs of so many samples take about a second."""
HARMLESS_PARALOGUES = 0.005
"""With a smaller share, the fit is not repeated for their sake."""
STRONG_SHARE = 0.05
"""Of the variance. A weaker axis seldom gives two variants an r² that pruning would see."""


@dataclass(frozen=True)
class Survey:
    """Rows are those of the samples that were surveyed."""

    everything: Genotypes
    """At all of the input's variants."""
    genotypes: Genotypes
    """At the variants that were drawn and found sound."""
    engine: Engine
    call_rate: Floats
    """0 for a sample with too few calls, whose scores are NaN."""
    scores: Floats
    n_strong: int
    drifted: list[Floats]
    """Sets of the axes of populations that must keep a place in the fit."""
    links: Links
    founders: Mask
    """Samples with no link between them, from whom allele frequencies come."""
    paralogues: Mask
    findings: list[Finding]

    @cached_property
    def pairs(self) -> AdjustedPairs:
        """Those that are linked."""
        links = self.links
        if not self.genotypes.kind:
            return self.estimate(links.related)
        pairs, called = links.related, self.certain.samples
        exact = called[pairs.first] & called[pairs.second] & (called & self.founders).any()
        rough = rough_pairs(pairs.first[~exact], pairs.second[~exact], links.kinship[links.linked][~exact])
        return self.estimate(pairs.take(exact)).joined(rough)

    @cached_property
    def certain(self) -> CertainPart:
        return CertainPart.of(self.genotypes, self.engine)

    def estimate(self, pairs: PairValues) -> AdjustedPairs:
        calls, founders = self.certain.calls, self.founders & self.certain.samples
        return adjusted_kinship(calls, self.scores, founders, pairs.first, pairs.second, self.engine)

    @cached_property
    def checks(self) -> SampleChecks:
        twins = self.pairs.take(self.pairs.relationship == "duplicate")
        duplicates = np.isin(np.arange(len(self.scores)), [twins.first, twins.second])
        return check_samples(self.everything, self.genotypes, self.scores, self.founders, self.engine, duplicates)

    @cached_property
    def unrelated(self) -> Mask:
        """No two are closer than the third degree, unless their population would otherwise be lost."""
        pairs, flags = self.pairs, self.checks.flags
        # A mixture is no relative of the samples in it, and they must not lose their place to it.
        mixed = flags["contaminated"][pairs.first] | flags["contaminated"][pairs.second]
        close = pairs.take(pairs.related & (pairs.kinship > SECOND_DEGREE) & ~mixed)
        unrelated = unrelated_first(PairValues(close.first, close.second, close.kinship), self.call_rate)
        for axes in self.drifted:
            unrelated = with_a_place_for_each_axis(unrelated, ~flags["duplicate"], axes)
        return unrelated


def survey_bytes(genotypes: Genotypes, engine: Engine) -> int:
    drawn = genotypes.take_variants(slice(SURVEYED_VARIANTS))
    fit = pca_bytes(drawn, FIRST_COUNT, engine) + tile_bytes(genotypes.n_samples, engine)
    return max(kinship_bytes(drawn, engine), fit) + PARALOGUE_BYTES * genotypes.n_variants


def survey(
    genotypes: Genotypes,
    everything: Genotypes,
    engine: Engine,
    seed: int,
    leave_out: bool = True,
    least_kinship: float | None = np.inf,
) -> Survey:
    """Without `leave_out`, every variant counts as ancestry. Pairs that may reach `least_kinship` are followed.

    With None, relatives do not matter, and the pairs of a large cohort are not searched.
    """
    engine = engine.hushed()
    paralogues = paralogous(genotypes, engine) & leave_out
    drawn = engine.hold(draw_variants(genotypes, SURVEYED_VARIANTS))
    sound = ~paralogues[genotypes.variants.rows_of(drawn.variants.index)]
    rows = np.flatnonzero(have_enough_calls(drawn, engine))
    factors, links, drifted, findings = _fit(drawn.take_samples(rows), sound, engine, seed, leave_out, least_kinship)
    whitened, scores = factors.whitened, links.scores
    variances = np.average(scores**2, axis=0, weights=1 / whitened.level)
    total = variances.sum() + np.median(whitened.noise / whitened.calls.noise_factor)

    def for_everybody(values: Floats, absent: float) -> Floats:
        filled = np.full((genotypes.n_samples, *values.shape[1:]), absent)
        filled[rows] = values
        return filled

    return Survey(
        everything,
        drawn.take_variants(sound & outside(findings, drawn.variants)),
        engine,
        for_everybody(whitened.calls.rate, 0.0),
        for_everybody(scores, np.nan),
        int((variances > STRONG_SHARE * total).sum()),
        [for_everybody(axes, 0.0) for axes in drifted],
        replace(links, pairs=links.pairs.renumbered(rows)),
        np.isin(np.arange(genotypes.n_samples), rows[links.founders]),
        paralogues,
        findings,
    )


def _by_king(certain: CertainPart, engine: Engine, seed: int) -> PairValues:
    if not len(rows := np.flatnonzero(certain.samples)):
        return PairValues()
    calls = certain.calls.take_samples(rows)
    return PairValues(*pairs_above(calls, THIRD_DEGREE, engine, seed, proposing=True)).renumbered(rows)


def _fit(
    genotypes: Genotypes, sound: Mask, engine: Engine, seed: int, leave_out: bool, least_kinship: float | None
) -> tuple[Factors, Links, list[Floats], list[Finding]]:
    """The first round has the paralogues in it, since a sex-linked region has too many heterozygotes as well."""
    searched = least_kinship is not None or genotypes.n_samples <= ALWAYS_SEARCHED
    king = _by_king(CertainPart.of(genotypes.take_variants(sound), engine), engine, seed) if searched else PairValues()
    findings, rounds_left = list[Finding](), MAX_ROUNDS
    while True:
        factors, links, drifted = fit_with_relatives(
            covariance_of(genotypes, engine, seed=seed, for_factors=True),
            king,
            np.inf if least_kinship is None else least_kinship,
        )
        found = findings_in(factors, BEFORE_PRUNING) if leave_out else []
        findings, rounds_left = findings + found, rounds_left - 1
        if not (rounds_left and (found or 1 - sound.mean() > HARMLESS_PARALOGUES)):
            return factors, links, drifted, findings
        del factors  # two matrices may not fit
        genotypes = genotypes.take_variants(sound & outside(found, genotypes.variants))
        sound = np.ones(genotypes.n_variants, np.bool_)
