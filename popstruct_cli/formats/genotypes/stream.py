"""Genotypes in a pipe: a tar archive of a .fam, a .bim and a .bed.

What those cannot hold travels beside them, so that an option given once holds for the rest of the pipe. The number of
autosomes is in a pax comment, which tar passes over. Labels other than the FIDs are a fourth member.
"""

import fcntl
import io
import os
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import IO, Any

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.estimates import Kind
from popstruct_cli.core.genotypes import Genotypes, Karyotype
from popstruct_cli.core.samples import Samples, strings
from popstruct_cli.core.text import decode, encode
from popstruct_cli.engine.passes import Engine, packed_calls
from popstruct_cli.formats.genotypes import plink
from popstruct_cli.formats.genotypes.assembly import Fileset, assemble
from popstruct_cli.formats.genotypes.fields import BYTES_PER_SAMPLE
from popstruct_cli.formats.genotypes.limits import MAX_MEMBERS
from popstruct_cli.formats.genotypes.packed_file import stored_cells
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.vcf import is_vcf, read_vcf
from popstruct_cli.formats.io.byte_stream import CHUNK_BYTES, GZIP_MAGIC, ZSTD_MAGIC, ByteStream, file_chunks
from popstruct_cli.formats.io.spool import Spool

NAME = "standard input"
MEMBER_PREFIX = "genotypes"
LABELS_SUFFIX = ".popstruct-labels.tsv"
CELL_SUFFIXES: dict[str, Kind] = {".popstruct-dosages": "dosages", ".popstruct-likelihoods": "likelihoods"}
"""In place of the .bed."""
LABELS_HEADER = "FID\tIID\tpopulation\n"
COMMENT = re.compile(r"popstruct(?: autosomes=([1-9]\d{0,99}))?( labels=FID)?", re.ASCII)
END_MARK = bytes(2 * tarfile.BLOCKSIZE)
MAX_HEADER_BYTES = 2**13
"""Of the headers of one member, with their long names and comments."""


def is_stream(head: bytes) -> bool:
    """Whether input that starts with `head` is a tar archive, or what a cut left of ours."""
    return head[257:262] == b"ustar" or f"{MEMBER_PREFIX}.fam\0".encode().startswith(head[: len(MEMBER_PREFIX) + 5])


def holds_genotypes(head: bytes) -> bool:
    return is_stream(head) or is_vcf(head) or head.startswith((GZIP_MAGIC, ZSTD_MAGIC))


def widen_pipe(pipe: IO[bytes]) -> None:
    with suppress(OSError, AttributeError):  # not a pipe, or not Linux
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)


def stream_chunks(genotypes: Genotypes, engine: Engine) -> Iterator[bytes | memoryview]:
    def member(suffix: str, size: int, chunks: Iterable[Any], comment: str = "") -> Iterator[bytes | memoryview]:
        header = tarfile.TarInfo(MEMBER_PREFIX + suffix)
        header.size, header.pax_headers = size, {"comment": f"popstruct{comment}"}
        yield header.tobuf(tarfile.PAX_FORMAT if comment else tarfile.GNU_FORMAT)
        yield from chunks
        yield bytes(-size % tarfile.BLOCKSIZE)

    def text_member(suffix: str, chunks: Iterable[bytes], comment: str = "") -> Iterator[bytes | memoryview]:
        # The header states the size, so the text comes first.
        spool = Spool(f"the {suffix}", engine.resources)
        for chunk in chunks:
            spool.append(chunk)
        spool.file.seek(0)
        yield from member(suffix, spool.size, file_chunks(spool.file), comment)

    samples, count = genotypes.samples, genotypes.karyotype.autosome_count
    by_fid = samples.population is not None and (samples.population == samples.fid).all()
    yield from text_member(".fam", plink.fam_chunks(samples))
    comment = (f" autosomes={count}" if count else "") + (" labels=FID" if by_fid else "")
    yield from text_member(".bim", plink.bim_chunks(genotypes.variants, engine), comment)
    if genotypes.kind:
        rows_of_cells = (each.reshape(-1).data for each in engine.blocks(genotypes, packed_calls, "Writing genotypes"))
        yield from member(f".popstruct-{genotypes.kind}", genotypes.packed_bytes, rows_of_cells)
    else:
        yield from member(".bed", len(plink.BED_MAGIC) + genotypes.packed_bytes, plink.bed_chunks(genotypes, engine))
    if samples.population is not None and not by_fid:
        rows = zip(samples.fid, samples.iid, samples.population, strict=True)
        yield from text_member(LABELS_SUFFIX, [encode(LABELS_HEADER + "".join("\t".join(row) + "\n" for row in rows))])
    yield END_MARK


