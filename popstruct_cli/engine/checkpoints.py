"""The state of long iterations on disk, so that a run killed by a time limit can go on."""

import os
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from popstruct_cli.core.arrays import Array
from popstruct_cli.core.journal import Journal


class Checkpoints:
    def __init__(self, prefix: str, seconds: float, journal: Journal) -> None:
        self._prefix, self._seconds, self._journal = prefix, seconds, journal
        self._due = time.monotonic() + seconds
        self._paths: set[str] = set()

    def load(self, key: str) -> dict[str, Array] | None:
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(self._path(key)) as stored:
            return dict(stored)
        return None

    def offer(self, key: str, arrays: Mapping[str, Array]) -> None:
        """Save, if it is time to. A failure costs only the checkpoint."""
        if (started := time.monotonic()) < self._due:
            return
        path = self._path(key)
        try:
            with open(f"{path}.part", "wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            os.replace(file.name, path)
        except OSError as error:
            self._journal.warn(f"cannot write the checkpoint {path}: {error.strerror}")
        finally:
            with suppress(OSError):
                os.unlink(f"{path}.part")
        self._due = time.monotonic() + max(self._seconds, 10 * (time.monotonic() - started))

    def clear(self) -> None:
        for path in self._paths:
            with suppress(OSError):
                os.unlink(path)

    def _path(self, key: str) -> str:
        self._paths.add(path := f"{self._prefix}.{key}.checkpoint")
        return path
