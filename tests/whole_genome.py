"""A sequenced cohort, made quickly: python -m tests.whole_genome PREFIX SAMPLES VARIANTS

Three populations on 22 chromosomes. Most variants have one to three carriers, and the others come in runs of LD.
"""

import sys
from pathlib import Path

import numpy as np

from popstruct_cli.core.text import TextColumn
from popstruct_cli.formats.genotypes.plink import BED_MAGIC
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.parse.text import format_integers, join_fields

COMMON_SHARE, LINKED, SPACING, AT_ONCE = 0.15, 8, 140, 2**15
BASES = TextColumn.of("ACGT")


def _common(count, population, random):
    runs = -(-count // LINKED)
    frequency = 0.02 * 45 ** random.random((runs, 1))
    frequency = frequency + np.sqrt(0.05 * frequency * (1 - frequency)) * random.standard_normal((runs, 3))
    limit = (256 * frequency.clip(0, 1)[:, None] * random.uniform(0.7, 1, (runs, LINKED, 1))).astype(np.uint8)
    haplotypes, limit = random.integers(256, size=(2, runs, 1, len(population)), dtype=np.uint8), limit[..., population]
    return (haplotypes < limit).sum(axis=0, dtype=np.int8).reshape(-1, len(population))[:count]


def _copies(count, population, random):
    copies, rows = np.zeros((count, len(population)), np.int8), np.arange(count)
    for code, share in (-1, 0.3), (1, 1), (1, 0.3), (1, 0.1):
        chosen = rows[random.random(count) < share]
        copies[chosen, random.integers(len(population), size=len(chosen))] = code
    common = random.random(count) < COMMON_SHARE
    copies[common] = _common(int(common.sum()), population, random)
    return copies


def _bim(chromosome, position, random):
    count, reference = len(position), random.integers(4, size=len(position))
    name, place = TextColumn.repeat(f"chr{chromosome}", count), format_integers(position)
    alleles = BASES.take(reference), BASES.take(reference ^ 2)
    ids = join_fields([name, place, *alleles], ord(":"))
    return join_fields([name, ids, TextColumn.repeat("0", count), place, *alleles[::-1]]).buffer


def write(prefix, n_samples, n_variants, seed=1):
    random, population = np.random.default_rng(seed), np.arange(n_samples) % 3
    Path(f"{prefix}.fam").write_text("".join(f"POP{pop + 1} s{at} 0 0 0 -9\n" for at, pop in enumerate(population)))
    with open(f"{prefix}.bed", "wb") as bed, open(f"{prefix}.bim", "wb") as bim:
        bed.write(BED_MAGIC)
        for chromosome, count in enumerate(np.diff(np.linspace(0, n_variants, 23).astype(int)), 1):
            positions = np.cumsum(random.integers(1, 2 * SPACING, count))
            for position in np.split(positions, range(AT_ONCE, count, AT_ONCE)):
                bim.write(_bim(chromosome, position, random))
                bed.write(pack(_copies(len(position), population, random)))


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
