"""A grid of panels with a legend beside it. Margins are fixed, so the figure is drawn only once."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from popstruct_cli.report.figures import Artist, Axes, Figure, add_legend, new_figure

LEGEND_ROW = 0.185
LONGEST_LABEL = 48


@dataclass(frozen=True)
class Margins:
    """In inches."""

    left: float = 0.9
    bottom: float = 0.55
    top: float = 0.15
    right: float = 0.15
    between_columns: float = 0.95
    between_rows: float = 0.6


class Sheet:
    def __init__(self, rows: int, columns: int, width: float, height: float, margins: Margins | None = None) -> None:
        """`width` and `height` are those of one panel, in inches."""
        self._panel, self._margins = (width, height), margins or Margins()
        gaps = self._margins
        self._width = gaps.left + columns * (width + gaps.between_columns) - gaps.between_columns + gaps.right
        self._height = gaps.bottom + rows * (height + gaps.between_rows) - gaps.between_rows + gaps.top
        self._corners: dict[Axes, tuple[float, float]] = {}
        self._figure = new_figure(self._width, self._height, fitted=False)

    def panel(self, row: int = 0, column: int = 0) -> Axes:
        (width, height), gaps = self._panel, self._margins
        axes = self._figure.add_axes((0, 0, 1, 1))
        axes.locator_params(nbins=5)
        left = gaps.left + column * (width + gaps.between_columns)
        self._corners[axes] = left, self._height - gaps.top - height - row * (height + gaps.between_rows)
        return axes

    def finish(self, handles: Sequence[Artist] = (), labels: Sequence[str] = ()) -> Figure:
        """Widen the figure by what the legend takes, and place the panels."""
        figure, width, height = self._figure, self._width, self._height
        if handles:
            legend = add_legend(
                figure,
                handles,
                [label if len(label) <= LONGEST_LABEL else f"{label[:30]}…{label[-17:]}" for label in labels],
                loc="upper left",
                bbox_to_anchor=(width - 0.1, height - self._margins.top + 0.1),
                bbox_transform=figure.dpi_scale_trans,
                ncols=-(-len(handles) // int((height - self._margins.top - 0.1) / LEGEND_ROW)),
                handletextpad=0.4,
                handlelength=1.6,
                columnspacing=0.8,
            )
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of glyphs that the font lacks
                width += 1.05 * legend.get_window_extent().width / figure.dpi + 0.05
        figure.set_size_inches(width, height)
        for axes, (left, bottom) in self._corners.items():
            axes.set_position((left / width, bottom / height, self._panel[0] / width, self._panel[1] / height))
        return figure
