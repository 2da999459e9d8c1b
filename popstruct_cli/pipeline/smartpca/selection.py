"""The samples and variants that smartpca would use, under its names for them."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask, Strings
from popstruct_cli.core.calls import MISSING, ONE_COPY
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes, Karyotype
from popstruct_cli.core.journal import Journal, keep_in_turn
from popstruct_cli.core.samples import strings
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import EIGENSTRAT_CODES, contig_key
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.eigenstrat import read_triple
from popstruct_cli.formats.genotypes.recoded import RecodedCalls
from popstruct_cli.formats.lists.regions import read_regions
from popstruct_cli.formats.lists.smartpca_parameters import Parameters, read_names
from popstruct_cli.kernels.parse.text import find_fields
from popstruct_cli.methods.genome.in_regions import in_regions
from popstruct_cli.methods.pca.standardise import matrix_of, mean_and_divisor
from popstruct_cli.methods.popgen.populations import labels_of, require_known
from popstruct_cli.methods.qc.counts import count_missing, count_variants
from popstruct_cli.methods.smartpca.linkage import uncorrelated, window_starts
from popstruct_cli.pipeline.loading import in_ledger

STATUS_LABELS = {"1": "Control", "2": "Case"}
NO_STATUS = {"0", "9", "-9", "Ignore"}
NO_LABEL = "???"
LAST_CHROMOSOME, ARM_2B = 99, 200_000_000
"""smartpca's highest number, and where it starts the apes' chromosome 2B."""


@dataclass(frozen=True)
class Selection:
    """Each sample's IID is its name in smartpca's files, and each has a label."""

    everybody: Genotypes
    listed: Mask
    """The samples of the `populations`."""
    offered: Genotypes
    """Those of them that the first round of the PCA gets."""
    populations: list[str]


def select(keys: Parameters, engine: Engine, seed: int) -> Selection:
    journal = engine.journal
    genotypes = in_ledger(read_triple(keys.genotypename, keys.snpname, keys.indivname, engine), engine)
    genotypes = _labelled(genotypes, keys, journal)
    populations = _populations(genotypes, keys.poplistname, journal)
    if keys.badsnpname:
        bad = find_fields(genotypes.variants.id, TextColumn.of(names := read_names(keys.badsnpname))) >= 0
        if names and not bad.any():
            journal.warn(f"the first column of {keys.badsnpname} names no variant of {keys.snpname}")
        genotypes = journal.keep_variants(genotypes, ~bad, "in badsnpname")
    genotypes = _on_chromosomes(genotypes, keys, journal)
    called = count_variants(genotypes.take_samples(_in(populations, genotypes)), engine).called
    genotypes = journal.keep_variants(genotypes, called > 1, "fewer than 2 calls")
    if keys.killr2:
        genotypes = _pruned(genotypes, keys, engine)
    if keys.xregionname:
        inside = in_regions(genotypes, read_regions(keys.xregionname), engine)
        genotypes = journal.keep_variants(genotypes, ~inside, "in xregionname")
    genotypes = journal.keep_samples(genotypes, count_missing(genotypes, engine) < genotypes.n_variants, "no calls")
    offered = genotypes.take_samples(listed := _in(populations, genotypes))
    if keys.popsizelimit > 0:
        drawn = _drawn(labels_of(offered.samples), keys.popsizelimit, keys.seed or seed)
        offered = journal.keep_samples(offered, drawn, "not drawn by popsizelimit")
    return Selection(genotypes, listed, offered, populations)


def _labelled(genotypes: Genotypes, keys: Parameters, journal: Journal) -> Genotypes:
    samples = genotypes.samples
    if samples.population is not None:
        return genotypes
    has_status = np.array([keys.qtmode or status not in NO_STATUS for status in samples.phenotype])
    words = {} if keys.qtmode else STATUS_LABELS
    labels = strings(words.get(each, each) if has_status.any() else NO_LABEL for each in samples.phenotype)
    names = samples.fid + ":" + samples.iid if keys.familynames else samples.iid
    genotypes = replace(genotypes, samples=replace(samples, iid=names, population=labels))
    reason = "column 6 is 0, 9 or -9, which smartpca reads as Ignore"
    return journal.keep_samples(genotypes, has_status, reason) if has_status.any() else genotypes


def _populations(genotypes: Genotypes, path: str, journal: Journal) -> list[str]:
    known = list(dict.fromkeys(labels_of(genotypes.samples)))
    if not path:
        return known
    if not (names := list(dict.fromkeys(read_names(path)))):
        raise PopstructError(f"{path} names no population; the populations are {examples(known, 20)}")
    if len(absent := [name for name in names if name not in known]) == len(names):
        require_known(names, known, path)
    if absent:
        journal.warn(f"{path} names {counted(len(absent), 'population')} with no sample: {examples(absent, 20)}")
    return names


def _in(populations: list[str], genotypes: Genotypes) -> Mask:
    wanted = set(populations)
    return np.array([label in wanted for label in labels_of(genotypes.samples)])


def _on_chromosomes(genotypes: Genotypes, keys: Parameters, journal: Journal) -> Genotypes:
    """Contigs are renamed as smartpca's numbers, and sorted by them."""
    variants, x = genotypes.variants, keys.numchrom + 1
    codes = {name: code for code, name in EIGENSTRAT_CODES.items()} | {"X": x, "Y": x + 1, "2A": 2, "2B": 2}
    names = list(map(contig_key, variants.contig_names))
    numbers = np.array([int(name) if name.isdecimal() and len(name) < 10 else codes.get(name, 0) for name in names])
    if ((numbers > LAST_CHROMOSOME) & (numbers < x)).any():
        journal.warn(f"whatever numchrom says, smartpca drops chromosomes above {LAST_CHROMOSOME}; `pca` keeps them")
    position = variants.position + ARM_2B * np.array([name == "2B" for name in names])[variants.contig]
    number, last = numbers[variants.contig], min(x - (keys.noxdata and keys.chrom != x), LAST_CHROMOSOME)
    wanted = number != keys.nochrom
    if keys.chrom > 0:
        wanted &= (number == keys.chrom) & (position >= keys.lopos) & (position <= keys.hipos)
    choices = {
        f"not on chromosomes 1 to {last} (numchrom)": (number >= 1) & (number <= last),
        "left out by chrom, nochrom, lopos or hipos": wanted,
    }
    if last == x and keys.nomalexhet:
        genotypes = _without_male_heterozygotes(genotypes, number == x)
    distinct, renumbered = np.unique(numbers, return_inverse=True)
    contig = renumbered.astype(np.int32)[variants.contig]
    variants = variants.changed(contig_names=tuple(map(str, distinct)), contig=contig, position=position)
    genotypes = replace(genotypes, variants=variants, karyotype=Karyotype(keys.numchrom, analyse_all=True))
    genotypes = keep_in_turn(genotypes, choices, journal.keep_variants)
    return genotypes.take_variants(np.lexsort((genotypes.variants.position, genotypes.variants.contig)))


