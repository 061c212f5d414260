"""Figures of the tissue models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hipseg_bids.group.stats.tissue_models import EFFECTS, MODEL, MODELS
from hipseg_bids.reports.charts import dots, legend
from hipseg_bids.reports.headings import heading
from hipseg_bids.reports.palette import series_colour
from hipseg_bids.reports.panels import panel_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 48


def _places(table: pd.DataFrame, sets: list[str]) -> np.ndarray:
    models = [MODELS.index(key) for key in zip(*(table[name] for name in MODEL), strict=True)]
    return models + 0.7 * ((table['dataset'].map(sets.index).to_numpy() + 0.5) / len(sets) - 0.5)


def volumes(table: pd.DataFrame, means: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(list(means['measure'].unique()), 2.8)
    sets, random = sorted(table['dataset'].unique()), np.random.default_rng(0)
    for measure, axes in panels.items():
        for index, (name, rows) in enumerate(table.groupby('dataset')):
            spread = random.uniform(-0.25, 0.25, len(rows)) / len(sets)
            dots(axes, _places(rows, sets) + spread, rows[measure], index, name, rows['scan'])
        axes.set_title(heading(measure), fontsize=9)
        rows = means[means['measure'] == measure]
        axes.vlines(_places(rows, sets), rows['hdi_low'], rows['hdi_high'], 'black', zorder=3)
        axes.plot(_places(rows, sets), rows['trimmed_mean'], '_', color='black', markersize=10)
        names = [f'{inputs.replace("wT", "w+T")}, {count} G' for inputs, count in MODELS]
        axes.set_xticks(range(len(MODELS)), names, rotation=40, ha='right')
    if len(sets) > 1:
        legend(figure)
    return figure


def effects(table: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(list(table['measure'].unique()), 2.6, sharey=True)
    sets, names = sorted(table['dataset'].unique()), list(EFFECTS)
    for (measure, name), rows in table.groupby(['measure', 'dataset']):
        axes, shade = panels[measure], series_colour(sets.index(name))
        places = rows['effect'].map(names.index) + 0.25 * (sets.index(name) - (len(sets) - 1) / 2)
        axes.set_title(heading(measure), fontsize=9)
        axes.axvline(0, color='#bbb', linewidth=0.8)
        axes.hlines(places, rows['hdi_low'], rows['hdi_high'], shade)
        dots(axes, rows['trimmed_mean'], places, sets.index(name), name)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
    legend(figure)
    return figure


def _curve(axes: Axes, rows: pd.DataFrame, columns: list[str], index: int, label: str) -> None:
    x, low, high = (rows.sort_values(columns[0])[name] for name in columns)
    means = rows.loc[x.index, 'trimmed_mean']
    axes.plot(x, means, '.-', color=series_colour(index), label=label, lw=1, markersize=3)
    axes.fill_between(x, low, high, color=series_colour(index), alpha=0.2, linewidth=0)


def shifts(table: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(list(table['tissue'].unique()), 2.6)
    for index, ((name, gaussians), own) in enumerate(table.groupby(['dataset', 'gaussians'])):
        for tissue, rows in own.groupby('tissue'):
            columns = ['decile', 'hdi_low', 'hdi_high']
            _curve(panels[tissue], rows, columns, index, f'{name}, {gaussians} G')
            panels[tissue].set(xlabel='decile', xticks=range(1, 10))
    figure.supylabel('change in probability', fontsize=9)
    legend(figure)
    return figure


def nuclei(table: pd.DataFrame) -> Figure:
    figure, panels = panel_grid(list(table['nucleus'].unique())[:MAX_PANELS], 1.35, sharex=True)
    for (nucleus, *model), rows in table.groupby(['nucleus', *MODEL]):
        if nucleus in panels:
            label, index = f'{model[0]}, {model[1]} G', MODELS.index(tuple(model))  # type: ignore[arg-type]
            _curve(panels[nucleus], rows, ['step', 'wide_low', 'wide_high'], index, label)
    for axes in panels.values():
        axes.yaxis.set_major_formatter('{x:.3g}')
        axes.set_yticks([], minor=True)
    figure.supxlabel('probability of the nucleus, from', fontsize=9)
    legend(figure)
    return figure


def clusters(table: pd.DataFrame) -> Figure:
    titles = (
        table['dataset'] + ' in the clusters of ' + table['fitted_on'] + ', '
        + table['gaussians'].astype(str) + ' G'
    )  # fmt: skip
    figure, panels = panel_grid(list(titles.unique()), 2.6, 3)
    for (title, cluster), rows in table.groupby([titles, 'cluster']):
        changes = rows['change_gm_ml'], rows['change_csf_ml']
        dots(panels[title], *changes, cluster - 1, names=rows['participant_id'])
    figure.supxlabel('grey matter (ml)', fontsize=9)
    figure.supylabel('CSF (ml)', fontsize=9)
    return figure
