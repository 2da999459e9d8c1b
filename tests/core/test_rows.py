"""A RowSet against the plain array of its rows."""

import numpy as np
import pytest

from popstruct_cli.core.rows import PART, RowSet, places_among, rows_among, take_rows


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000, PART, PART + 70])
@pytest.mark.parametrize("share", [0, 0.02, 0.9, 1])
def test_a_row_set_answers_as_its_array_does(size, share):
    random = np.random.default_rng(size)
    mask = random.random(size) < share
    rows, plain = RowSet.whole(size).where(mask), np.flatnonzero(mask)
    count = len(plain)
    again = random.random(count) < 0.5
    few, many = (random.integers(-count, max(count, 1), each) for each in (count // 10, count))
    for which in slice(None), slice(count // 3, count // 2), slice(-1, None), slice(5, 2), slice(None, None, -11):
        assert np.array_equal(rows[which], plain[which])
    for which in few, many, again:
        assert np.array_equal(take_rows(rows, which), plain[which])
    values = random.integers(size + 100, size=50)
    assert np.array_equal(rows.searchsorted(values), plain.searchsorted(values))
    other = RowSet.whole(size).where(random.random(size) < 0.3)
    for ours, theirs in (rows, other), (rows, other[::-1]), (plain, other), (RowSet.whole(size), other):
        assert np.array_equal(rows_among(ours, theirs), np.isin(ours[:], theirs[:]))
    assert np.array_equal(plain[places_among(rows, plain[few])], plain[few])


def test_what_is_not_among_the_rows_is_refused():
    rows = RowSet.whole(100).where(np.arange(100) % 2 == 0)
    with pytest.raises(ValueError, match="not in this selection"):
        places_among(rows, np.array([2, 3]))
    for which in np.array([50]), np.ones(100, bool):
        with pytest.raises(IndexError):
            rows[which]
