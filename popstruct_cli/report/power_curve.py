"""Power against F_ST: a panel for each size of data set, and a line for each test."""

import numpy as np

from popstruct_cli.core.choices import TEST_TITLES
from popstruct_cli.pipeline.power import LEVELS, Curve
from popstruct_cli.report.figures import Artist, Axes, Figure, add_legend, log_axis, new_figure
from popstruct_cli.report.styles import GREY, style_of

PANELS_ACROSS = 3


def draw_curve(axes: Axes, curve: Curve) -> Artist:
    """With its intervals. The null has no place on a logarithmic axis, so its rate is a mark at the edge."""
    style = style_of(list(TEST_TITLES).index(curve.test))
    rows = [outcome.row() for outcome in curve.outcomes]
    shown = [row for row in rows if row["true_pcs"] and row["fst_hudson"] > 0]
    fst, power, low, high = (
        [row[name] for row in shown] for name in ("fst_hudson", "power", "power_low", "power_high")
    )
    axes.vlines(fst, low, high, color=style.colour, alpha=0.4, linewidth=0.8)
    null = [row["false_positive"] for row in rows if not row["true_pcs"]]
    edge = axes.get_yaxis_transform()
    axes.plot([0] * len(null), null, style.marker, color=style.colour, fillstyle="none", transform=edge, clip_on=False)
    return axes.plot(fst, power, color=style.colour, marker=style.marker)[0]


def power_figure(panels: dict[str, list[Curve]]) -> Figure:
    """Each panel's curves, by its title."""
    across = min(len(panels), PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = new_figure(1.9 + 3.2 * across, 0.4 + 2.8 * down)
    handles = {}
    for number, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, number)
        for level in LEVELS:
            axes.axhline(level, color=GREY, linewidth=0.6, linestyle=":")
        handles |= {curve.test: draw_curve(axes, curve) for curve in curves}
        if any(np.any(curve.fst("hudson")[curve.times > 0] > 0) for curve in curves):
            log_axis(axes, "x")
        axes.set(title=title, xlabel="Hudson's F_ST", ylabel="Share of data sets with a PC", ylim=(-0.03, 1.03))
    add_legend(figure, list(handles.values()), [TEST_TITLES[test] for test in handles], loc="outside right upper")
    return figure


def panels_by_size(curves: list[Curve]) -> dict[str, list[Curve]]:
    panels: dict[str, list[Curve]] = {}
    for curve in curves:
        panels.setdefault(f"{curve.samples:,} samples, {curve.sites:,} SNPs", []).append(curve)
    return panels
