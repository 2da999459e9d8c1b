"""BGEN 1.1 to 1.3. Only the sites are read at first; a variant's probabilities are decoded when it is used."""

import os
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from popstruct_cli.core.arrays import Bytes, Indices
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.rows import even_spans
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.variants import Variants
from popstruct_cli.engine.passes import Engine
from popstruct_cli.formats.genotypes.assembly import Fileset
from popstruct_cli.formats.genotypes.fields import SiteText, split_rows
from popstruct_cli.formats.genotypes.limits import require_count
from popstruct_cli.formats.genotypes.packed_file import GAP_BYTES, FileBytes, head_of, read_exactly
from popstruct_cli.formats.genotypes.sample_file import read_sample_file
from popstruct_cli.formats.genotypes.signatures import HEAD_BYTES, looks_like
from popstruct_cli.formats.genotypes.wide_text import samples_named
from popstruct_cli.formats.io.byte_stream import CHUNK_BYTES, ByteStream
from popstruct_cli.formats.io.extras import import_extra
from popstruct_cli.kernels.parse.bgen_blocks import decode_blocks
from popstruct_cli.kernels.parse.bgen_sites import scan_sites

HEADER = struct.Struct("<IIII4s")
MAGIC = b"bgen", bytes(4)
PLAIN, ZLIB, ZSTD = range(3)
MOST_SAMPLE_BYTES = 1 + 63 * 4
"""The ploidy, and as many values of 32 bits as it can ask for."""
USUAL_SITE_BYTES = 2**10
"""Few sites are longer. So much is read at first after a long block."""
UNDERSCORES = bytes(byte if byte > 32 else ord("_") for byte in range(256))


def open_fileset(paths: Sequence[str], engine: Engine) -> Fileset:
    *sample_file, name = paths
    store = FileBytes.at(name)
    head = head_of(store, HEAD_BYTES)
    offset, header_bytes, n_variants, n_samples, magic = HEADER.unpack_from(head.ljust(HEADER.size, b"\xff"))
    if magic not in MAGIC or not HEADER.size <= header_bytes <= offset:
        raise PopstructError(f"{name} is not a BGEN file; it looks like {looks_like(head)}")
    require_count(n_samples, "samples", name)
    require_count(n_variants, "variants", name)
    with store.opened() as descriptor, open(descriptor, "rb", closefd=False) as file:
        reader = _Reader(file, store)
        file.seek(header_bytes)
        flags = reader.number(4)
        compression, layout = flags & 3, flags >> 2 & 15
        if layout not in (1, 2) or compression > layout:
            raise PopstructError(f"{name} has layout {layout} and compression {compression}; BGEN 1.1 to 1.3 are read")
        samples = _samples(sample_file, reader.names(n_samples) if flags >> 31 else None, n_samples, name, engine)
        file.seek(offset + 4)
        plain_bytes = 6 * n_samples * (layout == 1 and compression == PLAIN)
        variants, bounds = reader.sites(n_variants, layout, plain_bytes, engine)
    calls = BgenDosages(store, n_samples, n_variants, layout, compression, bounds)
    engine.resources.enter(calls, bounds.nbytes)
    return Fileset(name, samples, variants, calls, lists_alleles=True)


def _samples(sample_file: list[str], names: list[bytes] | None, count: int, name: str, engine: Engine) -> Samples:
    if sample_file:
        return read_sample_file(sample_file[0], count, names or [], name, engine)
    if names is None:
        raise PopstructError(f"{name} does not name its samples; give its .sample file with --sample")
    return samples_named(names, ByteStream(name, [], engine))


