"""The change in a structure's volume, from the deformation between two aligned scans.

Both scans are resampled once into a box of their halfway space, and each is deformed halfway
towards the other. The volume that the deformation gives the mask in either scan is measured, so
the error of drawing two outlines does not enter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import (
    doubled,
    interpolate,
    moving_mean,
    resample,
    resize,
    smooth,
)
from hipseg_bids.imaging.registration import demons_forces, local_z_scores, resize_field

SHAPE = (44, 68, 36)  # at 1 mm, round a hippocampus and its amygdala
BLUR_MM = 0.6
NEIGHBOURHOOD_MM = 19
ROUGH_ITERATIONS, FINE_ITERATIONS = 8, 12
# Of each step and of the whole field, in voxels. Less smoothing follows sharper change, and noise.
STEP_SMOOTHING, ROUGH_SMOOTHING, FINE_SMOOTHING = 0.5, 0.8, 1.0
SD_PER_VOXEL = 0.42  # of the Gaussian blur that a voxel of unit width amounts to
NUDGE = 0.05  # small enough for a finite difference


@dataclass(frozen=True)
class Deformation:
    """The volume that each voxel of the halfway box has in either scan, in mm³ of that box."""

    first: np.ndarray
    second: np.ndarray

    def ratio(self, shares: np.ndarray) -> float:
        """Give the second scan's volume over the first's, for a mask of ``shares`` in the box."""
        return float((shares * self.second).sum() / (shares * self.first).sum())


def cut_pair(scans: Sequence[Volume], grids: Sequence[Grid]) -> np.ndarray:
    """Sample each of two scans on its own grid of the halfway box, equally sharp.

    Returns
    -------
    ndarray
        Both images, shape (2, x, y, z), with intensities from 0 to 1.
    """
    # Each scan's voxel edges, as columns in the box's coordinates.
    edges = [
        np.linalg.solve(grid.affine, scan.affine)[:3, :3]
        for scan, grid in zip(scans, grids, strict=True)
    ]
    images = []
    for scan, grid, own, other in zip(scans, grids, edges, edges[::-1], strict=True):
        crop = scan.cropped(scan.grid.window_around(grid.corners(), margin=3))
        data = crop.data.astype(np.float32)
        low, high = np.percentile(data[::2, ::2, ::2], [0.05, 99.95]).astype(np.float32)
        data = (data.clip(low, high) - low) / ((high - low) or np.float32(1))
        sizes = np.linalg.norm(own, axis=0)
        coarser = np.linalg.norm(other.T @ (own / sizes), axis=0).clip(min=1)
        sigma = SD_PER_VOXEL * np.sqrt((coarser**2 - sizes**2).clip(0)) / sizes
        data = ndimage.gaussian_filter(data, sigma) if sigma.max() > 0.25 else data
        images.append(Volume(data, crop.affine).sample(grid, order=2, fill=None))
    return np.array(images)


def deformation_between(pair: np.ndarray) -> Deformation:
    """Register the images that :func:`cut_pair` gives, by demons that moves both."""
    pair, field = smooth(pair, BLUR_MM), np.zeros((3, *pair.shape[1:]), np.float32)
    rough = [size // 2 for size in pair.shape[1:]]
    for _ in range(2):  # the alignment and the match of appearance each improve the other
        images, field = resize(_standardised(pair), rough), resize_field(field, rough)
        field = _demons(images, field, ROUGH_ITERATIONS, ROUGH_SMOOTHING)
        field = resize_field(field, pair.shape[1:])
        pair = _alike(pair, field)
    field = _demons(_standardised(pair), field, FINE_ITERATIONS, FINE_SMOOTHING)
    slopes = np.array([np.gradient(component) for component in field])
    identity = np.eye(3, dtype=np.float32)[:, :, None, None, None]
    return Deformation(_determinant(identity - slopes), _determinant(identity + slopes))


def shares_in_box(masks: Sequence[Volume], grids: Sequence[Grid]) -> np.ndarray:
    """Average the two scans' masks of one structure in the halfway box."""
    pairs = zip(masks, grids, strict=True)
    return np.mean([resample(mask, grid, zero_outside=True) for mask, grid in pairs], axis=0)


def _met(finer: np.ndarray, field: np.ndarray) -> list[np.ndarray]:
    """Move each of two :func:`doubled` images halfway towards the other.

    Interpolating the images themselves linearly would overstate a small shift by up to a fifth.
    """
    voxels = np.indices(field.shape[1:], np.float32)
    places = 2 * (voxels - field), 2 * (voxels + field)
    return list(map(interpolate, finer, places))


def _demons(images: np.ndarray, field: np.ndarray, iterations: int, sigma: float) -> np.ndarray:
    finer = doubled(images)
    for _ in range(iterations):
        step = smooth(demons_forces(*_met(finer, field)), STEP_SMOOTHING)
        field = smooth(field + step / 2, sigma)
    return field


def _alike(pair: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Give both images the same sharpness and gamma, judged where ``field`` aligns them.

    A difference in either moves edges, and would read as a change in volume. A regression finds
    how much of each there is, and each image is then changed by half of it.
    """
    met = smooth(np.array(_met(doubled(pair), field)), 0.7)
    mean, inner = met.mean(axis=0), np.s_[:, 3:-3, 3:-3, 3:-3]
    plain = _standardised(mean)
    terms = (_standardised(mean + NUDGE * _changes_of_look(mean)) - plain) / NUDGE
    design = np.array([*terms, plain], float)[inner].reshape(len(terms) + 1, -1)
    difference = np.diff(_standardised(met), axis=0)[inner].ravel()
    amounts = np.linalg.lstsq(design @ design.T, design @ difference, rcond=None)[0][:-1]
    halves = (amounts / 2).astype(np.float32)
    first, second = (np.tensordot(halves, _changes_of_look(image), 1) for image in pair)
    return np.array([pair[0] + first, pair[1] - second])


def _changes_of_look(image: np.ndarray) -> np.ndarray:
    """Give what a little more blur along each axis, or a little more gamma, adds to an image."""
    blurs = (ndimage.correlate1d(image, [1, -2, 1], axis, mode='nearest') for axis in range(3))
    positive = image.clip(0) + np.float32(0.05)
    return np.array([*blurs, positive * np.log(positive)])


def _standardised(images: np.ndarray) -> np.ndarray:
    if images.ndim > 3:
        return np.array(list(map(_standardised, images)))
    return local_z_scores(images, lambda values: moving_mean(values, NEIGHBOURHOOD_MM))


def _determinant(matrices: np.ndarray) -> np.ndarray:
    """Give the determinants of ``matrices`` (3, 3, ...), much faster than NumPy's general one."""
    return (matrices[0] * np.cross(matrices[1], matrices[2], axis=0)).sum(axis=0)
