"""Ruling out pairs of samples as relatives from a random draw of the variants.

Give each variant a value u for a pair: 2 for opposite homozygotes, t for a lone heterozygote, 2t - 1 for a shared one,
and otherwise 0. If the pair's kinship is at least t, the values sum to 0 or less. So for variants drawn at random with
replacement, and any stake s that keeps the factors positive, the product of (1 + s·u) cannot be expected to grow, and
by Ville's inequality it ever reaches 1 / RISK with probability at most RISK. A pair is ruled out when it does.

The only randomness is the draw, so this holds whatever the genotypes are. To save work, lone heterozygotes count at
one draw in four, with four times the value. The four factors' expectations then average at most 1, and so their
product is at most 1.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Singles
from popstruct_cli.core.calls import CallView, row_bytes
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine, even_spans, read_block
from popstruct_cli.kernels.by_sample import GROUP, GROUP_WORDS, empty_planes, fill_planes
from popstruct_cli.kernels.pair_counts import (
    BOTH,
    FIRST_ONLY,
    OPPOSITE,
    SECOND_ONLY,
    STEP_GROUPS,
    STRIP,
    SUBSAMPLING,
    weigh_pairs,
)
from popstruct_cli.methods.pair_counts import pair_counts

RISK = 1e-15
STEP = STEP_GROUPS * GROUP
PILOT_SAMPLES, PILOT_VARIANTS = 48, 32768
STAKES = np.geomspace(0.01, 0.9, 24)
SMALLEST_TILE, LARGEST_TILE = 128, 8192
FEWEST_SAMPLES = 200
"""With fewer, the pilot would take as long as comparing every pair."""

Tile = tuple[slice, slice]


@dataclass(frozen=True)
class Screen:
    weights: Floats
    """log(1 + s·u) for opposite homozygotes, shared heterozygotes and lone heterozygotes."""
    draws: Indices
    risk: float = RISK


@dataclass(frozen=True)
class Candidates:
    """The pairs that are not ruled out, of some samples with those before them."""

    rows: slice
    pairs: Indices | None
    """Ascending codes, later sample × samples + earlier sample. None stands for all pairs."""


def log_factors(threshold: float, stake: float) -> Floats:
    return np.log1p(stake * np.array([2, 2 * threshold - 1, SUBSAMPLING * threshold]))


def plan_screen(genotypes: Genotypes, threshold: float, engine: Engine, seed: int) -> Screen | None:
    """Choose the stake that rules out a few trial pairs soonest. None if comparing every pair in full is as quick."""
    n_variants = genotypes.n_variants
    if threshold <= 0 or genotypes.n_samples < FEWEST_SAMPLES or n_variants < 2 * STEP:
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
    draws_needed = -math.log(RISK) / np.maximum(growth, 1e-12)
    in_full = 1.5 * n_variants
    costs = np.where(draws_needed < n_variants, draws_needed + STEP / 2, n_variants + in_full).mean(axis=1)
    if costs.min() >= in_full:
        return None
    best = int(costs.argmin())
    n_draws = min(n_variants, 3 * np.quantile(draws_needed[best], 0.9))
    return Screen(factors[best], random.integers(n_variants, size=STEP * math.ceil(n_draws / STEP)))


def screen_pairs(genotypes: Genotypes, screen: Screen, engine: Engine) -> list[Candidates]:
    """The candidates of each band of samples. Where they are too many to store, all of a band's pairs are."""
    drawn, draws = np.unique(screen.draws, return_inverse=True)
    held = engine.hold(genotypes.take_variants(drawn)).calls
    calls = CallView(held.source, held.rows[draws], held.columns)
    bands = even_spans(genotypes.n_samples, _tile_size(calls, engine))
    tiles = [(rows, columns) for rows in bands for columns in bands if columns.start <= rows.start]
    room = engine.resources.free() / 8
    task = partial(screen_tile, calls, screen.weights, -math.log(screen.risk), genotypes.n_variants)
    candidates, parts = [], []
    for pairs, (rows, columns) in zip(engine.map(task, tiles, "Screening pairs"), tiles, strict=True):
        fits = pairs is not None and pairs.nbytes < room
        parts.append(pairs if fits else None)
        room -= parts[-1].nbytes if parts[-1] is not None else 0
        if rows == columns:
            stored = [part for part in parts if part is not None]
            candidates.append(Candidates(rows, np.sort(np.concatenate(stored)) if len(stored) == len(parts) else None))
            parts = []
    return candidates


def _tile_size(calls: CallView, engine: Engine) -> int:
    """Each tile reads whole rows, so large ones waste least; but every thread needs several."""
    threads, n_samples = engine.resources.threads, len(calls.columns)

    def bytes_needed(size: int) -> int:
        # Scores, a mask of them and the results that wait; the planes; a group of variants as it is read.
        planes = 2 * size * (8 * GROUP_WORDS * STEP_GROUPS + GROUP)
        return threads * (8 * size**2 + planes + 2 * GROUP * row_bytes(calls.source.n_samples))

    engine.resources.require(1.5 * bytes_needed(SMALLEST_TILE), "screening pairs for kinship")
    size, free = int(np.clip(n_samples / math.sqrt(16 * threads), 512, LARGEST_TILE)), engine.resources.free()
    while size > SMALLEST_TILE and bytes_needed(size) > free / 1.5:
        size = int(0.9 * size)
    return max(size // STRIP * STRIP, SMALLEST_TILE)


def screen_tile(draws: CallView, weights: Floats, limit: float, n_variants: int, tile: Tile) -> Indices | None:
    """The codes of the tile's pairs whose score stays below `limit`, or None if there are too many to hand back."""
    rows, columns = tile
    samples = np.r_[columns] if rows == columns else np.r_[columns, rows]
    calls = CallView(draws.source, draws.rows, draws.columns[samples])
    scores = _starting_scores(tile)
    planes, remaining = empty_planes(len(samples), STEP_GROUPS), scores.size
    for step in range(0, len(calls.rows), STEP):
        for group in range(STEP_GROUPS):
            start = step + GROUP * group
            fill_planes(read_block(calls, slice(start, start + GROUP)).packed, planes, group)
        remaining = weigh_pairs(planes, len(samples) - scores.shape[1], weights, limit, scores)
        if remaining * n_variants < STEP * scores.size / 32:  # another step would cost more than it could save
            break
    if remaining > scores.size / 32:
        return None
    strip, row, column = np.unravel_index(np.flatnonzero(scores < np.float64(limit)), scores.shape)
    return (rows.start + row) * len(draws.columns) + columns.start + STRIP * strip + column


def _starting_scores(tile: Tile) -> Singles:
    """0 for each pair whose row comes after its column, and infinity elsewhere."""
    rows, columns = tile
    column = columns.start + np.arange(-(-(columns.stop - columns.start) // STRIP) * STRIP).reshape(-1, 1, STRIP)
    if rows != columns:
        return np.zeros((len(column), rows.stop - rows.start, STRIP), np.float32)
    return np.where(column < np.r_[rows][:, None], np.float32(0), np.float32(np.inf))
