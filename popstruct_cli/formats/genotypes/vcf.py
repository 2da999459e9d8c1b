"""VCF and BCF, from a file or a pipe. Only the sites and one field are read, into a spool."""

import os
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from popstruct_cli.core.arrays import Indices
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.text import TextColumn, decode
from popstruct_cli.core.wording import counted
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.formats.genotypes.fields import (
    Fields,
    Place,
    SiteText,
    line_at,
    text_start,
)
from popstruct_cli.formats.genotypes.headers import read_header
from popstruct_cli.formats.genotypes.packed_file import stored_calls, stored_cells
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.vcf_field import CONTENTS, Field, choose_field
from popstruct_cli.formats.genotypes.wide_text import samples_named
from popstruct_cli.formats.io.byte_stream import CHUNK_BYTES, ByteStream, map_in_batches, open_stream
from popstruct_cli.formats.io.spool import Spool
from popstruct_cli.kernels.parse import vcf_records
from popstruct_cli.kernels.parse.reference_blocks import binary_block_ends, text_block_ends
from popstruct_cli.kernels.parse.text import format_integers, join_fields
from popstruct_cli.kernels.parse.vcf_fields import ABSENT, FieldCells
from popstruct_cli.kernels.parse.vcf_records import Records, parse_bcf, parse_vcf

BCF_MAGIC = b"BCF\x02"
FIXED_COLUMNS = 9
SITE = struct.Struct("<8xii")
DEFINITION = re.compile(rb"^##(contig|INFO|FILTER|FORMAT)=(<.*)", re.MULTILINE)
ATTRIBUTE = re.compile(rb'[<,] *+([^,=<>]++)=("(?:[^"\\]|\\.)*+"|[^,>]*+)')
UNUSABLE = {vcf_records.NO_GT: "no GT", vcf_records.POLYPLOID: "a polyploid call"}
ENOUGH_UNUSABLE = 20_000
"""To refuse a file before its end. A round figure, above the 16,569 sites of a human mitochondrion."""
FAULTS = {
    vcf_records.SHORT: "the record is short, with {n} of the {samples} in the header; is the file cut?",
    vcf_records.LONG: "the record has more than the {samples} in the header",
    vcf_records.BAD_CALL: "the GT of {sample} is not a call of this site's alleles",
    vcf_records.BAD_SITE: "the record is damaged, or a field of its site is empty or too long",
}


def is_vcf(head: bytes) -> bool:
    return head[text_start(head) :].startswith((b"##", b"#CHROM", BCF_MAGIC))


def open_fileset(paths: Sequence[str], engine: Engine, field: str = "auto") -> Fileset:
    with open_stream(paths[0], engine) as stream:
        return read_vcf(stream, os.path.isfile(paths[0]), field)


def read_vcf(stream: ByteStream, whole: bool = False, field: str = "auto") -> Fileset:
    """`whole` says that this is a file, which an editor may have left without its last line end, and not a pipe."""
    head = stream.peek(HEAD_BYTES)
    if not is_vcf(head):
        raise PopstructError(f"{stream.name} is not a VCF or BCF; it looks like {looks_like(head)}")
    return _read_binary(stream, field) if head.startswith(BCF_MAGIC) else _read_text(stream, whole, field)


