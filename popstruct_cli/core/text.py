"""A column of many short strings, without a Python object for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from popstruct_cli.core.arrays import Indices, Mask

LENGTH_BITS = 24
MAX_FIELD_BYTES = (1 << LENGTH_BITS) - 1


def decode(raw: bytes) -> str:
    """Text whose bytes survive a round trip through `encode`, whatever their encoding."""
    return raw.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class TextColumn:
    """Strings as spans of one buffer, which is usually the file that they were read from."""

    buffer: bytes
    spans: Indices
    """start << LENGTH_BITS | length"""

    @classmethod
    def of(cls, strings: Iterable[str]) -> "TextColumn":
        encoded = list(map(encode, strings))
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(b"".join(encoded), (np.cumsum(lengths) - lengths) << LENGTH_BITS | lengths)

    @classmethod
    def repeat(cls, string: str, count: int) -> "TextColumn":
        return cls.of([string]).take(np.zeros(count, np.int64))

    @classmethod
    def concatenate(cls, columns: Sequence["TextColumn"]) -> "TextColumn":
        offsets = np.cumsum([0] + [len(column.buffer) for column in columns[:-1]])
        spans = [column.spans + (offset << LENGTH_BITS) for column, offset in zip(columns, offsets, strict=True)]
        return cls(b"".join(column.buffer for column in columns), np.concatenate(spans))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: int) -> str:
        return self.take(np.array([index])).tolist()[0]

    @property
    def lengths(self) -> Indices:
        return self.spans & MAX_FIELD_BYTES

    def take(self, which: Indices | Mask | slice) -> "TextColumn":
        return TextColumn(self.buffer, self.spans[which])

    def tolist(self) -> list[str]:
        starts, buffer = self.spans >> LENGTH_BITS, self.buffer
        bounds = zip(starts.tolist(), (starts + self.lengths).tolist(), strict=True)
        return [decode(buffer[start:stop]) for start, stop in bounds]
