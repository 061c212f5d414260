"""The group report's figures."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.reports.chart_points import name_points
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import new_figure, panel_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ERROR_COLOURS = {'false positive': (1.0, 0.45, 0.0), 'false negative': (0.1, 0.55, 1.0)}
MAX_SERIES, MANY_DOTS = 10, 300
LIMITS = ['bias_mm3', 'limit_low_mm3', 'limit_high_mm3']
MARKERS = 'o^sDvPX<>p'


def dots(
    axes: Axes,
    x: Any,
    y: Any,
    series: int,
    label: str | None = None,
    names: Iterable[str] | None = None,
) -> None:
    """Draw points in the colour and the shape of a ``series``, which counts from 0.

    With ``names``, the scan or person of each point, the page links the points to their pages.
    """
    many = len(x) > MANY_DOTS
    style = {'markersize': 1.8, 'alpha': 0.4} if many else {'markersize': 4.5, 'alpha': 0.8}
    shape, shade = 'o' if many else MARKERS[series % len(MARKERS)], series_colour(series)
    (line,) = axes.plot(x, y, shape, color=shade, markeredgewidth=0, label=label)
    line.set(**style)
    if names is not None:
        name_points(line, names)


def legend(figure: Figure, title: str | None = None) -> None:
    """Name the series of the first panel above the figure."""
    entries = dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True))
    drawn = figure.legend(
        entries.values(), entries, title=title, loc='outside upper center', ncols=7, frameon=False
    )
    for mark in drawn.get_lines():
        mark.set(markersize=5, alpha=1)


def by_method(table: pd.DataFrame, column: str, label: str) -> Figure:
    """Show each side with the median, for each method: by group if there is one, else by side."""
    figure = new_figure(3.4)
    axes, random = figure.subplots(), np.random.default_rng(0)
    table = table.dropna(subset=column)
    has_groups = 'group' in table and 1 < table['group'].nunique() <= MAX_SERIES
    series = table['group'] if has_groups else table['hemi'].map(SIDE_NAMES)
    methods, parts = list(table['method'].unique()), table.groupby(series)
    width = 0.8 / len(parts)
    for index, (name, rows) in enumerate(parts):
        places = rows['method'].map(methods.index) - 0.4 + width * (index + 0.5)
        spread = places + random.uniform(-0.3, 0.3, len(rows)) * width
        dots(axes, spread, rows[column], index, name, rows['scan'])
        medians = rows[column].groupby(places).median()
        axes.hlines(
            medians, medians.index - width * 0.45, medians.index + width * 0.45, 'black', zorder=3
        )
    axes.set_xticks(range(len(methods)), methods, rotation=30 * (len(methods) > 8))
    axes.set(ylabel=label)
    axes.locator_params('y', nbins=6)
    legend(figure)
    return figure


def bland_altman(pairs: pd.DataFrame, limits: pd.DataFrame, labels: tuple[str, str]) -> Figure:
    """Plot differences against means, in one panel for each method and one colour for each side.

    Parameters
    ----------
    pairs
        One row for each point: ``method``, ``hemi``, ``scan``, ``mean`` and ``difference``.
    limits
        One row for each method and side, with ``LIMITS`` in the unit of the points.
    labels
        Those of the horizontal and the vertical axis.
    """
    figure, panels = panel_grid(pairs['method'], 2.3, sharex=True, sharey=True)
    lines = limits.set_index(['method', 'hemi'])[LIMITS]
    for (method, hemi), rows in pairs.groupby(['method', 'hemi']):
        axes, index = panels[method], HEMIS.index(hemi)
        dots(axes, rows['mean'], rows['difference'], index, SIDE_NAMES[hemi], rows['scan'])
        for level, style in zip(lines.loc[method, hemi], ('-', '--', '--'), strict=True):
            if pd.notna(level):
                axes.axhline(level, color=series_colour(index), linestyle=style, linewidth=0.9)
    for axes in panels.values():
        axes.axhline(0, color='#bbb', linewidth=0.8, zorder=0)
    figure.supxlabel(labels[0], fontsize=9)
    figure.supylabel(labels[1], fontsize=9)
    legend(figure)
    return figure


def estimates(table: pd.DataFrame, label: str) -> Figure:
    """Show each method's estimates with their intervals, in one colour for each ``series``."""
    methods = list(table['method'].unique())
    parts = list(table.groupby(table.get('series', lambda _: ''), sort=False))[:MAX_SERIES]
    figure = new_figure(1.3 + len(methods) * (0.15 + 0.1 * len(parts)))
    axes = figure.subplots()
    axes.axvline(0, color='#bbb', linewidth=0.8)
    for index, (name, rows) in enumerate(parts):
        places = rows['method'].map(methods.index) + 0.7 * ((index + 0.5) / len(parts) - 0.5)
        axes.hlines(places, rows['ci_low'], rows['ci_high'], series_colour(index))
        dots(axes, rows['estimate'], places, index, name)
    axes.set_yticks(range(len(methods)), methods)
    axes.set(xlabel=label, ylim=(len(methods) - 0.5, -0.5))
    if 'series' in table:
        legend(figure)
    return figure


def error_maps(summary: ErrorSummary) -> Figure:
    """Show each method's mean errors on the template, through the middle of the reference."""
    means, template = summary.means(), summary.template.data
    reference = np.mean([mean[..., 2] for mean in means.values()], axis=0)
    planes: dict[str, tuple] = {}
    for hemi, half in summary.halves.items():
        widest = (half.start or 0) + int(reference[half].sum(axis=(1, 2)).argmax())
        planes[f'{SIDE_NAMES[hemi]}, sagittal'] = np.s_[widest, :, :]
    planes['coronal, left on the left'] = np.s_[:, int(reference.sum(axis=(0, 2)).argmax()), :]
    planes['axial'] = np.s_[:, :, int(reference.sum(axis=(0, 1)).argmax())]

    figure = new_figure(1.75 * len(means) + 0.3)
    ratios = [np.divide(*template[plane].shape) for plane in planes.values()]
    grid = figure.subplots(len(means), len(planes), squeeze=False, width_ratios=ratios)
    for row, (method, mean) in zip(grid, means.items(), strict=True):
        row[0].set_ylabel(method)
        for axes, plane in zip(row, planes.values(), strict=True):
            axes.imshow(template[plane].T, 'gray', origin='lower')
            for layer, rgb in enumerate(ERROR_COLOURS.values()):
                share = mean[plane][..., layer].T
                colours = np.dstack(
                    [np.broadcast_to(rgb, (*share.shape, 3)), (2 * share).clip(0, 1)]
                )
                axes.imshow(colours, origin='lower', interpolation='bilinear')
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, title in zip(grid[0], planes, strict=True):
        axes.set_title(title, fontsize=9)
    return figure
