"""Figures that compare the methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hipseg_bids.group.stats.scaling import Map
from hipseg_bids.labels import HEMIS, MANUAL, SIDE_NAMES
from hipseg_bids.reports.charts import dots, legend
from hipseg_bids.reports.palette import colour, series_colour
from hipseg_bids.reports.panels import new_figure, panel_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def concordance(table: pd.DataFrame) -> Figure:
    names = list(dict.fromkeys([*table['method'], *table['other']]))
    values = np.full((len(names), len(names)), np.nan)
    for row in table.itertuples():
        place = (names.index(row.method), names.index(row.other))
        values[place if row.hemi == 'R' else place[::-1]] = row.ccc
    figure = new_figure(1.4 + 0.4 * len(names))
    axes = figure.subplots()
    places = np.arange(len(names))
    figure.colorbar(axes.pcolormesh(places, places, values, cmap='YlGnBu', vmin=0, vmax=1))
    axes.invert_yaxis()
    for y, x in np.argwhere(np.isfinite(values)):
        shade = 'white' if values[y, x] > 0.6 else 'black'
        axes.text(x, y, f'{values[y, x]:.2f}', color=shade, ha='center', va='center')
    axes.set_xticks(range(len(names)), names, rotation=30, ha='right')
    axes.set_yticks(range(len(names)), names)
    return figure


def ranks(table: pd.DataFrame) -> Figure:
    count = table['method'].nunique()
    from matplotlib import colormaps

    figure = new_figure(1.4 + 0.3 * count)
    groups, shades = (
        table.groupby('measure', sort=False),
        colormaps['RdYlBu_r'](np.linspace(0, 1, count)),
    )
    for axes, (measure, rows) in zip(
        figure.subplots(1, len(groups), sharey=True), groups, strict=True
    ):
        shares = rows.pivot_table('share', 'method', 'rank', sort=False)
        # One mesh for each method draws many times faster than a bar for each rank.
        for place, ends in enumerate(shares.cumsum(axis=1).to_numpy()):
            axes.pcolormesh([0, *ends], [place - 0.4, place + 0.4], shades[None])
        axes.set_yticks(range(count), shares.index)
        axes.set_xticks([0, 0.5, 1])
        axes.set(title=measure, xlim=(0, 1), xlabel='share of sides', ylim=(count - 0.5, -0.5))
    for rank, shade in enumerate(shades, 1):
        figure.axes[0].fill([], [], color=shade, label=str(rank))
    legend(figure, 'rank')
    return figure


def scaling(maps: dict[str, Map]) -> Figure:
    figure = new_figure(9.5)
    rows = figure.add_gridspec(2, height_ratios=(3.4, 1))
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    panels = zip(upper.subplots(2, 2).flat, lower.subplots(1, 4), maps.items(), strict=False)
    for axes, fit, (measure, layout) in panels:
        for edge in layout.pairs[layout.pairs['delaunay_edge'] == 1].itertuples():
            ends = layout.points.loc[[edge.method, edge.other]]
            axes.plot(ends['x'], ends['y'], color='#bbb', linewidth=0.8, zorder=1)
        for name, (x, y) in layout.points.iterrows():
            axes.scatter(x, y, 45, colour(name), edgecolors='#333', zorder=2)
            axes.annotate(
                name, (x, y), (0, 6), textcoords='offset points', ha='center', fontsize=8
            )
        axes.set_title(f'{measure}, stress {layout.stress:.3f}')
        axes.margins(0.2)
        axes.locator_params(nbins=4)
        fit.locator_params(nbins=3)
        axes.set_aspect('equal', 'datalim')
        fit.axline((0, 0), slope=1, color='#bbb', linewidth=0.8)
        dots(fit, layout.pairs['distance'], layout.pairs['mapped'], '#2b6cb0')
        fit.set(title=measure, xlabel='dissimilarity', ylabel='in the map')
    return figure


def against_manual(volumes: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(volumes.drop(columns=MANUAL), 2.1, sharex=True, sharey=True)
    for method, axes in panels.items():
        axes.axline((volumes[MANUAL].mean(),) * 2, slope=1, color='#bbb', linewidth=0.8)
        for index, hemi in enumerate(HEMIS):
            side = volumes[volumes.index.get_level_values('hemi') == hemi]
            dots(axes, side[MANUAL], side[method], series_colour(index), SIDE_NAMES[hemi])
    figure.supxlabel('manual', fontsize=9)
    legend(figure)
    return figure


def lesions(table: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(table['method'], 2.1, sharex=True, sharey=True)
    for method, axes in panels.items():
        own = table[table['method'] == method]
        for index, (relation, rows) in enumerate(own.groupby('relation')):
            dots(axes, rows['lesion_mm3'] / 1000, rows['dice'], series_colour(index), relation)
    figure.supxlabel('lesion (ml)', fontsize=9)
    figure.supylabel('Dice', fontsize=9)
    legend(figure)
    return figure
