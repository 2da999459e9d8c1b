"""Scatters of the samples: one pair of PCs, several pairs, or every pair."""

import itertools
from collections.abc import Sequence

import numpy as np

from popstruct_cli.core.arrays import Floats
from popstruct_cli.core.printable import printable
from popstruct_cli.report.content import Scores
from popstruct_cli.report.figures import Artist, Axes, Figure
from popstruct_cli.report.scatter import draw_samples, mark
from popstruct_cli.report.sheet import Margins, Sheet
from popstruct_cli.report.styles import COLOURS, GREY, INK, Group, Style, groups_of, style_of

NAME_POINTS, LONGEST_NAME = 7.5, 20


def scatter_figure(scores: Scores, pairs: Sequence[Sequence[int]]) -> Figure:
    """A panel for each pair of PC numbers, two to a row."""
    groups, columns = _groups(scores), min(len(pairs), 2)
    size = (5.4, 4.6) if len(pairs) == 1 else (3.5, 3.2)
    sheet = Sheet(-(-len(pairs) // columns), columns, *size)
    for place, (across, up) in enumerate(pairs):
        axes, points = sheet.panel(*divmod(place, columns)), _points(scores, across, up)
        handles = draw_samples(axes, points, groups, scores.projected, 1 if len(pairs) == 1 else 0.85)
        axes.set_xlabel(scores.title(across))
        if up > scores.values.shape[1]:
            axes.set(yticks=[], ylabel="Samples, by label")
        else:
            axes.set_ylabel(scores.title(up))
        if len(groups) > len(COLOURS) and len(pairs) == 1:
            _name_clusters(axes, points, groups, size)
    return sheet.finish(*_legend(axes, scores, groups, handles))


def pairs_figure(scores: Scores, n_pcs: int) -> Figure:
    """Every pair among the first PCs, as a triangle."""
    groups, side = _groups(scores), max(1.7, 6 / (n_pcs - 1))
    sheet = Sheet(n_pcs - 1, n_pcs - 1, side, side, Margins(between_columns=0.2, between_rows=0.2))
    for across, up in itertools.combinations(range(1, n_pcs + 1), 2):
        axes = sheet.panel(up - 2, across - 1)
        handles = draw_samples(axes, _points(scores, across, up), groups, scores.projected, 0.65)
        axes.locator_params(nbins=3)
        axes.tick_params(labelleft=across == 1, labelbottom=up == n_pcs)
        axes.set(xlabel=scores.title(across) if up == n_pcs else "", ylabel=scores.title(up) if across == 1 else "")
    return sheet.finish(*_legend(axes, scores, groups, handles))


def _groups(scores: Scores) -> list[Group]:
    """Styled by the first two PCs, so that every plot of these scores agrees."""
    if scores.labels is None and scores.projected.any():
        kinds = ("fitted", ~scores.projected), ("projected", scores.projected)
        return [Group(name, np.flatnonzero(its), style_of(at)) for at, (name, its) in enumerate(kinds) if its.any()]
    return groups_of(scores.labels, len(scores.values), points=scores.values[:, :2])


def _points(scores: Scores, across: int, up: int) -> Floats:
    """With no second PC, the samples are stacked in the order of their labels."""
    if up <= scores.values.shape[1]:
        return scores.values[:, [across - 1, up - 1]]
    order = np.concatenate([group.members for group in _groups(scores)])
    return np.column_stack([scores.values[:, across - 1], -np.argsort(order)])


def _legend(axes: Axes, scores: Scores, groups: list[Group], handles: list[Artist]) -> tuple[list[Artist], list[str]]:
    labels = [f"{group.label} ({len(group.members):,})" for group in groups]
    n_projected = int(scores.projected.sum())
    if scores.labels is None:
        return (handles, labels) if n_projected else ([], [])
    if not n_projected:
        return handles, labels
    key = mark(axes, np.empty((0, 2)), Style(INK, "o"), 6, hollow=True)
    return [*handles, key], [*labels, f"hollow: projected ({n_projected:,})"]


def _name_clusters(axes: Axes, points: Floats, groups: list[Group], size: tuple[float, float]) -> None:
    """Once colours repeat, write each name near its cluster, wherever it covers the fewest points and no other name."""
    limits = np.array([axes.get_xlim(), axes.get_ylim()]).T
    page = 72 * np.array(size)
    placed = (points - limits[0]) / (limits[1] - limits[0]) * page
    some, taken = placed[:: -(-len(placed) // 3000)], np.empty((0, 4))
    angles = np.arange(12) * np.pi / 6
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for group in groups:
        if group.style.colour == GREY or len(group.label) > LONGEST_NAME:
            continue
        name, centre = printable(group.label), np.median(placed[group.members], axis=0)
        half = np.array([0.34 * NAME_POINTS * len(name) + 2, 0.65 * NAME_POINTS])
        spots = np.vstack([centre + directions * (half + gap) for gap in (6, 14, 24, 36)])
        covered = (abs(spots[:, None] - some) < half + 2).all(axis=2).sum(axis=1)
        clashes = (abs(spots[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2).any(axis=1)
        usable = ~clashes & (spots > half).all(axis=1) & (spots < page - half).all(axis=1)
        if usable.any():
            spot = spots[usable][covered[usable].argmin()]
            taken = np.vstack([taken, [*spot, *half]])
            line = {"arrowstyle": "-", "color": INK, "lw": 0.5, "shrinkA": 0, "shrinkB": 0}
            box = {"fc": "white", "alpha": 0.7, "lw": 0, "pad": 0.5}
            axes.annotate(
                name,
                centre / page,
                spot / page,
                "axes fraction",
                arrowprops=line,
                bbox=box,
                size=NAME_POINTS,
                ha="center",
                va="center",
            )
