"""Ruling out pairs of samples as relatives from a random draw of the variants.

Give each variant a value u for a pair: 2 for opposite homozygotes, t for a lone heterozygote, 2t - 1 for a shared one,
and otherwise 0. If the pair's kinship is at least t, the values sum to 0 or less. So for variants drawn at random with
replacement, and any stake s that keeps the factors positive, the product of (1 + s·u) cannot be expected to grow, and
by Ville's inequality it ever reaches 1 / RISK with probability at most RISK. A pair is ruled out when it does.

The only randomness is the draw, so this holds whatever the genotypes are. To save work, lone heterozygotes count at
one draw in four, with four times the value. The four factors' expectations then average at most 1, and so their
product is at most 1.
"""

import hashlib
import math
import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Singles
from popstruct_cli.core.calls import Block, CallView, row_bytes
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine, read_block
from popstruct_cli.kernels.genotype.by_sample import GROUP, empty_planes, fill_planes
from popstruct_cli.kernels.genotype.pair_counts import (
    BOTH,
    FIRST_ONLY,
    OPPOSITE,
    SECOND_ONLY,
    STEP_GROUPS,
    STRIP,
    SUBSAMPLING,
    weigh_pairs,
)
from popstruct_cli.methods.kinship.pair_counts import pair_counts
from popstruct_cli.methods.kinship.sieve import MAX_DRAWS, Sieve

RISK = 1e-15
"""Of ruling out a given related pair. Our choice: negligible even over all of a biobank's relatives."""
PROPOSING_RISK = 0.01
"""Where pairs are only proposed, at the third degree. The risk falls steeply for those that are closer."""
STEP = STEP_GROUPS * GROUP
PILOT_SAMPLES, PILOT_VARIANTS = 48, 32768
STAKES = np.geomspace(0.01, 0.9, 24)
STEP_OVERHEAD = 0.02
"""What a step costs for pairs that are already ruled out, as a share of comparing them."""
MIN_TILE, MAX_TILE = 128, 8192
MIN_SAMPLES = 200
"""With fewer, the pilot would take as long as comparing every pair."""

Tile = tuple[slice, slice]


@dataclass(frozen=True)
class Screen:
    weights: Floats
    """log(1 + s·u) for opposite homozygotes, shared heterozygotes and lone heterozygotes."""
    draws: Indices
    risk: float
    n_variants: int

    def pairs_in(self, drawn: CallView, tile: Tile) -> Indices | None:
        return screen_tile(drawn, self.weights, math.log(self.risk), self.n_variants, tile)


@dataclass(frozen=True)
class Candidates:
    """The pairs that are not ruled out, of some samples with those before them."""

    rows: slice
    pairs: Indices
    """Ascending codes: later sample × samples + earlier sample."""
    whole: Sequence[slice]
    """Runs of earlier samples whose pairs are all candidates, and are not among `pairs`."""

    def codes(self, n_samples: int) -> Iterator[Indices]:
        """All of them in ascending order, at most `n_samples` at a time."""
        if not self.whole:
            yield from (self.pairs[span] for span in even_spans(len(self.pairs), n_samples))
            return
        for row in range(self.rows.start, self.rows.stop):
            start, stop = np.searchsorted(self.pairs, [row * n_samples, (row + 1) * n_samples])
            runs = [row * n_samples + np.arange(run.start, min(run.stop, row)) for run in self.whole]
            yield np.sort(np.concatenate([self.pairs[start:stop], *runs]), kind="stable")


def log_factors(threshold: float, stake: float) -> Floats:
    return np.log1p(stake * np.array([2, 2 * threshold - 1, SUBSAMPLING * threshold]))


