"""The figures of a study's own results."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.reports.charts import MAX_SERIES, dots, legend
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import panel_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLES = {'total': 'total', 'L': 'left', 'R': 'right'}
MIN_FOR_LINE = 5


def people(table: pd.DataFrame, label: str | None) -> Figure:
    """Show every person's total, left and right hippocampus, in one colour for each group.

    Parameters
    ----------
    table
        One row for each person, with ``total``, ``L`` and ``R`` in mm³, and perhaps ``group``.
    label
        What the column ``x`` holds, such as age. If it is None, the groups stand side by side.
    """
    figure, panels = panel_grid(TITLES.values(), 2.7)
    has_groups = 'group' in table and table['group'].nunique() <= MAX_SERIES
    groups = table['group'].fillna('no group') if has_groups else pd.Series('all', table.index)
    parts, random = list(table.groupby(groups)), np.random.default_rng(0)
    for column, axes in zip(TITLES, panels.values(), strict=True):
        for index, (name, rows) in enumerate(parts):
            x = rows['x'] if label else index + random.uniform(-0.25, 0.25, len(rows))
            dots(axes, x, rows[column], series_colour(index), name)
            if label:
                _trend(axes, rows[['x', column]].dropna().to_numpy(), series_colour(index))
        axes.set(xlabel=label) if label else axes.set(xticks=[], xlim=(-0.7, len(parts) - 0.3))
        axes.spines[['top', 'right']].set_visible(False)
    figure.axes[0].set_ylabel('hippocampus (mm³)')
    if has_groups:
        legend(figure)
    return figure


def trajectories(visits: pd.DataFrame) -> Figure:
    """Draw a thin line through each person's visits, and a thick one through each group's.

    Parameters
    ----------
    visits
        One row for each, in order of time, with ``participant_id``, ``group``, ``years``,
        ``direct_mm3`` and ``direct_change_percent``.
    """
    columns = {'direct_mm3': 'volume (mm³)', 'direct_change_percent': 'change (%)'}
    figure, panels = panel_grid(columns.values(), 2.9)
    has_groups = not is_numeric_dtype(visits['group']) and visits['group'].nunique() <= MAX_SERIES
    groups = visits['group'].fillna('no group') if has_groups else pd.Series('all', visits.index)
    alpha = min(0.7, 4 / np.sqrt(len(visits)))
    for column, axes in zip(columns, panels.values(), strict=True):
        for index, (name, rows) in enumerate(visits.groupby(groups)):
            points, shade = rows[['years', column]].to_numpy(), series_colour(index)
            # A gap between people lets all of them be drawn as one line.
            starts = np.flatnonzero(~rows['participant_id'].duplicated())
            line = np.insert(points, starts, np.nan, axis=0).T
            axes.plot(*line, '.-', color=shade, linewidth=0.7, alpha=alpha, label=name)
            _trend(axes, points, shade, 2.4)
        axes.set(xlabel='years since the first visit')
        axes.spines[['top', 'right']].set_visible(False)
    if groups.nunique() > 1:
        legend(figure)
    return figure


def _trend(axes: Axes, points: np.ndarray, shade: str, width: float = 1.2) -> None:
    if len(points) >= MIN_FOR_LINE and np.ptp(points[:, 0]):
        line = np.polynomial.Polynomial.fit(points[:, 0], points[:, 1], 1)
        axes.plot(line.domain, line(line.domain), color=shade, linewidth=width, zorder=3)
