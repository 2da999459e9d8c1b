"""Admixture proportions of targets between source populations, with errors and a test of fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Table
from popstruct_cli.core.errors import PopstructError, UsageError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.group_counts import SampleGroups
from popstruct_cli.kernels.products import padded_width
from popstruct_cli.methods.chromosomes import for_analysis
from popstruct_cli.methods.genome_blocks import contig_bounds, genome_blocks
from popstruct_cli.methods.jackknife import Statistic, jackknife
from popstruct_cli.methods.mixture import CALLS, DIVERSITY, NO_SOURCE, Mixture
from popstruct_cli.methods.populations import labels_of, listed_populations

STANDARD_ERRORS = 3
TOLERATED_MISFIT = 0.1
"""As a share of the F_ST between the closest two sources. No real source is exact, and enough markers show it."""
TOLERATED_OVERSHOOT = 0.05
FLAT = 0.1
"""Sources are collinear if one lies this close to a mixture of the others, in squared distance to the nearest."""
OTHER_COLUMNS = "FID", "IID", "population", "chromosome", "calls", "misfit", "explained"


@dataclass(frozen=True)
class Proportions:
    """A column for each target."""

    shares: Floats
    shares_se: Floats
    misfit: Floats
    misfit_se: Floats
    calls: Indices
    explained: Floats
    """1, 0 or NaN."""


@dataclass(frozen=True)
class Admixture:
    """Sources that have been checked, and their targets."""

    genotypes: Genotypes
    names: list[str]
    mixture: Mixture
    targets: Samples
    bounds: Indices
    least_fst: float
    block_cm: float | None

    def genome_wide(self, engine: Engine) -> Proportions:
        found = self._estimate(self.genotypes, self.bounds, engine, "Estimating ancestry")
        if (unknown := np.isnan(found.shares[0])).all():
            raise PopstructError(f"too few calls tell the sources apart in {self._named(unknown)}")
        if unknown.any():
            engine.journal.warn(f"too few calls tell the sources apart in {self._named(unknown)}, which get NA")
        if (unexplained := found.explained == 0).any():
            engine.journal.warn(
                f"the sources do not explain {self._named(unexplained)}, marked 0 under `explained`. Their "
                "proportions are positions between the sources, not ancestry; a source may be missing"
            )
        return found

    def chromosome_tables(self, engine: Engine) -> Iterator[Table]:
        for start, stop in pairwise(contig_bounds(self.genotypes.variants).tolist()):
            part = self.genotypes.take_variants(slice(start, stop))
            name = part.variants.contig_names[part.variants.contig[0]]
            bounds = genome_blocks(part.variants, Journal(), self.block_cm)
            yield self.table(self._estimate(part, bounds, engine, f"Estimating ancestry on {name}"), name)

    def table(self, found: Proportions, chromosome: str | None = None) -> Table:
        table: dict[str, Array] = self.targets.id_columns | {"population": strings(self.target_labels)}
        if chromosome is not None:
            table["chromosome"] = strings([chromosome] * len(self.targets))
        table |= dict(zip(self.names, found.shares, strict=True))
        table |= {f"{name}_se": se for name, se in zip(self.names, found.shares_se, strict=True)}
        return table | {name: getattr(found, name) for name in ("calls", "misfit", "misfit_se", "explained")}

    @property
    def target_labels(self) -> list[str]:
        labels = self.targets.population
        return [label or "NA" for label in labels] if labels is not None else []

    def _named(self, which: Array) -> str:
        return f"{counted(which.sum(), 'target')} of {len(which):,} ({examples(self.targets.take(which).names())})"

    def _estimate(self, genotypes: Genotypes, bounds: Indices, engine: Engine, label: str) -> Proportions:
        mixture = self.mixture
        width = 8 * padded_width(mixture.n_sums)
        statistic = Statistic(
            mixture.target_sums, mixture.fit, width * len(self.targets), 8 * width + len(self.targets)
        )
        result = jackknife(statistic, genotypes, bounds, engine, label)
        in_file_order = np.argsort(np.concatenate(list(mixture.targets.values())))
        estimate, se = result.estimate[:, in_file_order], result.se[:, in_file_order]
        tolerated = np.maximum(STANDARD_ERRORS * se[:-1], TOLERATED_OVERSHOOT)
        outside = (estimate[:-1] < -tolerated).any(axis=0)
        distant = np.abs(estimate[-1]) > np.maximum(STANDARD_ERRORS * se[-1], TOLERATED_MISFIT * self.least_fst)
        explained = np.where(np.isnan(se[0]), np.nan, ~(outside | distant))
        calls = np.rint(result.sums[CALLS, in_file_order]).astype(np.int64)
        return Proportions(estimate[:-1], se[:-1], estimate[-1], se[-1], calls, explained)


def admixture_of(
    genotypes: Genotypes, engine: Engine, sources: str, targets: str | None = None, block_cm: float | None = None
) -> Admixture:
    """`sources` and `targets` are lists such as CEU,YRI. By default every sample outside the sources is a target."""
    labels = labels_of(genotypes.samples)
    names = listed_populations(sources, labels, "--sources")
    _check_names(names)
    numbers = {name: number for number, name in enumerate(names)}
    source = np.array([numbers.get(label, NO_SOURCE) for label in labels])
    wanted = None if targets is None else set(listed_populations(targets, labels, "--targets"))
    is_target = source == NO_SOURCE if wanted is None else np.array([label in wanted for label in labels])
    if not is_target.any():
        raise PopstructError("every sample is in a source; name populations with --targets, which may be sources too")
    used = is_target | (source != NO_SOURCE)
    genotypes = for_analysis(engine.journal.keep_samples(genotypes, used, "not in --sources or --targets"), engine)
    source, is_target = source[used], is_target[used]
    members = {each: np.flatnonzero(is_target & (source == each)) for each in np.unique(source[is_target]).tolist()}
    mixture = Mixture(SampleGroups.of(source, len(names)), members)
    for number, size in enumerate(mixture.sources.sizes):
        if size < 2 + (number in members):
            raise PopstructError(
                f"source {names[number]} has {counted(size, 'sample')}; a source needs 2, or 3 if it is also a "
                "target, to tell its allele frequencies from sampling noise"
            )
    bounds = genome_blocks(genotypes.variants, engine.journal, block_cm)
    least_fst = _check_sources(mixture, names, genotypes, bounds, engine)
    return Admixture(genotypes, names, mixture, genotypes.samples.take(is_target), bounds, least_fst, block_cm)


def _check_names(names: list[str]) -> None:
    if len(names) < 2:
        raise UsageError("--sources needs two or more populations, such as CEU,YRI")
    taken = {*OTHER_COLUMNS, *(f"{name}_se" for name in (*names, "misfit"))}
    if clashes := taken.intersection(names):
        raise PopstructError(f"source {min(clashes)} has the name of another column of the table; rename it in --pops")


def _check_sources(mixture: Mixture, names: list[str], genotypes: Genotypes, bounds: Indices, engine: Engine) -> float:
    """Refuse sources that do not span one dimension fewer than their number. Returns the least F_ST between two."""
    statistic = Statistic(mixture.source_sums, partial(_least_extent, mixture), 8 * mixture.n_sums, 64 * mixture.n_sums)
    result = jackknife(statistic, genotypes, bounds, engine, "Comparing the sources")
    if not result.sums[CALLS]:
        raise PopstructError(f"no variant has two calls in each of the sources {', '.join(names)}")
    among = mixture.differences(result.sums)
    apart = among - np.add.outer(among.diagonal(), among.diagonal()) / 2
    pairs = np.triu_indices(len(names), 1)
    closest = np.argmin(apart[pairs])
    weights = _shape(among)[1][:, 0]
    inner = int(np.argmax(np.abs(weights)))
    weights /= -weights[inner]
    off_the_rest = weights @ apart @ weights / -2
    unproven = result.estimate <= np.fmax(STANDARD_ERRORS * result.se, 0)
    if unproven or off_the_rest < FLAT * np.delete(apart[inner], inner).min():
        raise PopstructError(_collinearity(names, weights, inner, int(result.sums[CALLS])))
    return float(apart[pairs][closest] / (among[pairs][closest] + result.sums[DIVERSITY]))


def _shape(among: Floats) -> tuple[Floats, Floats]:
    """The squared extent of the sources along each of their PCs, least first, and the contrasts that those are."""
    contrasts = np.linalg.qr(np.eye(len(among))[:, 1:] - 1 / len(among))[0]
    extents, axes = np.linalg.eigh(contrasts.T @ among @ contrasts / -2)
    return extents, contrasts @ axes


def _least_extent(mixture: Mixture, sums: Floats) -> Floats:
    return _shape(mixture.differences(sums))[0][0] / max(sums[CALLS], 1)


def _collinearity(names: list[str], weights: Floats, inner: int, n_variants: int) -> str:
    parts = [other for other in np.argsort(-weights) if other != inner and abs(weights[other]) > 0.03]
    if len(parts) == 1:
        return (
            f"the sources are collinear: {counted(n_variants, 'variant')} cannot tell {names[inner]} from "
            f"{names[parts[0]]}; drop one of them from --sources, or give both one label"
        )
    mix = " + ".join(f"{weights[other]:.2f} {names[other]}" for other in parts).replace("+ -", "- ")
    return (
        f"the sources are collinear: {names[inner]} can hardly be told from the mixture {mix}, so the proportions "
        f"have no single answer; drop {names[inner]} from --sources"
    )
