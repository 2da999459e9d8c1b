"""Bytes that arrive once and are read many times."""

import io
import tempfile
import weakref
from typing import IO

import numpy as np

from popstruct_cli.core.arrays import Bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.genotypes.packed_file import read_exactly

MAX_SHARED = 2**33
"""A round figure: the node is shared, and a file costs little beside work that takes a share of so much."""


class Spool:
    """Held in memory while small, then in $TMPDIR. The file has no name, so it goes however the process ends."""

    def __init__(self, name: str, resources: Resources, expected_size: int = 0, share: float = 1 / 4) -> None:
        """It takes at most that `share` of the free memory."""
        self.name, self._resources = name, resources
        self.size = 0
        self.file: IO[bytes] = io.BytesIO()
        # However many spools there are, they leave half of the budget to the analysis.
        room = min(share * min(resources.free(), MAX_SHARED), resources.free() - resources.memory // 2)
        self._most_in_memory = room if expected_size <= room else 0

    def append(self, chunk: bytes | memoryview) -> None:
        unwritten = memoryview(chunk).cast("B") if len(chunk) else b""
        try:
            if isinstance(self.file, io.BytesIO) and self.size + len(unwritten) > self._most_in_memory:
                held, self.file = self.file, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self.file.close)
                self.size = 0
                self.append(held.getbuffer())
            while unwritten:
                written = self.file.write(unwritten)
                self.size, unwritten = self.size + written, unwritten[written:]
            self._resources.enter(self, self.size * self.in_memory)
        except OSError as error:
            raise PopstructError(
                f"cannot spool {self.name} to {tempfile.gettempdir()}: {error.strerror}; "
                "point TMPDIR at a folder with more room, or raise --memory"
            ) from error

    @property
    def in_memory(self) -> bool:
        return isinstance(self.file, io.BytesIO)

    def read_at(self, offset: int, count: int) -> Bytes:
        if isinstance(self.file, io.BytesIO):
            return np.frombuffer(self.file.getbuffer(), np.uint8, count, offset)
        return read_exactly(self.file.fileno(), self.name, offset, count)
