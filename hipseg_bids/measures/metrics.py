"""Overlap and distance between a mask and its reference. What is undefined is NaN."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch, common_window, padded

DISTANCES = ('hd_mm', 'hd95_mm', 'hd95_directed_mm', 'average_hd_mm', 'assd_mm')


class Shape:
    """A binary mask on a grid, which keeps its surface for every comparison that it is in."""

    def __init__(self, mask: Patch, grid: Grid) -> None:
        self.mask, self.grid = mask, grid

    @cached_property
    def surface(self) -> Patch:
        """Give the voxels with background among their 26 neighbours, as seg-metrics does."""
        window = padded(self.mask.window, 1, self.grid.shape)
        inside = self.mask.within(window)
        surface = inside & ~ndimage.minimum_filter(inside, 3, mode='nearest')
        return Patch(surface, window)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # a run with one method never pays for this import

        return KDTree(self._points(self.surface), balanced_tree=False, compact_nodes=False)

    def distances_from(self, other: Shape) -> tuple[np.ndarray, float]:
        """Measure from ``other`` to this shape, in millimetres.

        Returns
        -------
        ndarray, float
            The distance from each voxel of its surface to this surface, and the mean distance
            from all its voxels to this mask, within which it is zero.
        """
        window = other.surface.window
        on_surface, outside = (
            other.surface.data,
            other.mask.within(window) & ~self.mask.within(window),
        )
        wanted = (on_surface & ~self.surface.within(window)) | outside
        found = np.zeros(wanted.shape)
        found[wanted] = self._tree.query(self._points(Patch(wanted, window)))[0]
        return found[on_surface], float(found[outside].sum()) / other.mask.count

    def _points(self, voxels: Patch) -> np.ndarray:
        indices = np.argwhere(voxels.data) + np.array([part.start for part in voxels.window])
        return indices @ self.grid.affine[:3, :3].T


def dice(mask: Patch, reference: Patch) -> float:
    return overlap(mask, reference)['dice']


def label_dice(one: Patch, other: Patch) -> np.ndarray:
    """Give the Dice of every label value at once; it is NaN where neither has the label."""
    window = common_window([one, other])
    a, b = (each.within(window).ravel('F').astype(np.uint8) for each in (one, other))
    both, *sizes = (np.bincount(each, minlength=256) for each in (a[a == b], a, b))
    with np.errstate(invalid='ignore'):
        return 2 * both / sum(sizes)


def overlap(mask: Patch, reference: Patch) -> dict[str, float]:
    """Count and compare voxels; ``volume_difference`` is positive when ``mask`` is larger."""
    found, true = mask.count, reference.count
    both = int(np.count_nonzero(mask.data & reference.within(mask.window)))
    difference = _ratio(2 * (found - true), found + true)
    return {
        'dice': _ratio(2 * both, found + true),
        'jaccard': _ratio(both, found + true - both),
        'precision': _ratio(both, found),
        'recall': _ratio(both, true),
        'volume_difference': difference,
        'volumetric_similarity': 1 - abs(difference) / 2,
        'method_voxels': found,
        'reference_voxels': true,
        'true_positive_voxels': both,
        'false_positive_voxels': found - both,
        'false_negative_voxels': true - both,
    }


def distance(one: Shape, other: Shape) -> dict[str, float]:
    """Measure how far apart two shapes are, in millimetres; every figure is symmetric."""
    if not (one.surface.count and other.surface.count):
        return dict.fromkeys(DISTANCES, math.nan)
    (there, reach), (back, reach_back) = other.distances_from(one), one.distances_from(other)
    directed = [there, back]
    pooled = np.concatenate(directed)
    return {
        'hd_mm': float(pooled.max()),
        'hd95_mm': float(np.percentile(pooled, 95)),
        'hd95_directed_mm': float(max(np.percentile(part, 95) for part in directed)),
        'average_hd_mm': (reach + reach_back) / 2,
        'assd_mm': float(pooled.mean()),
    }


def compare(mask: np.ndarray, reference: np.ndarray, affine: np.ndarray) -> dict[str, float]:
    """Give every metric for two whole binary volumes.

    >>> cube = np.pad(np.ones((4, 4, 4), bool), 3)
    >>> scores = compare(cube, np.roll(cube, 1, axis=0), np.diag([2.0, 1, 1, 1]))
    >>> scores['dice'], scores['hd_mm']
    (0.75, 2.0)
    """
    grid = Grid(mask.shape, affine)
    one, other = (Shape(Patch.around(np.asarray(data, bool)), grid) for data in (mask, reference))
    return overlap(one.mask, other.mask) | distance(one, other)


def _ratio(top: int, bottom: int) -> float:
    return top / bottom if bottom else math.nan
