"""The table of what was dropped, and why."""

from collections.abc import Iterator
from functools import partial

from popstruct_cli.core.choices import MOST_LISTED
from popstruct_cli.core.journal import Removal
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn, encode
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.passes import Engine, even_spans
from popstruct_cli.formats.io.byte_stream import ROWS_PER_CHUNK
from popstruct_cli.kernels.parse.text import format_integers, join_fields

HEADER = b"kind\tFID\tIID\tchromosome\tposition\tvariant\treason\n"


def removed_chunks(engine: Engine, list_all: bool) -> Iterator[bytes]:
    """A row for each sample and variant, in the order in which they went; one for over MOST_LISTED variants."""
    yield HEADER
    for removal in engine.journal.removals:
        count = len(removal.removed)
        if removal.kind == "variant" and count > MOST_LISTED and not list_all:
            engine.journal.note(f"The .removed.tsv gives {count:,} variants one row; --list-all names each")
            yield encode(f"variants\tNA\tNA\tNA\tNA\t{count}\t{removal.reason}\n")
        else:
            yield from engine.map(partial(_rows, removal), even_spans(count, ROWS_PER_CHUNK), "Listing what went")


def _rows(removal: Removal, span: slice) -> bytes:
    part = removal.removed.take(span)
    kind, reason = (TextColumn.repeat(text, len(part)) for text in (removal.kind, removal.reason))
    return join_fields([kind, *_names(part), reason]).buffer


def _names(part: Samples | Variants) -> list[TextColumn]:
    absent = TextColumn.repeat("NA", len(part))
    if isinstance(part, Samples):
        return [TextColumn.of(part.fid), TextColumn.of(part.iid), absent, absent, absent]
    return [absent, absent, part.chromosome, format_integers(part.position), part.id]