def read_stream(head: bytes, rest: IO[bytes], engine: Engine, field: str = "auto") -> Genotypes:
    """Read an archive, a VCF or a BCF whose first bytes, `head`, were already taken from `rest`."""
    widen_pipe(rest)
    stream = ByteStream(NAME, chain([head], file_chunks(rest)), engine).decompressed()
    head = stream.peek(HEAD_BYTES)
    if is_stream(head):
        return _read_archive(stream)
    if is_vcf(head):
        return assemble(read_vcf(stream, field=field), engine)
    raise PopstructError(
        f"{NAME} holds neither a genotype stream nor a VCF or BCF; it looks like {looks_like(head)}. "
        "Of the commands, only filter, ld-prune and simulate write genotypes"
    )


def _read_archive(stream: ByteStream) -> Genotypes:
    """Members are told apart by their suffixes, and their names are put to no other use."""
    engine, found, comment = stream.engine, dict[str, Any](), None
    kind: Kind | None = None
    for member in _members(stream):
        suffix = next(
            (each for each in (*plink.SUFFIXES, *CELL_SUFFIXES, LABELS_SUFFIX) if member.name.endswith(each)), None
        )
        # macOS puts each file's attributes in a member ._name
        if suffix is None or os.path.basename(member.name).startswith("._"):
            continue
        if suffix in CELL_SUFFIXES:
            kind, suffix = CELL_SUFFIXES[suffix], ".bed"
        if suffix in found:
            raise PopstructError(f"the stream on {NAME} has more than one {suffix}; it must hold one fileset")
        if not member.isreg() or member.issparse():
            raise PopstructError(f"the {suffix} on {NAME} is a link or a sparse file; make the archive with `tar ch`")
        content = ByteStream(f"the {suffix} on {NAME}", _content(stream, member.size), engine, member.size)
        comment = COMMENT.fullmatch(member.pax_headers.get("comment", "")) or comment
        if suffix == ".bed":
            found[suffix] = spool = Spool(content.name, engine.resources, member.size)
            for chunk in content.chunks():
                spool.append(chunk)
        elif suffix == LABELS_SUFFIX:
            found[suffix] = decode(content.text(BYTES_PER_SAMPLE))
        else:
            found[suffix] = plink.read_fam(content) if suffix == ".fam" else plink.read_bim(content)
    if absent := [suffix for suffix in plink.SUFFIXES if suffix not in found]:
        raise PopstructError(f"the stream on {NAME} has no {absent[0]}; it must hold a .fam, a .bim and a .bed")
    samples, variants, bed = (found[suffix] for suffix in plink.SUFFIXES)
    if LABELS_SUFFIX in found:
        samples = _labelled(samples, found[LABELS_SUFFIX])
    elif comment and comment[2]:
        samples = replace(samples, population=samples.fid)
    shape = len(samples), len(variants)
    if kind and bed.size != 2 * len(samples) * len(variants):
        raise PopstructError(f"the {kind} on {NAME} do not fit its .fam and .bim")
    calls = stored_cells(bed, *shape, kind) if kind else plink.bed_calls(bed, *shape, "its .fam", "its .bim", engine)
    genotypes = assemble(Fileset(NAME, samples, variants, calls), engine)
    return replace(genotypes, karyotype=Karyotype(int(comment[1]) if comment and comment[1] else None))


def _labelled(samples: Samples, table: str) -> Samples:
    labels = dict(line.rpartition("\t")[::2] for line in table.split("\n"))
    population = (labels.get(f"{fid}\t{iid}", "") for fid, iid in zip(samples.fid, samples.iid, strict=True))
    return replace(samples, population=strings(population))


def _cut(stream: ByteStream) -> PopstructError:
    return PopstructError(
        f"the genotype stream on {NAME} is cut short or damaged after {stream.tell():,} bytes; "
        "look for a failure earlier in the pipe"
    )


def _content(stream: ByteStream, size: int) -> Iterator[bytes]:
    end = stream.tell() + size
    yield from stream.chunks(size)
    if stream.tell() < end:
        raise _cut(stream)


def _members(stream: ByteStream) -> Iterator[tarfile.TarInfo]:
    """Each member's header, with `stream` at its content. tarfile sees only a bounded copy of the header."""
    for _ in range(MAX_MEMBERS + 1):
        start, head = stream.tell(), stream.peek(MAX_HEADER_BYTES)
        if head.startswith(END_MARK):
            if any(chunk.strip(b"\0") for chunk in stream.chunks()):
                raise PopstructError(f"more follows the end of the stream on {NAME}; streams cannot be joined with cat")
            return
        try:
            with tarfile.open(fileobj=io.BytesIO(head), mode="r:") as archive:
                member, length = archive.firstmember, archive.offset  # type: ignore[attr-defined]
        except (tarfile.TarError, ValueError, IndexError, OverflowError) as error:
            raise _cut(stream) from error
        if member is None or member.size < 0:
            raise _cut(stream)
        stream.seek(start + member.offset_data)
        yield member
        stream.seek(start + length)
    raise PopstructError(f"the stream on {NAME} has more than {MAX_MEMBERS} members")
