"""The groups' probability maps on their template."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.reports.panels import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def probability_maps(template: Volume, maps: Mapping[str, Volume]) -> Figure:
    """Show each map in a row, on the planes of ``template`` that hold most of the first map."""
    shares = {name: each.sample(template.grid) for name, each in maps.items()}
    first = next(iter(shares.values()))
    sagittal, middle = first.sum(axis=(1, 2)), len(first) // 2
    planes = {
        'left, sagittal': np.s_[sagittal[:middle].argmax(), :, :],
        'right, sagittal': np.s_[middle + sagittal[middle:].argmax(), :, :],
        'coronal, left on the left': np.s_[:, first.sum(axis=(0, 2)).argmax(), :],
        'axial': np.s_[:, :, first.sum(axis=(0, 1)).argmax()],
    }
    figure = new_figure(1.65 * len(maps) + 0.4)
    ratios = [np.divide(*first[plane].shape) for plane in planes.values()]
    grid = figure.subplots(len(maps), len(planes), squeeze=False, width_ratios=ratios)
    for row, (name, share) in zip(grid, shares.items(), strict=True):
        row[0].set_ylabel(name, parse_math=False)
        for axes, plane in zip(row, planes.values(), strict=True):
            axes.imshow(template.data[plane].T, 'gray', origin='lower')
            shown = np.ma.masked_less(share[plane].T, 0.02)
            image = axes.imshow(shown, 'viridis', vmin=0, vmax=1, origin='lower')
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, title in zip(grid[0], planes, strict=True):
        axes.set_title(title, fontsize=9)
    figure.colorbar(image, ax=grid, label='Share of people', shrink=0.8, pad=0.01)
    return figure