class _Reader:
    def __init__(self, file: BinaryIO, store: FileBytes) -> None:
        self.file, self.name, self.size = file, store.name, store.size

    def damaged(self, at: int) -> PopstructError:
        return PopstructError(f"{self.name} is cut short or damaged, at byte {min(at, self.size):,}")

    def number(self, size: int) -> int:
        if len(raw := self.file.read(size)) < size:
            raise self.damaged(self.file.tell())
        return int.from_bytes(raw, "little")

    def names(self, count: int) -> list[bytes]:
        if self.number(8) >> 32 != count:
            raise self.damaged(self.file.tell())
        return [self.file.read(self.number(2)).translate(UNDERSCORES) for _ in range(count)]

    def sites(self, count: int, layout: int, plain_bytes: int, engine: Engine) -> tuple[Variants, Indices]:
        """Also where each variant's probabilities start and end."""
        sites, bounds, lines, told = SiteText(self.name, engine.resources), array("q"), bytearray(), 0
        at, wanted, done = self.file.tell(), CHUNK_BYTES, 0
        with engine.journal.progress(f"Reading {self.name}", count) as advance:
            while done < count:
                raw = read_exactly(self.file.fileno(), self.name, at, max(0, min(wanted, self.size - at)))
                found = scan_sites(raw, layout, plain_bytes, count - done)
                if len(found.blocks):
                    bounds.frombytes((at + found.blocks).tobytes())
                    at, done = bounds[-1], done + len(found.blocks)
                    lines += found.lines
                    wanted = CHUNK_BYTES if at - bounds[-2] <= GAP_BYTES else USUAL_SITE_BYTES
                elif found.damaged or len(raw) < wanted:
                    raise self.damaged(at)
                elif (wanted := 2 * wanted) > CHUNK_BYTES:
                    engine.resources.require(3 * wanted, f"a site of {self.name}")
                if len(lines) >= CHUNK_BYTES or done == count:
                    fields = split_rows(bytes(lines), 0, 6, self.name, "a site has 6", told)
                    sites.add(fields.columns, fields.place)
                    advance(done - told)
                    lines, told = bytearray(), done
        if at != self.size:
            raise self.damaged(at)
        return sites.variants(), np.frombuffer(bounds, np.int64).reshape(-1, 2)


def _stored_blocks(descriptor: int, bounds: Indices) -> Iterator[bytes]:
    """Neighbours are read together."""
    gaps = bounds[1:, 0] - bounds[:-1, 1]
    cuts, listed = (np.flatnonzero((gaps < 0) | (gaps > USUAL_SITE_BYTES)) + 1).tolist(), bounds.tolist()
    for first, last in pairwise([0, *cuts, len(listed)]):
        offset = listed[first][0]
        raw = os.pread(descriptor, listed[last - 1][1] - offset, offset)
        for start, end in listed[first:last]:
            yield raw[start - offset : end - offset]


@dataclass(frozen=True, eq=False)
class BgenDosages:
    store: FileBytes
    n_samples: int
    n_variants: int
    layout: int
    compression: int
    bounds: Indices
    in_files = True
    kind = "dosages"

    def read(self, rows: Indices) -> Bytes:
        cells, inflate = np.empty((len(rows), self.n_samples), np.uint16), self._inflater()
        with self.store.opened() as descriptor:
            for span in even_spans(len(rows), 1 + CHUNK_BYTES // (4 * self.n_samples)):
                stored = _stored_blocks(descriptor, self.bounds[rows[span]])
                if (bad := decode_blocks(list(map(inflate, stored)), self.layout, cells[span])) >= 0:
                    raise PopstructError(f"{self.store.name}, variant {rows[span][bad] + 1:,}: its data are damaged")
        return cells.view(np.uint8)

    def _inflater(self) -> Callable[[bytes], bytes]:
        """Gives nothing for a damaged block, and never more than a sound one could hold."""
        if self.compression == PLAIN:
            return bytes
        zstandard = import_extra("zstandard", self.store.name) if self.compression == ZSTD else None
        context = zstandard.ZstdDecompressor() if zstandard else None
        error: Any = zstandard.ZstdError if zstandard else isal_zlib.error

        def inflate(stored: bytes) -> bytes:
            size = 6 * self.n_samples
            if self.layout == 2:
                size, stored = int.from_bytes(stored[:4], "little"), stored[4:]
            if size > 10 + MOST_SAMPLE_BYTES * self.n_samples:
                return b""
            try:
                if context:
                    return bytes(context.stream_reader(stored).read(size + 1))
                inflater = isal_zlib.decompressobj()
                return inflater.decompress(stored, size + 1) * inflater.eof
            except error:
                return b""

        return inflate
