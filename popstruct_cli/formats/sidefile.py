"""Small tables that users type or export: the one place where their text becomes rows."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    line: int
    fields: list[str]


def read_rows(path: str) -> list[Row]:
    return parse_rows(Path(path).read_bytes(), path)


def parse_rows(raw: bytes, name: str) -> list[Row]:
    """The rows that are not empty. `name` is what messages call the file."""
    lines = raw.decode("utf-8-sig").splitlines()
    return [Row(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
