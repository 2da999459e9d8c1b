"""Calls from dosages and likelihoods, for the steps that cannot do without.

Whether a cell is certain depends on its genotype: two reads can show a heterozygote, and a homozygote takes four. So
the certain cells of a sample or variant that has many others are no fair share, and would invent contamination and kin.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Array, Bytes, Indices, Mask
from popstruct_cli.core.calls import Block, DerivedCalls, cells_of
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.estimates import (
    CERTAIN_DOSAGE,
    CERTAIN_SHARE,
    NO_DATA,
    POLYPLOID,
    UNCERTAIN,
    Kind,
    copies_by_cell,
)
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.genotype.cell_classes import look_up
from popstruct_cli.methods.qc.counts import MOST_GUESSED, count_variants

MOST_UNCERTAIN = 0.1
"""Of a sample's cells with data. That takes a depth of about 7."""
MIN_VARIANTS, MIN_SAMPLES = 1000, 10
"""For calls to be judged by, unless they are half of all there are."""
CELLS_AT_ONCE = 2**18
NEAREST_FOR_LD = "Pruning measures LD between the nearest calls"
RULES = {
    "dosages": f"are further than {CERTAIN_DOSAGE:g} from a whole number",
    "likelihoods": f"give no genotype {CERTAIN_SHARE:.0%}",
}


@dataclass(frozen=True)
class RoundedCalls(DerivedCalls):
    of_kind: Kind
    certain: bool
    """Whether what is uncertain is missing, and not the nearest call."""
    samples: Mask
    variants: Mask
    """The others of both have no call."""

    def read(self, rows: Indices) -> Bytes:
        table, spans = (
            copies_by_cell(self.of_kind, self.certain),
            even_spans(len(rows), 1 + CELLS_AT_ONCE // self.n_samples),
        )
        parts = (self._cells(rows[span]) for span in spans or [slice(0)])
        return np.concatenate([pack(look_up(table, cells)) for cells in parts])

    def _cells(self, rows: Indices) -> Array:
        return self.source.read(rows).view(np.uint16) * (self.samples & self.variants[rows, None])


def _rounded(
    genotypes: Genotypes, certain: bool, samples: Mask | bool = True, variants: Mask | bool = True
) -> Genotypes:
    if not genotypes.kind:
        return genotypes
    calls, chosen = genotypes.calls, np.zeros(genotypes.calls.source.n_samples, np.bool_)
    rows = np.zeros(calls.source.n_variants, np.bool_)
    chosen[calls.columns], rows[calls.rows] = samples, variants
    return replace(
        genotypes, calls=replace(calls, source=RoundedCalls(calls.source, genotypes.kind, certain, chosen, rows))
    )


def nearest_calls(genotypes: Genotypes) -> Genotypes:
    """For LD: errors of rounding are independent between variants, so they can weaken it and never make it."""
    return _rounded(genotypes, False)


@dataclass(frozen=True)
class Certainty:
    """Counts of each sample's cells."""

    kind: Kind
    with_data: Indices
    uncertain: Indices
    polyploid: Indices
    heterozygous: Indices

    @property
    def doubtful(self) -> Mask:
        return self.uncertain + self.polyploid > MOST_UNCERTAIN * self.with_data

    @property
    def uncallable(self) -> Mask:
        """At any variants. Dosages are uncertain by variant, and likelihoods by sample."""
        return self.doubtful if self.kind == "likelihoods" else self.polyploid > MOST_UNCERTAIN * self.with_data


def count_certainty(genotypes: Genotypes, engine: Engine) -> Certainty:
    kind = genotypes.kind
    assert kind
    start, spans = (
        partial(np.zeros, (4, genotypes.n_samples), np.int64),
        engine.spans(genotypes, None, 10 * genotypes.n_samples),
    )
    no_data, *others = engine.accumulate(genotypes, start, partial(_add_classes, kind), "Judging certainty", spans)
    return Certainty(kind, genotypes.n_variants - no_data, *others)


def _add_classes(kind: Kind, block: Block, total: Indices) -> None:
    copies = look_up(copies_by_cell(kind, True), cells_of(block))
    for counts, code in zip(total, (NO_DATA, UNCERTAIN, POLYPLOID, 1), strict=True):
        counts += (copies == code).view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(copies)))


@dataclass(frozen=True)
class CertainPart:
    """The variants and samples at which nearly every cell is certain."""

    calls: Genotypes
    """Of every sample, though only `samples` have any."""
    samples: Mask

    @classmethod
    def of(cls, genotypes: Genotypes, engine: Engine) -> "CertainPart":
        """Hard calls are certain throughout."""
        if not genotypes.kind:
            return cls(genotypes, np.ones(genotypes.n_samples, np.bool_))
        samples, part = ~count_certainty(genotypes, engine).uncallable, genotypes
        if samples.any() and (variants := count_variants(genotypes.take_samples(samples), engine).classes_known).any():
            part = genotypes.take_variants(variants)
            samples &= ~count_certainty(part, engine).doubtful
        samples &= samples.any() and variants.sum() >= min(MIN_VARIANTS, genotypes.n_variants / 2)
        samples &= samples.sum() >= min(MIN_SAMPLES, genotypes.n_samples / 2)
        return cls(engine.hold(_rounded(part, True, samples)), samples)

    def elsewhere(self, genotypes: Genotypes) -> Genotypes:
        """The same samples' certain calls at other variants."""
        return _rounded(genotypes, True, self.samples)

    def describe(self) -> str:
        n_samples, checks = int(self.samples.sum()), "Heterozygosity, inbreeding, contamination and sex"
        if not n_samples:
            return f"{checks} are not checked, as they need diploid calls that are certain; kinship is approximate"
        return (
            f"{checks} are checked, and kinship is refined, on the calls that are certain: those of {n_samples:,} of "
            f"{len(self.samples):,} samples at {self.calls.n_variants:,} variants"
        )


def as_calls(genotypes: Genotypes, engine: Engine, need: str, every_variant: bool = False) -> Genotypes:
    """The certain calls, with a word on what that loses. `need` names what cannot do without.

    A variant with many uncertain dosages has no call at all, unless `every_variant` is wanted.
    """
    if not (kind := genotypes.kind):
        return genotypes
    found = count_certainty(genotypes, engine)
    if found.uncallable.any():
        fault = "are polyploid" if kind == "dosages" else "have too little depth for unbiased ones"
        raise PopstructError(
            f"{need} needs diploid calls, and {genotypes.samples.described(found.uncallable)} {fault}; leave them out "
            "with --remove. run, pca, the tests, project, admix and scan take them as they are"
        )
    fair = np.ones(genotypes.n_variants, np.bool_) if every_variant else count_variants(genotypes, engine).classes_known
    if not fair.any():
        raise PopstructError(f"{need} needs calls, and every variant has too many uncertain dosages for unbiased ones")
    unfair = f", as do all at the {(~fair).sum():,} variants with over {MOST_GUESSED:.0%} such" * (not fair.all())
    lost = int((found.uncertain + found.polyploid).sum())
    (engine.journal.warn if lost else engine.journal.note)(
        f"{need} needs calls, so the {kind} are rounded; {lost:,} ({lost / max(found.with_data.sum(), 1):.1%}) "
        f"{RULES[kind]}, and count as missing{unfair}"
    )
    return engine.hold(_rounded(genotypes, True, variants=fair))
