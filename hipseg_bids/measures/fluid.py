"""Keeping fluid out of an outline in a T1w: at its edge, and where it crosses a cavity."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.patches import bounding_window, padded

FLUID_BELOW = 0.55  # of grey matter's brightness in a T1w
GREY_PERCENTILE = 75  # within the outline, of which half may be fluid
THINNEST_MM = 3  # thinner fluid is the hippocampus's own sulcus, or the blur of its edge
LEAST_MM3 = 30
# Under this share of grey matter's brightness, the log odds fall by so much for each whole share.
DARK_BELOW, DARK_LOG_ODDS = 0.75, 8.0
LOG_ODDS = 0.06  # gives that volume back, in the IXI validation scans


def weighed_by_brightness(t1w: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Make dark voxels less likely to be hippocampus.

    An outline that was learnt from 2 mm voxels is smooth, and runs across thin fluid.

    Parameters
    ----------
    t1w
        Intensities, with the darkest at zero.
    probability
        That of the hippocampus, on the same grid.
    """
    inside = t1w[probability > 0.5]
    if not inside.size or (grey := np.median(inside)) <= 0:
        return probability
    darkness = np.clip(DARK_BELOW - t1w / grey, 0, DARK_BELOW)
    odds = probability * np.exp(LOG_ODDS - DARK_LOG_ODDS * darkness)
    return odds / (odds + (1 - probability))


def cavities(t1w: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Find the pools of fluid that reach into a hippocampus's outline.

    Parameters
    ----------
    t1w
        Intensities at 1 mm, with the darkest at zero.
    probability
        That of the hippocampus, on the same grid.

    Returns
    -------
    ndarray of bool
        On that grid. It is empty unless at least ``LEAST_MM3`` of the outline lies in such pools.
    """
    found, inside = np.zeros(t1w.shape, bool), probability > 0.5
    values = t1w[inside]
    level = FLUID_BELOW * np.percentile(values, GREY_PERCENTILE) if values.size else 0
    if np.count_nonzero(values < level) >= LEAST_MM3:
        window = padded(bounding_window(inside), 2 * THINNEST_MM, t1w.shape)
        found[window] = ndimage.grey_opening(t1w[window] < level, THINNEST_MM)
    return found if np.count_nonzero(found & inside) >= LEAST_MM3 else np.zeros_like(found)
