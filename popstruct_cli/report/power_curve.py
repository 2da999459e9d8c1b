"""Power against F_ST: a panel for each size of data set, and a line for each test."""

from typing import Any

import numpy as np

from popstruct_cli.core.choices import TEST_TITLES
from popstruct_cli.pipeline.power import LEVELS, Curve, columns_of
from popstruct_cli.report.figures import Artist, Axes, Figure, add_legend, log_axis, new_figure
from popstruct_cli.report.styles import GREY, style_of

FST_TITLES = {"hudson": "Hudson's F_ST", "wright": "Mean Wright's F_ST"}
PANELS_ACROSS = 3


def draw_curve(axes: Axes, curve: Curve, fst_kind: str) -> Artist:
    """With its intervals. The null has no place on a logarithmic axis, so its rate is a hollow mark at the edge."""
    style = style_of(list(TEST_TITLES).index(curve.test))
    table = {name: np.array(column) for name, column in columns_of([each.row() for each in curve.outcomes]).items()}
    fst, null = curve.fst(fst_kind), table["true_pcs"] == 0
    shown = ~null & (fst > 0)
    axes.vlines(fst[shown], table["power_low"][shown], table["power_high"][shown], style.colour, alpha=0.4, lw=0.8)
    looks: dict[str, Any] = {"color": style.colour, "marker": style.marker}
    for rate in table["false_positive"][null]:
        axes.plot(0, rate, fillstyle="none", transform=axes.get_yaxis_transform(), clip_on=False, **looks)
    return axes.plot(fst[shown], table["power"][shown], **looks)[0]


def power_figure(panels: dict[str, list[Curve]], fst_kind: str = "hudson") -> Figure:
    """Each panel's curves, by its title."""
    across = min(len(panels), PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = new_figure(1.9 + 3.2 * across, 0.4 + 2.8 * down)
    handles: dict[str, Artist] = {}
    for number, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, number)
        handles |= {curve.test: draw_curve(axes, curve, fst_kind) for curve in curves}
        if 0 < axes.dataLim.xmin < axes.dataLim.xmax < np.inf:
            log_axis(axes, "x")
            if axes.dataLim.xmax < 100 * axes.dataLim.xmin:
                axes.locator_params("x", subs=(1, 2, 5))
        for level in LEVELS:
            axes.axhline(level, color=GREY, linewidth=0.6, linestyle=":")
        axes.set(title=title, xlabel=FST_TITLES[fst_kind], ylabel="Share of data sets with a PC", ylim=(-0.03, 1.03))
    add_legend(figure, list(handles.values()), [TEST_TITLES[test] for test in handles], loc="outside right upper")
    return figure


def panels_by_size(curves: list[Curve]) -> dict[str, list[Curve]]:
    panels: dict[str, list[Curve]] = {}
    for curve in curves:
        panels.setdefault(f"{curve.samples:,} samples, {curve.sites:,} SNPs", []).append(curve)
    return panels