def plan_screen(genotypes: Genotypes, threshold: float, engine: Engine, seed: int, risk: float = RISK) -> Screen | None:
    """Choose the stake that rules out a few trial pairs soonest. None if comparing every pair in full is as quick."""
    n_variants = genotypes.n_variants
    if threshold <= 0 or genotypes.n_samples < MIN_SAMPLES or n_variants < 2 * STEP:
        return None
    random = np.random.default_rng(seed)
    trial = genotypes.take_variants(slice(None, None, -(-n_variants // PILOT_VARIANTS)))
    chosen = random.choice(genotypes.n_samples, PILOT_SAMPLES, replace=False)
    first, second = (chosen[side] for side in np.tril_indices(PILOT_SAMPLES, -1))
    rates = pair_counts(trial, first, second, engine, engine.resources.free() / 4) / trial.n_variants
    lone = (rates[:, FIRST_ONLY] + rates[:, SECOND_ONLY]) / SUBSAMPLING
    factors = np.array([log_factors(threshold, stake) for stake in STAKES])
    growth = factors @ np.array([rates[:, OPPOSITE], rates[:, BOTH], lone])
    # A pair that outlasts as many draws as there are variants is then compared in full, at a higher price each.
    draws_needed = -math.log(risk) / np.maximum(growth, 1e-12)
    in_full = 1.5 * n_variants
    costs = np.where(draws_needed < n_variants, draws_needed + STEP / 2, n_variants + in_full).mean(axis=1)
    if costs.min() >= in_full:
        return None
    best = int(costs.argmin())
    n_draws = min(n_variants, 3 * np.quantile(draws_needed[best], 0.9))
    return Screen(factors[best], random.integers(n_variants, size=STEP * math.ceil(n_draws / STEP)), risk, n_variants)


def screen_pairs(
    genotypes: Genotypes, screen: Screen | Sieve, engine: Engine, advance: Callable[[int], None]
) -> Iterator[list[Candidates]]:
    """The candidates of each band of samples, as many bands at a time as memory holds.

    `advance` is told of the pairs that are ruled out.
    """
    n_samples = genotypes.n_samples
    drawn, draws = np.unique(screen.draws, return_inverse=True)
    # Read in the file's order, then arranged in the order of the draws.
    calls = (in_order := engine.hold(engine.hold(genotypes.take_variants(drawn)).take_variants(draws))).calls
    task = partial(screen.pairs_in, calls)
    bands, room = even_spans(n_samples, _tile_size(calls, engine)), engine.resources.free() / 16
    done = 0

    def results_from(first: int) -> Iterator[Indices | None]:
        return engine.spread(task, tiles[first:], "Screening pairs", calls)

    def results() -> Iterator[Indices | None]:
        if not engine.checkpoints:
            return results_from(0)
        # All that a tile's result depends on.
        checksums = engine.stack(in_order, _checksums, "Checking genotypes").tobytes()
        digest = hashlib.sha256(pickle.dumps((screen, bands[done:])) + checksums)
        return engine.checkpoints.resumed(f"kinship-{digest.hexdigest()[:12]}", results_from, room)

    while done < len(bands):
        tiles = [(rows, columns) for rows in bands[done:] for columns in bands if columns.start <= rows.start]
        found, stored = list[Candidates](), 0
        parts, whole = [np.empty(0, np.int64)], list[slice]()
        for (rows, columns), pairs in zip(tiles, results(), strict=True):
            if pairs is None or stored + pairs.nbytes > 2 * room:
                whole.append(columns)
            else:
                parts.append(pairs)
                stored += pairs.nbytes
                advance(int(np.clip(np.r_[rows] - columns.start, 0, columns.stop - columns.start).sum()) - len(pairs))
            if rows == columns:
                found.append(Candidates(rows, np.sort(np.concatenate(parts)), whole))
                parts, whole = parts[:1], []
                if stored > room:
                    break
        done += len(found)
        yield found


def _checksums(block: Block) -> Indices:
    return np.array([zlib.crc32(row) for row in block.packed])


def tile_bytes(size: int, calls: CallView, engine: Engine) -> int:
    """The scores and what is made of them, the calls as either method lays them out, and a group as it is read."""
    laid_out = 2 * size * MAX_DRAWS
    return engine.resources.threads * (10 * size**2 + laid_out + 3 * GROUP * row_bytes(calls.source.n_samples))


def _tile_size(calls: CallView, engine: Engine) -> int:
    """Each tile reads whole rows, so large ones waste least; but every thread needs several."""
    size = int(np.clip(len(calls.columns) / math.sqrt(16 * engine.resources.threads), 512, MAX_TILE))
    while size > MIN_TILE and tile_bytes(size, calls, engine) > engine.resources.free() / 1.5:
        size = int(0.9 * size)
    return max(size // STRIP * STRIP, MIN_TILE)


def screen_tile(draws: CallView, weights: Floats, log_risk: float, n_variants: int, tile: Tile) -> Indices | None:
    """The codes of the tile's pairs that are not ruled out, or None if there are too many to hand back."""
    rows, columns = tile
    scores = _starting_scores(tile, log_risk)
    first_row = 0 if rows == columns else columns.stop - columns.start
    planes, remaining = empty_planes(first_row + rows.stop - rows.start, STEP_GROUPS), scores.size
    for step in range(0, len(draws.rows), STEP):
        for group in range(STEP_GROUPS):
            packed = read_block(draws, slice(step + GROUP * group, step + GROUP * (group + 1))).packed
            fill_planes(packed, planes[:first_row], group, columns.start)
            fill_planes(packed, planes[first_row:], group, rows.start)
        remaining = weigh_pairs(planes, first_row, weights, scores)
        if remaining * n_variants < STEP * scores.size * STEP_OVERHEAD:
            break
    if remaining > scores.size / 16:
        return None
    strip, row, column = np.unravel_index(np.flatnonzero(scores < 0), scores.shape)
    return (rows.start + row) * len(draws.columns) + columns.start + STRIP * strip + column


def _starting_scores(tile: Tile, log_risk: float) -> Singles:
    """A score is the logarithm of the product times the risk. It is 0, ruled out, for what is not a pair."""
    rows, columns = tile
    column = np.arange(columns.start, columns.stop + (columns.start - columns.stop) % STRIP).reshape(-1, 1, STRIP)
    return np.where(column < np.r_[rows][:, None], np.float32(log_risk), np.float32(0))
