"""Genotypes in a pipe: a tar archive of a .fam, a .bim and a .bed."""

import fcntl
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats import plink
from popstruct_cli.formats.packed_file import StoreSlice
from popstruct_cli.formats.spool import Spool

NAME = "standard input"
MEMBER_PREFIX = "genotypes"
END_MARK = bytes(2 * tarfile.BLOCKSIZE)
MAX_MEMBERS = 64
CHUNK_BYTES = 2**20


def is_stream(head: bytes) -> bool:
    """Whether input that starts with `head` is a tar archive, or what a cut left of ours."""
    return head[257:262] == b"ustar" or f"{MEMBER_PREFIX}.fam\0".encode().startswith(head[: len(MEMBER_PREFIX) + 5])


def widen_pipe(pipe: IO[bytes]) -> None:
    with suppress(OSError, AttributeError):  # not a pipe, or not Linux
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)


def stream_chunks(genotypes: Genotypes, engine: Engine) -> Iterator[bytes | memoryview]:
    def member(suffix: str, size: int, chunks: Iterable[bytes | memoryview]) -> Iterator[bytes | memoryview]:
        header = tarfile.TarInfo(MEMBER_PREFIX + suffix)
        header.size = size
        yield header.tobuf(tarfile.GNU_FORMAT)
        yield from chunks
        yield bytes(-size % tarfile.BLOCKSIZE)

    for suffix, text in (".fam", plink.fam_chunks(genotypes.samples)), (".bim", plink.bim_chunks(genotypes.variants)):
        lines = list(text)
        yield from member(suffix, sum(map(len, lines)), lines)
    yield from member(".bed", len(plink.BED_MAGIC) + genotypes.packed_bytes, plink.bed_chunks(genotypes, engine))
    yield END_MARK


def read_stream(head: bytes, rest: IO[bytes], engine: Engine) -> Genotypes:
    """Read an archive whose first bytes, `head`, were already taken from `rest`. Members are told by suffix alone."""
    spool = Spool(NAME, engine.resources)
    spool.append(head)
    chunk = memoryview(bytearray(CHUNK_BYTES))
    while count := rest.readinto(chunk):  # type: ignore[attr-defined]
        spool.append(chunk[:count])
    members = _members(spool)
    parts = []
    for suffix in plink.SUFFIXES:
        found = [member for member in members if member.isreg() and member.name.endswith(suffix)]
        if len(found) != 1 or found[0].issparse():
            raise PopstructError(f"the stream on {NAME} must hold one plain {suffix} file, and holds {len(found)}")
        parts.append(StoreSlice(f"the {suffix} on {NAME}", spool, found[0].offset_data, found[0].size))
    fam, bim, bed = parts
    return plink.read_parts(fam, bim, bed, engine)


def _members(spool: Spool) -> list[tarfile.TarInfo]:
    cut = PopstructError(
        f"the genotype stream on {NAME} is cut short or damaged ({spool.size:,} bytes arrived); "
        "look for a failure earlier in the pipe"
    )
    spool.file.seek(0)
    members = []
    try:
        with tarfile.open(fileobj=spool.file, mode="r:") as archive:
            for member in archive:
                members.append(member)
                if len(members) > MAX_MEMBERS:
                    raise PopstructError(f"the stream on {NAME} has more than {MAX_MEMBERS} members")
            end = archive.offset
    except tarfile.TarError as error:
        raise cut from error
    if end + len(END_MARK) > spool.size or spool.read_at(end, len(END_MARK)).any():
        raise cut
    return members
