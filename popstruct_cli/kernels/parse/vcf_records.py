"""The sites and GT calls of VCF lines and BCF records."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.text import LENGTH_BITS, MAX_FIELD_BYTES, TextColumn
from popstruct_cli.kernels.genotype.calls import pack, row_word
from popstruct_cli.kernels.jit.loader import helper, kernel, unchecked_helper
from popstruct_cli.kernels.parse.text import (
    LINE_FEED,
    RETURN,
    SPACE,
    TAB,
    ZERO,
    count_line_ends,
    equal_bytes,
    first_up_to,
)

SHORT, LONG, NO_GT, POLYPLOID, BAD_CALL, BAD_SITE = range(1, 7)
"""Faults."""
FAULT, SAMPLE, OFFSET, HALF_CALLS, HAPLOID_CALLS, NO_ALLELE = range(6)
"""Places in a report. The last holds the number that <NON_REF> has in the present record, or 0."""
UNCALLED, ABSENT = -1, -2
"""In place of an allele's number: a dot, and the second allele of a haploid."""
DOT, SLASH, BAR, COLON, COMMA, G, T = b"./|:,GT"
NON_REF, ANY_OTHER = np.frombuffer(b"<NON_REF>", np.uint8), np.frombuffer(b"<*>", np.uint8)
"""What a gVCF lists for any allele that was not seen."""
BCF_FIXED_BYTES = 32
BCF_CHARACTERS = 7


@dataclass(frozen=True)
class Records:
    """The records of a piece of a file, up to the first with a fault."""

    packed: Bytes
    sites: list[TextColumn]
    """CHROM, POS, ID, REF and ALT. From a BCF, the spans of the first two are the numbers themselves,
    and that of ALT is -1 at a multiallelic site. ALT is empty if it lists no allele."""
    unusable: Indices
    """For each record 0, or NO_GT or POLYPLOID: faults that leave the rest of the file readable."""
    fault: int
    sample: int
    offset: int
    """Of the fault in the piece."""
    half_calls: int
    haploid_calls: int
    line_ends: int = 0


