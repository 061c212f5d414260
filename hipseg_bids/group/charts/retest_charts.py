"""Figures of test-retest reliability."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hipseg_bids.group.stats import reliability
from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.reports.charts import dots, legend
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import new_figure, panel_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def bland_altman(volumes: dict[tuple[str, str], np.ndarray]) -> Figure:
    """Draw a panel for each method, from people by occasions for each method and side."""
    volumes = {key: values for key, values in volumes.items() if len(values)}
    figure, panels = panel_grid((method for method, _ in volumes), 2.3, 3, sharey=True)
    for (method, hemi), values in volumes.items():
        axes, shade = panels[method], series_colour(HEMIS.index(hemi))
        means, differences = reliability.pairs_of(values)
        dots(axes, means.ravel(), differences.ravel(), shade, SIDE_NAMES[hemi])
        found = reliability.bland_altman(values)
        for name, style in ('bias', '-'), ('limit_low', ':'), ('limit_high', ':'):
            if (percent := found.get(f'{name}_percent')) is not None:
                axes.axhline(percent * found['mean_mm3'] / 100, color=shade, ls=style, lw=0.9)
    figure.supxlabel('mean of the two scans (mm³)', fontsize=9)
    figure.supylabel('later minus earlier (mm³)', fontsize=9)
    legend(figure)
    return figure


def dice_by_structure(result: pd.DataFrame) -> Figure:
    table = result.dropna(subset='dice')
    names = table['method'] + ' ' + table['structure']
    places, labels = pd.factorize(names)
    figure = new_figure(1.2 + 0.17 * len(labels))
    axes = figure.subplots()
    for index, hemi in enumerate(HEMIS):
        own = table['hemi'] == hemi
        dots(axes, table['dice'][own], places[own], series_colour(index), SIDE_NAMES[hemi])
    axes.axvline(reliability.GOOD_DICE, color='#888', linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel='Dice', ylim=(len(labels) - 0.5, -0.5), xlim=(None, 1.005))
    axes.grid(axis='y', color='#eee')
    legend(figure)
    return figure
