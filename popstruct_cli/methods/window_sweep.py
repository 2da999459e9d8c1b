"""Pruning one block of consecutive windows, given what the windows before them kept."""

from dataclasses import dataclass, replace

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask
from popstruct_cli.core.calls import CallView, row_bytes
from popstruct_cli.engine.passes import BLOCK_BYTES, even_spans, read_block
from popstruct_cli.kernels import linkage
from popstruct_cli.kernels.linkage_screen import prune_screened

SCREENED_WINDOW = 64


@dataclass(frozen=True)
class WindowSweep:
    calls: CallView
    reach: Indices
    """See `windows`."""
    alone: Mask
    """Variants without a neighbour, which stay even if they are constant."""
    r2: float
    order: int

    @property
    def n_samples(self) -> int:
        return len(self.calls.columns)

    @property
    def variants_per_read(self) -> int:
        return max(1, BLOCK_BYTES // 4 // row_bytes(self.calls.source.n_samples))

    def work_bytes(self, n_new: int, widest: int) -> int:
        """What `advance` allocates for `n_new` variants and the rest of their last window."""
        per_variant = 24 * linkage.plane_words(self.n_samples) + widest // 8 + 160
        return (n_new + widest) * per_variant + 3 * BLOCK_BYTES

    def advance(self, kept: Mask, new: slice) -> None:
        """Update `kept` for the windows that bring in the variants `new`."""
        behind = self.reach[new.start]
        rows = np.concatenate([behind + np.flatnonzero(kept[behind : new.start]), np.arange(new.start, new.stop)])
        first = len(rows) - (new.stop - new.start)
        planes, tallies = self._read(rows)
        still_kept = linkage.varies(tallies, self.n_samples) | self.alone[rows]
        opens = np.diff(self.reach[rows], prepend=-1) != 0
        reach = np.searchsorted(rows, self.reach[rows])
        widest = int((np.arange(len(rows)) - reach).max())
        candidates = np.empty((len(rows), widest // 64 + 1), np.int64)
        untested = np.arange(1, len(rows) + 1).clip(min=first)
        pairs = linkage.Pairs(
            planes, tallies, self.n_samples, self.r2, self.order, reach, opens, candidates, untested, still_kept
        )
        wide = (np.arange(first, len(rows)) - reach[first:]).mean() >= SCREENED_WINDOW
        (prune_screened if wide else linkage.prune_directly)(pairs, first)
        kept[rows] = still_kept

    def _read(self, rows: Indices) -> tuple[Indices, Indices]:
        calls = replace(self.calls, rows=self.calls.rows[rows])
        planes = np.empty((len(rows), 3, linkage.plane_words(self.n_samples)), np.int64)
        tallies = np.empty((len(rows), 3), np.int64)
        for span in even_spans(len(rows), self.variants_per_read):
            linkage.split_planes(read_block(calls, span).packed, self.n_samples, planes[span], tallies[span])
        return planes, tallies
