"""Stretches of the genome that are long enough to count as independent."""

from itertools import pairwise

import numpy as np

from popstruct_cli.core.arrays import Floats, Indices
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted
from popstruct_cli.kernels.parse.text import run_starts

DEFAULT_CENTIMORGANS = 5
BASES_PER_CENTIMORGAN = 10**6
MAX_BLOCKS = 1000
"""More would cost time and hardly steady the error. A human genome has about 700."""


def genome_blocks(variants: Variants, journal: Journal, centimorgans: float | None = None) -> Indices:
    """The bounds of the blocks. One starts at each contig, and at the first variant `centimorgans` past a start."""
    contigs = variants.runs[1]
    length = max(1, round((centimorgans or DEFAULT_CENTIMORGANS) * BASES_PER_CENTIMORGAN))
    place = map_places(variants, contigs)
    starts = []
    for start, stop in pairwise(contigs.tolist()):
        while start < stop:
            starts.append(start)
            start += int(place[start:stop].searchsorted(place[start] + length))
    bounds = np.array([*starts, len(variants)])
    if len(starts) > MAX_BLOCKS:
        bounds = np.unique(bounds[np.searchsorted(bounds, np.linspace(0, len(variants), MAX_BLOCKS + 1))])
    return bounds if centimorgans else _without_giants(bounds, journal)


def _without_giants(bounds: Indices, journal: Journal) -> Indices:
    """Cut blocks that hold over a tenth of the variants, as on a short region or where all positions are 0."""
    total, sizes = int(bounds[-1]), np.diff(bounds)
    giants = np.flatnonzero(sizes > max(1, total / 10))
    if not len(giants):
        return bounds
    cuts = [np.linspace(bounds[at], bounds[at + 1], 1 - (-20 * sizes[at] // total)).astype(np.int64) for at in giants]
    journal.note(
        f"The positions give too few blocks of {DEFAULT_CENTIMORGANS} cM, so the largest are cut into runs of about "
        f"{counted(-(-total // 20), 'variant')}; the errors are too small if LD reaches further than that"
    )
    return np.unique(np.concatenate([bounds, *cuts]))


def map_places(variants: Variants, contigs: Indices) -> Indices:
    """Map positions in millionths of a centimorgan, never falling within a contig. Without a map, 1 Mb is 1 cM."""
    if not any(_genetic_positions(part).any() for part in variants.parts()):
        return variants.position
    genetic = _genetic_positions(variants)
    # A .bim may hold Morgans, and a .snp usually does.
    if genetic.max() < min(10, 0.1 * variants.position.max() / BASES_PER_CENTIMORGAN):
        genetic *= 100
    place = np.rint(genetic * BASES_PER_CENTIMORGAN).astype(np.int64)
    for start, stop in pairwise(contigs.tolist()):
        mapped = place[start:stop]
        place[start:stop] = np.maximum.accumulate(mapped) if mapped.any() else variants.position[start:stop]
    return place


def _genetic_positions(variants: Variants) -> Floats:
    starts = run_starts(variants.centimorgans)
    values = np.zeros(len(starts))
    for run, text in enumerate(variants.centimorgans.take(starts).tolist()):
        try:
            values[run] = 0 if text in (".", "NA") else float(text)
        except ValueError:
            raise PopstructError(
                f"variant {variants.id[starts[run]]} has the genetic position {text[:40]!r}; "
                "give a number with a decimal point, or 0 where there is no map"
            ) from None
    return np.repeat(np.nan_to_num(values, posinf=0, neginf=0), np.diff(starts, append=len(variants)))
