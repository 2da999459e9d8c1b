"""The exact test of Hardy-Weinberg proportions, with haploid males on X."""

import math
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Array, Floats, Indices, Mask
from popstruct_cli.core.rows import even_spans
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.genotype.hardy_weinberg import LOG_2, tail_ratios

ROUNDING = 1e-9
"""A p-value this close to the threshold, relatively, counts as equal to it."""


def in_equilibrium(counts: Array, threshold: float, engine: Engine) -> Mask:
    """Which variants have p ≥ threshold.

    `counts` has shape (variants, 5): diploids with two, one and no copies, then haploids with one and none. The
    p-value is the total probability, given the allele counts, of the outcomes no likelier than the one observed.
    """
    largest = 2 * int(counts.sum(axis=1).max(initial=0))
    log_factorial = np.array([math.lgamma(number + 1) for number in range(largest + 1)])
    parts = [counts[span] for span in even_spans(len(counts), 4096)]
    task = partial(_reaches, math.log(threshold) - ROUNDING, log_factorial)
    return np.concatenate([np.empty(0, np.bool_), *engine.map(task, parts, "Testing Hardy-Weinberg proportions")])


def _reaches(log_threshold: float, log_factorial: Floats, counts: Array) -> Mask:
    counts = counts.astype(np.int64, order="C")
    log_p = _log_probability(counts, log_factorial)
    # The p-value lies between the observed outcome's probability and that times the number of outcomes.
    log_outcomes = 2 * np.log1p(counts.sum(axis=1))
    unsure = np.flatnonzero((log_p < log_threshold) & (log_p + log_outcomes >= log_threshold))
    ratios = np.empty(len(unsure))
    tail_ratios(counts[unsure], log_factorial, ratios)
    log_p[unsure] += np.log(np.maximum(ratios, 1))
    return log_p >= log_threshold


def _log_probability(counts: Indices, log_factorial: Floats) -> Floats:
    two, one, none, single, single_none = counts.T
    copies, others = 2 * two + one + single, 2 * none + one + single_none
    margins = sum(log_factorial[total] for total in (two + one + none, single + single_none, copies, others))
    return margins + one * LOG_2 - log_factorial[counts].sum(axis=1) - log_factorial[copies + others]
