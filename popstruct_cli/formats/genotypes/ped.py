"""PLINK's text filesets: a .map, and a .ped with a line for each sample."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from popstruct_cli.core.calls import row_bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes import plink
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.formats.genotypes.fields import (
    BYTES_PER_SAMPLE,
    BYTES_PER_VARIANT,
    FIELD,
    split_table,
    text_start,
    variants_of,
)
from popstruct_cli.formats.genotypes.recoded import with_alleles_swapped
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, known_kind, looks_like
from popstruct_cli.formats.genotypes.transposed import transposed_calls
from popstruct_cli.formats.io.byte_stream import ROWS_PER_CHUNK, ByteStream, open_stream
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.kernels.genotype.calls import pack
from popstruct_cli.kernels.parse import ped_alleles

MAP_LAYOUT = "chromosome, ID, cM and position"
NO_SAMPLE = re.compile(rb"[\x00-\x20]*+(#|$)")
SAMPLE_COLUMNS = re.compile(rb"(?:[\x00-\x20]*+[^\x00-\x20]++){6}")


def open_fileset(paths: Sequence[str], engine: Engine) -> Fileset:
    map_path, ped_path = paths
    with open_stream(map_path, engine) as stream:
        text = stream.text(BYTES_PER_VARIANT)
    fields = split_table(text, map_path, "variants", (3, 4), MAP_LAYOUT, engine.resources)
    zeros, (chromosome, ids, *centimorgans, position) = TextColumn.repeat("0", len(fields)), fields.columns
    columns = [chromosome, ids, *(centimorgans or [zeros]), position, zeros, zeros]
    return read_ped(ped_path, variants_of(columns, fields.place, engine.resources), map_path, engine)


def read_ped(path: str, variants: Variants, map_name: str, engine: Engine) -> Fileset:
    """As in PLINK 1.9, the rarer allele is counted."""
    count, resources = len(variants), engine.resources
    resources.require((ped_alleles.BYTES_PER_VARIANT + BYTES_PER_VARIANT) * count, f"the alleles of {path}")
    alleles, by_sample, layout = ped_alleles.PedAlleles(count), Spool(path, resources), None
    with open_stream(path, engine) as stream:
        lines = _SampleLines(stream)
        for number, line, start in lines:
            layout = layout or _layout(line, start, count)
            extra, joined = layout
            if extra and (seventh := FIELD.search(line, start)):
                start = seventh.end()
            if (copies := alleles.parse(line, start, joined)) is None:
                raise PopstructError(
                    f"{path}, line {number}: {counted(_count_fields(line, 0), 'column')}, where a sample's "
                    f"{6 + extra} should be followed by two alleles for each of the {count:,} variants of {map_name}"
                )
            by_sample.append(pack(copies[None]).reshape(-1).data)
    samples, (first, second) = lines.samples(), alleles.names()
    if by_sample.size != len(samples) * row_bytes(count):
        raise PopstructError(f"{path} starts with a header; take it out, or put # before it")
    calls = transposed_calls(by_sample, 0, row_bytes(count), len(samples), count, engine)
    remarks = Counter({("half call", "as missing"): alleles.half_calls})
    variants = variants.changed(allele1=second, allele2=first)
    fileset = Fileset(path, samples, variants, calls, multiallelic=alleles.multiallelic, remarks=+remarks)
    return with_alleles_swapped(fileset, alleles.counts[0] < alleles.counts[1])


def read_samples(stream: ByteStream) -> Samples:
    """Only the first six columns."""
    lines = _SampleLines(stream)
    for _ in lines:
        pass
    return lines.samples()


def _count_fields(line: bytes, start: int) -> int:
    filled = np.frombuffer(line, np.uint8)[start:] > ped_alleles.SPACE
    return int(np.count_nonzero(np.diff(filled, prepend=False) & filled))


def _layout(line: bytes, start: int, n_variants: int) -> tuple[bool, bool]:
    """Whether there is EIGENSOFT's seventh column before the calls, and whether a call is one column, such as AG."""
    columns = _count_fields(line, start)
    return columns == 2 * n_variants + 1, columns == n_variants


class _SampleLines:
    """Yields each sample's line number, its line, and where its six columns end. Those columns are kept."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream, self._heads = stream, list[bytes]()

    def __iter__(self) -> Iterator[tuple[int, bytes, int]]:
        stream, head = self._stream, self._stream.peek(HEAD_BYTES)
        if known_kind(head) or b"\0" in head:
            raise PopstructError(f"{stream.name} is not a .ped; it looks like {looks_like(head)}")
        stream.read(text_start(head))
        for number, line in enumerate((line for text in stream.whole_lines() for line in text.splitlines()), 1):
            if number % ROWS_PER_CHUNK == 0:
                stream.engine.resources.require(BYTES_PER_SAMPLE * number, f"reading {stream.name}")
            if NO_SAMPLE.match(line):
                self._heads.append(b"")  # so that messages have the right line numbers
            elif columns := SAMPLE_COLUMNS.match(line):
                self._heads.append(columns[0])
                yield number, line, columns.end()
            else:
                raise PopstructError(f"{stream.name}, line {number}: a line should start with {plink.FAM_LAYOUT}")

    def samples(self) -> Samples:
        name, resources = self._stream.name, self._stream.engine.resources
        text = b"\n".join(self._heads)
        return plink.samples_of_fam(split_table(text, name, "samples", (6,), plink.FAM_LAYOUT, resources))
