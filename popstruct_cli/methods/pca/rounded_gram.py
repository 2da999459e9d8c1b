"""K of hard calls with the divisors rounded to a few hundred values, so that it can be summed in bytes."""

from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Singles
from popstruct_cli.core.calls import Block, CallsInMemory, row_bytes
from popstruct_cli.engine.passes import even_spans
from popstruct_cli.kernels.genotype.integer_gram import Steps, WholeCalls, empty_half, whole_of
from popstruct_cli.methods.pca.matrix import GRAM_LABEL, GenotypeMatrix

STEPS_PER_E = 512
"""Of the divisors' logarithm. An entry of K then moves by a thousandth of its sampling error."""
LEAST_WORK = 4e10
"""Samples² × variants. Below it the exact matrix takes under a quarter of a second."""
MAX_MISSING, MAX_PADDING = 0.06, 1.6
"""Where the gain runs out, as measured."""
BLOCK_VARIANTS, SHARES = 12288, 4
"""Blocks are equal, and come in fours, so that threads finish together."""


def rounded_gram(data: GenotypeMatrix) -> Singles | None:
    """None where it would not pay. The variants are read in the divisors' order, so they must be in memory."""
    (m, n_variants), engine = data.shape, data.engine
    if m**2 * n_variants < LEAST_WORK or not isinstance(data.genotypes.calls.source, CallsInMemory):
        return None
    divisor = _rounded(data.divisor)
    slots = Steps.of(data.mean, divisor).variants.ravel()
    if data.missing_by_sample.mean() > MAX_MISSING * n_variants or len(slots) > MAX_PADDING * n_variants:
        return None
    order = slots[slots >= 0]
    most = engine.spans(data.genotypes, BLOCK_VARIANTS, 4 * row_bytes(m))[0].stop
    spans = even_spans(n_variants, -(-n_variants // (SHARES * -(-n_variants // (SHARES * most)))))
    add = partial(_add, data.mean[order], divisor[order])
    half = engine.accumulate(data.genotypes.take_variants(order), partial(empty_half, m), add, GRAM_LABEL, spans)
    return whole_of(half, 1 / n_variants)


def _rounded(divisor: Floats) -> Floats:
    """Neighbours share the mean of their weights, so that none is favoured on average."""
    groups = np.round(STEPS_PER_E * np.log(divisor / divisor.min())).astype(np.int64)
    return np.sqrt(np.bincount(groups)[groups] / np.bincount(groups, divisor**-2.0)[groups])


def _add(mean: Floats, divisor: Floats, block: Block, half: Floats) -> None:
    WholeCalls(block, mean[block.span], divisor[block.span]).add_to_half(half)
