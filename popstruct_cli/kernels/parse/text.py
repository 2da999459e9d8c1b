"""Splitting, parsing and joining the fields of tables too long to handle line by line in Python."""

from collections.abc import Sequence

import numpy as np

from popstruct_cli.core.arrays import Bytes, Indices, Mask
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.genotype.calls import EACH_BYTE, load_word, row_word, store_word
from popstruct_cli.kernels.jit import simd
from popstruct_cli.kernels.jit.loader import helper, kernel

TAB, LINE_FEED, RETURN, SPACE, MINUS, ZERO = b"\t\n\r -0"
NOT_AN_INTEGER = np.iinfo(np.int64).min


def _view(buffer: bytes) -> Bytes:
    return np.frombuffer(buffer, np.uint8)


def split_fields(text: bytes, start: int, n_columns: int, or_more: bool = False) -> tuple[list[TextColumn], int]:
    """Split the lines from byte `start` on at white space, passing over blank lines.

    Also returns the offset of the first line with another number of fields or an oversized field, or -1.
    With `or_more`, further fields are passed over.
    """
    spans = np.empty((n_columns, 1 + min(count_line_ends(text), len(text) // (2 * n_columns) + 1)), np.int64)
    n_rows = _split_fields(_view(text), start, or_more, spans)
    if n_rows < 0:
        return [], -1 - n_rows
    return [TextColumn(text, column[:n_rows]) for column in spans], -1


def starts_after(column: TextColumn) -> Indices:
    """Where the text that follows each field starts."""
    return (column.spans >> LENGTH_BITS) + column.lengths


def count_line_ends(text: bytes, stop: int | None = None) -> int:
    """A line ends with a line feed, a carriage return, or the two together."""
    return _count_line_ends(_view(text)[:stop])


@helper
def _equal(vector: simd.Vector, byte: int) -> simd.Vector:
    """The top bit of each lane that holds `byte`."""
    differs = vector ^ byte
    return ~((differs & 0x7F) + 0x7F | differs) & 0x80


@kernel
def _count_line_ends(text: Bytes) -> int:
    whole, counts = max(len(text) - 1, 0) // 32 * 32, simd.splat(0, np.int64, 4)
    for at in range(0, whole, 32):
        here, after = simd.load(text, at, 32), simd.load(text, at + 1, 32)
        ends = _equal(here, LINE_FEED) | _equal(here, RETURN) & ~_equal(after, LINE_FEED)
        counts += simd.popcount(simd.reinterpret(ends, np.int64))
    count: int = simd.total(counts)
    for at in range(whole, len(text)):
        count += text[at] == LINE_FEED or (text[at] == RETURN and (at + 1 == len(text) or text[at + 1] != LINE_FEED))
    return count


@helper
def field_end(text: Bytes, at: int) -> int:
    """The first byte from `at` on that is white space or a control character."""
    return first_up_to(text, at, SPACE)


@helper
def first_up_to(text: Bytes, at: int, most: int) -> int:
    """The first byte from `at` on that is no greater than `most`, or the end. Found eight bytes at a time."""
    while True:
        word = row_word(text, at)
        blanks = (word - (most + 1) * EACH_BYTE & ~word) >> 7 & EACH_BYTE
        if blanks:
            return at + (simd.trailing_zeros(blanks) >> 3)
        at += 8


@helper
def _line_end(text: Bytes, at: int) -> int:
    """Or the end of the text."""
    while True:
        word = row_word(text, at)
        feeds, returns = word ^ LINE_FEED * EACH_BYTE, word ^ RETURN * EACH_BYTE
        ends = (feeds - EACH_BYTE & ~feeds | returns - EACH_BYTE & ~returns) >> 7 & EACH_BYTE
        if ends:
            return at + (simd.trailing_zeros(ends) >> 3)
        if at + 8 >= len(text):
            return len(text)
        at += 8


@helper
def blank_end(text: Bytes, at: int) -> int:
    """The next field or line end. The text must end with one."""
    while text[at] <= SPACE and text[at] != LINE_FEED and text[at] != RETURN:
        at += 1
    return at


@kernel
def _split_fields(text: Bytes, at: int, or_more: int, spans: Indices) -> int:
    row, column, line_start = 0, 0, at
    while at <= len(text):
        end = field_end(text, at)
        if end > at and not (or_more and column == len(spans)):
            if column == len(spans) or end - at > MAX_FIELD_BYTES:
                return -1 - line_start
            spans[np.uint64(column), np.uint64(row)] = at << LENGTH_BITS | end - at
            column += 1
        elif end > at:
            end = _line_end(text, end)
        at = end + 1
        if end == len(text) or text[end] == LINE_FEED or text[end] == RETURN:
            if 0 < column < len(spans):
                return -1 - line_start
            row += column > 0
            column, line_start = 0, at
    return row


def parse_integers(column: TextColumn) -> Indices:
    """Plain decimal integers; any other field gives NOT_AN_INTEGER."""
    values = np.empty(len(column), np.int64)
    _parse_integers(_view(column.buffer), np.ascontiguousarray(column.spans), values)
    return values


@kernel
def _parse_integers(text: Bytes, spans: Indices, values: Indices) -> None:
    for row in range(len(spans)):
        start, length = spans[row] >> LENGTH_BITS, spans[row] & MAX_FIELD_BYTES
        negative = length > 1 and text[start] == MINUS
        value, valid = 0, 0 < length <= 18
        for index in range(start + negative, start + length):
            digit = np.int64(text[index]) - ZERO
            valid &= (digit >= 0) & (digit <= 9)
            value = 10 * value + digit
        values[row] = NOT_AN_INTEGER if not valid else -value if negative else value


def format_integers(values: Indices) -> TextColumn:
    width = 1 + len(str(np.abs(values).max(initial=0)))
    text, spans = np.empty(width * len(values), np.uint8), np.empty(len(values), np.int64)
    _format_integers(np.ascontiguousarray(values, np.int64), width, text, spans)
    return TextColumn(text.tobytes(), spans)


@kernel
def _format_integers(values: Indices, width: int, text: Bytes, spans: Indices) -> None:
    for row in range(len(values)):
        end = (row + 1) * width
        at, rest = end, np.uint64(abs(values[row]))
        while rest or at == end:
            at -= 1
            text[np.uint64(at)] = np.uint64(ZERO) + rest % np.uint64(10)
            rest //= np.uint64(10)
        if values[row] < 0:
            at -= 1
            text[at] = MINUS
        spans[row] = at << LENGTH_BITS | end - at


def run_starts(column: TextColumn) -> Indices:
    """The rows whose field differs from the one before."""
    differs = np.ones(len(column), np.bool_)
    _mark_changes(_view(column.buffer), np.ascontiguousarray(column.spans), differs)
    return np.flatnonzero(differs)


@helper
def equal_bytes(text: Bytes, start: int, other: Bytes, other_start: int, length: int) -> bool:
    same = 0
    while same < length and text[start + same] == other[other_start + same]:
        same += 1
    return same == length


@kernel
def _mark_changes(text: Bytes, spans: Indices, differs: Mask) -> None:
    for row in range(1, len(spans)):
        length = spans[row] & MAX_FIELD_BYTES
        if length == spans[row - 1] & MAX_FIELD_BYTES:
            differs[row] = not equal_bytes(text, spans[row] >> LENGTH_BITS, text, spans[row - 1] >> LENGTH_BITS, length)


def join_fields(columns: Sequence[TextColumn], separator: int = TAB, terminator: int = LINE_FEED) -> TextColumn:
    """Each row's fields as one string. The result's buffer holds the rows in order, each with its terminator."""
    lengths = sum((column.lengths for column in columns[1:]), columns[0].lengths + len(columns))
    starts = np.cumsum(lengths) - lengths
    joined, cursors = np.empty(lengths.sum(), np.uint8), starts.copy()
    for index, column in enumerate(columns):
        ending = terminator if index == len(columns) - 1 else separator
        _append_fields(_view(column.buffer), np.ascontiguousarray(column.spans), ending, joined, cursors)
    return TextColumn(joined.tobytes(), starts << LENGTH_BITS | lengths - 1)


@kernel
def _append_fields(text: Bytes, spans: Indices, ending: int, joined: Bytes, cursors: Indices) -> None:
    for row in range(len(spans)):
        start, length, at = spans[row] >> LENGTH_BITS, spans[row] & MAX_FIELD_BYTES, cursors[row]
        if length < 8:
            for index in range(length):
                joined[np.uint64(at + index)] = text[np.uint64(start + index)]
        else:
            for index in range(0, length - 8, 8):
                store_word(joined, at + index, load_word(text, start + index))
            store_word(joined, at + length - 8, load_word(text, start + length - 8))
        joined[np.uint64(at + length)] = ending
        cursors[row] = at + length + 1


class FieldTable:
    """A hash table of the fields of a column."""

    def __init__(self, column: TextColumn) -> None:
        slots = np.full(2 << len(column).bit_length(), -1, np.int64)
        self._table = _view(column.buffer), np.ascontiguousarray(column.spans), slots
        self.first_rows = self._find(column, True)
        """For each row, the first that equals it."""

    def find(self, column: TextColumn) -> Indices:
        """For each field of `column`, the first row that equals it, or -1."""
        return self._find(column, False)

    def _find(self, column: TextColumn, entering: bool) -> Indices:
        found = np.empty(len(column), np.int64)
        _find_fields(*self._table, _view(column.buffer), np.ascontiguousarray(column.spans), entering, found)
        return found


def find_fields(column: TextColumn, among: TextColumn) -> Indices:
    return FieldTable(among).find(column)


@helper
def _slot_of(text: Bytes, span: int, known_text: Bytes, known_spans: Indices, slots: Indices) -> int:
    """Where the hash table holds this field, or the empty slot where it would go."""
    start, length, mixed = span >> LENGTH_BITS, span & MAX_FIELD_BYTES, 0
    for index in range(start, start + length):
        mixed = (mixed ^ text[index]) * 0x1F3D5B79A3C59AC3
    slot = (mixed ^ mixed >> 31) & len(slots) - 1
    while slots[slot] >= 0:
        known = known_spans[slots[slot]]
        if known & MAX_FIELD_BYTES == length and equal_bytes(text, start, known_text, known >> LENGTH_BITS, length):
            break
        slot = slot + 1 & len(slots) - 1
    return slot


@kernel
def _find_fields(
    known_text: Bytes, known_spans: Indices, slots: Indices, text: Bytes, spans: Indices, entering: int, found: Indices
) -> None:
    for row in range(len(spans)):
        slot = _slot_of(text, spans[row], known_text, known_spans, slots)
        if entering and slots[slot] < 0:
            slots[slot] = row
        found[row] = slots[slot]


def count_byte(column: TextColumn, byte: int) -> Indices:
    """How often each field holds this byte."""
    counts = np.zeros(len(column), np.int64)
    _count_byte(_view(column.buffer), np.ascontiguousarray(column.spans), byte, counts)
    return counts


@kernel
def _count_byte(text: Bytes, spans: Indices, byte: int, counts: Indices) -> None:
    for row in range(len(spans)):
        start = spans[row] >> LENGTH_BITS
        for index in range(start, start + (spans[row] & MAX_FIELD_BYTES)):
            counts[row] += text[index] == byte


def eigensoft_hash(column: TextColumn) -> int:
    """The hash of a list of IDs in the header of a packed EIGENSTRAT file."""
    return _eigensoft_hash(_view(column.buffer), np.ascontiguousarray(column.spans))


@kernel
def _eigensoft_hash(text: Bytes, spans: Indices) -> int:
    of_all = 0
    for span in spans:
        start, of_one = span >> LENGTH_BITS, 0
        for index in range(start, start + (span & MAX_FIELD_BYTES)):
            of_one = 23 * of_one + np.int8(text[index]) & 0xFFFFFFFF
        of_all = 17 * of_all & 0xFFFFFFFF ^ of_one
    return of_all
