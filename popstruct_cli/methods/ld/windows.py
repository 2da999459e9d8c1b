"""The sliding windows of LD pruning.

They are described by one array, `reach`: for each variant, where the first window that holds it starts. A run of equal
values is the variants that one window brings in, and reach[v] == v where no window spans the gap before v.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Indices, Mask

Reach = NDArray[np.int32]
LONGEST_WINDOW = 2**36
"""Longer than any chromosome, and short enough to be summed over all variants."""


@dataclass(frozen=True)
class CountWindow:
    size: int
    step: int = 1

    def __str__(self) -> str:
        return f"windows of {self.size:,} variants"

    def breaks(self, position: Indices, new_contig: Mask) -> Mask:
        """Which variants have no neighbour before them."""
        return new_contig

    def reach(self, position: Indices, breaks: Mask) -> Indices:
        starts = np.flatnonzero(breaks)
        first = np.repeat(starts, np.diff(starts, append=len(breaks)))
        moves = (np.arange(len(breaks)) - first - self.size) // self.step + 1
        return first + self.step * moves.clip(min=0)


@dataclass(frozen=True)
class LengthWindow:
    bases: int

    def __str__(self) -> str:
        return f"windows of {self.bases / 1000:,.12g} kb"

    def breaks(self, position: Indices, new_contig: Mask) -> Mask:
        """Which variants have no neighbour before them."""
        return new_contig | (np.diff(position, prepend=0) > self.bases)

    def reach(self, position: Indices, breaks: Mask) -> Indices:
        # All contigs on one axis, too far apart for a window.
        bases = min(self.bases, LONGEST_WINDOW)
        axis = np.cumsum(np.where(breaks, bases + 1, np.diff(position, prepend=0)))
        return np.searchsorted(axis, axis - bases)


def window_start(reach: Reach, variant: int) -> int:
    """The first of the variants that enter together with this one."""
    return int(np.searchsorted(reach, reach[variant]))


def window_end(reach: Reach, variant: int) -> int:
    """Just past the last of the variants that enter together with this one."""
    return int(np.searchsorted(reach, reach[variant], side="right"))
