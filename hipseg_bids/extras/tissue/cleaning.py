"""What a voxel's surroundings add to its class. Maps are probabilities, shape (3, x, y, z)."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.patches import bounding_window, padded
from hipseg_bids.imaging.priors import CSF, GM, WM

REACH_MM, MIN_PIECE_MM3 = 3.0, 2000
FIELD_STEPS = 2


def remove_strays(maps: np.ndarray, spacing: np.ndarray) -> None:
    """Drop grey and white matter that is cut off from the brain; it is dura or marrow."""
    brain = maps[GM] + maps[WM] > 0.5
    if not brain.any():
        return
    window = padded(bounding_window(brain), 4, brain.shape)
    pieces, _ = ndimage.label(ndimage.binary_erosion(brain[window]))
    sizes = np.bincount(pieces.ravel()) * spacing.prod()
    sizes[0] = 0
    reach = 2 * np.round(REACH_MM / spacing).astype(int) + 1
    kept = np.zeros_like(brain)
    kept[window] = ndimage.maximum_filter((sizes > MIN_PIECE_MM3)[pieces], reach)
    maps[:CSF] *= kept


def follow_neighbours(maps: np.ndarray, spacing: np.ndarray) -> None:
    """Apply a Markov random field of SPM12's strength, in place.

    A tissue's odds are multiplied by the exponential of its mean probability in the six
    neighbours, each weighted by its inverse squared distance. All else is a fourth class.

    Parameters
    ----------
    maps
        The probabilities of GM, WM and CSF, shape (3, x, y, z).
    spacing
        The voxels' edges in mm.
    """
    kernel = np.zeros((3, 3, 3))
    kernel[::2, 1, 1], kernel[1, ::2, 1], kernel[1, 1, ::2] = 1 / (6 * spacing**2)
    held = maps.max(axis=0) > 0
    if not held.any():
        return
    window = padded(bounding_window(held), 1, held.shape)
    tissues, held = [each[window] for each in maps], held[window]
    own = np.array([each[held] for each in tissues])
    rest = (1 - own.sum(axis=0)).clip(0)
    for _ in range(FIELD_STEPS):
        around = np.array([ndimage.correlate(each, kernel)[held] for each in tissues])
        odds = own * np.exp(around)
        odds /= odds.sum(axis=0) + rest * np.exp(float(kernel.sum()) - around.sum(axis=0))
        for tissue, values in zip(tissues, odds, strict=True):
            tissue[held] = values
