"""Figures that compare the methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hipseg_bids.group.stats.scaling import Map
from hipseg_bids.labels import HEMIS, MANUAL, SIDE_NAMES
from hipseg_bids.reports.charts import dots, legend
from hipseg_bids.reports.headings import heading
from hipseg_bids.reports.palette import colour
from hipseg_bids.reports.panels import new_figure, panel_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANK_STEP = 1.08  # from one measure's bars to the next, which are 1 long


def concordance(table: pd.DataFrame) -> Figure:
    """Show every pair's concordance, the left side's below the diagonal and the right's above."""
    names = list(dict.fromkeys([*table['method'], *table['other']]))
    values = np.full((len(names), len(names)), np.nan)
    for row in table.itertuples():
        place = (names.index(row.method), names.index(row.other))
        values[place if row.hemi == 'R' else place[::-1]] = row.ccc
    figure = new_figure(0.8 + 0.35 * len(names))
    axes, places = figure.subplots(), np.arange(len(names))
    axes.pcolormesh(places, places, values, cmap='Blues', vmin=0, vmax=1)
    axes.invert_yaxis()
    for y, x in np.argwhere(np.isfinite(values)):
        shade = 'white' if values[y, x] > 0.6 else 'black'
        axes.text(
            x, y, f'{values[y, x]:.2f}', color=shade, ha='center', va='center', in_layout=False
        )
    axes.set_xticks(places, names, rotation=30 * (len(names) > 8))
    axes.set_yticks(places, names)
    return figure


def ranks(table: pd.DataFrame) -> Figure:
    """Divide a bar for each method and measure by the share of sides on which it had each rank."""
    from matplotlib import colormaps

    count = table['method'].nunique()
    figure, shades = new_figure(1.0 + 0.3 * count), colormaps['viridis'](np.linspace(0, 1, count))
    # One panel with one mesh for each method draws many times faster than panels of bars.
    axes, measures = figure.subplots(), table['measure'].unique()
    shares = table.set_index(['method', 'measure', 'rank'])['share'].unstack()
    methods = table['method'].unique()
    for place, method in enumerate(methods):
        ends = shares.loc[method].loc[measures].cumsum(axis=1).to_numpy()
        edges = np.insert(ends, 0, 0, axis=1) + RANK_STEP * np.arange(len(measures))[:, None]
        colours = np.tile([*shades, (0, 0, 0, 0)], (len(measures), 1))[None, :-1]
        axes.pcolormesh(edges.ravel(), [place - 0.4, place + 0.4], colours)
    axes.set_yticks(range(count), methods)
    axes.set_xticks(RANK_STEP * np.arange(len(measures)) + 0.5, map(heading, measures))
    axes.set(ylim=(count - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    for rank, shade in enumerate(shades, 1):
        axes.fill([], [], color=shade, label='rank 1 (best)' if rank == 1 else f'rank {rank}')
    legend(figure)
    return figure


def scaling(maps: dict[str, Map]) -> Figure:
    """Draw each measure's map of the methods, and beside them how true the maps' distances are."""
    from matplotlib.collections import LineCollection

    figure = new_figure(4 + 0.12 * len(next(iter(maps.values())).points))
    sheet, fit = figure.subplots(1, 2, width_ratios=(3, 1))
    # The maps share one panel, since their coordinates mean nothing and panels are slow to draw.
    for index, (measure, layout) in enumerate(maps.items()):
        low, high = layout.points.min(), layout.points.max()
        centre, span = np.array([index % 2, -0.8 * (index // 2)]), (high - low) / [0.7, 0.5]
        points = (layout.points - (low + high) / 2) / span.max() + centre
        edges = layout.pairs.loc[layout.pairs['delaunay_edge'] == 1, ['method', 'other']]
        ends = np.stack([points.loc[edges[end]] for end in edges], axis=1)
        sheet.add_collection(LineCollection(list(ends), color='#bbb', linewidth=0.8, zorder=1))
        sheet.scatter(*points.T.to_numpy(), 45, list(map(colour, points.index)), edgecolors='#333')
        words = {'ha': 'center', 'in_layout': False}
        for name, (x, y) in points.iterrows():
            sheet.text(x, y + 0.03, name, fontsize=8, **words)
        title = f'{heading(measure)}, stress {layout.stress:.3f}'
        sheet.text(centre[0], centre[1] + 0.36, title, **words)
        given, mapped = layout.pairs['distance'], layout.pairs['mapped']
        dots(fit, given / given.max(), mapped / given.max(), index, heading(measure))
    sheet.set(xlim=(-0.5, 1.5), ylim=(-1.15, 0.45), aspect='equal')
    sheet.set_axis_off()
    fit.axline((0, 0), slope=1, color='#bbb', linewidth=0.8, zorder=0)
    fit.set(xlabel='dissimilarity', ylabel='distance in the map', xticks=(0, 1), yticks=(0, 1))
    fit.legend(frameon=False, fontsize=8, loc='upper left', handletextpad=0, borderaxespad=0)
    fit.set(ylim=(-0.05, 1.5), aspect='equal')
    return figure


def against_manual(volumes: pd.DataFrame) -> Figure:
    """Plot each method's volumes, indexed by scan and side, against the manual ones."""
    figure, panels = panel_grid(volumes.drop(columns=MANUAL), 2.1, sharex=True, sharey=True)
    for method, axes in panels.items():
        axes.axline((volumes[MANUAL].mean(),) * 2, slope=1, color='#bbb', linewidth=0.8)
        for index, hemi in enumerate(HEMIS):
            side = volumes[volumes.index.get_level_values('hemi') == hemi]
            scans = side.index.get_level_values('scan')
            dots(axes, side[MANUAL], side[method], index, SIDE_NAMES[hemi], scans)
    figure.supxlabel('manual volume (mm³)', fontsize=9)
    figure.supylabel("method's volume (mm³)", fontsize=9)
    legend(figure)
    return figure


def lesions(table: pd.DataFrame) -> Figure:
    """Plot each method's Dice against the volume of the lesion, on its side and the other."""
    figure, panels = panel_grid(table['method'], 2.1, sharex=True, sharey=True)
    for method, axes in panels.items():
        own = table[table['method'] == method]
        for index, (relation, rows) in enumerate(own.groupby('relation')):
            dots(axes, rows['lesion_mm3'] / 1000, rows['dice'], index, relation, rows['scan'])
    figure.supxlabel('lesion (ml)', fontsize=9)
    figure.supylabel('Dice', fontsize=9)
    legend(figure)
    return figure
