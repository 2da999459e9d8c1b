"""Options whose value is a list with commas."""

import itertools
import math
from typing import TYPE_CHECKING

from popstruct_cli.core.errors import UsageError
from popstruct_cli.core.wording import examples

if TYPE_CHECKING:
    from demes import Graph


def _items(text: str | None) -> list[str]:
    return [] if text is None else text.strip().removesuffix(",").split(",")


def numbers(name: str, text: str | None) -> tuple[float, ...]:
    """`name` is the option, for messages. One that was not given is an empty list."""
    try:
        values = tuple(map(float, _items(text)))
        if all(map(math.isfinite, values)):
            return values
    except ValueError:
        pass
    raise UsageError(f"{name} takes numbers with commas between them, such as 1,0.1, not {text!r}")


def integers(name: str, text: str | None) -> tuple[int, ...]:
    try:
        return tuple(map(int, _items(text)))
    except ValueError:
        raise UsageError(f"{name} takes whole numbers with commas between them, such as 50,20, not {text!r}") from None


def counts_by_deme(name: str, text: str | None, graph: "Graph") -> dict[str, int]:
    known, present = [deme.name for deme in graph.demes], [deme.name for deme in graph.demes if not deme.end_time]
    return counts_by_name(name, text, known, present)


def counts_by_name(name: str, text: str | None, known: list[str], present: list[str]) -> dict[str, int]:
    """A=20,B=30; or a number for each deme that exists today, in order; or one number for all of those."""
    if text is None:
        return {}
    if "=" in text:
        pairs = [item.partition("=") for item in _items(text)]
        if not all(count.strip().isdecimal() for _, _, count in pairs):
            raise UsageError(f"{name} takes demes and whole numbers, such as {known[-1]}=20, not {text!r}")
        demes, counts = [deme.strip() for deme, _, _ in pairs], tuple(int(count) for _, _, count in pairs)
        for deme in demes:
            if deme not in known:
                raise UsageError(f"{name} names {deme!r}, which is not a deme of the model ({examples(known, 12)})")
            if demes.count(deme) > 1:
                raise UsageError(f"{name} names {deme} twice")
        return dict(zip(demes, counts, strict=True))
    demes, counts = present, integers(name, text)
    if len(counts) not in (1, len(demes)) or min(counts) < 0 or not demes:
        raise UsageError(
            f"{name} needs a number from 0 up for each deme that exists today ({examples(demes, 12) or 'none'}), "
            f"one for all of them, or names, as in {known[-1]}=20"
        )
    return dict(zip(demes, itertools.cycle(counts)))
