"""Reading the files that the input options name, as one set of genotypes."""

import importlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.journal import Journal
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.assembly import Fileset, Joiner, assemble
from popstruct_cli.formats.genotypes.prefixes import SUFFIXES, paths_of
from popstruct_cli.formats.io.stamps import unchanged

READERS = {
    "--bfile": "plink",
    "--pfile": "pgen",
    "--vcf": "vcf",
    "--eigenstrat": "eigenstrat",
    "--ped": "ped",
    "--tped": "variant_lines",
    "--hapmap": "variant_lines",
    "--bgen": "bgen",
    "--beagle": "beagle",
}
"""Modules with a function `open_fileset`. Only the one in use is imported."""


def input_paths(option: str, value: str, journal: Journal) -> list[str]:
    """The local files of one input, with the file of calls last."""
    return paths_of(value, option, journal) if option in SUFFIXES else [value]


def read_batches(
    option: str, inputs: Sequence[Sequence[str]], engine: Engine, apart: bool, field: str = "auto"
) -> Iterator[Genotypes]:
    """`inputs` are the paths of each. Those of a batch must have the same samples, and their variants are put together.

    If inputs may be `apart`, one that has no sample of the input before it starts a new batch.
    """
    seen: dict[tuple[int, int], str] = {}
    for *_, path in inputs:
        status = os.stat(path)
        if (identity := (status.st_dev, status.st_ino)) in seen:
            raise PopstructError(f"{seen[identity]} and {path} are the same file, whose variants would count twice")
        seen[identity] = path
    open_fileset = importlib.import_module(f"{__package__}.{READERS[option]}").open_fileset
    if option in ("--vcf", "--pfile"):
        open_fileset = partial(open_fileset, field=field)

    def opened(paths: Sequence[str]) -> Fileset:
        with unchanged(paths):
            return cast(Fileset, open_fileset(paths, engine))

    if len(inputs) == 1:
        yield assemble(opened(inputs[0]), engine)
        return
    batch = Joiner(opened(inputs[0]), engine.resources)
    for fileset in map(opened, inputs[1:]):
        if apart and set(fileset.samples.names()).isdisjoint(batch.parts[0].samples.names()):
            yield assemble(batch.fileset(), engine)
            batch = Joiner(fileset, engine.resources)
        else:
            batch.add(fileset)
    yield assemble(batch.fileset(), engine)
