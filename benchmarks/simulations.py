"""Disease added to real scans, by other code than that of training."""

from __future__ import annotations

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import bounding_window, padded

CAVITY_ML, CAVITY_GAP_MM = 200, 4.0


def peeled(mask: np.ndarray, affine: np.ndarray, loss: float, *, from_above: bool) -> np.ndarray:
    """Choose the outermost share ``loss`` of a mask's voxels: all round, or under its roof."""
    window = padded(bounding_window(mask), 5, mask.shape)
    depth = ndimage.gaussian_filter(mask[window].astype(float), 1.5)
    if from_above:
        upwards = np.linalg.solve(affine[:3, :3], (0, 0, 1.5))
        depth = ndimage.shift(depth, -upwards, order=1)
    lost = np.zeros_like(mask)
    lost[window] = mask[window] & (depth <= np.quantile(depth[mask[window]], loss))
    return lost


def cavity(
    brain: np.ndarray, hippocampus: np.ndarray, affine: np.ndarray, hemi: str
) -> np.ndarray:
    """Choose the brain nearest a point above and beside the hippocampus, sparing a margin."""
    window = padded(bounding_window(hippocampus), 12, brain.shape)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    allowed = brain.copy()
    allowed[window] &= (
        ndimage.distance_transform_edt(~hippocampus[window], spacing) > CAVITY_GAP_MM
    )
    centre = Volume(hippocampus, affine).centre_of_mass()
    centre += np.array([-22 if hemi == 'L' else 22, 0, 18])
    distances = np.linalg.norm(apply_affine(affine, np.argwhere(allowed)) - centre, axis=1)
    count = round(1000 * CAVITY_ML / spacing.prod())
    allowed[allowed] = distances <= np.partition(distances, count)[count]
    return allowed


def flooded(scan: Volume, region: np.ndarray, fluid: np.ndarray) -> Volume:
    """Fill ``region`` with values drawn from the voxels of ``fluid``."""
    data = scan.data.copy()
    data[region] = np.random.default_rng(0).choice(scan.data[fluid], np.count_nonzero(region))
    return Volume(data, scan.affine)
