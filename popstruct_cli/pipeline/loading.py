"""From the inputs that a user named to labelled and selected genotypes."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from popstruct_cli.core.calls import in_files
from popstruct_cli.core.errors import UsageError
from popstruct_cli.core.genotypes import Genotypes, Karyotype
from popstruct_cli.core.journal import Journal, keep_in_turn
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.inputs import input_paths, read_batches
from popstruct_cli.formats.lists.id_lists import default_populations, read_sample_list, with_labels_and_traits
from popstruct_cli.formats.lists.variant_lists import read_variant_list
from popstruct_cli.methods.genome.chromosomes import on_chromosomes, settle_karyotype

SAMPLE_BYTES = 500
"""Six Python strings, and the columns of a few selections."""
LIST_GROWTH = 5
"""What a list of variants takes while it is looked up, over the size of its file, as measured."""
INPUT_VARIANT_BYTES = 2
"""The `RowSet`s of a few selections, and of what they left out."""


def open_batches(
    inputs: list[tuple[str, str]] | bytes,
    reads: Callable[[str], str],
    engine: Engine,
    apart: bool,
    field: str = "auto",
    sample_file: str | None = None,
) -> Iterator[Genotypes]:
    """`inputs` are options with their values, or the first bytes of standard input. `reads` is told of each file."""
    if isinstance(inputs, bytes):
        from popstruct_cli.formats.genotypes.stream import read_stream

        batches = iter([read_stream(inputs, sys.stdin.buffer, engine, field)])
    else:
        paths = [
            [reads(path) for path in (sample_file, *input_paths(*each, engine.journal)) if path] for each in inputs
        ]
        batches = read_batches(inputs[0][0], paths, engine, apart, field)
    for genotypes in batches:
        if engine.cluster and not in_files(genotypes.calls.source):
            raise UsageError(
                "a cluster's workers read a .bed, a .pgen, BGEN or packed EIGENSTRAT by themselves, and cannot read "
                "this input; convert it first with `popstruct filter --out PREFIX`"
            )
        yield in_ledger(genotypes, engine)


def in_ledger(genotypes: Genotypes, engine: Engine) -> Genotypes:
    engine.resources.enter(engine, INPUT_VARIANT_BYTES * genotypes.n_variants + SAMPLE_BYTES * genotypes.n_samples)
    return genotypes


@dataclass(frozen=True)
class Selection:
    """Every list is matched with the whole input, so that what another option drops is not called unknown."""

    pops: Sequence[str]
    keep: str | None
    remove: str | None
    extract: str | None
    exclude: str | None
    chromosomes: str | None
    autosome_count: int | None
    all_chromosomes: bool
    fids_are_labels: bool
    """An .ind has no families, and a user's table need not repeat its labels."""
    pops_column: str | None

    def apply(self, genotypes: Genotypes, engine: Engine) -> Genotypes:
        return self.samples(self.variants(genotypes, engine), engine.journal)

    def variants(self, genotypes: Genotypes, engine: Engine) -> Genotypes:
        karyotype = Karyotype(self.autosome_count or genotypes.karyotype.autosome_count, self.all_chromosomes)
        genotypes = replace(genotypes, karyotype=karyotype)
        journal, choices = engine.journal, {}
        if self.chromosomes is not None:
            choices["outside --chr"] = on_chromosomes(genotypes, self.chromosomes)
        for path in filter(None, (self.extract, self.exclude)):
            engine.resources.require(LIST_GROWTH * os.path.getsize(path), f"reading {path}")
        if self.extract is not None:
            choices["not in --extract"] = read_variant_list(self.extract, genotypes.variants, journal)
        if self.exclude is not None:
            choices["in --exclude"] = ~read_variant_list(self.exclude, genotypes.variants, journal)
        genotypes = settle_karyotype(genotypes, engine, reduce(np.logical_and, choices.values()) if choices else None)
        return keep_in_turn(genotypes, choices, journal.keep_variants)

    def samples(self, genotypes: Genotypes, journal: Journal) -> Genotypes:
        samples, choices = genotypes.samples, {}
        known = replace(samples, fid=samples.iid) if self.fids_are_labels else samples
        if not self.pops:
            samples = replace(samples, population=default_populations(samples))
        else:
            samples = replace(with_labels_and_traits(self.pops, known, journal, self.pops_column), fid=samples.fid)
        if self.keep is not None:
            choices["not in --keep"] = read_sample_list(self.keep, known, journal)
        if self.remove is not None:
            choices["in --remove"] = ~read_sample_list(self.remove, known, journal)
        return keep_in_turn(replace(genotypes, samples=samples), choices, journal.keep_samples)
