"""Pruning one block of consecutive windows, given what the windows before them kept."""

from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask, Singles
from popstruct_cli.core.calls import CallView, row_bytes
from popstruct_cli.engine.passes import BLOCK_BYTES, read_block
from popstruct_cli.kernels.genotype import linkage
from popstruct_cli.kernels.genotype.linkage_screen import prune_screened, screen_bytes
from popstruct_cli.kernels.genotype.sparse_linkage_screen import prune_sparse
from popstruct_cli.methods.ld.windows import Reach

LAYOUT_BYTES = 16
"""For each variant, its window and its fate."""
SCREENED_PARTNERS = 56
"""Screening a variant costs about as much as this many exact tests."""
SPARSE_MISSING = 0.045
"""With a larger share of missing calls, the screen that counts them is the quicker, as measured."""
SPARSE_GROWTH = 4
"""It takes at most so many times the memory."""


@dataclass(frozen=True)
class WindowSweep:
    calls: CallView
    reach: Reach
    """See `windows`."""
    widest: int
    """The most variants in a window."""
    alone: Mask
    """Variants without a neighbour, which stay even if they are constant."""
    r2: float
    order: int
    chance: float
    structure: Singles
    """See `WindowPairs`."""
    spacious: bool = False
    """Whether there is room for SPARSE_GROWTH times the `work_bytes`."""

    @property
    def n_samples(self) -> int:
        return len(self.calls.columns)

    @property
    def variants_per_read(self) -> int:
        return max(64, BLOCK_BYTES // 2 // row_bytes(self.calls.source.n_samples))

    @property
    def least_bytes(self) -> int:
        return self.work_bytes(1, self.widest) + LAYOUT_BYTES * len(self.reach)

    def work_bytes(self, n_new: int, widest: int) -> int:
        """What `advance` allocates for at most `n_new` variants or one window, where none holds more than `widest`."""
        per_variant = 24 * linkage.plane_words(self.n_samples) + widest // 8 + 256
        reading = 4 * self.variants_per_read * row_bytes(self.calls.source.n_samples) + 2 * BLOCK_BYTES
        return (n_new + widest) * per_variant + reading + screen_bytes(widest)

    def advance(self, kept: Mask, origin: int, new: slice) -> None:
        """Update `kept`, which starts at the variant `origin`, for the windows that bring in the variants `new`."""
        behind = int(self.reach[new.start])
        inherited = behind + np.flatnonzero(kept[behind - origin : new.start - origin])
        rows, first = np.concatenate([inherited, np.arange(new.start, new.stop)]), len(inherited)
        planes, tallies = self._read(rows, first)
        starts = self.reach[rows]
        reach, opens = np.searchsorted(rows, starts), np.diff(starts, prepend=-1) != 0
        standing = linkage.varies(tallies, self.n_samples) | self.alone[rows]
        # No pair has more calls than there are samples, so chance sets at least this bar, and the screen can use it.
        r2 = max(self.r2, -np.expm1(-self.chance / max(self.n_samples - linkage.LOST_FREEDOM, 0.1)))
        rule = float(r2), self.chance, self.structure[rows], self.order
        pairs = linkage.WindowPairs.of(planes, tallies, self.n_samples, *rule, reach, opens, standing, first)
        partners = (rows - starts)[first:].mean() * (first + 1) / (new.start - behind + 2)
        missing = tallies[standing, linkage.UNCALLED].sum() / max(standing.sum() * self.n_samples, 1)
        sparse = missing > SPARSE_MISSING
        if partners < SCREENED_PARTNERS or (sparse and not self.spacious):
            linkage.prune_directly(pairs, first)
        else:
            (prune_sparse if sparse else prune_screened)(pairs, first)
        kept[rows - origin] = pairs.kept

    def _read(self, rows: Indices, first: int) -> tuple[Indices, Indices]:
        """The rows from `first` on are consecutive, and so quicker to read by themselves."""
        calls = replace(self.calls, rows=self.calls.rows[int(rows[0]) : int(rows[-1]) + 1][rows - rows[0]])
        planes = np.empty((len(rows), 3, linkage.plane_words(self.n_samples)), np.int64)
        tallies = np.empty((len(rows), 3), np.int64)
        size = self.variants_per_read
        for span in starmap(slice, pairwise([*range(0, first, size), *range(first, len(rows), size), len(rows)])):
            linkage.split_planes(read_block(calls, span).packed, self.n_samples, planes[span], tallies[span])
        return planes, tallies
