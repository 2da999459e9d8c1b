"""The table of what was dropped, and why."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from popstruct_cli.core.choices import MOST_LISTED
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn, encode
from popstruct_cli.core.variants import TEXT_PART, Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.kernels.parse.text import format_integers, join_fields

HEADER = b"kind\tFID\tIID\tchromosome\tposition\tvariant\treason\n"


def removed_chunks(engine: Engine, list_all: bool) -> Iterator[bytes]:
    """A row for each sample and variant, in the order in which they went; one for over MOST_LISTED variants."""
    yield HEADER
    for removal in engine.journal.removals:
        count = len(removal.removed)
        if removal.kind == "variant" and count > MOST_LISTED and not list_all:
            engine.journal.note(f"The .removed.tsv has one row for {count:,} variants; --list-all names each")
            yield encode(f"variants\tNA\tNA\tNA\tNA\t{count}\t{removal.reason}\n")
        else:
            rows = partial(_rows, removal.removed, _starts(removal.removed), removal.reason)
            yield from engine.map(rows, even_spans(count, TEXT_PART), "Listing what went")


def _starts(removed: Samples | Variants) -> TextColumn:
    """What a row starts with; for a variant, by its contig."""
    if isinstance(removed, Samples):
        return TextColumn.of(["sample"])
    return TextColumn.of(f"variant\tNA\tNA\t{name}" for name in removed.contig_names)


def _rows(removed: Samples | Variants, starts: TextColumn, reason: str, span: slice) -> bytes:
    part = removed.take(span)
    if isinstance(part, Samples):
        columns = starts.take(np.zeros(len(part), np.int64)), TextColumn.of(part.fid), TextColumn.of(part.iid)
        reason = f"NA\tNA\tNA\t{reason}"
    else:
        columns = starts.take(part.contig.astype(np.int64)), format_integers(part.position), part.id
    return join_fields([*columns, TextColumn.repeat(reason, len(part))]).buffer
