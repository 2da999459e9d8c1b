"""What the steps have to tell users: notes, warnings, drops and progress."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from popstruct_cli.core.arrays import Mask
from popstruct_cli.core.errors import PopstructError
from popstruct_cli.core.genotypes import Genotypes
from popstruct_cli.core.samples import Samples
from popstruct_cli.core.variants import Variants
from popstruct_cli.core.wording import counted


@dataclass(frozen=True)
class Removal:
    removed: Samples | Variants
    reason: str
    """Reads on from "Dropped 12 variants: ", and names the option that caused it, if one did."""
    projected: bool = False
    """Whether these samples only lose their say in the fit."""

    @property
    def kind(self) -> str:
        return "sample" if isinstance(self.removed, Samples) else "variant"


class Journal:
    """Keeps the record in silence. The command line's subclass also shows it."""

    def __init__(self) -> None:
        self.removals: list[Removal] = []
        self.warnings: list[str] = []

    def note(self, message: str) -> None:
        """Say something that needs no action."""

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Yields a function that any thread may call with the units of `total` that it has just finished."""
        return nullcontext(lambda finished: None)

    def keep_variants(self, genotypes: Genotypes, keep: Mask, reason: str) -> Genotypes:
        """Select variants and record why the others went. Refuses to drop them all."""
        if keep.all():
            return genotypes
        self._record(Removal(genotypes.variants.take(~keep), reason), keep)
        return genotypes.take_variants(keep)

    def keep_samples(self, genotypes: Genotypes, keep: Mask, reason: str) -> Genotypes:
        """Select samples and record why the others went. Refuses to drop them all."""
        if keep.all():
            return genotypes
        self._record(Removal(genotypes.samples.take(~keep), reason), keep)
        return genotypes.take_samples(keep)

    def set_aside(self, genotypes: Genotypes, keep: Mask, reason: str) -> Genotypes:
        """Select the samples to fit on. The others will be projected."""
        if keep.all():
            return genotypes
        self._record(Removal(genotypes.samples.take(~keep), reason, projected=True), keep)
        return genotypes.take_samples(keep)

    def _record(self, removal: Removal, keep: Mask) -> None:
        dropped = counted(len(removal.removed), removal.kind)
        if not keep.any():
            raise PopstructError(f"no {removal.kind} is left after dropping {dropped}: {removal.reason}")
        self.removals.append(removal)
        done = f"Set aside {dropped}, to be projected" if removal.projected else f"Dropped {dropped}"
        self.note(f"{done}: {removal.reason}")


class Hushed(Journal):
    """For work whose outcome its caller tells: only progress and warnings get through."""

    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal

    def warn(self, message: str) -> None:
        self._journal.warn(message)

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return self._journal.progress(label, total)


def keep_in_turn(
    genotypes: Genotypes, choices: Mapping[str, Mask], keep: Callable[[Genotypes, Mask, str], Genotypes]
) -> Genotypes:
    """Apply masks, by reason, that each cover all of `genotypes`. The first that drops something is its reason."""
    left: Mask | None = None
    for reason, chosen in choices.items():
        if chosen.all():
            continue
        genotypes = keep(genotypes, chosen if left is None else chosen[left], reason)
        left = chosen if left is None else left & chosen
    return genotypes
