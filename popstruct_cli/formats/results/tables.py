"""Result tables: one header line, tabs, ten significant digits, and NA for no value."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from popstruct_cli.core.arrays import Array, Table
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.text import encode

NUMBER = "%.10g"


def table_chunks(table: Table) -> Iterator[bytes]:
    yield encode("\t".join(table) + "\n")
    columns = [column if isinstance(column, np.ndarray) else np.array(column, object) for column in table.values()]
    for span in even_spans(max(map(len, columns)), 4096):
        patterns, cells = zip(*(_cells(column[span]) for column in columns), strict=True)
        line = "\t".join(patterns) + "\n"
        yield encode("".join([line % row for row in zip(*cells, strict=True)]))


def stacked_chunks(tables: Iterable[Table]) -> Iterator[bytes]:
    """Tables with the same columns, under one header."""
    for number, table in enumerate(tables):
        yield from islice(table_chunks(table), min(number, 1), None)


def _cells(column: Array) -> tuple[str, list[Any]]:
    """A % pattern and the values for it. Formatting a whole row at once is much quicker than cell by cell."""
    if column.dtype.kind in "biu":
        return "%d", column.tolist()
    if column.dtype.kind == "f" and not np.isnan(column).any():
        return NUMBER, column.tolist()
    return "%s", [_cell(value) for value in column.tolist()]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "NA" if value is None or value != value else NUMBER % value
