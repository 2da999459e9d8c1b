"""LD that no window sees, as between the loci of a de novo assembly. It raises a few axes just past the noise."""

from dataclasses import replace

import numpy as np

from popstruct_cli.core.arrays import Mask
from popstruct_cli.methods.factors.fit import Factors
from popstruct_cli.methods.ld.pruning import PruneSettings, unlinked_variants
from popstruct_cli.methods.ld.windows import CountWindow

WEAK = 1.5
"""An axis's excess, as a multiple of the edge's. On 1000 Genomes with the order hidden, LD reaches 1.15."""
MAX_SUSPECTS = 8192
"""Every pair of so many variants is compared."""
MIN_LINKED = 0.02
"""Of the suspects: twice what pruning may take by chance."""


def unlinked_in_any_order(factors: Factors) -> Mask:
    """Which variants stay when those that weigh most on the weak axes are pruned in one window, net of the others."""
    data, weak = factors.covariance.data, factors.values - 1 < WEAK * (factors.edge - 1)
    kept = np.ones(data.shape[1], np.bool_)
    if not weak.any():
        return kept
    loadings = data.transposed_times(factors.axes[:, weak] * factors.whitened.scale[:, None], "Examining loadings")
    rows = np.sort(np.argsort(-np.einsum("ij,ij->i", loadings, loadings))[:MAX_SUSPECTS])
    suspects = data.genotypes.take_variants(rows)
    together = suspects.variants.changed(contig_names=("1",), contig=np.zeros(len(rows), np.int32))
    settings, scores = PruneSettings(CountWindow(len(rows) + 1), None, 2), factors.positions(factors.axes[:, ~weak])
    unlinked = unlinked_variants(replace(suspects, variants=together), settings, data.engine, True, scores)
    kept[rows] = unlinked | (1 - unlinked.mean() < MIN_LINKED)
    return kept
