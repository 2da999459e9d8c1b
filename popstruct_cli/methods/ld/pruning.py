"""LD pruning by PLINK's rules (--indep-pairwise).

What a window keeps depends on what the one before kept, so threads work on separate stretches of the genome. A stretch
that has to start inside a chromosome takes a run-up to guess what is kept there. The guess is checked afterwards, and
the work is done again if it was wrong.
"""

import itertools
import threading
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices, Mask
from popstruct_cli.core.calls import row_bytes
from popstruct_cli.core.choices import DEFAULT_R2
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.rows import PART
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import BLOCK_BYTES, Engine
from popstruct_cli.methods.genome.chromosomes import has_role
from popstruct_cli.methods.ld.rule import chance_deviance, correlations_with
from popstruct_cli.methods.ld.window_sweep import LAYOUT_BYTES, SPARSE_GROWTH, WindowSweep
from popstruct_cli.methods.ld.windows import CountWindow, LengthWindow, Reach, window_end, window_start
from popstruct_cli.methods.qc.founders import ENOUGH_FOUNDERS, founders_for_frequencies
from popstruct_cli.methods.qc.rounding import NEAREST_FOR_LD, nearest_calls

RUN_UP = 256
"""Variants of a run-up beyond its two windows. Our choice; it changes only the time."""
TYPICAL_VARIANTS = 2**15
"""In a plan, so many stand for the others in how wide a window is."""
LAYING_OUT_BYTES = 56
"""For each variant of the contigs whose windows are being found."""
MAX_TIED = 1000
"""More variants than this at one position have no real position. A round figure."""


@dataclass(frozen=True)
class PruneSettings:
    window: CountWindow | LengthWindow
    r2: float | None
    """PLINK's rule. Without it, `rule` has ours."""
    order: int

    @property
    def reason(self) -> str:
        limit = f"r² {DEFAULT_R2:g}, and beyond chance," if self.r2 is None else f"--r2 {self.r2:g}"
        return f"constant, or in LD above {limit} in {self.window}"


def unlinked_variants(
    genotypes: Genotypes,
    settings: PruneSettings,
    engine: Engine,
    nonfounders: bool = False,
    scores: Floats | None = None,
) -> Mask:
    """Which variants pruning keeps. Unless `settings` give r², LD that the samples' `scores` explain does not count."""
    if genotypes.kind:
        engine.journal.note(NEAREST_FOR_LD)
        genotypes = nearest_calls(genotypes)
    founders = founders_for_frequencies(genotypes, nonfounders, "LD pruning")
    if founders.n_samples < 2:
        hint = " among the founders; give --nonfounders" if genotypes.n_samples > 1 else ""
        raise PopstructError(f"comparing samples or variants needs at least 2 samples, and there is 1{hint}")
    if settings.r2 is not None and founders.n_samples < ENOUGH_FOUNDERS:
        few = counted(founders.n_samples, "sample")
        engine.journal.warn(f"r² comes from only {few}, so chance will pass for LD; without --r2 it does not")
    sweep = _plan_sweep(founders, settings, engine)
    if settings.r2 is None and scores is not None:
        scores = scores[genotypes.samples.among(founders.samples)]
        sweep = replace(sweep, structure=correlations_with(founders, scores, engine))
    block_size, n_stretches = _fit_memory(sweep, engine)
    most_bytes = SPARSE_GROWTH * engine.resources.threads * sweep.work_bytes(block_size, sweep.widest)
    sweep = replace(sweep, spacious=most_bytes + LAYOUT_BYTES * len(sweep.reach) < engine.resources.free())
    cuts = _cuts(sweep.reach, 2 * len(engine.cluster.slots()) if engine.cluster else n_stretches)
    stretches = [_Stretch(sweep.reach, start, stop, block_size) for start, stop in itertools.pairwise(cuts)]
    if engine.cluster:
        stretches = list(engine.spread(partial(_finish, sweep), stretches, "Pruning", sweep.calls))
    else:
        _take_turns(sweep, stretches, engine)
    kept = np.zeros(genotypes.n_variants, bool)
    for stretch in stretches:
        stretch.join(sweep, kept)
    return kept


def pruning_bytes(genotypes: Genotypes, settings: PruneSettings, engine: Engine) -> int:
    first = genotypes.take_variants(slice(TYPICAL_VARIANTS))
    return _plan_sweep(first, settings, engine).least_bytes + LAYOUT_BYTES * (genotypes.n_variants - first.n_variants)


def _plan_sweep(genotypes: Genotypes, settings: PruneSettings, engine: Engine) -> WindowSweep:
    variants, (reach, alone) = genotypes.variants, _layout(genotypes, settings.window, engine)
    partners = np.arange(len(reach), dtype=reach.dtype)
    partners -= reach
    last, chance = int(partners.argmax()), chance_deviance(float(partners.mean())) if settings.r2 is None else 0.0
    no_axes = np.empty((len(reach), 0), np.float32)
    rule = settings.r2 or DEFAULT_R2, settings.order, chance, no_axes
    sweep = WindowSweep(genotypes.calls, reach, int(partners[last]) + 1, alone, *rule)
    if isinstance(settings.window, LengthWindow) and sweep.least_bytes > engine.resources.free():
        window = variants.take(slice(reach[last], last + 1))
        position, tied = np.unique(window.position, return_counts=True)
        if tied.max() > max(sweep.widest / 2, MAX_TIED):
            raise PopstructError(
                f"{tied.max():,} variants on chromosome {window.chromosome[0]} are all at "
                f"position {position[tied.argmax()]}, so one window holds them all; give them their positions, or "
                "count the window in variants, as in --window 200"
            )
    return sweep


