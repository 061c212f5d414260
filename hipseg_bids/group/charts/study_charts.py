"""The figures of a study's own results."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.reports.chart_points import name_points
from hipseg_bids.reports.charts import MAX_SERIES, dots, legend
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import panel_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLES = {'total': 'total', 'L': 'left', 'R': 'right'}
MIN_FOR_LINE = 5
MAX_LETTERS = 22  # across one panel


def people(table: pd.DataFrame, label: str | None, means: pd.DataFrame | None) -> Figure:
    """Show every person's total, left and right hippocampus.

    Parameters
    ----------
    table
        Indexed by scan, with ``total``, ``L`` and ``R`` in mm³, and perhaps ``group`` and ``x``.
    label
        What the column ``x`` holds, such as age. Without groups the volumes are plotted against
        it. With groups they stand side by side, and a further panel has the total against it.
    means
        The groups' ``adjusted_mean`` of each ``measure``, with ``ci_low`` and ``ci_high``.
    """
    has_groups = 'group' in table and table['group'].nunique() <= MAX_SERIES
    groups = table['group'].fillna('no group') if has_groups else pd.Series('all', table.index)
    parts = dict(iter(table.groupby(groups)))
    further = [f'total by {label}'] if has_groups and label else []
    figure, panels = panel_grid([*TITLES.values(), *further], 2.7)
    for column, axes in zip([*TITLES, 'total'], panels.values(), strict=False):
        if label and (not has_groups or axes.get_title() in further):
            _against(axes, parts, column, label)
        else:
            _side_by_side(axes, parts, column, means)
    figure.axes[0].set_ylabel('hippocampus (mm³)')
    if has_groups:
        legend(figure)
    return figure


def _against(axes: Axes, parts: dict[str, pd.DataFrame], column: str, label: str) -> None:
    for index, (name, rows) in enumerate(parts.items()):
        dots(axes, rows['x'], rows[column], index, name, rows.index)
        _trend(axes, rows[['x', column]].dropna().to_numpy(), series_colour(index))
    axes.set(xlabel=label)


def _side_by_side(
    axes: Axes, parts: dict[str, pd.DataFrame], column: str, means: pd.DataFrame | None
) -> None:
    random, names = np.random.default_rng(0), list(parts)
    for index, (name, rows) in enumerate(parts.items()):
        x = index + random.uniform(-0.3, 0.1, len(rows))
        dots(axes, x, rows[column], index, name, rows.index)
    if means is not None:
        own = means[(means['measure'] == column) & means['group'].isin(names)]
        places = own['group'].map(names.index) + 0.27
        axes.vlines(places, own['ci_low'], own['ci_high'], 'black')
        axes.plot(
            places, own['adjusted_mean'], '_', color='black', markersize=8, markeredgewidth=2
        )
    fits = len(names) * max(map(len, names)) <= MAX_LETTERS  # the legend names them anyway
    axes.set_xticks(range(len(names) * fits), names * fits)
    axes.set_xlim(-0.6, len(names) - 0.4)


def trajectories(visits: pd.DataFrame) -> Figure:
    """Draw a thin line through each person's visits, and a thick one through each group's.

    Parameters
    ----------
    visits
        One row for each, in order of time, with ``participant_id``, ``scan``, ``group``,
        ``years``, ``direct_mm3`` and ``direct_change_percent``.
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
            (drawn,) = axes.plot(*line, '.-', color=shade, linewidth=0.7, alpha=alpha, label=name)
            name_points(drawn, np.insert(rows['scan'].to_numpy(object), starts, ''))
            _trend(axes, points, shade, 2.4)
        axes.set(xlabel='years since the first visit')
    if groups.nunique() > 1:
        legend(figure)
    return figure


def _trend(axes: Axes, points: np.ndarray, shade: str, width: float = 1.2) -> None:
    if len(points) >= MIN_FOR_LINE and np.ptp(points[:, 0]):
        line = np.polynomial.Polynomial.fit(points[:, 0], points[:, 1], 1)
        axes.plot(line.domain, line(line.domain), color=shade, linewidth=width, zorder=3)
