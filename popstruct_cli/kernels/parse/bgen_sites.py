"""The sites that stand before each block of probabilities in a BGEN file, as the lines of a .bim."""

from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.text import MAX_FIELD_BYTES
from popstruct_cli.kernels.genotype.calls import row_word
from popstruct_cli.kernels.jit.loader import helper, kernel
from popstruct_cli.kernels.parse.text import LINE_FEED, SPACE, ZERO

DOT, COMMA, UNDERSCORE = b".,_"
LEAST_SITE_BYTES, POSITION_DIGITS = 22, 10
WRITTEN, DAMAGED = range(2)
"""Places in a report."""


@dataclass(frozen=True)
class Sites:
    lines: bytes
    blocks: Indices
    """Where each one's probabilities start and end. The last may lie beyond what was scanned."""
    damaged: bool
    """Whether the next is."""


def scan_sites(raw: Bytes, layout: int, block_bytes: int, most: int) -> Sites:
    """At `most` so many, for as long as they lie whole in `raw`. `block_bytes` is 0 if each block states its own."""
    blocks = np.empty((min(most, len(raw) // LEAST_SITE_BYTES), 2), np.int64)
    lines, report = np.empty(2 * len(raw), np.uint8), np.zeros(2, np.int64)
    count = _scan_sites(raw, layout, block_bytes, blocks, lines, report)
    return Sites(lines[: report[WRITTEN]].tobytes(), blocks[:count], bool(report[DAMAGED]))


@helper
def _number(raw: Bytes, at: int, size: int) -> int:
    return row_word(raw, at) & (1 << 8 * size) - 1


@helper
def _after(raw: Bytes, at: int, size: int) -> int:
    """The end of a text whose length takes `size` bytes."""
    return at + size + _number(raw, at, size)


@helper
def _copy(raw: Bytes, at: int, size: int, if_empty: int, ending: int, lines: Bytes, to: int) -> int:
    """Write such a text and `ending`, and return where they end."""
    lines[to], start = if_empty, to
    for index in range(at + size, _after(raw, at, size)):
        lines[to], to = raw[index] if raw[index] > SPACE else UNDERSCORE, to + 1
    to += to == start
    lines[to] = ending
    return to + 1


@kernel
def _scan_sites(raw: Bytes, layout: int, block_bytes: int, blocks: Indices, lines: Bytes, report: Indices) -> int:
    at = 0
    for row in range(len(blocks)):
        own_id = at + 4 * (layout == 1)
        rsid = _after(raw, own_id, 2)
        chromosome = _after(raw, rsid, 2)
        position = _after(raw, chromosome, 2)
        n_alleles, first = (2, position + 4) if layout == 1 else (_number(raw, position + 4, 2), position + 6)
        at, longest = first, 0
        for _ in range(n_alleles):
            at, longest = _after(raw, at, 4), max(longest, _number(raw, at, 4))
        start = at if block_bytes else at + 4
        report[DAMAGED] = longest > MAX_FIELD_BYTES or (n_alleles < 2 and first <= len(raw))
        if report[DAMAGED] or start > len(raw):
            return row
        at = start + block_bytes if block_bytes else _after(raw, at, 4)
        blocks[row, 0], blocks[row, 1] = start, at

        name = own_id
        for index in range(rsid + 2, chromosome):
            name = name if raw[index] == DOT else rsid
        to = _copy(raw, chromosome, 2, ZERO, SPACE, lines, report[WRITTEN])
        to = _copy(raw, name, 2, DOT, SPACE, lines, to)
        lines[to], lines[to + 1], lines[to + 2 + POSITION_DIGITS], rest = ZERO, SPACE, SPACE, _number(raw, position, 4)
        for index in range(to + 1 + POSITION_DIGITS, to + 1, -1):
            lines[index], rest = ZERO + rest % 10, rest // 10
        to, allele = to + 3 + POSITION_DIGITS, first
        for left in range(n_alleles - 1, 0, -1):
            allele = _after(raw, allele, 4)
            to = _copy(raw, allele, 4, ZERO, COMMA if left > 1 else SPACE, lines, to)
        report[WRITTEN] = _copy(raw, first, 4, ZERO, LINE_FEED, lines, to)
    return len(blocks)
