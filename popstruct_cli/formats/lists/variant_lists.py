"""Lists of variants, by ID or by site. They can be as long as a .bim, so a plain one never becomes Python strings."""

from collections.abc import Callable
from functools import partial

import numpy as np

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.journal import Journal
from popstruct_cli.core.text import TextColumn, encode
from popstruct_cli.core.variants import Variants, contig_key
from popstruct_cli.formats.lists.user_columns import (
    HEADER_WITHIN_ROWS,
    MAX_COLUMNS,
    cell,
    report_unknown,
    title_key,
    titled_column,
)
from popstruct_cli.formats.lists.user_table import Row, read_text, rows_of
from popstruct_cli.kernels.parse.text import FieldTable, format_integers, join_fields, split_fields

ID_TITLES = "id", "snp", "rsid", "snpid", "variantid", "variant", "marker", "markername", "name", "snps"
COLON = ord(":")


def read_variant_list(path: str, variants: Variants, journal: Journal) -> Mask:
    """Which variants a file names, by ID or as chr:pos:ref:alt."""
    text = read_text(path)
    # One name to a line comes first, since the IDs of a VCF can themselves hold semicolons.
    columns, bad_offset = split_fields(encode(text), 0, 1)
    listed, unknown = _look_up(columns[0] if bad_offset < 0 else TextColumn.of([]), variants)
    if len(unknown) and title_key(unknown[0]) in ID_TITLES:
        unknown = unknown.take(slice(1, None))
    if bad_offset >= 0 or (len(unknown) and any(mark in text for mark in '",;#`')):
        in_table, unknown_in_table = _look_up(_names_in_table(rows_of(text, path), variants), variants)
        if in_table.sum() >= listed.sum():
            listed, unknown = in_table, unknown_in_table
    shown = unknown.take(slice(3)).tolist()
    report_unknown(path, "variant", int(listed.sum()), len(unknown), shown, variants.take(slice(1)).id[0], journal)
    return listed


def _look_up(names: TextColumn, variants: Variants) -> tuple[Mask, TextColumn]:
    """Which variants have these names, and the names that none has."""

    def match(name_of: Callable[[Variants], TextColumn], theirs: TextColumn) -> tuple[Mask, Mask]:
        table, unused = FieldTable(theirs), np.ones(len(theirs) + 1, np.bool_)

        def is_listed(part: Variants) -> Mask:
            found = table.find(name_of(part))
            unused[found] = False
            return found >= 0

        return variants.where(is_listed), unused[:-1] & (table.first_rows == np.arange(len(theirs)))

    listed, unused = match(lambda part: part.id, names)
    names = names.take(unused)
    if not len(names) or b":" not in names.buffer:
        return listed, names
    parts = [name.partition(":") for name in names.tolist()]
    keys = {chromosome: contig_key(chromosome) for chromosome in {each[0] for each in parts}}
    sites = TextColumn.of(f"{keys[chromosome]}:{rest}" for chromosome, _, rest in parts)
    contigs = TextColumn.of(map(contig_key, variants.contig_names))

    def site_of(step: int, part: Variants) -> TextColumn:
        place = contigs.take(part.contig.astype(np.int64)), format_integers(part.position)
        return join_fields([*place, *(part.allele2, part.allele1)[::step]], COLON)

    # REF:ALT first, since a site can have both an insertion A:AT and a deletion AT:A.
    for step in 1, -1:
        if len(sites):
            at_site, unused = match(partial(site_of, step), sites)
            listed, sites, names = listed | at_site, sites.take(unused), names.take(unused)
    return listed, names


def _names_in_table(rows: list[Row], variants: Variants) -> TextColumn:
    """The column that the header names, else the columns that name variants."""

    def column_of(rows: list[Row], column: int) -> TextColumn:
        return TextColumn.of(filter(None, (cell(row, column) for row in rows)))

    titled = [(place, titled_column(row, ID_TITLES)) for place, row in enumerate(rows[:HEADER_WITHIN_ROWS])]
    choices = [column_of(rows[place + 1 :], column) for place, column in titled if column is not None]
    width = max((len(row.fields) for row in rows), default=1)
    if width > MAX_COLUMNS:  # names typed across the line
        return TextColumn.of(name for row in rows for name in row.fields if name)
    columns = choices[-1:] or [column_of(rows, column) for column in range(width)]
    counts = [len(column) - len(_look_up(column, variants)[1]) - _repeats(column) for column in columns]
    named = [column for column, count in zip(columns, counts, strict=True) if 2 * count > len(column)]
    return TextColumn.concatenate(named or [columns[int(np.argmax(counts))]])


def _repeats(column: TextColumn) -> int:
    return int((FieldTable(column).first_rows != np.arange(len(column))).sum())
