"""KING-robust kinship, as plink2 computes it, in memory that grows with the samples and not with the pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.choices import ANALYSIS_SEED, THIRD_DEGREE
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.wording import counted, examples
from popstruct_cli.engine.passes import Engine
from popstruct_cli.methods.genome.chromosomes import has_role
from popstruct_cli.methods.kinship.pair_counts import clear_of_chance, group_bytes, king_robust, pair_counts
from popstruct_cli.methods.kinship.screen import (
    MIN_TILE,
    PROPOSING_RISK,
    RISK,
    Candidates,
    Screen,
    plan_screen,
    screen_pairs,
    tile_bytes,
)
from popstruct_cli.methods.kinship.sieve import Sieve, plan_sieve
from popstruct_cli.methods.qc.counts import count_heterozygous, count_missing
from popstruct_cli.methods.qc.inbred import inbred_samples
from popstruct_cli.methods.qc.rounding import as_calls

NOT_DIPLOID = "X", "Y", "MT", "Z", "W"
REMEDY = "; `kinship --method adjusted` finds them, as does `run` without --king-cutoff"
BYTES_PER_LINK = 96
BATCH_PAIRS = 2**20
BATCH_ROWS = 256
"""A batch rearranges the calls of all its samples, which this many rows of pairs repay."""
MANY_DOUBTFUL = 0.2
"""The share of close pairs that must be within reach of chance for a warning. Our choice."""


@dataclass(frozen=True)
class KinshipBatch:
    later: Indices
    earlier: Indices
    kinship: Floats
    doubtful: Mask
    """Close, but on so few calls that chance could have made it so."""


def for_kinship(genotypes: Genotypes, engine: Engine) -> Genotypes:
    """The variants that everybody has two copies of. The others are not dropped from anything else."""
    genotypes = as_calls(genotypes, engine, "KING's kinship")
    if genotypes.karyotype.analyse_all or not (left_out := has_role(genotypes, *NOT_DIPLOID)).any():
        return genotypes
    if left_out.all():
        raise PopstructError("kinship needs autosomal variants, and there are none; --all-chromosomes uses the others")
    engine.journal.note(
        f"Kinship leaves out {counted(int(left_out.sum()), 'variant')} on sex chromosomes or mitochondria "
        "(--all-chromosomes keeps them)"
    )
    return genotypes.take_variants(~left_out)


def kinship_bytes(genotypes: Genotypes, engine: Engine) -> int:
    """For a row of pairs, or for the smallest blocks and tiles."""
    blocks = max(engine.resources.threads * group_bytes(genotypes), tile_bytes(MIN_TILE, genotypes.calls, engine))
    return max(3 * blocks // 2, 3 * _pair_bytes(engine) * genotypes.n_samples)


def _pair_bytes(engine: Engine) -> int:
    return 96 + 16 * engine.resources.threads


def kinship_pairs(
    genotypes: Genotypes,
    engine: Engine,
    threshold: float | None = None,
    seed: int = ANALYSIS_SEED,
    screen: bool = True,
    proposing: bool = False,
) -> Iterator[KinshipBatch]:
    """The pairs whose kinship is at least `threshold`, or all, in batches: (1, 0), (2, 0), (2, 1) and so on."""
    quiet, n_samples = engine.quiet(), genotypes.n_samples
    engine.resources.require(kinship_bytes(genotypes, engine), "kinship")
    plan: Screen | Sieve | None = None
    if screen and threshold is not None:
        plan = plan_sieve(genotypes, threshold, quiet, seed) if proposing else None
        plan = plan or plan_screen(genotypes, threshold, quiet, seed, PROPOSING_RISK if proposing else RISK)
    everybody, n_pairs = slice(0, n_samples), n_samples * (n_samples - 1) // 2
    close_from, n_close, n_doubtful = threshold if threshold and threshold > 0 else THIRD_DEGREE, 0, 0
    with engine.journal.progress("Comparing pairs", n_pairs) as advance:
        unscreened = [[Candidates(everybody, np.empty(0, np.int64), [everybody])]]
        for bands in screen_pairs(genotypes, plan, quiet, advance) if plan else unscreened:
            room = engine.resources.free() / 3
            size = max(n_samples, min(int(room / _pair_bytes(engine)), max(BATCH_PAIRS, BATCH_ROWS * n_samples)))
            for codes in _in_batches((part for band in bands for part in band.codes(n_samples)), size):
                later, earlier = np.divmod(codes, n_samples)
                counts = pair_counts(genotypes, later, earlier, quiet, room)
                kinship = king_robust(counts)
                close, doubtful = kinship >= close_from, np.zeros(len(codes), np.bool_)
                doubtful[close] = ~clear_of_chance(counts[close], n_pairs)
                n_close, n_doubtful = n_close + int(close.sum()), n_doubtful + int(doubtful.sum())
                del counts
                kept = slice(None) if threshold is None else kinship >= threshold
                advance(len(codes))
                yield KinshipBatch(later[kept], earlier[kept], kinship[kept], doubtful[kept])
    if not proposing and n_doubtful > MANY_DOUBTFUL * n_close:
        engine.journal.warn(
            f"chance could explain {n_doubtful:,} of the {counted(n_close, 'pair')} with kinship of at least "
            f"{close_from:g}, as they share too few calls; --king-cutoff takes such pairs for relatives, "
            "and `run` without it does not"
        )


def pairs_above(
    genotypes: Genotypes, cutoff: float, engine: Engine, seed: int = ANALYSIS_SEED, proposing: bool = False
) -> tuple[Indices, Indices, Floats]:
    """The later and the earlier samples, and their kinship.

    `proposing` leaves out what chance could explain, and may lose a pair that is barely above the cutoff.
    """
    found, count = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))], 0
    for batch in kinship_pairs(genotypes, engine, cutoff, seed, proposing=proposing):
        kept = (batch.kinship > cutoff) & ~(batch.doubtful & proposing)
        found.append((batch.later[kept], batch.earlier[kept], batch.kinship[kept]))
        count += int(kept.sum())
        engine.resources.require(BYTES_PER_LINK * count, f"holding {count:,} or more pairs of relatives")
    later, earlier, kinship = map(np.concatenate, zip(*found, strict=True))
    return later, earlier, kinship


def _in_batches(parts: Iterable[Indices], size: int) -> Iterator[Indices]:
    batch, filled = list[Indices](), 0
    for part in parts:
        if filled + len(part) > size:
            yield np.concatenate(batch)
            batch, filled = [], 0
        batch.append(part)
        filled += len(part)
    if filled:
        yield np.concatenate(batch)


def warn_of_homozygous_samples(genotypes: Genotypes, engine: Engine) -> Mask:
    """Say for whom KING's estimator fails. Returns the samples that have far too few heterozygous calls."""
    quiet, inbred = engine.quiet(), inbred_samples(genotypes, engine)
    # Nearly every sample shows a heterozygous call among the first few variants.
    undefined = count_heterozygous(genotypes.take_variants(slice(2048)), quiet) == 0
    if undefined.any():
        suspects = genotypes.take_samples(undefined)
        called = count_missing(suspects, quiet) < suspects.n_variants
        undefined[undefined.copy()] = called & (count_heterozygous(suspects, quiet) == 0)
    if undefined.any():
        names = genotypes.samples.take(undefined).names()
        engine.journal.warn(
            f"kinship is undefined for {counted(len(names), 'sample')} with no heterozygous call ({examples(names)}); "
            f"relatives among pseudo-haploid or fully inbred samples are not found{REMEDY}"
        )
    if (unreliable := inbred & ~undefined).any():
        engine.journal.warn(
            f"heterozygosity is far below expectation in {genotypes.samples.described(unreliable)}, as in inbred "
            f"lines; kinship is then much too low, and their relatives can be missed{REMEDY}"
        )
    return inbred