def _without_male_heterozygotes(genotypes: Genotypes, on_x: Mask) -> Genotypes:
    calls = genotypes.calls

    def in_source(places: Indices, count: int) -> Mask:
        return np.bincount(places, minlength=count) > 0

    rows = in_source(calls.rows[on_x], calls.source.n_variants)
    males = in_source(calls.columns[genotypes.samples.males], calls.source.n_samples)
    source = RecodedCalls(calls.source, rows, males, {ONE_COPY: MISSING})
    return replace(genotypes, calls=replace(calls, source=source))


def _pruned(genotypes: Genotypes, keys: Parameters, engine: Engine) -> Genotypes:
    counts = count_variants(genotypes, engine)
    genotypes = engine.journal.keep_variants(genotypes, counts.varies, "constant (killr2)")
    counts = counts.take(counts.varies)
    data = matrix_of(genotypes, *mean_and_divisor(counts, "none"), engine).knowing(counts)
    if keys.r2thresh <= 0:
        engine.journal.warn("killr2 without r2thresh keeps one variant in each window, whatever the LD, as in smartpca")
    kept = uncorrelated(data, window_starts(genotypes.variants, keys.r2physlim, keys.r2genlim), keys.r2thresh)
    return engine.journal.keep_variants(genotypes, kept, f"r² of {keys.r2thresh:g} or more with a neighbour (killr2)")


def _drawn(labels: Strings, limit: int, seed: int) -> Mask:
    """Up to `limit` samples of each population, at random."""
    population = np.unique(labels, return_inverse=True)[1]
    order = np.lexsort((np.random.default_rng(abs(seed)).random(len(labels)), population))
    rank = np.arange(len(labels)) - population[order].searchsorted(population[order])
    return rank[order.argsort()] < limit
