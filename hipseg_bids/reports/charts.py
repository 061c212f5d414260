"""The group report's figures."""

from __future__ import annotations

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hipseg_bids.dataset.writing import whole_file
from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.reports.palette import colour

SIDE_MARKERS = {'L': 'o', 'R': '^'}
ERROR_COLOURS = {'false positive': (1.0, 0.25, 0.15), 'false negative': (0.1, 0.55, 1.0)}


def save(figure: Figure, path: Path) -> str:
    """Write ``figure`` as a PNG, and give it as a URL for the page."""
    stream = io.BytesIO()
    figure.savefig(stream, format='png', dpi=150)
    with whole_file(path) as file:
        file.write(stream.getvalue())
    return 'data:image/png;base64,' + base64.b64encode(stream.getvalue()).decode()


def by_method(table: pd.DataFrame, column: str, label: str) -> Figure:
    """Show every side of every scan, with the median, for each method."""
    figure = Figure(figsize=(8, 3.2), layout='constrained')
    axes, random = figure.subplots(), np.random.default_rng(0)
    groups = list(table.dropna(subset=column).groupby(['method', 'contrast'], sort=False))
    for place, ((method, _), rows) in enumerate(groups):
        for hemi, shift in zip(HEMIS, (-0.17, 0.17), strict=True):
            values = rows.loc[rows['hemi'] == hemi, column]
            spread = place + shift + random.uniform(-0.1, 0.1, len(values))
            style = {'marker': SIDE_MARKERS[hemi], 'edgecolors': '#333', 'linewidths': 0.4}
            axes.scatter(spread, values, 16, colour(method), **style)  # type: ignore[arg-type]
            if len(values):
                axes.hlines(values.median(), place + shift - 0.14, place + shift + 0.14, 'black')
    names = [
        name if contrast == 'T1w' else f'{name} ({contrast})' for (name, contrast), _ in groups
    ]
    axes.set_xticks(range(len(groups)), names)
    axes.set(ylabel=label, xlabel='left (circles) and right (triangles), with medians')
    axes.spines[['top', 'right']].set_visible(False)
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

    figure = Figure(figsize=(9, 1.75 * len(means) + 0.3), layout='constrained')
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
