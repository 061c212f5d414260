"""The figure of the areas along the hippocampus."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.reports.charts import MAX_SERIES, legend
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DASHES = ('-', '--', ':', '-.')


def profiles(means: pd.DataFrame, tests: pd.DataFrame | None, level: float) -> Figure:
    """Draw each group's mean profile on each side, above the t statistics if there are any.

    Parameters
    ----------
    means, tests
        The rows of ``shape_means.tsv`` and of ``shape_tests.tsv``.
    level
        A position gets a dot if its ``p_overall`` is under this.
    """
    heights = [3] if tests is None else [3, 2]
    figure, groups = new_figure(sum(heights) + 0.3), sorted(means['group'].unique())
    grid = figure.subplots(
        len(heights), 2, sharex=True, sharey='row', squeeze=False, height_ratios=heights
    )
    for hemi, column in zip(HEMIS, grid.T, strict=True):
        for index, name in enumerate(groups):
            rows = means[(means['hemi'] == hemi) & (means['group'] == name)]
            x, mean, margin = rows['position'], rows['mean'], 2 * rows['sd'] / np.sqrt(rows['n'])
            shade, dashes = series_colour(index), DASHES[index % len(DASHES)]
            column[0].plot(x, mean, dashes, color=shade, label=name)
            column[0].fill_between(x, mean - margin, mean + margin, color=shade, alpha=0.2, lw=0)
        column[0].set_title(SIDE_NAMES[hemi], fontsize=9)
        column[-1].set(xlabel='position, from the front to the back', xlim=(0, 1))
    grid[0, 0].set(ylabel='area (mm²)', ylim=(0, None))
    if tests is not None:
        _statistics(figure, dict(zip(HEMIS, grid[1], strict=True)), tests, level)
    if len(groups) > 1:
        legend(figure)
    return figure


def _statistics(
    figure: Figure, panels: dict[str, Axes], tests: pd.DataFrame, level: float
) -> None:
    """Give each comparison one colour on both sides, though a side may lack some."""
    names = tests['group_a'] + ' minus ' + tests['group_b'] if 'group_a' in tests else 'slope'
    panels['L'].set(ylabel='t')
    for axes in panels.values():
        axes.axhline(0, color='grey', linewidth=0.6)
    curves = {}
    for index, (name, both) in enumerate(tests.assign(name=names).groupby('name', sort=False)):
        shade = series_colour(index + 4)
        for hemi, rows in both.groupby('hemi'):
            axes = panels[str(hemi)]
            (curves[name],) = axes.plot(rows['position'], rows['t'], color=shade, lw=1, label=name)
            for in_doubt, own in rows[rows['p_overall'] < level].groupby('place_in_doubt'):
                face = 'white' if in_doubt else shade
                axes.plot(own['position'], own['t'], 'o', color=shade, markersize=4, mfc=face)
    if 0 < len(curves) <= MAX_SERIES:
        handles = list(curves.values())
        figure.legend(handles=handles, loc='outside lower center', ncols=3, frameon=False)
