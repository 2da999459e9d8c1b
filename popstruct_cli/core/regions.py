"""Stretches of chromosomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Region(NamedTuple):
    """Positions count from 1, and both ends belong to the region."""

    contig: str
    first: int
    last: int


@dataclass(frozen=True)
class Regions:
    name: str
    """The file or built-in list, for messages."""
    members: Sequence[Region]
