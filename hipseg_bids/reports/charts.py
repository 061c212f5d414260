"""The group report's figures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hipseg_bids.labels import SIDE_NAMES
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ERROR_COLOURS = {'false positive': (1.0, 0.25, 0.15), 'false negative': (0.1, 0.55, 1.0)}
MAX_SERIES, MANY_DOTS = 10, 300


def dots(axes: Axes, x: Any, y: Any, shade: str, label: str | None = None) -> None:
    many = len(x) > MANY_DOTS
    style = {'markersize': 1.5, 'alpha': 0.4} if many else {'markersize': 4, 'alpha': 0.8}
    axes.plot(x, y, 'o', color=shade, markeredgewidth=0, label=label, rasterized=many)[0].set(
        **style
    )


def legend(figure: Figure, title: str | None = None) -> None:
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
        dots(axes, spread, rows[column], series_colour(index), name)
        medians = rows[column].groupby(places).median()
        axes.hlines(
            medians, medians.index - width * 0.45, medians.index + width * 0.45, 'black', zorder=3
        )
    axes.set_xticks(range(len(methods)), methods, rotation=30 * (len(methods) > 8))
    axes.set(ylabel=label)
    axes.spines[['top', 'right']].set_visible(False)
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
        dots(axes, rows['estimate'], places, series_colour(index), name)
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
            axes.set(xticks=[], yticks=[])
    for axes, title in zip(grid[0], planes, strict=True):
        axes.set_title(title, fontsize=9)
    return figure
