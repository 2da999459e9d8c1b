"""Samples to be placed, at the sites of a panel or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Indices, Mask, Strings
from popstruct_cli.core.calls import COPIES_BY_CODE, Block, CallsInMemory, row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.model import Sites
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import decode, pack, select_samples

AS_CALLED, AS_REFERENCE, LISTED_ONLY, TO_BE_TESTED = "missing", "reference", "unknown", "untested"
"""What a sample's absent sites are taken for. In the last case they are filled in, which may yet prove wrong."""
CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Study:
    genotypes: Genotypes
    rows: Indices
    """The panel's row for each variant."""
    swapped: Mask
    """Where the calls count the panel's allele 2."""
    absent: Strings
    """For each sample."""

    @classmethod
    def of(cls, genotypes: Genotypes, rows: Indices, swapped: Mask | None = None) -> "Study":
        swapped = np.zeros(len(rows), np.bool_) if swapped is None else swapped
        return cls(genotypes, rows, swapped, strings([AS_CALLED] * genotypes.n_samples))

    def sites(self, panel: Sites) -> Sites:
        """Row for row, and counting the allele that the calls count."""
        return panel.take(self.rows).counting_allele2(np.flatnonzero(self.swapped))

    def with_samples(self, selected: Genotypes) -> "Study":
        absent = self.absent[self.genotypes.samples.rows_of(selected.samples.index)]
        return replace(self, genotypes=selected, absent=absent)

    def on_panel_rows(self, kept: Indices) -> "Study":
        """For a panel that is cut down to these rows."""
        place = np.full(max(kept.max(), self.rows.max()) + 1, -1)
        place[kept] = np.arange(len(kept))
        shared = place[self.rows] >= 0
        return Study(self.genotypes.take_variants(shared), place[self.rows[shared]], self.swapped[shared], self.absent)


def side_by_side(
    parts: Sequence[Study], rows: Indices, swapped: Mask, panel: Variants, engine: Engine, blank: Mask | None = None
) -> Study:
    """The parts' samples at these rows of the panel, in memory, and counting allele 2 where `swapped`.

    With `blank`, the rows that no part has are homozygous for the other allele, in those samples.
    """
    if kind := next(filter(None, (part.genotypes.kind for part in parts)), None):
        raise PopstructError(f"{kind} cannot be joined with other samples; give them in one file, or by themselves")
    tables = [part.genotypes.samples for part in parts]
    samples = tables[0] if len(parts) == 1 else _joined(tables)
    engine.resources.require(len(rows) * row_bytes(len(samples)), "holding the calls at the reference's variants")
    packed = np.empty((len(rows), row_bytes(len(samples))), np.uint8)
    engine.resources.enter(packed, packed.nbytes)
    edges = np.cumsum([0, *map(len, tables)]).tolist()
    orders = [np.argsort(part.rows) if (np.diff(part.rows) < 0).any() else None for part in parts]
    for span in even_spans(len(rows), max(1, CELLS_AT_ONCE // len(samples))):
        copies = np.full((len(rows[span]), len(samples)), -1, np.int8)
        if blank is not None:
            copies[:, blank] = 0
        for part, order, first, last in zip(parts, orders, edges, edges[1:], strict=False):
            at = np.minimum(np.searchsorted(part.rows, rows[span], sorter=order), len(part.rows) - 1)
            at = at if order is None else order[at]
            if (has := part.rows[at] == rows[span]).any():
                copies[has, first:last] = _copies(part, at[has], swapped[span][has])
        packed[span] = pack(copies)
    variants = panel.take(rows)
    genotypes = Genotypes.of(samples, variants, CallsInMemory(packed, len(samples)))
    genotypes = replace(genotypes, karyotype=parts[0].genotypes.karyotype)
    return Study(genotypes, rows, swapped, np.concatenate([part.absent for part in parts]))


def together(parts: Sequence[Study], panel: Variants, engine: Engine) -> Study:
    """At the rows that any has. Those that lack reference calls choose the counted allele, since they depend on it."""
    if len(parts) == 1:
        return parts[0]
    present, swapped = np.zeros((2, len(panel)), np.bool_)
    for part in sorted(parts, key=lambda part: bool((part.absent != AS_CALLED).any())):
        present[part.rows], swapped[part.rows] = True, part.swapped
    return side_by_side(parts, np.flatnonzero(present), swapped[present], panel, engine)


def _copies(part: Study, at: Indices, swapped: Mask) -> NDArray[np.int8]:
    calls, turned = part.genotypes.calls, part.swapped[at] != swapped
    block = Block(select_samples(calls.source.read(calls.rows[at]), calls.columns), len(calls.columns), 0)
    other_allele = np.where(COPIES_BY_CODE < 0, COPIES_BY_CODE, 2 - COPIES_BY_CODE)
    copies = decode(block, np.where(turned[:, None], other_allele, COPIES_BY_CODE))
    copies[np.ix_(turned, np.isin(part.absent, [LISTED_ONLY, TO_BE_TESTED]))] = -1
    return copies


def _joined(tables: Sequence[Samples]) -> Samples:
    fid, iid, father, mother, sex, phenotype = map(
        np.concatenate, zip(*(each.fam_columns for each in tables), strict=True)
    )
    labels = [strings([""] * len(each)) if each.population is None else each.population for each in tables]
    population = np.concatenate(labels) if any(each.population is not None for each in tables) else None
    return Samples(fid, iid, father, mother, sex, phenotype, population)
