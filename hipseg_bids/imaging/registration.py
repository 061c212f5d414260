"""Deformable registration of one box to another."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from hipseg_bids.imaging.boxes import Box
from hipseg_bids.imaging.interpolation import interpolate, moving_mean, resize, smooth

# Voxels averaged on each axis, demons iterations, and smoothing of the field in those voxels.
LEVELS = ((4, 15, 1.4), (2, 16, 1.2), (1, 3, 1.5))
MAX_STEP = 0.8  # of one iteration, in voxels
NEIGHBOURHOOD_MM = 19


def local_contrast(box: Box) -> np.ndarray:
    """Z-score each voxel in its neighbourhood, which removes bias and the scanner's scale."""
    covered = box.covered.astype(np.float32)
    share = moving_mean(covered, NEIGHBOURHOOD_MM) + 1e-3

    def mean(values: np.ndarray) -> np.ndarray:
        return moving_mean(values * covered, NEIGHBOURHOOD_MM) / share

    return np.clip(local_z_scores(box.data, mean), -2.5, 2.5) * covered


def local_z_scores(image: np.ndarray, mean: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Standardise by a local ``mean``, without blowing up the noise of flat regions."""
    centred = image - mean(image)
    variance = mean(centred**2)
    return centred / np.sqrt(variance + 0.1 * variance.mean() + 1e-12)


def register(fixed: np.ndarray, moving: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Find where each voxel of ``fixed`` lies in ``moving``, by demons with symmetric forces.

    Parameters
    ----------
    fixed, moving
        Images of one shape, as :func:`local_contrast` gives them.
    mask
        The voxels of ``fixed`` that are matched, if not all. The others follow their neighbours.

    Returns
    -------
    ndarray
        Indices into ``moving``, of shape (3, x, y, z).
    """
    images, field = np.array([fixed, moving], np.float32), np.zeros((3, 1, 1, 1), np.float32)
    for shrink, iterations, smoothing in LEVELS:
        shape = [size // shrink for size in fixed.shape]
        target, source = resize(images, shape) if shrink > 1 else images
        field, voxels = resize_field(field, shape), np.indices(shape, np.float32)
        weight = 1 if mask is None else resize(mask.astype(np.float32), shape)
        for _ in range(iterations):
            forces = demons_forces(target, interpolate(source, voxels + field))
            field = smooth(field + weight * forces, smoothing)
    return resize_field(field, fixed.shape) + np.indices(fixed.shape, np.float32)


def resize_field(field: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Carry displacements (3, x, y, z) in voxels to a grid of ``shape`` over the same space."""
    if field.shape[1:] == tuple(shape):
        return field
    zoom = np.divide(shape, field.shape[1:], dtype=np.float32)
    return resize(field * zoom[:, None, None, None], shape)


def demons_forces(target: np.ndarray, warped: np.ndarray) -> np.ndarray:
    """Give the step in voxels along the images' mean gradient that would make them equal."""
    both, difference = target + warped, target - warped
    gradient = np.zeros((3, *both.shape), np.float32)  # four times the mean one
    for axis in range(3):
        values, slopes = both.swapaxes(0, axis), gradient[axis].swapaxes(0, axis)
        np.subtract(values[2:], values[:-2], out=slopes[1:-1])
    size = np.einsum('a...,a...->...', gradient, gradient) + (2 / MAX_STEP * difference) ** 2
    gradient *= 4 * difference / (size + 1e-6)
    return gradient
