"""Compiled code on disk. Safe with a read-only home, on network file systems and with many jobs at once."""

import functools
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path


@functools.cache
def _folders() -> list[Path]:
    """The user's cache folder, then one under the temporary folder: those that exist or can be made."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    temporary = os.environ.get("TMPDIR") or "/tmp"
    for_user = []
    for folder in Path(home_cache, "popstruct"), Path(temporary, f"popstruct-{os.getuid()}"):
        with suppress(OSError):
            if folder.is_absolute():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # What is stored here gets executed, so nobody else may be able to write it.
                if folder.lstat().st_uid == folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022:
                    for_user.append(folder)
    return for_user


def fetch(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError, zlib.error):  # zlib's checksum catches a damaged file
            return zlib.decompress((folder / name).read_bytes())
    return None


def store(name: str, code: bytes) -> None:
    """Save the code if any folder takes it; if none does, the next run compiles again."""
    for folder in _folders():
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as staging:
            Path(staging, name).write_bytes(zlib.compress(code))
            os.replace(Path(staging, name), folder / name)
            return
