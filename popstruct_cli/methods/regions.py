"""Where along the genome a PC comes from."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Array, Indices
from popstruct_cli.core.variants import Variants, contig_key
from popstruct_cli.core.wording import counted

ENRICHMENT = 2
"""A region grows for as long as that adds variants whose squared loadings average this many times the mean."""
DRIVING_SHARE = 0.3
FEWEST_VARIANTS, MOST_VARIANTS_SHARE = 5, 0.2
PROFILE_BINS = 1200


@dataclass(frozen=True)
class Region:
    contig: str
    start: int
    end: int
    n_variants: int
    share: float
    """How much of the eigenvalue's excess over noise would go with the region."""

    def __str__(self) -> str:
        return f"{self.contig}:{self.start}-{self.end}"

    def describe(self) -> str:
        return (
            f"the region {self} ({counted(self.n_variants, 'variant')}, {self.share:.0%} of its signal), as an "
            f'inversion or long-range LD would; `--exclude-range` with the line "{self.contig} {self.start} '
            f'{self.end}" drops it'
        )


def driving_region(variants: Variants, loadings: Array, signal_share: float) -> Region | None:
    """The stretch of one contig with the most excess loading, if it makes the PC.

    `signal_share` is the part of the eigenvalue that noise, which is spread over all variants, does not account for.
    """
    weight = loadings.astype(np.float64) ** 2
    weight /= weight.mean()
    running = np.concatenate([[0], np.cumsum(weight - ENRICHMENT)])
    # Each contig lies further below the last than any sum can climb, so no stretch crosses into the next.
    drop = 2.0 * ENRICHMENT * len(weight) * np.cumsum(np.diff(variants.contig, prepend=-1) != 0)
    before, after = running[:-1] - drop, running[1:] - drop
    last = int((after - np.minimum.accumulate(before)).argmax())
    first = int(before[: last + 1].argmin())
    count, contig = last + 1 - first, variants.contig_names[variants.contig[first]]
    if not FEWEST_VARIANTS <= count <= MOST_VARIANTS_SHARE * len(weight) or contig_key(contig) == "0":
        return None
    mean_outside = (len(weight) - weight[first : last + 1].sum()) / (len(weight) - count)
    if (share := min(1, (1 - mean_outside) / signal_share)) < DRIVING_SHARE:
        return None
    return Region(contig, int(variants.position[first]), int(variants.position[last]), count, share)


@dataclass(frozen=True)
class LoadingProfile:
    """Loadings in bins of consecutive variants: as much as a plot can show."""

    edges: Indices
    """The first variant of each bin, then the number of variants."""
    peaks: Array
    """Shape (bins, PCs): the largest absolute loading."""
    contig_edges: Indices
    contig_names: list[str]

    @classmethod
    def of(cls, contig: Array, contig_names: tuple[str, ...], peaks: Array) -> "LoadingProfile":
        """`contig` numbers each variant's contig, and `peaks` comes from `bin_peaks`."""
        starts = np.flatnonzero(np.diff(contig, prepend=-1))
        names = [contig_names[number] for number in contig[starts]]
        return cls(_bin_edges(len(contig)), peaks, np.append(starts, len(contig)), names)


def bin_peaks(loadings: Array) -> Array:
    starts = _bin_edges(len(loadings))[:-1]
    return np.maximum(np.fmax.reduceat(loadings, starts), -np.fmin.reduceat(loadings, starts))


def _bin_edges(n_variants: int) -> Indices:
    n_bins = min(n_variants, PROFILE_BINS)
    return np.arange(n_bins + 1) * n_variants // n_bins
