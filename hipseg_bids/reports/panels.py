"""A figure with one titled panel for each of several things."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


WIDTH = 9.0  # of every chart, in inches
LEGEND_HEIGHT = 0.7


def new_figure(height: float) -> Figure:
    """Start a chart whose ``height`` is in inches."""
    from matplotlib.figure import Figure  # a run that draws no chart does not pay for this

    return Figure(figsize=(WIDTH, height), layout='constrained')


def panel_grid(
    titles: Iterable[str],
    height: float,
    columns: int = 4,
    *,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, dict[str, Axes]]:
    """Lay out panels in rows.

    Parameters
    ----------
    titles
        One for each panel; a title that is repeated gets one panel.
    height
        The height of a row, in inches.
    columns
        The most panels in a row.
    sharex, sharey
        Whether all panels have the same range on that axis.

    Returns
    -------
    Figure, dict
        The figure, and each panel by its title.
    """
    names = list(dict.fromkeys(titles))
    rows, columns = math.ceil(len(names) / columns), min(len(names), columns)
    figure = new_figure(rows * height + LEGEND_HEIGHT)
    grid = figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).ravel()
    for axes in grid[len(names) :]:
        axes.remove()
    for name, axes in zip(names, grid, strict=False):
        axes.set_title(name, fontsize=9)
        axes.locator_params(nbins=4)  # ticks are most of the cost of drawing
    for axes in grid[len(names) - columns : len(names)]:  # the lowest panel of each column
        axes.tick_params(labelbottom=True)
    return figure, dict(zip(names, grid, strict=False))
