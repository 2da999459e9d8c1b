"""The variant table."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from popstruct_cli.core.arrays import Array, Indices, Mask
from popstruct_cli.core.rows import Choice, Rows, RowSet, even_spans, places_among, rows_among, take_rows
from popstruct_cli.core.text import TextColumn

HUMAN_AUTOSOMES = 22
AFTER_AUTOSOMES = "X", "Y", "XY", "MT"
"""What the numbers after the last autosome stand for in a .bim."""
NOT_AUTOSOMES = {*AFTER_AUTOSOMES, "Z", "W", "PAR1", "PAR2"}
EIGENSTRAT_CODES = {90: "MT", 91: "XY"}
TEXT_COLUMNS = "id", "centimorgans", "allele1", "allele2"
TEXT_PART = 2**15
"""Variants whose text is fetched at a time."""


def contig_key(name: str) -> str:
    """The form in which contig names are compared: chr1, Chr01 and 1 are one contig, as are chrM and MT.

    Other names keep their case, as in VCF: an assembly can have both scaffold_a and Scaffold_A.
    """
    bare = re.sub(r"^chr(?=.)", "", name, flags=re.IGNORECASE)
    if bare.isdecimal():
        return bare.lstrip("0") or "0"
    usual = "MT" if bare in ("m", "M") else bare.upper()
    return usual if usual in NOT_AUTOSOMES else bare


def number_contigs(names: Sequence[str]) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """The distinct contigs among `names`, each spelled as it first appears, and each name's index among them."""
    first_spelling: dict[str, str] = {}
    keys = {name: contig_key(name) for name in dict.fromkeys(names)}
    for name, key in keys.items():
        first_spelling.setdefault(key, name)
    numbers = {key: number for number, key in enumerate(first_spelling)}
    return tuple(first_spelling.values()), np.array([numbers[keys[name]] for name in names], np.int32)


def contig_bounds(contig: NDArray[np.int32]) -> Indices:
    """From each variant's contig, where each contig starts and where the last ends."""
    return np.append(np.flatnonzero(np.diff(contig, prepend=-1)), len(contig))


class SiteStore(Protocol):
    """Where the columns of an input's variants wait until they are asked for."""

    @property
    def row_bytes(self) -> float:
        """What all columns of a variant take once they are fetched."""
        ...

    def fetch(self, name: str, rows: Rows) -> Any: ...

    def runs(self, rows: Rows) -> tuple[NDArray[np.int32], Indices]: ...


@dataclass(frozen=True)
class Variants:
    """The columns of a .bim. Genotypes count copies of `allele1`.

    A column is fetched when it is first asked for, and then takes memory for each variant. Work on a whole input
    therefore goes by `parts` or by `runs`.
    """

    contig_names: tuple[str, ...]
    """Every contig of the input, also those that a selection has emptied."""
    rows: Rows
    """Each variant's position in the input, kept through every selection."""
    store: SiteStore | None
    held: Mapping[str, Any]
    """The columns that do not come from the store."""

    @classmethod
    def of(
        cls, contig_names: tuple[str, ...], contig: NDArray[np.int32], position: Indices, *texts: TextColumn
    ) -> Self:
        """In memory. `texts` are the TEXT_COLUMNS."""
        held = dict(zip(("contig", "position", *TEXT_COLUMNS), (contig, position, *texts), strict=True))
        return cls(contig_names, RowSet.whole(len(position)), None, held)

    @classmethod
    def concatenate(cls, parts: Sequence["Variants"]) -> Self:
        names, numbers = number_contigs([name for part in parts for name in part.contig_names])
        offsets = np.cumsum([0] + [len(part.contig_names) for part in parts[:-1]])
        return cls.of(
            names,
            np.concatenate([numbers[part.contig + offset] for part, offset in zip(parts, offsets, strict=True)]),
            np.concatenate([part.position for part in parts]),
            *(TextColumn.concatenate([getattr(part, name) for part in parts]) for name in TEXT_COLUMNS),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def _column(self, name: str) -> Any:
        return self.store.fetch(name, self.rows) if self.store and name not in self.held else self.held[name]

    @cached_property
    def contig(self) -> NDArray[np.int32]:
        """Indices into `contig_names`."""
        return cast(NDArray[np.int32], self._column("contig"))

    @cached_property
    def position(self) -> Indices:
        return cast(Indices, self._column("position"))

    @cached_property
    def id(self) -> TextColumn:
        return cast(TextColumn, self._column("id"))

    @cached_property
    def centimorgans(self) -> TextColumn:
        return cast(TextColumn, self._column("centimorgans"))

    @cached_property
    def allele1(self) -> TextColumn:
        return cast(TextColumn, self._column("allele1"))

    @cached_property
    def allele2(self) -> TextColumn:
        return cast(TextColumn, self._column("allele2"))

    @property
    def index(self) -> Indices:
        """`rows` as an array, by which one step's result is joined to another's."""
        return self.rows[:]

    @property
    def chromosome(self) -> TextColumn:
        return TextColumn.of(self.contig_names).take(self.contig.astype(np.int64))

    @cached_property
    def runs(self) -> tuple[NDArray[np.int32], Indices]:
        """The contig of each run of variants on one contig; and where each starts, and the last ends."""
        if self.store and isinstance(self.rows, RowSet) and "contig" not in self.held:
            return self.store.runs(self.rows)
        bounds = contig_bounds(self.contig)
        return self.contig[bounds[:-1]], bounds

    def by_contig(self, values: Array) -> Array:
        """For each variant, its contig's entry of `values`."""
        contigs, bounds = self.runs
        return np.repeat(values[contigs], np.diff(bounds))

    @property
    def column_bytes(self) -> int:
        """What a selection of this size takes once it has all its columns."""
        return int(len(self) * (self.store.row_bytes if self.store else 8 * len(self.held)))

    def changed(self, contig_names: tuple[str, ...] | None = None, **columns: Array | TextColumn) -> Self:
        """The same variants, with other values in some columns."""
        return replace(self, contig_names=contig_names or self.contig_names, held={**self.held, **columns})

    def take(self, which: Choice) -> Self:
        held = {
            name: column.take(which) if isinstance(column, TextColumn) else column[which]
            for name, column in self.held.items()
        }
        return replace(self, rows=take_rows(self.rows, which), held=held)

    def parts(self, size: int = TEXT_PART) -> Iterator[Self]:
        return map(self.take, even_spans(len(self), size))

    def where(self, test: Callable[[Self], Mask], size: int = TEXT_PART) -> Mask:
        """A test of each variant's own columns, made part by part."""
        passed = np.empty(len(self), np.bool_)
        for span in even_spans(len(self), size):
            passed[span] = test(self.take(span))
        return passed

    def among(self, selection: "Variants") -> Mask:
        """Which variants are also in another selection from the same input."""
        return rows_among(self.rows, selection.rows)

    def rows_of(self, index: Indices) -> Indices:
        """The rows with these indices, in the same order."""
        return places_among(self.rows, index)

    def site_names(self) -> list[str]:
        """chr:pos:a1:a2 for each variant."""
        columns = self.chromosome.tolist(), self.position.tolist(), self.allele1.tolist(), self.allele2.tolist()
        return [f"{chromosome}:{position}:{a1}:{a2}" for chromosome, position, a1, a2 in zip(*columns, strict=True)]
