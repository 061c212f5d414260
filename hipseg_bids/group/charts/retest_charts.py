"""Figures of test-retest reliability."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hipseg_bids.group.stats import reliability
from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.reports.charts import dots, legend
from hipseg_bids.reports.panels import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def dice_by_structure(result: pd.DataFrame) -> Figure:
    """Show the mean Dice between repeats, in one row for each method and structure."""
    table = result.dropna(subset='dice')
    names = table['method'] + ' ' + table['structure']
    places, labels = pd.factorize(names)
    figure = new_figure(1.2 + 0.17 * len(labels))
    axes = figure.subplots()
    for index, hemi in enumerate(HEMIS):
        own = table['hemi'] == hemi
        dots(axes, table['dice'][own], places[own], index, SIDE_NAMES[hemi])
    axes.axvline(reliability.GOOD_DICE, color='#888', linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel='Dice', ylim=(len(labels) - 0.5, -0.5), xlim=(None, 1.005))
    axes.grid(axis='y', color='#eee')
    legend(figure)
    return figure
