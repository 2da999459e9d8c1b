"""The counts behind KING's estimator, for chosen pairs of samples."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Floats, Mask
from popstruct_cli.core.calls import Block, row_bytes
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.by_sample import GROUP, GROUP_WORDS, empty_planes, fill_planes
from popstruct_cli.kernels.genotype.pair_counts import BOTH, FIRST_ONLY, OPPOSITE, SECOND_ONLY, count_pairs

CACHED_SAMPLES = 128
BLOCK_GROUPS = 16
CHANCE_PAIRS = 0.1
"""At most so many unrelated pairs of a whole cohort are expected to pass as clear of chance. Our choice."""


def group_bytes(genotypes: Genotypes) -> int:
    """The memory that a thread needs for each group of variants in a block."""
    read = 2 * row_bytes(genotypes.calls.source.n_samples) + row_bytes(genotypes.n_samples)
    return GROUP * read + 8 * GROUP_WORDS * genotypes.n_samples


def pair_counts(genotypes: Genotypes, first: Array, second: Array, engine: Engine, room: float) -> NDArray[np.int32]:
    """Shape (pairs, 4): the counts that `kernels.pair_counts` names. Blocks of variants take at most `room` bytes."""
    involved = np.zeros(genotypes.n_samples, np.bool_)
    involved[first] = involved[second] = True
    genotypes, numbers = genotypes.take_samples(involved), np.cumsum(involved, dtype=np.int32) - 1
    first, second = numbers[first], numbers[second]
    # Pairs are visited a few second samples at a time, whose calls then stay in cache.
    order = np.argsort((second // CACHED_SAMPLES).astype(np.uint16), kind="stable")
    groups = int(np.clip(room // (engine.resources.threads * group_bytes(genotypes)), 1, BLOCK_GROUPS))
    visited = engine.accumulate(
        genotypes,
        partial(np.zeros, (len(order), 4), np.int32),
        partial(_add_counts, first[order], second[order]),
        "Comparing samples",
        even_spans(genotypes.n_variants, GROUP * groups),
    )
    counts = np.empty_like(visited)
    counts.view("V16")[order, 0] = visited.view("V16")[:, 0]
    return counts


def _add_counts(first: NDArray[np.int32], second: NDArray[np.int32], block: Block, counts: NDArray[np.int32]) -> None:
    planes = empty_planes(block.n_samples, -(-len(block) // GROUP))
    fill_planes(block.packed, planes)
    count_pairs(planes, first, second, counts)


def king_robust(counts: NDArray[np.int32]) -> Floats:
    """The between-family estimator of Manichaikul et al. (2010); NaN if either sample has no heterozygous call."""
    distance = 4.0 * counts[:, OPPOSITE] + counts[:, FIRST_ONLY] + counts[:, SECOND_ONLY]
    fewer = counts[:, BOTH] + np.minimum(counts[:, FIRST_ONLY], counts[:, SECOND_ONLY])
    return 0.5 - np.divide(distance, 4.0 * fewer, out=np.full(len(counts), np.nan), where=fewer > 0)


def clear_of_chance(counts: NDArray[np.int32], n_pairs: int) -> Mask:
    """Which pairs look closer than the luckiest of `n_pairs` unrelated ones would.

    At any allele frequency, unrelated samples are both heterozygous twice as often as they are opposite homozygotes,
    so the opposite ones are binomial with a chance of 1/3. A geometric series bounds that law's lower tail.
    """
    opposite, both = counts[:, OPPOSITE], counts[:, BOTH]
    total = opposite + both
    log_factorial = np.append(0, np.log(np.arange(1, total.max(initial=0) + 1)).cumsum())
    log_ways = log_factorial[total] - log_factorial[opposite] - log_factorial[both]
    chance_of_count = np.exp(log_ways + both * np.log(2) - total * np.log(3))
    return chance_of_count * n_pairs < CHANCE_PAIRS * (1 - 2 * opposite / (both + 1))
