"""Figures on three planes through the brain. All outside the skull is blank, so no face shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.results import Result
from hipseg_bids.reports import svg
from hipseg_bids.reports.palette import colour

TISSUE_COLOURS = np.array([(255, 130, 30), (250, 250, 250), (40, 120, 255)])


def draw_head(scan: Scan, main: Result) -> str:
    """Draw the outline of the ``main`` result's hippocampi on the brain."""

    def outlines(index: int) -> Iterator[str]:
        for mask in (main.mask((hemi, HIPPOCAMPUS)) for hemi in HEMIS):
            if mask.count:
                grid = scan.preview[index].grid
                shares = (
                    Patch.from_volume(mask.as_volume(scan.grid), grid).whole(grid.shape).squeeze()
                )
                yield svg.outline(shares, 1, colour(main.method), 'headline', 0.5)

    return _figure('The whole brain', scan, outlines)


def draw_tissues(scan: Scan, maps: Sequence[Volume]) -> str:
    """Tint the brain by the ``maps`` of GM, WM and CSF, which run from 0 to 255."""

    def tint(index: int) -> Iterator[str]:
        grid = scan.preview[index].grid
        shares = np.stack([each.sample(grid).squeeze() for each in maps], axis=-1)
        total = shares.sum(axis=-1, keepdims=True)
        yield svg.tint(np.dstack([shares @ TISSUE_COLOURS / total.clip(1), 0.6 * total]), 1)

    return _figure('Tissue classes', scan, tint)


def draw_registration(scan: Scan, first: Volume) -> str:
    """Draw the edges of the ``first`` scan, which is already in this one's space."""

    def edges(index: int) -> Iterator[str]:
        plane = scan.preview[index]
        values = (first.sample(plane.grid) * np.isfinite(plane.data)).squeeze()
        # Midway through the bright half lies the border of grey and white matter.
        level = np.median(values[values >= values.mean()])
        yield svg.outline(values / (2 * level or 1), 1, '#ff3b30', 'first', 0.25)

    return _figure('Registration to the first scan', scan, edges)


def _figure(title: str, scan: Scan, overlay: Callable[[int], Iterator[str]]) -> str:
    values = np.concatenate([plane.data[np.isfinite(plane.data)] for plane in scan.preview])
    low, high = np.percentile(values, [1, 99.5]) if values.size else (0, 1)
    groups, size = [], max(scan.preview[0].data.shape)
    for index, (plane, ends) in enumerate(zip(scan.preview, ('PA', 'LR', 'LR'), strict=True)):
        picture = svg.grey(plane.data.squeeze(), low, high, zoom=2)
        elements = [picture, *overlay(index), *svg.ends(ends, size, size, 6)]
        groups.append(svg.group(index * size, 0, elements))
    return svg.document(3 * size, size, title, groups)
