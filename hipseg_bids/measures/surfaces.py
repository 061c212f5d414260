"""A closed surface round a mask."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from skimage.measure import marching_cubes

from hipseg_bids.imaging.grids import Volume

BLUR_VOXELS, MARGIN = 0.8, 2
CLEARANCE = 0.01  # keeps each voxel's centre on its own side of the surface
STEP = 0.6  # the change of level that moves the surface by the whole of the blurred rim
MAX_TRIES, TOLERANCE = 10, 0.005  # the share by which the volume may be off


@dataclass(frozen=True)
class Surface:
    """Points (n, 3) in world millimetres, and triangles (m, 3) of their indices."""

    points: np.ndarray
    triangles: np.ndarray

    @property
    def volume_mm3(self) -> float:
        """Give the volume inside, which is negative if the normals point inwards."""
        first, second, third = (self.points - self.points[0])[self.triangles.T]
        return float((first * np.cross(second, third)).sum() / 6)


def surface_of(mask: Volume) -> Surface:
    """Give a smooth, closed surface with outward normals that holds a mask's volume.

    It has the centre of every voxel of the mask inside it, and of every other voxel outside.
    """
    inside = np.pad(mask.data.astype(bool), MARGIN)
    blurred = ndimage.gaussian_filter(inside.astype(np.float32), BLUR_VOXELS)
    wanted, level = np.count_nonzero(inside) * mask.grid.voxel_mm3, 0.5
    # Smoothing shrinks a convex shape, so the level is sought that gives the volume back.
    rim_mm3 = np.count_nonzero(np.abs(blurred - 0.5) < 0.25) * mask.grid.voxel_mm3
    for _ in range(MAX_TRIES):
        surface = _contour(inside, blurred, level, mask.affine)
        if abs(excess := surface.volume_mm3 - wanted) < TOLERANCE * wanted:
            break
        level = float(np.clip(level + STEP * excess / (rim_mm3 or wanted), 0, 1))
    return surface


def _contour(inside: np.ndarray, blurred: np.ndarray, level: float, affine: np.ndarray) -> Surface:
    side = np.where(inside, 1, -1)
    field = side * np.maximum(side * (blurred - level), CLEARANCE * (1 + blurred))
    indices, triangles, *_ = marching_cubes(field, 0)
    points = apply_affine(affine, indices - MARGIN)
    surface = Surface(points, triangles)
    return surface if surface.volume_mm3 > 0 else Surface(points, triangles[:, ::-1])
