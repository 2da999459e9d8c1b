"""Bytes that arrive once and are read many times."""

import io
import tempfile
from typing import IO

import numpy as np

from popstruct_cli.core.arrays import Bytes
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.engine.resources import Resources
from popstruct_cli.formats.packed_file import read_exactly


class Spool:
    """Held in memory while small, then in $TMPDIR. The file has no name, so it goes however the process ends."""

    def __init__(self, name: str, resources: Resources) -> None:
        self.name = name
        self.size = 0
        self.file: IO[bytes] = io.BytesIO()
        self._most_in_memory = resources.free() // 4

    def append(self, chunk: bytes | memoryview) -> None:
        try:
            if isinstance(self.file, io.BytesIO) and self.size + memoryview(chunk).nbytes > self._most_in_memory:
                held, self.file = self.file, tempfile.TemporaryFile()  # noqa: SIM115
                self.file.write(held.getbuffer())
            self.size += self.file.write(chunk)
            self.file.flush()
        except OSError as error:
            raise PopstructError(
                f"cannot spool {self.name} to {tempfile.gettempdir()}: {error.strerror}; "
                "point TMPDIR at a folder with more room, or raise --memory"
            ) from error

    def read_at(self, offset: int, count: int) -> Bytes:
        if isinstance(self.file, io.BytesIO):
            return np.frombuffer(self.file.getbuffer(), np.uint8, count, offset)
        return read_exactly(self.file.fileno(), self.name, offset, count)
