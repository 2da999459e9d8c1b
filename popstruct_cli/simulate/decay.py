"""Admixture, then generations of random mating with recombination.

Only the sample's genomes are followed, as segments traced back through the pedigree to the founders, so the cost of
a generation does not grow with the number of sites. A site of genome g has the key g × sites + site.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Bytes, Floats, Indices
from popstruct_cli.core.errors import UsageError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.simulate.layout import GeneratedCalls, as_autosomes, samples_of, variants_at
from popstruct_cli.simulate.scenario import balding_nichols

SOURCES = "POP1", "POP2"
BASES_PER_MORGAN = 10**8
CHUNK_ALLELES = 2**19


@dataclass(frozen=True)
class _Segments:
    """The sampled genomes, cut into segments that each descend from one ancestral genome."""

    bounds: Indices
    """The key of each segment's first site, ascending, and the end of the last."""
    ancestor: Indices

    def renumbered(self) -> tuple[Indices, Indices]:
        """The genomes that are ancestors, and each segment's index among them."""
        is_ancestor = np.bincount(self.ancestor) > 0
        return np.flatnonzero(is_ancestor), np.cumsum(is_ancestor)[self.ancestor] - 1


@dataclass(frozen=True)
class Decay:
    n_samples: int = 100
    generations: int = 10
    """1 gives the founders' children."""
    proportion: float = 0.4
    """Of the founders, from the first source."""
    population_size: int = 1000
    n_chromosomes: int = 20
    n_sites: int = 1000
    morgans: float = 1
    fst: float = 1
    """Between the sources; at 1 every site is a fixed difference."""
    source_samples: int = 0

    def simulate(self, seed: int, engine: Engine) -> tuple[Genotypes, Floats]:
        """The genotypes, and the share of each sample's sites that come from the first source."""
        self._check(engine)
        random = np.random.default_rng([seed, 0])
        segments = _Segments(np.arange(2 * self.n_samples + 1) * self.n_sites, np.arange(2 * self.n_samples))
        with engine.journal.progress("Tracing generations", self.generations) as advance:
            for _ in range(self.generations):
                segments = self._to_parents(segments, random)
                advance(1)
        founders, numbers = segments.renumbered()
        source = (founders // 2 >= round(self.proportion * self.population_size)).astype(np.int64)
        first_sites = np.diff(segments.bounds) * (source[numbers] == 0)
        shares = np.bincount(segments.bounds[:-1] // (2 * self.n_sites), first_sites) / (2 * self.n_sites)
        samples = samples_of(["ADMIXED", *SOURCES], [self.n_samples, self.source_samples, self.source_samples])
        chunk = max(1, min(CHUNK_ALLELES // max(2 * len(samples), len(founders)), self.n_sites))
        generate = partial(self._chunk, seed, replace(segments, ancestor=numbers), source, chunk)
        calls = GeneratedCalls(len(samples), self.n_sites, chunk, generate)
        shares = np.append(shares, np.repeat([1, 0], self.source_samples))
        return Genotypes.of(samples, as_autosomes(self._variants()), calls), shares

    def _check(self, engine: Engine) -> None:
        if not np.isfinite([self.proportion, self.morgans, self.fst]).all():
            raise UsageError("--proportion, --morgans and --fst must be numbers")
        if self.n_samples > self.population_size:
            raise UsageError(f"--samples {self.n_samples} is more than --population-size {self.population_size}")
        if self.n_sites < self.n_chromosomes:
            raise UsageError(f"--sites {self.n_sites} is fewer than --chromosomes {self.n_chromosomes}")
        crossovers = self.n_chromosomes * self.morgans
        segments = 2 * self.n_samples * min(self.n_sites, self.n_chromosomes + crossovers * self.generations)
        cuts = 2 * self.population_size * (self.n_chromosomes + crossovers)
        engine.resources.require(100 * segments + 50 * cuts + 200 * self.n_sites, "this simulation")

    @property
    def _contig_bounds(self) -> Indices:
        return np.arange(self.n_chromosomes + 1) * self.n_sites // self.n_chromosomes

    def _to_parents(self, segments: _Segments, random: np.random.Generator) -> _Segments:
        """Each genome is a mosaic of the two of one parent, with crossovers by Haldane's map."""
        genomes, ancestor = segments.renumbered()
        mother = random.integers(self.population_size, size=self.population_size)
        father = (mother + random.integers(1, self.population_size, len(mother))) % self.population_size
        parent = np.column_stack([mother, father]).ravel()[genomes]
        cuts = self._strand_changes(len(genomes), random)
        to_ancestor = (ancestor - segments.bounds[:-1] // self.n_sites) * self.n_sites
        start, stop = segments.bounds[:-1] + to_ancestor, segments.bounds[1:] + to_ancestor
        order = np.argsort(start)  # ordered keys are found faster
        first, last = np.empty_like(start), np.empty_like(stop)
        first[order], last[order] = np.searchsorted(cuts, start[order], "right"), np.searchsorted(cuts, stop[order])
        segment, passed = _ranges(first, last + 1)
        starts = np.maximum(start[segment], np.append(0, cuts)[passed]) - to_ancestor[segment]
        older = 2 * parent[ancestor[segment]] + passed % 2
        return _Segments(np.append(starts, segments.bounds[-1]), older)

    def _strand_changes(self, n_genomes: int, random: np.random.Generator) -> Indices:
        """The keys of the sites that come from another parental strand than the site before."""
        firsts, counts = self._contig_bounds[:-1], np.diff(self._contig_bounds)
        chromosomes = (np.arange(n_genomes)[:, None] * self.n_sites + firsts).ravel()
        crossed = random.integers(len(chromosomes), size=random.poisson(self.morgans * len(chromosomes)))
        gaps = counts[crossed % self.n_chromosomes] - 1
        crossovers = (chromosomes[crossed] + 1 + (random.random(len(gaps)) * gaps).astype(np.int64))[gaps > 0]
        assorted = chromosomes[random.random(len(chromosomes)) < 0.5]
        keys, repeats = np.unique(np.append(crossovers, assorted), return_counts=True)
        return keys[repeats % 2 == 1]

    def _chunk(self, seed: int, segments: _Segments, source: Indices, size: int, number: int) -> Bytes:
        random, count = np.random.default_rng([seed, 1, number]), min(size, self.n_sites - number * size)
        start = np.arange(2 * self.n_samples) * self.n_sites + number * size
        bounds = segments.bounds
        genome, segment = _ranges(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, start + count))
        lengths = np.minimum(bounds[segment + 1], start[genome] + count) - np.maximum(bounds[segment], start[genome])
        founder = np.repeat(segments.ancestor[segment], lengths).reshape(-1, count)
        frequency = self._frequencies(random, count)
        founders = (random.random((len(source), count), np.float32) < frequency[source]).astype(np.int8)
        alleles = founders[founder, np.arange(count)]
        sources = random.binomial(2, np.repeat(frequency, self.source_samples, axis=0)).astype(np.int8)
        return pack(np.vstack([alleles[::2] + alleles[1::2], sources]).T)

    def _frequencies(self, random: np.random.Generator, count: int) -> Floats:
        """Shape (sources, sites): fixed differences, or Balding-Nichols draws round a common allele."""
        if self.fst == 1:
            return np.repeat([[1.0], [0.0]], count, axis=1)
        return balding_nichols(random.uniform(0.1, 0.9, count), self.fst, (2, count), random)

    def _variants(self) -> Variants:
        """Evenly spaced from one end of each chromosome to the other."""
        contig, site = _ranges(self._contig_bounds[:-1], self._contig_bounds[1:])
        place = site - self._contig_bounds[contig]
        morgans = self.morgans * place / np.maximum(np.diff(self._contig_bounds) - 1, 1)[contig]
        variants = variants_at(contig, 1 + np.maximum(np.rint(morgans * BASES_PER_MORGAN).astype(np.int64), place))
        return variants.changed(centimorgans=TextColumn.of(f"{each:.8g}" for each in (100 * morgans).tolist()))


def _ranges(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """All the ranges in one array, after an array that tells which range each element is from."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (stops - np.cumsum(lengths))[which]
