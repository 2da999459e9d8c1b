"""The genotype columns of a .ped, whose alleles are learned as they appear."""

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.genotype.calls import row_word
from popstruct_cli.kernels.jit.loader import helper, kernel

SPACE, ZERO, POINT = b" 0."
KEY, SPAN, COPIES, THIRD = 0, 2, 4, 6
"""A variant's row: for each of two alleles its key, its name's span and its count; and 1 after a third allele."""
USED, HALF_CALLS = range(2)
UNSEEN = 1
"""The span of the 0 that the names start with."""
BYTES_PER_VARIANT = 8 * (THIRD + 1)


class PedAlleles:
    def __init__(self, n_variants: int) -> None:
        self._table = np.zeros((n_variants, THIRD + 1), np.int64)
        self._table[:, SPAN : SPAN + 2] = UNSEEN
        self._names = np.array([ZERO], np.uint8)
        self._tallies = np.array([1, 0])

    def parse(self, line: bytes, start: int, joined: bool) -> NDArray[np.int8] | None:
        """Copies of each variant's second allele, or None unless there are two alleles for each from `start` on.

        With `joined`, every character is an allele.
        """
        if (needed := self._tallies[USED] + len(line)) > len(self._names):
            self._names = np.pad(self._names, (0, needed + self._tallies[USED] - len(self._names)))
        copies, text = np.empty(len(self._table), np.int8), np.frombuffer(line, np.uint8)
        return copies if _parse(text, start, joined, self._table, self._names, self._tallies, copies) else None

    @property
    def half_calls(self) -> int:
        return int(self._tallies[HALF_CALLS])

    @property
    def counts(self) -> Indices:
        """Shape (2, variants): the copies of the alleles, in the order of their appearance."""
        return self._table[:, COPIES : COPIES + 2].T

    @property
    def multiallelic(self) -> Mask:
        return self._table[:, THIRD] > 0

    def names(self) -> list[TextColumn]:
        """In the same order, with 0 for an allele that never appeared."""
        names = self._names[: self._tallies[USED]].tobytes()
        return [TextColumn(names, self._table[:, SPAN + slot].copy()) for slot in range(2)]


@helper
def _after_blanks(text: Bytes, at: int) -> int:
    while at < len(text) and text[at] <= SPACE:
        at += 1
    return at


@helper
def _learn(text: Bytes, start: int, end: int, key: np.int64, row: Indices, names: Bytes, tallies: Indices) -> None:
    slot = 0 if row[SPAN] == UNSEEN else 1
    if row[SPAN + slot] != UNSEEN:
        row[THIRD] = 1
        return
    row[KEY + slot], row[SPAN + slot] = key, tallies[USED] << LENGTH_BITS | end - start
    for index in range(start, end):
        names[tallies[USED]] = text[index]
        tallies[USED] += 1


@kernel
def _parse(
    text: Bytes, at: int, joined: int, table: Indices, names: Bytes, tallies: Indices, copies: NDArray[np.int8]
) -> int:
    for variant in range(len(table)):
        # Nearly every call is two known letters, each after one blank, and one word holds it with the blank after it.
        row, word = table[variant], row_word(text, at)
        left, right = word >> 8 & 0xFF, word >> 24 & 0xFF
        firsts = (left == row[KEY]) + (right == row[KEY])
        seconds = (left == row[KEY + 1]) + (right == row[KEY + 1])
        blanks = (word & 0xFF <= SPACE) & (word >> 16 & 0xFF <= SPACE) & (word >> 32 & 0xFF <= SPACE)
        plain = blanks & (firsts + seconds == 2) & (min(left, right) > SPACE)
        at, firsts, seconds = at + 4 * plain, firsts * plain, seconds * plain
        for _ in range(0 if plain else 2):
            start = _after_blanks(text, at)
            if start == len(text):
                return 0
            # The key of one character is itself, and that of several a 64-bit hash.
            at, key = start + 1, np.int64(text[start])
            while not joined and at < len(text) and text[at] > SPACE:
                at, key = at + 1, (key ^ key >> 29) * 0x1F3D5B79A3C59AC3 + text[at]
            if not ((key == row[KEY]) | (key == row[KEY + 1]) | (key == ZERO) | (key == POINT)):
                if at - start > MAX_FIELD_BYTES:
                    return 0
                _learn(text, start, at, key, row, names, tallies)
            firsts, seconds = firsts + (key == row[KEY]), seconds + (key == row[KEY + 1])
        called = firsts + seconds == 2
        row[COPIES] += firsts * called
        row[COPIES + 1] += seconds * called
        tallies[HALF_CALLS] += (firsts + seconds == 1) & (row[THIRD] == 0)
        copies[variant] = seconds if called else -1
    return _after_blanks(text, at) == len(text)
