"""Decimal numbers in text."""

import numpy as np

from popstruct_cli.core.arrays import Bytes, Floats, Indices, Singles
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.genotype.calls import row_word
from popstruct_cli.kernels.jit.loader import helper, kernel
from popstruct_cli.kernels.parse.text import EACH_BYTE, MINUS, SPACE, ZERO, blank_end, starts_after

PLUS, POINT, LETTER_E = b"+.e"
LOWER_CASE = 0x20
MAX_EXPONENT, LARGEST = 10**9, 1e30
POWERS, MAX_EXACT_POWER = np.array([float(10**power) for power in range(309)]), 22


@helper
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= ZERO + 9)


@helper
def _decimal_at(text: Bytes, at: int) -> tuple[float, int, int]:
    """A number's digits as a whole number, or NaN if there are none; its power of ten; and where it ends."""
    negative = text[at] == MINUS
    at += negative | (text[at] == PLUS)
    digits, power, start = 0.0, 0, at
    while is_digit(text[at]):
        digits, at = 10 * digits + (text[at] - ZERO), at + 1
    if text[at] == POINT:
        at, start = at + 1, start + 1
        while is_digit(text[at]):
            digits, power, at = 10 * digits + (text[at] - ZERO), power - 1, at + 1
    if at > start and text[at] | LOWER_CASE == LETTER_E:
        sign, exponent = -1 if text[at + 1] == MINUS else 1, 0
        at = start = at + 1 + ((text[at + 1] == MINUS) | (text[at + 1] == PLUS))
        while is_digit(text[at]):
            exponent, at = min(10 * exponent + np.int64(text[at]) - ZERO, MAX_EXPONENT), at + 1
        power += sign * exponent
    return (-digits if negative else digits) if at > start else np.nan, power, at


@helper
def _scaled(digits: float, power: int) -> float:
    scale = POWERS[min(abs(power), len(POWERS) - 1)]
    return digits / scale if power < 0 else digits * scale


@helper
def number_at(text: Bytes, at: int) -> tuple[float, int]:
    """The number and where it ends, or NaN if there is none. The text must end with something else."""
    digits, power, end = _decimal_at(text, at)
    return _scaled(digits, power), end


def parse_short_decimals(column: TextColumn) -> Floats:
    """Exactly what `float` gives, for up to 15 digits at a modest scale, and NaN for any other field.

    The buffer must end with a line feed.
    """
    values = np.empty(len(column))
    _parse_short_decimals(np.frombuffer(column.buffer, np.uint8), np.ascontiguousarray(column.spans), values)
    return values


@kernel
def _parse_short_decimals(text: Bytes, spans: Indices, values: Floats) -> None:
    for row in range(len(spans)):
        start = spans[row] >> LENGTH_BITS
        digits, power, end = _decimal_at(text, start)
        # Both operands are then exact, so there is one rounding.
        exact = end - start == spans[row] & MAX_FIELD_BYTES and abs(digits) < 1e15 and abs(power) <= MAX_EXACT_POWER
        values[row] = _scaled(digits, power) if exact else np.nan


@helper
def _millionths(word: int) -> int:
    """Of eight bytes such as 0.123456, or -1."""
    digits = word ^ ZERO * EACH_BYTE ^ (POINT ^ ZERO) << 8
    if (digits | digits + 6 * EACH_BYTE) & ~(15 * EACH_BYTE) | digits & 0xFF00:
        return -1
    digits = digits & ~0xFFFF | (digits & 0xFF) << 8
    digits = digits * 10 + (digits >> 8) & 0x00FF00FF00FF00FF
    digits = digits * 100 + (digits >> 16) & 0x0000FFFF0000FFFF
    return digits * 10000 + (digits >> 32) & 0xFFFFFFFF


def parse_triples(last: TextColumn, n_samples: int) -> Singles | tuple[int, int]:
    """Shape (rows, 3, samples): the numbers after each of the fields `last`. Or else the row and sample at fault."""
    text, starts = last.buffer + b"\n", starts_after(last)
    if len(short := np.flatnonzero(np.diff(starts, append=len(text)) < 6 * n_samples)):
        return int(short[0]), n_samples
    values = np.empty((len(last), 3, n_samples), np.float32)
    fault = _parse_triples(np.frombuffer(text, np.uint8), starts, values)
    return divmod(fault - 1, n_samples + 1) if fault else values


@kernel
def _parse_triples(text: Bytes, starts: Indices, values: Singles) -> int:
    n_samples = values.shape[2]
    for row in range(len(starts)):
        at, out = starts[row], values[row]
        for sample in range(n_samples):
            for slot in range(3):
                usual = _millionths(row_word(text, at + 1))
                if usual >= 0 and text[np.uint64(at + 9)] <= SPACE and blank_end(text, at) > at:
                    out[slot, sample], at = np.float32(usual) * np.float32(1e-6), at + 9
                    continue
                start = blank_end(text, at)
                value, at = number_at(text, start)
                if not 0 <= value < LARGEST or text[at] > SPACE:
                    return 1 + row * (n_samples + 1) + (sample if text[start] > SPACE else n_samples)
                out[slot, sample] = value
        if text[blank_end(text, at)] > SPACE:
            return (row + 1) * (n_samples + 1)
    return 0