class _Collector:
    def __init__(self, stream: ByteStream, titles: bytes | None) -> None:
        self.name, resources = stream.name, stream.engine.resources
        self.samples = _samples_of(titles, stream)
        self.sites, self.spool = SiteText(self.name, resources), Spool(self.name, resources)
        self.remarks = Counter[tuple[str, str]]()
        self.block_ends: list[Indices] = []
        self.unusable, self.n_unusable, self.first_unusable = bytearray(), 0, ""
        self.engine, self.reasons = stream.engine, UNUSABLE
        self.field: Field | None = None

    def parsed(
        self, pieces: Iterator[bytes], parse: Callable[[bytes], Records], asked: str, keys: dict[str, int] | None
    ) -> Iterator[tuple[bytes, Records, FieldCells | None]]:
        if (first := next(pieces, None)) is None:
            return iter(())
        records = parse(first)
        self.field = field = choose_field(asked, records, len(self.samples), keys, self.name, self.engine.journal)
        if field:
            self.reasons = {vcf_records.NO_GT: f"no {field.name}"}

        def with_cells(piece: bytes) -> tuple[bytes, Records, FieldCells | None]:
            found = records if piece is first else parse(piece)
            return piece, found, field.parse(found) if field else None

        return map_in_batches(with_cells, chain([first], pieces), self.engine)

    def add(self, records: Records, cells: FieldCells | None, sites: Sequence[TextColumn], place: Place) -> None:
        chromosome, position, ids, reference, alternative = sites
        if cells and self.field:
            if len(bad := np.flatnonzero(cells.outcomes >= 0)):
                name, sample = self.field.name, self.samples.iid[cells.outcomes[bad[0]]]
                raise PopstructError(f"{place(bad[0])}: the {name} of {sample} is not {CONTENTS[name]}")
            unusable = vcf_records.NO_GT * (cells.outcomes == ABSENT)
            records = replace(
                records, packed=cells.cells.view(np.uint8), unusable=unusable, half_calls=0, haploid_calls=0
            )
        if len(rows := np.flatnonzero(records.unusable)) and not self.n_unusable:
            site, fault = f"{chromosome[rows[0]]}:{position[rows[0]]}", self.reasons[records.unusable[rows[0]]]
            self.first_unusable = f"{place(rows[0])} ({site}): the record has {fault}"
        self.unusable += records.unusable.astype(np.uint8).tobytes()
        self.n_unusable += len(rows)
        self._require_mostly_usable(ENOUGH_UNUSABLE)
        zeros = TextColumn.repeat("0", len(ids))
        self.sites.add([chromosome, ids, zeros, position, _spelled_out(alternative), reference], place)
        self.spool.append(records.packed.reshape(-1).data)
        self.remarks["half call", "as missing"] += records.half_calls
        self.remarks["haploid call", "as homozygous"] += records.haploid_calls

    def add_block_ends(self, ends: Indices) -> None:
        """Only those of a gVCF take memory."""
        self.block_ends.append(ends if ends.any() else np.broadcast_to(np.int64(0), len(ends)))

    def _require_mostly_usable(self, allowed: int) -> None:
        """The rest of a polyploid file would be the sites where its polyploids have no call."""
        if self.n_unusable > max(allowed, len(self.unusable) / 2):
            raise PopstructError(
                f"{self.first_unusable}, and {self.n_unusable:,} of {counted(len(self.unusable), 'record')} lack "
                f"{self.field.name if self.field else 'haploid or diploid calls in GT'}; --field chooses what is read"
            )

    def refusal(self, records: Records, where: str) -> PopstructError:
        samples = self.samples
        sample = samples.iid[min(records.sample, len(samples) - 1)]
        fault = FAULTS[records.fault].format(n=records.sample, sample=sample, samples=counted(len(samples), "sample"))
        return PopstructError(f"{where}: {fault}")

    def fileset(self) -> Fileset:
        self._require_mostly_usable(0)
        variants, faults = self.sites.variants(), np.frombuffer(self.unusable, np.uint8)
        dropped = {f"{reason} in the record": faults == fault for fault, reason in self.reasons.items()}
        shape = len(self.samples), len(variants)
        calls = stored_cells(self.spool, *shape, self.field.kind) if self.field else stored_calls(self.spool, 0, *shape)
        ends = np.concatenate(self.block_ends) if any(each.any() for each in self.block_ends) else None
        return Fileset(
            self.name,
            self.samples,
            variants,
            calls,
            lists_alleles=True,
            remarks=self.remarks,
            dropped=dropped,
            block_ends=ends,
        )


def _samples_of(titles: bytes | None, stream: ByteStream) -> Samples:
    name = stream.name
    if titles is None or titles.count(b"\t") < FIXED_COLUMNS - 2:
        raise PopstructError(f"{name} has no #CHROM line with tabs between its columns; is the header cut or edited?")
    return samples_named(titles.rstrip().split(b"\t")[FIXED_COLUMNS:], stream, FIXED_COLUMNS)


