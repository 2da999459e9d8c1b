"""K of hard calls with the divisors rounded to a few hundred values, so that it can be summed in bytes."""

from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Floats, Singles
from popstruct_cli.core.calls import Block, CallsInMemory, row_bytes
from popstruct_cli.core.rows import even_spans
from popstruct_cli.kernels.genotype.integer_gram import Steps, WholeCalls, empty_half, whole_of
from popstruct_cli.methods.pca.matrix import GRAM_LABEL, GenotypeMatrix

STEPS_PER_E = 512
"""Of the divisors' logarithm. An entry of K then moves by a thousandth of its sampling error."""
LEAST_WORK = 4e10
"""Samples² × variants. Below it the exact matrix takes under a quarter of a second."""
MAX_MISSING, MAX_PADDING = 0.06, 1.6
"""Where the gain runs out, as measured."""
LEAST_CALLED = 0.05
"""Of each sample. An emptier one's entries are so small that scaling them up would magnify the rounding."""
PART_VARIANTS, READ_VARIANTS = 12288, 2**17
"""Summed at once; and sorted at once where the calls are read from a file."""


def rounded_gram(data: GenotypeMatrix) -> Singles | None:
    """None where it would not pay."""
    (m, n_variants), genotypes, engine = data.shape, data.genotypes, data.engine
    lacking = data.missing_by_sample / n_variants
    if m**2 * n_variants < LEAST_WORK or lacking.mean() > MAX_MISSING or lacking.max() > 1 - LEAST_CALLED:
        return None
    mean, divisor, size = data.mean, _rounded(data.divisor), READ_VARIANTS
    if isinstance(genotypes.calls.source, CallsInMemory):
        order, size = Steps.of(mean, divisor).order, PART_VARIANTS
        genotypes, mean, divisor = genotypes.take_variants(order), mean[order], divisor[order]
    size, workers = engine.spans(genotypes, size, 4 * row_bytes(m))[0].stop, engine.workers(genotypes.calls)
    spans = _equal_spans(n_variants, workers * -(-n_variants // (workers * size)))  # so that all finish together
    if sum(Steps.of(mean[span], divisor[span]).variants.size for span in spans) > MAX_PADDING * n_variants:
        return None
    half = engine.accumulate(genotypes, partial(empty_half, m), partial(_add, mean, divisor), GRAM_LABEL, spans)
    return whole_of(half, 1 / n_variants)


def _equal_spans(count: int, parts: int) -> list[slice]:
    return even_spans(count, -(-count // parts))


def _rounded(divisor: Floats) -> Floats:
    """Neighbours share the mean of their weights, so that none is favoured on average."""
    groups = np.round(STEPS_PER_E * np.log(divisor / divisor.min())).astype(np.int64)
    return np.sqrt(np.bincount(groups)[groups] / np.bincount(groups, divisor**-2.0)[groups])


def _add(mean: Floats, divisor: Floats, block: Block, half: Floats) -> None:
    mean, divisor = mean[block.span], divisor[block.span]
    order = Steps.of(mean, divisor).order
    for part in _equal_spans(len(block), -(-len(block) // PART_VARIANTS)):
        WholeCalls(block, Steps.of(mean, divisor, order[part]), mean).add_to_half(half)
