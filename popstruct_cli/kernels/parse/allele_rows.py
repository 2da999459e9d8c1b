"""Lines that each spell out the calls of one variant, as in a .tped or a HapMap file."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.genotype.calls import pack, row_word
from popstruct_cli.kernels.jit.loader import helper, kernel, unchecked_helper
from popstruct_cli.kernels.parse.text import SPACE, ZERO, blank_end, equal_bytes, field_end, starts_after

POINT, GAP, UNKNOWN = b".-N"
NAMES = b"0ACGT+-"
"""Put before the text, so that every allele is a span. The first stands for one that was not seen."""
UNSEEN = 1
FIRST, SECOND, THIRD, HALF_CALLS = range(4)
"""A variant's row: the spans of two alleles, 1 after a third, and a count."""
KEY, VARIANT, COUNT, HALF = range(4)
"""A remembered call."""
REMEMBERED, MAX_REMEMBERED_BYTES = 256, 6


def _letters() -> Indices:
    """For each letter, the spans of its two alleles; 0 for none, and -1 for what is no letter of a call."""
    mixed = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
    table = np.full((256, 2), -1, np.int64)
    table[[UNKNOWN, POINT]] = 0
    for letter, pair in ({each: 2 * each for each in "ACGT+-"} | mixed).items():
        table[ord(letter)] = [NAMES.index(ord(each)) << LENGTH_BITS | 1 for each in pair]
    return table


LETTERS = _letters()


@dataclass(frozen=True)
class AlleleRows:
    packed: Bytes
    """Copies of the rarer allele."""
    rarer: TextColumn
    commoner: TextColumn
    multiallelic: Mask
    half_calls: int


def parse_allele_rows(last: TextColumn, n_samples: int, gaps: Mask | None = None) -> AlleleRows | tuple[int, int]:
    """The calls that follow each of the fields `last`, or else the row and the sample at fault.

    With `gaps` a call is one word of letters, and - is an allele only in those rows. Otherwise it is two words.
    """
    text = NAMES + last.buffer + b"\n"
    starts = starts_after(last) + len(NAMES)
    # A call takes two bytes, so short lines are refused before the calls get any memory.
    if len(short := np.flatnonzero(np.diff(starts, append=len(text)) < 2 * n_samples)):
        return int(short[0]), n_samples
    copies, table = np.empty((len(last), n_samples), np.int8), np.zeros((len(last), 4), np.int64)
    table[:, :THIRD] = UNSEEN
    flags = np.zeros(len(last), np.bool_) if gaps is None else gaps
    memory = np.full((REMEMBERED, 4), -1)
    if fault := _parse(np.frombuffer(text, np.uint8), starts, gaps is not None, flags, LETTERS, table, memory, copies):
        return divmod(fault - 1, n_samples + 1)
    commoner, rarer = (TextColumn(text, table[:, slot].copy()) for slot in (FIRST, SECOND))
    several = table[:, THIRD] > 0
    return AlleleRows(pack(copies), rarer, commoner, several, int(table[~several, HALF_CALLS].sum()))


@helper
def _slot(text: Bytes, span: int, row: Indices) -> int:
    """Which of the variant's alleles this is, or -1."""
    if not span:
        return -1
    length = span & MAX_FIELD_BYTES
    for slot in range(THIRD):
        if row[slot] == UNSEEN:
            row[slot] = span
        known = row[slot]
        if known & MAX_FIELD_BYTES == length and equal_bytes(
            text, span >> LENGTH_BITS, text, known >> LENGTH_BITS, length
        ):
            return slot
    row[THIRD] = 1
    return -1


@helper
def _word(text: Bytes, start: int, end: int) -> int:
    if not 0 < end - start <= MAX_FIELD_BYTES:
        return -1
    return (
        0 if end - start == 1 and (text[start] == ZERO or text[start] == POINT) else start << LENGTH_BITS | end - start
    )


@kernel
def _parse(
    text: Bytes, starts: Indices, lettered: int, gaps: Mask, letters: Indices, table: Indices, memory: Indices,
    copies: NDArray[np.int8],
) -> int:  # fmt: skip
    """A variant's calls have few spellings. The short ones are read once, and then found in `memory` by their bytes."""
    n_samples, width = copies.shape[1], 0
    for variant in range(len(starts)):
        at, row, out, lead, half_calls = starts[variant], table[variant], copies[variant], 0, 0
        for sample in range(n_samples):
            word = row_word(text, at)
            key, place = _key(word, width)
            if memory[place, KEY] == key and memory[place, VARIANT] == variant:
                at, count, half = at + width, memory[place, COUNT], memory[place, HALF]
            else:
                one, other, end = _call(text, at, lettered, gaps[variant], letters)
                if one < 0 or other < 0:
                    return 1 + variant * (n_samples + 1) + (sample if end >= 0 else n_samples)
                first, second = _slot(text, one, row), _slot(text, other, row)
                count, half = first + second if min(first, second) >= 0 else -1, np.int64((one == 0) != (other == 0))
                if end - at <= MAX_REMEMBERED_BYTES:
                    width = end - at
                    key, place = _key(word, width)
                    memory[place, KEY], memory[place, VARIANT] = key, variant
                    memory[place, COUNT], memory[place, HALF] = count, half
                at = end
            out[np.uint64(sample)], half_calls = count, half_calls + half
            lead += (count == 2) - (count == 0)
        if text[blank_end(text, at)] > SPACE:
            return (variant + 1) * (n_samples + 1)
        row[HALF_CALLS] = half_calls
        if lead > 0:
            row[FIRST], row[SECOND] = row[SECOND], row[FIRST]
            _count_the_other(out)
    return 0


@helper
def _key(word: int, width: int) -> tuple[int, np.uint64]:
    """Of a call of `width` bytes and the blank that ends it; and its place in the memory."""
    key = word & (256 << 8 * width) - 1 | width << 56
    return key, np.uint64(key * 0x1F3D5B79A3C59AC3 >> 56 & REMEMBERED - 1)


@helper
def _call(text: Bytes, at: int, lettered: int, has_gap: bool, letters: Indices) -> tuple[int, int, int]:
    """The spans of the two alleles, 0 for none and -1 for a fault; and the end, or -1 if the line ended first."""
    start = blank_end(text, at)
    at = field_end(text, start)
    if not lettered:
        one, start = _word(text, start, at), blank_end(text, at)
        at = field_end(text, start)
        other = _word(text, start, at)
    elif 0 < at - start <= 2:
        one = 0 if text[start] == GAP and not has_gap else letters[text[start], 0]
        other = 0 if text[at - 1] == GAP and not has_gap else letters[text[at - 1], 1]
        if at - start == 2 and (text[start] == UNKNOWN or text[start] == ZERO):  # NA and 00
            one = other = 0
    else:
        one = other = -1
    return one, other, at if at > start else -1


@unchecked_helper
def _count_the_other(copies: NDArray[np.int8]) -> None:
    for sample in range(len(copies)):
        copies[sample] = 2 - copies[sample] if copies[sample] >= 0 else -1
