"""Bytes that are read once from start to end, from a file or a pipe, compressed or not."""

import gzip
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, TypeVar, cast

from isal import igzip, isal_zlib

from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.wording import size_text
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.limits import MAX_LINE_BYTES
from popstruct_cli.formats.io.extras import import_extra

Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")

CHUNK_BYTES, ROWS_PER_CHUNK = 2**20, 2**14
"""Read or written at a time. Round figures: large beside the cost of a call, and small beside any memory cap."""
GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
BGZF_HEADER_BYTES, BGZF_BLOCK_BYTES = 18, 2**16


class ByteStream:
    def __init__(self, name: str, chunks: Iterable[bytes], engine: Engine, size: int | None = None) -> None:
        self.name, self.engine = name, engine
        self.size = size
        """The bytes to expect, where that is known."""
        self._chunks, self._chunk, self._used, self._before = iter(chunks), b"", 0, 0

    def tell(self) -> int:
        return self._before + self._used

    def seek(self, offset: int) -> None:
        """Forward only."""
        for _ in self.chunks(offset - self.tell()):
            pass

    def chunks(self, most: float = float("inf")) -> Iterator[bytes]:
        """The next `most` bytes, or all that are left, in pieces of a handy size."""
        while most > 0:
            if self._used == len(self._chunk):
                self._before, self._used = self.tell(), 0
                self._chunk = next(filter(None, self._chunks), b"")
                if not self._chunk:
                    return
            piece = self._chunk[self._used : self._used + int(min(most, len(self._chunk)))]
            self._used, most = self._used + len(piece), most - len(piece)
            yield piece

    def read(self, count: int) -> bytes:
        """Fewer than `count` bytes only at the end."""
        return b"".join(self.chunks(count))

    def readinto(self, buffer: memoryview) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def peek(self, count: int) -> bytes:
        self.put_back(head := self.read(count))
        return head

    def put_back(self, last_read: bytes) -> None:
        if len(last_read) <= self._used:
            self._used -= len(last_read)
        else:
            self._before = self.tell() - len(last_read)
            self._chunk, self._used = last_read + self._chunk[self._used :], 0

    def whole_lines(self) -> Iterator[bytes]:
        """The rest, in pieces that end with a line. Only the last can lack a line end."""
        started: list[bytes] = []
        for chunk in self.chunks():
            if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                lines, started = b"".join([*started, memoryview(chunk)[:end]]), []
                self.put_back(chunk[end:])
                yield lines
            else:
                started.append(chunk)
                self.require_room(sum(map(len, started)), "a line")
        if started:
            yield b"".join(started)

    def require_room(self, n_bytes: int, what: str) -> None:
        """For something that has to be held in one piece."""
        if n_bytes > MAX_LINE_BYTES:
            raise PopstructError(f"{self.name} has {what} longer than the limit of {size_text(MAX_LINE_BYTES)}")
        if n_bytes > CHUNK_BYTES:
            self.engine.resources.require(3 * n_bytes, f"{what} of {self.name}")

    def decompressed(self) -> "ByteStream":
        head = self.peek(BGZF_HEADER_BYTES)
        if _is_bgzf(head):
            chunks = map_in_batches(_inflate_blocks, _bgzf_blocks(self), self.engine)
            return ByteStream(self.name, _refusing_damage(chunks, self.name), self.engine)
        reader: Any
        errors: list[type[Exception]] = []
        if head.startswith(GZIP_MAGIC):
            reader = igzip.GzipFile(fileobj=cast(Any, self))
        elif head.startswith(ZSTD_MAGIC):
            zstandard = import_extra("zstandard", self.name)
            reader = zstandard.ZstdDecompressor().stream_reader(self, read_across_frames=True)
            errors.append(zstandard.ZstdError)
        else:
            return self
        return ByteStream(self.name, _refusing_damage(file_chunks(reader), self.name, *errors), self.engine)

    def text(self, bytes_per_line: int) -> bytes:
        """All the rest, held once. The caller will need `bytes_per_line` more to make a table of it."""
        held, require = io.BytesIO(), partial(self.engine.resources.require, work=f"reading {self.name}")
        head = self.peek(CHUNK_BYTES)
        growth = 1 + bytes_per_line * head.count(b"\n") / max(len(head), 1)
        require(growth * (self.size or 0))
        for chunk in self.chunks():
            if held.write(chunk) and held.tell() > (self.size or CHUNK_BYTES):
                require((growth - 1) * held.tell())
        return held.getvalue()


def file_chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


@contextmanager
def open_stream(path: str, engine: Engine) -> Iterator[ByteStream]:
    """The decompressed content of a local file or a named pipe."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        with engine.journal.progress(f"Reading {path}", size) as advance:
            yield ByteStream(path, _counting(file_chunks(file), advance), engine, size or None).decompressed()


def _counting(chunks: Iterable[bytes], advance: Callable[[int], None]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk))


def map_in_batches(task: Callable[[Item], Result], items: Iterator[Item], engine: Engine) -> Iterator[Result]:
    """`engine.map` for pieces of a file that are still arriving. Each counts as CHUNK_BYTES, unless it is longer."""
    most = min(8 * engine.resources.threads * CHUNK_BYTES, engine.resources.free() // 32)
    batch, held = [], 0
    for item in items:
        batch.append(item)
        held += max(len(item), CHUNK_BYTES)
        if held >= most:
            yield from list(engine.map(task, batch, "Decoding"))
            batch, held = [], 0
    yield from list(engine.map(task, batch, "Decoding"))


def _refusing_damage(chunks: Iterator[bytes], name: str, *errors: type[Exception]) -> Iterator[bytes]:
    damage: tuple[type[Exception], ...] = EOFError, cast(Any, isal_zlib.error), gzip.BadGzipFile, *errors
    try:
        yield from chunks
    except damage as error:
        raise PopstructError(f"{name} is cut short or damaged: {error}") from error


def _is_bgzf(header: bytes) -> bool:
    """bgzip writes gzip in small members that state their size, so that threads can share them."""
    return len(header) == BGZF_HEADER_BYTES and header[:4] == b"\x1f\x8b\x08\x04" and header[10:16] == b"\x06\0BC\x02\0"


def _bgzf_blocks(stream: ByteStream) -> Iterator[list[bytes]]:
    blocks: list[bytes] = []
    while _is_bgzf(header := stream.read(BGZF_HEADER_BYTES)):
        if len(blocks) == CHUNK_BYTES // BGZF_BLOCK_BYTES:
            yield blocks
            blocks = []
        blocks.append(header + stream.read(int.from_bytes(header[-2:], "little") + 1 - BGZF_HEADER_BYTES))
    if header or any(blocks[-1][-4:]):
        raise EOFError("the empty block that ends a bgzip file is missing")
    yield blocks


def _inflate_blocks(blocks: list[bytes]) -> bytes:
    pieces = []
    for block in blocks:
        inflater = isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS)
        pieces.append(inflater.decompress(block, BGZF_BLOCK_BYTES + 1))
        if not inflater.eof or inflater.unused_data:
            raise EOFError("a bgzip block does not end where it should")
    return b"".join(pieces)
