"""Deformable registration of one box to another."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from hipseg_bids.imaging.boxes import Box

# Voxels averaged on each axis, demons iterations, and smoothing of the field in those voxels.
LEVELS = ((4, 25, 1.2), (2, 25, 1.3), (1, 3, 1.5))
NEIGHBOURHOOD_MM = 19


def local_contrast(box: Box) -> np.ndarray:
    """Z-score each voxel in its neighbourhood, which removes bias and the scanner's scale."""
    covered = box.covered.astype(np.float32)
    share = ndimage.uniform_filter(covered, NEIGHBOURHOOD_MM) + 1e-3

    def mean(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values * covered, NEIGHBOURHOOD_MM) / share

    return np.clip(local_z_scores(box.data, mean), -2.5, 2.5) * covered


def local_z_scores(image: np.ndarray, mean: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Standardise by a local ``mean``, without blowing up the noise of flat regions."""
    centred = image - mean(image)
    variance = mean(centred**2)
    return centred / np.sqrt(variance + 0.1 * variance.mean() + 1e-12)


def register(fixed: np.ndarray, moving: np.ndarray, threads: int = 1) -> np.ndarray:
    """Find where each voxel of ``fixed`` lies in ``moving``: indices of shape (3, x, y, z)."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    images = [sitk.GetImageFromArray(data.T.astype(np.float32)) for data in (fixed, moving)]
    field = None
    for shrink, iterations, smoothing in LEVELS:
        level = [sitk.BinShrink(image, [shrink] * 3) for image in images]
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(iterations)
        demons.SetStandardDeviations(smoothing)
        demons.SetMaximumRMSError(0)
        if field is None:
            field = demons.Execute(*level)
        else:
            start = sitk.Resample(field, level[0], useNearestNeighborExtrapolator=True)
            field = demons.Execute(*level, start)
    field = sitk.Resample(field, images[0], useNearestNeighborExtrapolator=True)
    return (sitk.GetArrayFromImage(field).T + np.indices(fixed.shape)).astype(np.float32)


def warp(moving: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(moving, indices, np.float32, order=1, mode='nearest')
