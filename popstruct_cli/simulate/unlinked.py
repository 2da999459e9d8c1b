"""Unlinked SNPs, each on a tree of its own.

A population's genomes are exchangeable, so a SNP is first drawn as the number of carriers in each population. The
alleles are dealt out to samples only when the calls are read.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Floats, Indices, Mask
from popstruct_cli.core.errors import UsageError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.simulate.alleles import deal_alleles
from popstruct_cli.simulate.differentiation import Fst, FstTally
from popstruct_cli.simulate.layout import GeneratedCalls, evenly_spaced, require_tables, samples_of
from popstruct_cli.simulate.scenario import Simulation, kernel_seeds, stream

Trees = Callable[[Indices, int, np.random.Generator], tuple[Indices, Floats]]
"""From the genomes in each population and a count, to that many trees with one mutation each: the carriers (trees,
populations) and the lengths."""

PILOT, TREES, CALLS, ANCESTRY = range(4)
"""Keys of the random streams."""
PILOT_TREES = 256
CHUNK_SITES = 2048
CHUNK_CALLS = 2**20
SPACING = 100_000
HOPELESS_TREES = 20_000
"""For each SNP found."""


@dataclass(frozen=True)
class Snps:
    count: int
    by_length: bool = False
    """Long trees yield more SNPs, as in real genomes; otherwise every tree yields one."""
    panel: tuple[int, ...] = ()
    """Genomes of each population in a discovery panel, apart from the sample. A SNP must vary in both."""

    def __post_init__(self) -> None:
        if self.count < 1:
            raise UsageError(f"--sites must be at least 1, not {self.count}")
        check_panel(self.panel)


def check_panel(panel: tuple[int, ...]) -> None:
    if panel and (min(panel) < 0 or sum(panel) < 2):
        raise UsageError("--panel needs at least 2 genomes in all to discover a SNP, and no negative number")


@dataclass(frozen=True)
class Carriers:
    """For each SNP, how many of each population's genomes have the derived allele."""

    spool: Spool
    n_sites: int
    n_populations: int

    def read(self, span: slice) -> Indices:
        width = 4 * self.n_populations
        stored = self.spool.read_at(span.start * width, (span.stop - span.start) * width)
        return stored.view(np.int32).reshape(-1, self.n_populations).astype(np.int64)

    def fst(self, names: list[str], genomes: Indices) -> dict[str, Fst]:
        """Among the populations that have genomes."""
        tally = FstTally(list(compress(names, genomes)), genomes[genomes > 0])
        for span in even_spans(self.n_sites, CHUNK_SITES):
            tally.add(self.read(span)[:, genomes > 0])
        return tally.result()


def draw_carriers(trees: Trees, genomes: Indices, snps: Snps, seed: int, engine: Engine) -> Carriers:
    if snps.panel and len(snps.panel) != len(genomes):
        raise UsageError(f"--panel needs a number for each of the {len(genomes)} populations, not {len(snps.panel)}")
    if genomes.sum() < 2:
        raise UsageError("--sizes must give at least 2 genomes, or no site can vary")
    panel = np.array(snps.panel or [0] * len(genomes))
    scratch = 64 * int((genomes + panel).sum()) + 100 * CHUNK_SITES * len(genomes)
    engine.resources.require(engine.resources.threads * scratch, "simulating these trees")
    # Any length per SNP gives the right distribution. One that few trees exceed also keeps SNPs off shared trees.
    length_per_snp = trees(genomes + panel, PILOT_TREES, stream(seed, PILOT))[1].max() if snps.by_length else 0
    task = partial(_draw_chunk, trees, genomes, panel, length_per_snp, seed)
    spool = Spool("allele counts", engine.resources, 4 * snps.count * len(genomes))
    for carriers in engine.map(task, even_spans(snps.count, CHUNK_SITES), "Simulating trees"):
        spool.append(carriers.astype(np.int32).tobytes())
    return Carriers(spool, snps.count, len(genomes))


def _draw_chunk(
    trees: Trees, genomes: Indices, panel: Indices, length_per_snp: float, seed: int, span: slice
) -> Indices:
    random, wanted = stream(seed, TREES, span.start), span.stop - span.start
    parts: list[Indices] = []
    tried = found = 0
    while found < wanted:
        if tried > HOPELESS_TREES * (found + 5):
            raise UsageError("--panel discovers next to none of the SNPs in this sample; put more genomes in it")
        count = min((wanted - found) * (tried + 1) // (found + 1), 2 * CHUNK_SITES)
        carriers, lengths = trees(genomes + panel, count, random)
        if length_per_snp:
            carriers = np.repeat(carriers, (lengths / length_per_snp + random.random(count)).astype(int), axis=0)
        if panel.any():
            in_panel = share_of(carriers, genomes + panel, panel, random)
            carriers -= in_panel
            carriers = carriers[varies(in_panel, panel) & varies(carriers, genomes)]
        parts.append(carriers)
        tried, found = tried + count, found + len(carriers)
    return np.concatenate(parts)[:wanted]


def share_of(carriers: Indices, genomes: Indices, chosen: Indices, random: np.random.Generator) -> Indices:
    """The carriers among `chosen` of each population's genomes."""
    return random.hypergeometric(carriers, genomes - carriers, chosen)


def varies(carriers: Indices, genomes: Indices) -> Mask:
    return carriers.sum(axis=1) % genomes.sum() > 0


def generated_genotypes(
    samples: Samples, n_sites: int, copies_of: Callable[[slice, np.random.Generator], NDArray[np.int8]], seed: int
) -> Genotypes:
    """`copies_of` gives the allele counts (sites, samples) of a span of sites."""
    size = max(1, min(CHUNK_SITES, CHUNK_CALLS // len(samples)))

    def generate(number: int) -> Bytes:
        span = slice(number * size, min((number + 1) * size, n_sites))
        return pack(copies_of(span, stream(seed, CALLS, number)))

    calls = GeneratedCalls(len(samples), n_sites, size, generate)
    return Genotypes.of(samples, evenly_spaced(n_sites, SPACING), calls)


def simulate_populations(
    trees: Trees, sizes: dict[str, int], ploidy: int, snps: Snps, seed: int, engine: Engine
) -> Simulation:
    """Samples of unadmixed populations, by name. One of size 0 is there for the panel alone."""
    require_tables(sum(sizes.values()), snps.count, engine)
    genomes = ploidy * np.array(list(sizes.values()))
    carriers = draw_carriers(trees, genomes, snps, seed, engine)

    def copies_of(span: slice, random: np.random.Generator) -> NDArray[np.int8]:
        return deal_alleles(carriers.read(span), genomes, ploidy, kernel_seeds(random, span.stop - span.start))

    samples = samples_of(list(sizes), list(sizes.values()))
    return Simulation(generated_genotypes(samples, snps.count, copies_of, seed), {}, carriers.fst(list(sizes), genomes))
