"""Standard demographies as demes graphs. Every deme has SIZE diploids, so 2N generations are TIME_UNIT."""

import math
from itertools import product
from typing import TYPE_CHECKING

from popstruct_cli.core.errors import UsageError
from popstruct_cli.simulate.scenario import population_names
from popstruct_cli.simulate.split import SplitHistory

if TYPE_CHECKING:
    from demes import Builder, Graph

SIZE = 10_000
TIME_UNIT = 2 * SIZE
INSTANT = 1e-11
"""demes has no epoch without duration. This one, relative to the oldest split, changes no time by a billionth."""


def _builder() -> "Builder":
    from demes import Builder

    return Builder(defaults={"epoch": {"start_size": SIZE}})


def split_graph(n_populations: int, times: tuple[float, ...], bottlenecks: tuple[float, ...] = ()) -> "Graph":
    """The history of `simulate split`."""
    history = SplitHistory.of(n_populations, times, bottlenecks)
    instant = INSTANT * TIME_UNIT * max((1, *history.times))
    starts = [0.0]
    for time in reversed(history.times):
        starts.insert(0, max(time * TIME_UNIT, starts[0] + 2 * instant))
    builder, names = _builder(), population_names(n_populations)
    builder.add_deme(names[0])
    for parent, name, start, chance in zip(names, names[1:], starts, history.bottlenecks, strict=False):
        epochs: list[dict[str, float]] = [{"start_size": SIZE}]
        if chance:
            end = start - instant
            epochs.insert(0, {"start_size": (start - end) / (-2 * math.log1p(-chance)), "end_time": end})
        builder.add_deme(name, ancestors=[parent], start_time=start, epochs=epochs)
    return builder.resolve()


def lattice_names(rows: int, columns: int) -> list[str]:
    """Row by row."""
    return [f"R{row + 1}C{column + 1}" for row, column in product(range(rows), range(columns))]


def lattice_neighbours(rows: int, columns: int) -> list[tuple[int, int]]:
    """Each pair of demes side by side, once. The edges do not wrap round."""
    across = [(deme, deme + 1) for deme in range(rows * columns) if (deme + 1) % columns]
    return across + [(deme, deme + columns) for deme in range((rows - 1) * columns)]


def lattice_graph(rows: int, columns: int, migration: float) -> "Graph":
    """`migration` is 2Nm, the genomes that a deme takes from each neighbour in a generation."""
    names = lattice_names(rows, columns)
    return _connected(names, [[names[a], names[b]] for a, b in lattice_neighbours(rows, columns)], migration, 4)


def island_graph(n_demes: int, migration: float) -> "Graph":
    """`migration` is 2Nm, the genomes that a deme takes from each other deme in a generation."""
    names = population_names(n_demes)
    return _connected(names, [names] if n_demes > 1 else [], migration, max(n_demes - 1, 1))


def require_migration(migration: float, most_neighbours: int) -> None:
    most = TIME_UNIT // most_neighbours
    if not 0 < migration <= most:
        raise UsageError(f"--migration (2Nm) must be above 0 and at most {most:,}, not {migration:g}")


def _connected(names: list[str], groups: list[list[str]], migration: float, most_neighbours: int) -> "Graph":
    require_migration(migration, most_neighbours)
    builder = _builder()
    for name in names:
        builder.add_deme(name)
    for group in groups:
        builder.add_migration(demes=group, rate=migration / TIME_UNIT)
    return builder.resolve()