def _layout(genotypes: Genotypes, window: CountWindow | LengthWindow, engine: Engine) -> tuple[Reach, Mask]:
    """`reach` and `alone` of a `WindowSweep`, made a few whole contigs at a time."""
    count, contigs = genotypes.n_variants, genotypes.variants.runs[1]
    cuts = np.union1d(contigs[contigs.searchsorted(np.arange(0, count, PART))], [count]).tolist()
    engine.resources.require(
        LAYOUT_BYTES * count + LAYING_OUT_BYTES * np.diff(cuts).max(), f"pruning {genotypes.shape_text}"
    )
    reach, alone = np.empty(count, np.int32), has_role(genotypes, "unplaced")
    alone[contigs[:-1]] = True
    for span in itertools.starmap(slice, itertools.pairwise(cuts)):
        position = genotypes.variants.take(span).position
        breaks = window.breaks(position, alone[span])
        reach[span], alone[span] = span.start + window.reach(position, breaks), breaks & np.append(breaks[1:], True)
    return reach, alone


def _fit_memory(sweep: WindowSweep, engine: Engine) -> tuple[int, int]:
    """The number of variants in a block, and of stretches."""
    widest, threads = sweep.widest, engine.resources.threads
    engine.resources.plan(sweep.least_bytes, f"a window of {counted(widest, 'variant')}")
    free = engine.resources.free() - LAYOUT_BYTES * len(sweep.reach)
    size = 2 ** int(np.log2(np.clip(2 * BLOCK_BYTES // row_bytes(sweep.n_samples), 1024, 16384)))
    while size > 16 and threads * sweep.work_bytes(size, widest) > free / 2:
        size //= 2
    affordable = max(1, int(0.8 * free) // sweep.work_bytes(size, widest))
    # With more stretches than threads, a thread seldom finds its next stretch busy.
    return size, 2 * threads if 1 < threads <= affordable else min(threads, affordable)


def _cuts(reach: Reach, n_stretches: int) -> list[int]:
    """The bounds of stretches of about equal length, at gaps that no window spans if any are near."""
    gaps, length = _gaps(reach, 0, len(reach)), len(reach) / n_stretches
    cuts = {0, len(reach)}
    for even in (int(number * length) for number in range(1, n_stretches)):
        around = gaps[max(gaps.searchsorted(even) - 1, 0) :][:2]
        nearest = int(around[np.abs(around - even).argmin()])
        inside = abs(nearest - even) > length / 4 and even - _run_up_start(reach, even) < length / 2
        cuts.add(window_start(reach, even) if inside else nearest)
    return sorted(cuts)


def _gaps(reach: Reach, start: int, stop: int) -> Indices:
    """The variants that share no window with the one before."""
    return start + np.flatnonzero(reach[start:stop] == np.arange(start, stop, dtype=reach.dtype))


def _run_up_start(reach: Reach, start: int) -> int:
    return start if reach[start] == start else window_start(reach, max(reach[reach[start]] - RUN_UP, 0))


def _blocks(reach: Reach, start: int, stop: int, size: int) -> list[slice]:
    """Cut between windows, into blocks of at most `size` variants or one window."""
    bounds = [start]
    while (at := bounds[-1]) < stop:
        bounds.append(stop if at + size >= stop else max(window_start(reach, at + size), window_end(reach, at)))
    return list(itertools.starmap(slice, itertools.pairwise(bounds)))


class _Stretch:
    """Consecutive windows, and what they keep if the guess about the windows before them is right."""

    def __init__(self, reach: Reach, start: int, stop: int, block_size: int) -> None:
        self.start, self.stop, self.block_size = start, stop, block_size
        run_up = _run_up_start(reach, start)
        self.blocks = deque(_blocks(reach, run_up, start, block_size) + _blocks(reach, start, stop, block_size))
        self.origin = int(reach[run_up])
        self.kept = np.zeros(stop - self.origin, bool)
        self.guess = self.kept[:0]

    def advance(self, sweep: WindowSweep) -> None:
        block = self.blocks.popleft()
        if block.start == self.start:
            self.guess = self.kept[sweep.reach[self.start] - self.origin : self.start - self.origin].copy()
        sweep.advance(self.kept, self.origin, block)

    def join(self, sweep: WindowSweep, kept: Mask) -> None:
        """Carry `kept`, which is right for all windows before this stretch, to its end."""
        trusted = sweep.reach[self.start]
        if not np.array_equal(self.guess, kept[trusted : self.start]):
            gaps = _gaps(sweep.reach, self.start, self.stop)
            trusted = gaps[0] if len(gaps) else self.stop
            for block in _blocks(sweep.reach, self.start, trusted, self.block_size):
                sweep.advance(kept, 0, block)
        kept[trusted : self.stop] = self.kept[trusted - self.origin :]


def _finish(sweep: WindowSweep, stretch: _Stretch) -> _Stretch:
    while stretch.blocks:
        stretch.advance(sweep)
    return stretch


def _take_turns(sweep: WindowSweep, stretches: list[_Stretch], engine: Engine) -> None:
    """Advance the stretches a block at a time, so that threads share the work evenly and can be stopped."""
    locks = {stretch: threading.Lock() for stretch in stretches}

    def advance(stretch: _Stretch) -> None:
        with locks[stretch]:
            stretch.advance(sweep)

    rounds = itertools.zip_longest(*([stretch] * len(stretch.blocks) for stretch in stretches))
    deque(engine.map(advance, [stretch for turns in rounds for stretch in turns if stretch], "Pruning"), maxlen=0)
