"""The kernels that read and write text and foreign packings, each against plain Python or NumPy."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from popstruct_cli.core.text import TextColumn, decode
from popstruct_cli.kernels.parse import recode, text
from popstruct_cli.kernels.parse.numbers import parse_short_decimals
from tests.format_support import id_hash

WORDS = st.lists(st.text("ab,é0", max_size=3) | st.text("abc", min_size=9, max_size=11), max_size=30)
BYTES = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 140)))


@given(
    st.lists(st.lists(st.text("a1é#", min_size=1, max_size=18), min_size=2, max_size=3) | st.just([]), max_size=6),
    st.sampled_from([" ", "\t", " \t\0"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n "]),
    st.booleans(),
)
def test_split_fields(rows, separator, end, or_more):
    raw = end.join(map(separator.join, rows)).encode()
    columns, bad_offset = text.split_fields(raw, 0, 2, or_more)
    assert text.count_line_ends(raw) == max(0, len(rows) - 1)
    if or_more or all(len(row) < 3 for row in rows):
        assert [column.tolist() for column in columns] == [[row[each] for row in rows if row] for each in (0, 1)]
    else:
        first_bad = re.split(r"[\r\n]+", decode(raw[bad_offset:]).strip())[0].replace("\0", " ").split()
        assert first_bad == next(row for row in rows if len(row) == 3)


@given(st.lists(st.text("-+0123456789e", max_size=4) | st.integers(-(10**19), 10**19).map(str)))
def test_parse_integers(fields):
    plain = [int(each) if re.fullmatch(r"-?\d+", each) and len(each) < 19 else text.NOT_AN_INTEGER for each in fields]
    assert text.parse_integers(TextColumn.of(fields)).tolist() == plain


@given(st.lists(st.integers(-(10**18), 10**18)))
def test_format_integers(values):
    assert text.format_integers(np.array(values, np.int64)).tolist() == list(map(str, values))


@given(WORDS)
def test_work_on_one_column(words):
    column = TextColumn.of(words)
    assert text.run_starts(column).tolist() == [n for n, word in enumerate(words) if not n or word != words[n - 1]]
    assert text.count_byte(column, ord(",")).tolist() == [word.count(",") for word in words]
    joined = text.join_fields([column, column.take(slice(None, None, -1))], ord(":"))
    assert joined.tolist() == [f"{left}:{right}" for left, right in zip(words, words[::-1], strict=True)]
    assert decode(joined.buffer) == "".join(line + "\n" for line in joined.tolist())
    plain = [word for word in words if word.isascii()]
    assert text.eigensoft_hash(TextColumn.of(plain)) == id_hash(plain)


@given(WORDS, WORDS)
def test_find_fields(words, among):
    found = text.find_fields(TextColumn.of(words), TextColumn.of(among))
    assert found.tolist() == [among.index(word) if word in among else -1 for word in words]


def pairs_of(packed, shifts=(0, 2, 4, 6)):
    return (packed[:, :, None] >> np.array(shifts) & 3).reshape(len(packed), -1)


@given(BYTES)
def test_from_geno(rows):
    assert np.array_equal(pairs_of(recode.from_geno(rows)), np.array([3, 2, 0, 1])[pairs_of(rows, (6, 4, 2, 0))])


@given(BYTES)
def test_transpose_calls(rows):
    assert np.array_equal(
        pairs_of(recode.transpose_calls(rows)), np.pad(pairs_of(rows).T, [(0, 0), (0, -len(rows) % 4)])
    )


@given(st.lists(st.from_regex(r"[-+]?[0-9]{0,9}\.?[0-9]{0,9}([eE][-+]?[0-9]{0,2})?x?", fullmatch=True), min_size=1))
def test_short_decimals_are_exactly_those_of_float_or_are_left_to_it(cells):
    usual = ["0.1", "-0.001375354731", "1.234567891e-07", "5e+20", "7"]
    found = parse_short_decimals(text.join_fields([TextColumn.of(usual + cells)]))
    assert not np.isnan(found[: len(usual)]).any()
    assert all(np.isnan(value) or value == float(cell) for value, cell in zip(found, usual + cells, strict=True))