def parse_vcf(text: bytes, n_samples: int) -> Records:
    """Whole lines."""
    line_ends = count_line_ends(text)
    text = text if text.endswith(b"\n") else text + b"\n"  # which stops every loop
    # Nine columns take at least 15 bytes, and a call two.
    return replace(_records(text, n_samples, len(text) // (2 * n_samples + 15), None), line_ends=line_ends)


def parse_bcf(records: bytes, n_samples: int, gt_key: int, most: int) -> Records:
    """At `most` so many whole records. `gt_key` is the number of GT in the header's dictionary."""
    return _records(records, n_samples, most, gt_key)


def _records(raw: bytes, n_samples: int, most: int, gt_key: int | None) -> Records:
    view, report, unusable = np.frombuffer(raw, np.uint8), np.zeros(6, np.int64), np.zeros(most + 1, np.int64)
    spans, copies = np.empty((5, most + 1), np.int64), np.empty((most + 1, n_samples), np.int8)
    out = spans, copies, unusable, report
    count = _parse_vcf(view, *out) if gt_key is None else _parse_bcf(view, gt_key, *out)
    sites = [TextColumn(raw, column[:count]) for column in spans]
    copies[np.flatnonzero(unusable)] = UNCALLED
    return Records(pack(copies[:count]), sites, unusable[:count], *report[:NO_ALLELE].tolist())


@helper
def _copies(first: int, second: int, n_alleles: int, report: Indices) -> int:
    """Of ALT in one call, or -1. Multiallelic sites are going to be dropped, so their calls are not tallied."""
    unseen = report[NO_ALLELE]
    biallelic = n_alleles - (unseen > 0) <= 2
    if second == ABSENT:
        report[HAPLOID_CALLS] += first >= 0 and biallelic
        second = first
    report[HALF_CALLS] += (first < 0) != (second < 0) and biallelic
    if first < 0 or second < 0 or (unseen > 0 and (first == unseen or second == unseen)):
        return -1
    return (first > 0) + (second > 0)


@helper
def _spells(text: Bytes, start: int, end: int, word: Bytes) -> bool:
    return end - start == len(word) and equal_bytes(text, start, word, 0, len(word))


@helper
def _note_allele(text: Bytes, start: int, end: int, number: int, span: int, report: Indices) -> int:
    """From the span of the ALT alleles before this one, that with it: 0 for none, and -1 for several."""
    if not report[NO_ALLELE] and (_spells(text, start, end, NON_REF) or _spells(text, start, end, ANY_OTHER)):
        report[NO_ALLELE] = number
        return span
    return -1 if span else start << LENGTH_BITS | end - start


@helper
def _pass_over(row: int, halves: int, haploids: int, unusable: Indices, report: Indices) -> None:
    """Move the fault from the report to its record, and put back the tallies from before it."""
    unusable[row], report[FAULT] = report[FAULT], 0
    report[HALF_CALLS], report[HAPLOID_CALLS] = halves, haploids


@helper
def _fail(report: Indices, fault: int, sample: int, offset: int) -> int:
    report[FAULT], report[SAMPLE], report[OFFSET] = fault, sample, offset
    return -1


@helper
def _byte(text: Bytes, at: int) -> int:
    """The last byte stands for those past the end."""
    return np.int64(text[np.uint64(min(at, len(text) - 1))])


@helper
def _ends_line(byte: int) -> bool:
    return (byte == LINE_FEED) | (byte == RETURN)


@helper
def column_end(text: Bytes, at: int) -> int:
    while True:
        at = first_up_to(text, at, RETURN)
        if (_byte(text, at) == TAB) | _ends_line(_byte(text, at)):
            return at
        at += 1


@helper
def _starts_plainly(word: int) -> bool:
    """Whether these bytes are a tab, a call such as 0/1, and what ends a GT."""
    between, after = word >> 16 & 0xFF, word >> 32 & 0xFF
    called = word & 0xFE00FEFF == TAB | ZERO << 8 | ZERO << 24
    return called & ((between == SLASH) | (between == BAR)) & ((after == COLON) | (after == TAB))


@unchecked_helper
def _plain_calls(calls: Bytes, out: NDArray[np.int8], count: int) -> bool:
    """The usual case, in a loop that vectorises: `count` calls such as 0/1 or ./., each followed by a tab."""
    faults = np.uint8(0)
    for sample in range(count):
        first, between, second, end = (
            calls[4 * sample],
            calls[4 * sample + 1],
            calls[4 * sample + 2],
            calls[4 * sample + 3],
        )
        called, dots = (first | 1 == ZERO + 1) & (second | 1 == ZERO + 1), (first == DOT) & (second == DOT)
        faults |= np.uint8(~((called | dots) & ((between == SLASH) | (between == BAR)) & (end == TAB)))
        out[sample] = np.int8((first & 1) + (second & 1)) if called else np.int8(-1)
    return faults == 0


@helper
def _text_calls(text: Bytes, at: int, only_gt: bool, n_alleles: int, out: NDArray[np.int8], report: Indices) -> int:
    """Reads the calls after the tab at `at`. Returns where the line ends, or -1."""
    plain = len(out) - 1
    usual = n_alleles > 1 and report[NO_ALLELE] != 1
    if not (usual and only_gt and at + 4 * plain < len(text) and _plain_calls(text[at + 1 :], out, plain)):
        plain = 0
    at += 4 * plain
    for sample in range(plain, len(out)):
        word = row_word(text, at)
        if usual and _starts_plainly(word):
            out[np.uint64(sample)], at = (word >> 8 & 1) + (word >> 24 & 1), column_end(text, at + 4)
            continue
        if _byte(text, at) != TAB or _ends_line(_byte(text, at + 1)):
            return _fail(report, SHORT, sample, at)
        start, first, second = at + 1, ABSENT, ABSENT
        at += _byte(text, start) == SLASH or _byte(text, start) == BAR  # VCF 4.4 can give the first allele a phase
        while first == ABSENT or _byte(text, at) == SLASH or _byte(text, at) == BAR:
            if second != ABSENT:
                return _fail(report, POLYPLOID, sample, start)
            at, allele = at + 1, UNCALLED
            if _byte(text, at) == DOT:
                at += 1
            else:
                while ZERO <= _byte(text, at) <= ZERO + 9 and allele < n_alleles:
                    allele, at = 10 * max(allele, 0) + _byte(text, at) - ZERO, at + 1
                if not 0 <= allele < n_alleles:
                    return _fail(report, BAD_CALL, sample, start)
            first, second = (allele, ABSENT) if first == ABSENT else (first, allele)
        if _byte(text, at) == COLON:
            at = column_end(text, at)
        elif _byte(text, at) > SPACE:
            return _fail(report, BAD_CALL, sample, start)
        out[sample] = _copies(first, second, n_alleles, report)
    while _byte(text, at) == TAB or _byte(text, at) == SPACE:
        at += 1
    return at if _ends_line(_byte(text, at)) else _fail(report, LONG, len(out), at)


@helper
def _text_record(text: Bytes, at: int, row: int, spans: Indices, copies: NDArray[np.int8], report: Indices) -> int:
    n_alleles, report[NO_ALLELE] = 1, 0
    for column in range(8):
        end = column_end(text, at)
        if _byte(text, end) != TAB:
            return _fail(report, SHORT, 0, at)
        if column < len(spans):
            if not 0 < end - at <= MAX_FIELD_BYTES:
                return _fail(report, BAD_SITE, 0, at)
            spans[column, row] = at << LENGTH_BITS | end - at
        if column == len(spans) - 1 and not (end - at == 1 and text[at] == DOT):
            span, start = 0, at
            for index in range(at, end + 1):
                if index == end or text[index] == COMMA:
                    span = _note_allele(text, start, index, n_alleles, span, report)
                    n_alleles, start = n_alleles + 1, index + 1
            if span >= 0:
                spans[column, row] = span
        at = end + 1
    end = column_end(text, at)
    if _byte(text, at) != G or _byte(text, at + 1) != T or (end > at + 2 and text[at + 2] != COLON):
        return _fail(report, NO_GT, 0, at)
    return _text_calls(text, end, end == at + 2, n_alleles, copies[row], report)


@helper
def _whole_line_end(text: Bytes, start: int, n_samples: int, report: Indices) -> int:
    """Of a record whose calls are not read, so that a cut one does not pass for one without GT. Or -1."""
    at, n_columns = column_end(text, start), 1
    while _byte(text, at) == TAB:
        tab, at = at, column_end(text, at + 1)
        n_columns += at > tab + 1
    if n_columns == 9 + n_samples:
        return at
    return _fail(report, SHORT if n_columns < 9 + n_samples else LONG, max(n_columns - 9, 0), start)


@kernel
def _parse_vcf(text: Bytes, spans: Indices, copies: NDArray[np.int8], unusable: Indices, report: Indices) -> int:
    row, at = 0, 0
    while 0 <= at < len(text):
        if text[at] <= SPACE:
            at += 1
        else:
            start, halves, haploids = at, report[HALF_CALLS], report[HAPLOID_CALLS]
            at = _text_record(text, at, row, spans, copies, report)
            if report[FAULT] == NO_GT or report[FAULT] == POLYPLOID:
                _pass_over(row, halves, haploids, unusable, report)
                at = _whole_line_end(text, start, copies.shape[1], report)
            row += at >= 0
    return row


@helper
def integer_at(raw: Bytes, at: int, size: int) -> int:
    """Signed, of at most four bytes."""
    word = _byte(raw, at) | _byte(raw, at + 1) << 8 | _byte(raw, at + 2) << 16 | _byte(raw, at + 3) << 24
    return word << 64 - 8 * size >> 64 - 8 * size


@helper
def size_of(kind: int) -> int:
    return 0 if kind == 0 else 1 if kind == 1 or kind == BCF_CHARACTERS else 2 if kind == 2 else 4


@helper
def typed_value(raw: Bytes, at: int) -> tuple[int, int, int]:
    """The kind and length of a typed value, and where its elements start."""
    kind, length = integer_at(raw, at, 1) & 15, integer_at(raw, at, 1) >> 4 & 15
    if length < 15:
        return kind, length, at + 1
    size = max(1, size_of(integer_at(raw, at + 1, 1) & 15))
    return kind, max(0, integer_at(raw, at + 2, size)), at + 2 + size


@unchecked_helper
def _plain_pairs(values: Bytes, out: NDArray[np.int8]) -> bool:
    """The usual case, in a loop that vectorises: diploid calls of a byte an allele, each 0 or 1, or both missing."""
    faults = np.uint8(0)
    for sample in range(len(out)):
        first, second = np.uint8(values[2 * sample] >> 1), np.uint8(values[2 * sample + 1] >> 1)
        faults |= np.uint8((first > 2) | (second > 2) | ((first == 0) != (second == 0)))
        out[sample] = np.int8(first + second - 2) if first else np.int8(-1)
    return faults == 0


@helper
def _binary_calls(
    raw: Bytes, at: int, size: int, ploidy: int, n_alleles: int, out: NDArray[np.int8], report: Indices
) -> int:
    """An allele is stored as twice its number plus two, and one more if phased. Negative values pad short calls."""
    if size == 1 and ploidy == 2 and n_alleles > 1 and report[NO_ALLELE] != 1 and _plain_pairs(raw[at:], out):
        return 0
    for sample in range(len(out)):
        start = at + sample * ploidy * size
        first = max(UNCALLED, (integer_at(raw, start, size) >> 1) - 1)
        second = max(ABSENT, (integer_at(raw, start + size, size) >> 1) - 1) if ploidy > 1 else ABSENT
        if ploidy > 2 and integer_at(raw, start + 2 * size, size) >= 0:
            return _fail(report, POLYPLOID, sample, start)
        if max(first, second) >= n_alleles:
            return _fail(report, BAD_CALL, sample, start)
        out[sample] = _copies(first, second, n_alleles, report)
    return 0


@helper
def _binary_record(
    raw: Bytes, start: int, end: int, gt_key: int, row: int, spans: Indices, copies: NDArray[np.int8], report: Indices
) -> int:
    """Returns 0, or -1."""
    calls_start = start + 8 + (integer_at(raw, start, 4) & 0xFFFFFFFF)
    n_alleles, n_samples = integer_at(raw, start + 26, 2) & 0xFFFF, integer_at(raw, start + 28, 3) & 0xFFFFFF
    if end > len(raw) or not n_alleles:
        return _fail(report, BAD_SITE, 0, start)
    spans[0, row], spans[1, row], spans[4, row] = integer_at(raw, start + 8, 4), integer_at(raw, start + 12, 4) + 1, 0
    at, report[NO_ALLELE] = start + BCF_FIXED_BYTES, 0
    for column in range(2, 3 + n_alleles):
        kind, length, at = typed_value(raw, at)
        if (length and kind != BCF_CHARACTERS) or length > MAX_FIELD_BYTES or at + length > calls_start:
            return _fail(report, BAD_SITE, 0, start)
        if column < 4:
            spans[column, row] = at << LENGTH_BITS | length
        else:
            spans[4, row] = _note_allele(raw, at, at + length, column - 3, spans[4, row], report)
        at += length
    at = calls_start
    for _ in range(integer_at(raw, start + 31, 1) & 0xFF):
        key_size = max(1, size_of(integer_at(raw, at, 1) & 15))
        key = integer_at(raw, at + 1, key_size)
        kind, length, at = typed_value(raw, at + 1 + key_size)
        if n_samples != copies.shape[1]:
            return _fail(report, SHORT if n_samples < copies.shape[1] else LONG, n_samples, start)
        if at + n_samples * length * size_of(kind) > end:
            return _fail(report, BAD_SITE, 0, start)
        if key == gt_key and length and 1 <= kind <= 3:
            return _binary_calls(raw, at, size_of(kind), length, n_alleles, copies[row], report)
        at += n_samples * length * size_of(kind)
    return _fail(report, NO_GT, 0, start)


@helper
def _record_end(raw: Bytes, at: int) -> int:
    return at + 8 + (integer_at(raw, at, 4) & 0xFFFFFFFF) + (integer_at(raw, at + 4, 4) & 0xFFFFFFFF)


def whole_records(raw: bytes, most: int) -> tuple[int, int, int]:
    """How many BCF records lie whole in `raw`, up to `most`; where they end; and the size of the last one looked at."""
    found = np.zeros(3, np.int64)
    _whole_records(np.frombuffer(raw, np.uint8), most, found)
    return tuple(found.tolist())


@kernel
def _whole_records(raw: Bytes, most: int, found: Indices) -> None:
    count = end = size = 0
    while end + 8 <= len(raw) and count < most:
        size = _record_end(raw, end) - end
        if end + size > len(raw):
            break
        count, end = count + 1, end + size
    found[0], found[1], found[2] = count, end, size


@kernel
def _parse_bcf(
    raw: Bytes, gt_key: int, spans: Indices, copies: NDArray[np.int8], unusable: Indices, report: Indices
) -> int:
    row, at = 0, 0
    while at < len(raw):
        end = _record_end(raw, at)
        halves, haploids = report[HALF_CALLS], report[HAPLOID_CALLS]
        if _binary_record(raw, at, end, gt_key, row, spans, copies, report):
            if report[FAULT] != NO_GT and report[FAULT] != POLYPLOID:
                report[OFFSET] = at
                break
            _pass_over(row, halves, haploids, unusable, report)
        row, at = row + 1, end
    return row
