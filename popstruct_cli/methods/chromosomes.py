"""Which chromosomes are autosomes, and choosing chromosomes by name."""

import numpy as np

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.variants import contig_key
from popstruct_cli.engine.passes import Engine

NOT_AUTOSOMES = {"X", "Y", "XY", "MT", "Z", "W", "PAR1", "PAR2"}
HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}


def contig_roles(genotypes: Genotypes, engine: Engine) -> list[str]:
    """For each of `variants.contig_names`: "autosome", "unplaced" (chromosome 0), or X, Y, XY, MT, Z, W, PAR1, PAR2."""
    keys = [HUMAN_CODES.get(key, key) for key in map(contig_key, genotypes.variants.contig_names)]
    return [key if key in NOT_AUTOSOMES else "unplaced" if key == "0" else "autosome" for key in keys]


def has_role(genotypes: Genotypes, engine: Engine, *roles: str) -> Mask:
    """Which variants lie on a contig with one of these roles."""
    return np.array([role in roles for role in contig_roles(genotypes, engine)])[genotypes.variants.contig]


def for_analysis(genotypes: Genotypes, engine: Engine) -> Genotypes:
    """Leave out sex chromosomes and mitochondria, unless the user wants them."""
    if genotypes.karyotype.analyse_all:
        return genotypes
    autosomal = has_role(genotypes, engine, "autosome", "unplaced")
    return engine.journal.keep_variants(genotypes, autosomal, "not on an autosome (--all-chromosomes keeps them)")


def on_chromosomes(genotypes: Genotypes, choice: str) -> Mask:
    """Which variants lie on the chromosomes of a list such as 1,3-9,X."""
    wanted = set()
    for item in choice.split(","):
        first, _, last = item.partition("-")
        wanted |= set(map(str, range(int(first), int(last) + 1))) if last.isdecimal() else {contig_key(item)}
    return np.array([contig_key(name) in wanted for name in genotypes.variants.contig_names])[genotypes.variants.contig]
