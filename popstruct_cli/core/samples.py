"""The sample table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from popstruct_cli.core.arrays import Array, Indices, Mask, Strings
from popstruct_cli.core.rows import Choice, places_among, rows_among
from popstruct_cli.core.wording import counted, examples


def strings(values: Iterable[str]) -> Strings:
    return np.array(list(values), dtype=object)


@dataclass(frozen=True)
class Samples:
    """The six columns of a .fam, kept as text so that they are written back unchanged."""

    fid: Strings
    iid: Strings
    father: Strings
    mother: Strings
    sex: Strings
    phenotype: Strings
    population: Strings | None = None
    """A label for each sample ("" where it has none), or None without labels."""
    traits: Mapping[str, Array] = field(default_factory=dict)
    """The other columns of the user's table, by title: numbers (NaN where there is none), or text."""
    index: Indices = field(default_factory=lambda: np.empty(0, np.int64), kw_only=True)
    """Each row's position in the input, kept through every selection. A new table numbers its rows from 0."""

    def __post_init__(self) -> None:
        if not len(self.index):
            object.__setattr__(self, "index", np.arange(len(self)))

    @classmethod
    def unrelated(cls, fid: Iterable[str], iid: Iterable[str], population: Iterable[str] | None = None) -> "Samples":
        """Founders of unknown sex and phenotype."""
        families, individuals = strings(fid), strings(iid)
        zero, absent = strings(["0"] * len(individuals)), strings(["-9"] * len(individuals))
        return cls(families, individuals, zero, zero, zero, absent, None if population is None else strings(population))

    def __len__(self) -> int:
        return len(self.iid)

    @property
    def fam_columns(self) -> tuple[Strings, ...]:
        return self.fid, self.iid, self.father, self.mother, self.sex, self.phenotype

    @property
    def founders(self) -> Mask:
        return (self.father == "0") & (self.mother == "0")

    @property
    def males(self) -> Mask:
        return np.isin(self.sex, ["1", "M", "m"])

    @property
    def females(self) -> Mask:
        return np.isin(self.sex, ["2", "F", "f"])

    @property
    def id_columns(self) -> dict[str, Strings]:
        """The first two columns of every table with a row per sample."""
        return {"FID": self.fid, "IID": self.iid}

    @property
    def label_column(self) -> dict[str, Strings]:
        """For a table, if there are labels."""
        return {} if self.population is None else {"population": np.where(self.population == "", "NA", self.population)}

    def names(self) -> list[str]:
        """FID, unless it is PLINK's 0 for none, and IID. For messages."""
        return [f"{fid} {iid}".removeprefix("0 ") for fid, iid in zip(self.fid, self.iid, strict=True)]

    def described(self, which: Mask) -> str:
        """How many are chosen and the first few of them, for messages."""
        return f"{counted(int(which.sum()), 'sample')} ({examples(self.take(which).names())})"

    def among(self, selection: "Samples") -> Mask:
        """Which rows are also in another selection from the same input."""
        return rows_among(self.index, selection.index)

    def rows_of(self, index: Indices) -> Indices:
        """The rows with these indices, in the same order."""
        return places_among(self.index, index)

    def take(self, which: Choice) -> "Samples":
        fid, iid, father, mother, sex, phenotype = (column[which] for column in self.fam_columns)
        population = None if self.population is None else self.population[which]
        traits = {title: column[which] for title, column in self.traits.items()}
        return Samples(fid, iid, father, mother, sex, phenotype, population, traits, index=self.index[which])
