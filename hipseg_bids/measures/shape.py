"""The cross-sectional area of a hippocampus along its own curved axis."""

from __future__ import annotations

import numpy as np
from nibabel.affines import apply_affine
from numpy.polynomial import polynomial
from scipy import ndimage
from scipy.spatial import KDTree

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume

STIFFNESS_MM4 = 400.0  # halves the bend of a remnant 16 mm long, and takes 3 % off a whole one's
AXIS_POINTS, AXIS_MARGIN_MM = 200, 10.0
SAMPLE_MM = 0.5
TIP_SHARE = 0.005  # of the volume lies beyond each end, so that stray voxels cannot move it
BLUR_MM = 1.0
BINS_A_STEP = 8
MIN_LENGTH_MM = 5.0
TOO_SHORT = f'the mask is under {MIN_LENGTH_MM:g} mm long, so it has no axis'


def area_profile(mask: Volume, forwards: np.ndarray, count: int) -> tuple[float, np.ndarray]:
    """Measure the area across a mask's axis, as the volume for each millimetre along it.

    Parameters
    ----------
    mask
        On any grid, and in any number of pieces.
    forwards
        A unit vector in world space that points roughly from the tail to the head.
    count
        The number of evenly spaced positions, of which the first is the front end.

    Returns
    -------
    float, (count,) array
        The axis's length in mm, and the areas in mm². Their trapezoidal integral is the volume.

    Raises
    ------
    DataError
        If the mask is too short to have an axis.
    """
    points = apply_affine(mask.affine, np.argwhere(mask.data))
    if np.ptp(np.quantile(points @ forwards, [TIP_SHARE, 1 - TIP_SHARE])) < MIN_LENGTH_MM:
        raise DataError(TOO_SHORT)
    along = _distances_along(fit_axis(points, forwards), points, mask.grid)
    front, back = np.quantile(along, [TIP_SHARE, 1 - TIP_SHARE])
    length, bins = back - front, BINS_A_STEP * (count - 1)
    # The tips and the blur are folded back at the ends, so that no volume is lost.
    places = 1 - np.abs(1 - np.abs(along - front) / length)
    shares = np.histogram(places.clip(0, 1), bins, (0, 1))[0] / along.size
    shares = ndimage.gaussian_filter1d(shares, BLUR_MM * bins / length, mode='reflect')
    slabs = np.pad(shares, BINS_A_STEP // 2, 'symmetric').reshape(-1, BINS_A_STEP)
    volume = len(points) * mask.grid.voxel_mm3
    return float(length), slabs.mean(axis=1) * bins * volume / length


def fit_axis(points: np.ndarray, forwards: np.ndarray) -> np.ndarray:
    """Fit a parabola through the middle of a mask's ``points`` (n, 3), by least squares.

    Returns
    -------
    (m, 3) array
        Points of the curve, from before the front to beyond the back.
    """
    centre = points.mean(axis=0)
    depths = (centre - points) @ forwards
    design = polynomial.polyvander(depths, 2)
    # A short remnant is as wide as it is long, and does not show how its axis bends.
    normal = design.T @ design + np.diag([0, 0, len(points) * STIFFNESS_MM4])
    coefficients = np.linalg.solve(normal, design.T @ points)
    span = np.linspace(depths.min() - AXIS_MARGIN_MM, depths.max() + AXIS_MARGIN_MM, AXIS_POINTS)
    return polynomial.polyvander(span, 2) @ coefficients


def _distances_along(axis: np.ndarray, points: np.ndarray, grid: Grid) -> np.ndarray:
    """Give how far along the axis each of several samples within each voxel lies, in mm."""
    arc = np.r_[0, np.linalg.norm(np.diff(axis, axis=0), axis=1).cumsum()]
    nearest = KDTree(axis).query(points)[1]
    tangents = np.gradient(axis, arc, axis=0)[nearest]
    centres = arc[nearest] + ((points - axis[nearest]) * tangents).sum(axis=1)
    counts = np.maximum(np.round(grid.spacing / SAMPLE_MM), 1).astype(int)
    offsets = (np.argwhere(np.ones(counts)) + 0.5) / counts - 0.5
    return centres[:, None] + tangents @ grid.affine[:3, :3] @ offsets.T