def _read_text(stream: ByteStream, whole: bool, field: str) -> Fileset:
    header = read_header(stream, (b"#CHROM",))
    found, n_lines, name = _Collector(stream, header.titles), header.n_lines, stream.name
    parse = partial(parse_vcf, n_samples=len(found.samples))
    for text, records, cells in found.parsed(stream.whole_lines(), parse, field, None):
        if records.fault:
            start = max(text.rfind(end, 0, records.offset) for end in (b"\n", b"\r")) + 1
            site = ":".join(decode(field[:40]) for field in text[start : start + 200].split()[:2])
            raise found.refusal(records, f"{name}, line {n_lines + line_at(text, start)} ({site})")
        found.add(records, cells, records.sites, Fields(name, records.sites, n_lines).place)
        found.add_block_ends(text_block_ends(*records.sites[3:]))
        n_lines += records.line_ends
        if not text.endswith((b"\n", b"\r")) and text.strip():
            if not whole:
                raise PopstructError(
                    f"{name} is cut short in line {n_lines + 1}; look for a failure earlier in the pipe"
                )
            stream.engine.journal.warn(f"{name} has no line end after line {n_lines + 1}; is it cut short?")
    return found.fileset()


def _read_binary(stream: ByteStream, field: str) -> Fileset:
    name, length = stream.name, int.from_bytes(stream.read(9)[5:], "little")
    stream.require_room(length, "a header")
    if len(header := stream.read(length)) < length:
        raise PopstructError(f"{name} is cut short in its header")
    titles = re.search(rb"^#CHROM[^\r\n\0]*", header, re.MULTILINE)
    found = _Collector(stream, titles and titles[0])
    contigs, keys = _dictionaries(header)
    numbers, names = np.array([*sorted(contigs), 2**31]), TextColumn.of(contigs[each] for each in sorted(contigs))
    # A record without calls takes few bytes here, and a whole row of calls once it is parsed.
    most = 1 + CHUNK_BYTES // (vcf_records.BCF_FIXED_BYTES + len(found.samples))
    parse = partial(parse_bcf, n_samples=len(found.samples), gt_key=keys.get("GT", 2**31), most=most)
    for _, records, cells in found.parsed(_whole_records(stream, most), parse, field, keys):
        contig, position, ids, reference, alternative = records.sites
        known = np.searchsorted(numbers, contig.spans)
        if len(unknown := np.flatnonzero(numbers[known] != contig.spans)):
            raise PopstructError(
                f"{name}, record {found.sites.count + unknown[0] + 1}: its contig is not in the header"
            )
        if records.fault:
            number, before = SITE.unpack_from(ids.buffer[records.offset :].ljust(SITE.size, b"\0"))
            site = f"{contigs.get(number, '?')}:{before + 1}"
            raise found.refusal(records, f"{name}, record {found.sites.count + len(ids) + 1} ({site})")
        sites = [names.take(known), format_integers(position.spans), _spelled_out(ids), _spelled_out(reference)]
        found.add(records, cells, [*sites, alternative], partial(_record_place, name, found.sites.count))
        found.add_block_ends(binary_block_ends(position.spans, ids, alternative))
    return found.fileset()


def _record_place(name: str, before: int, row: int) -> str:
    return f"{name}, record {before + row + 1}"


def _dictionaries(header: bytes) -> tuple[dict[int, str], dict[str, int]]:
    """Contigs by number, and the numbers of other keys. They count up in order of appearance, unless IDX says."""
    contigs: dict[str, int] = {}
    keys = {"PASS": 0}
    for kind, attributes in DEFINITION.findall(header):
        table, given = contigs if kind == b"contig" else keys, dict(ATTRIBUTE.findall(attributes))
        if b"ID" in given:
            stated = given.get(b"IDX", b"")[:9]
            table.setdefault(decode(given[b"ID"].strip()), int(stated) if stated.isdigit() else len(table))
    return {number: contig for contig, number in contigs.items()}, keys


def _whole_records(stream: ByteStream, most: int) -> Iterator[bytes]:
    wanted, count = CHUNK_BYTES, 0
    while raw := stream.read(wanted):
        found, end, size = vcf_records.whole_records(raw, most)
        count += found
        if end < len(raw) < wanted and found < most:
            raise PopstructError(f"{stream.name} is cut short in record {count + 1}")
        stream.put_back(raw[end:])
        stream.require_room(wanted := max(CHUNK_BYTES, size), "a record")
        yield raw[:end]


def _spelled_out(column: TextColumn) -> TextColumn:
    """With a dot for an empty field, and a comma for several alleles, as their text would have."""
    if ((column.spans > 0) & (column.lengths > 0)).all():
        return column
    own = join_fields([TextColumn(column.buffer, np.maximum(column.spans, 0))])
    count = len(column)
    which = np.where(column.spans < 0, count + 1, np.where(own.lengths == 0, count, np.arange(count)))
    return TextColumn.concatenate([own, TextColumn.of([".", ".,."])]).take(which)
