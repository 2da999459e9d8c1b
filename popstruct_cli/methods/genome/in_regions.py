"""Which variants lie in a list of regions."""

import re

import numpy as np

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.regions import Regions
from popstruct_cli.core.rows import PART
from popstruct_cli.core.variants import AFTER_AUTOSOMES, HUMAN_AUTOSOMES, Variants, contig_key
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.genome.chromosomes import contig_roles

USUAL_NAME = re.compile("[0-9]+|X|Y|XY|MT")
MAX_MEGABASES = 1000
"""Above the longest chromosome of wheat, which has about 850."""


def in_regions(genotypes: Genotypes, regions: Regions, engine: Engine) -> Mask:
    """Which variants lie in any of the regions, which may overlap and come in any order."""
    variants, numbers = genotypes.variants, _contig_numbers(genotypes)
    keys = {name: contig_key(name) for name in dict.fromkeys(region.contig for region in regions.members)}
    known = [(numbers[keys[name]], first, last) for name, first, last in regions.members if keys[name] in numbers]
    if absent := [name for name, key in keys.items() if key not in numbers]:
        # One chromosome's file lacks the others as a matter of course; an odd name is more likely a mistake.
        usual = known and all(USUAL_NAME.fullmatch(keys[name]) for name in absent)
        (engine.journal.note if usual else engine.journal.warn)(
            f"{regions.name} has {counted(len(regions.members) - len(known), 'region')} on chromosomes that the "
            f"genotypes lack ({examples(absent)}); theirs are {examples(variants.contig_names)}"
        )
    contig, first, last = np.array(known, np.int64).reshape(-1, 3).T
    # On one axis, with the contigs end to end, a variant is inside if more regions have begun than have ended.
    length = max(int(part.position.max()) for part in variants.parts(PART)) + 2
    begins, ends = (np.sort(contig * length + np.minimum(edge, length - 1)) for edge in (first, last))
    # Each region as it is given, and as it would be in megabases.
    units = np.array([[1], [10**6]])
    low, high = (contig * length + np.minimum(edge, length // units + 1) * units for edge in (first, last))
    high, used = np.minimum(high + 1, (contig + 1) * length), np.zeros(low.shape, np.bool_)

    def inside(part: Variants) -> Mask:
        place = part.contig.astype(np.int64) * length + part.position
        ordered = np.sort(place, kind="stable")
        used[np.searchsorted(ordered, low) < np.searchsorted(ordered, high)] = True
        return np.searchsorted(begins, place, side="right") > np.searchsorted(ends, place, side="left")

    found = variants.where(inside, PART)
    if (empty := ~used[0]).any():
        named = [f"{variants.contig_names[known[at][0]]}:{first[at]}-{last[at]}" for at in np.flatnonzero(empty)]
        in_megabases = empty & (last < MAX_MEGABASES) & used[1]
        if empty.all() and last.max() < MAX_MEGABASES and in_megabases.any():
            raise PopstructError(
                f"no variant lies in the regions of {regions.name} ({examples(named)}), which look like megabases; "
                "give them in base pairs"
            )
        (engine.journal.warn if empty.all() or in_megabases.any() else engine.journal.note)(
            f"{regions.name} has {counted(len(named), 'region')} with no variant ({examples(named)}); positions are "
            "base pairs, on the genotypes' build"
        )
    return found


def _contig_numbers(genotypes: Genotypes) -> dict[str, int]:
    """Each contig's index by name. A sex chromosome answers to both its letter and its number."""
    numbers, autosomes = {}, genotypes.karyotype.autosome_count or HUMAN_AUTOSOMES
    for number, role in enumerate(contig_roles(genotypes)):
        if role in AFTER_AUTOSOMES:
            numbers[role] = numbers[str(autosomes + 1 + AFTER_AUTOSOMES.index(role))] = number
    return numbers | {contig_key(name): number for number, name in enumerate(genotypes.variants.contig_names)}
