"""Arrays that know where they lie, and moving between their grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

Window = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    """A shape and the affine from its voxel indices to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def centred(cls, shape: Sequence[int], spacing: float) -> Grid:
        """Make an isotropic grid whose middle is the origin."""
        corner = -spacing * (np.array(shape) - 1) / 2
        return cls(tuple(shape), from_matvec(spacing * np.eye(3), corner))

    @property
    def spacing(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    def moved(self, xfm: np.ndarray) -> Grid:
        return Grid(self.shape, xfm @ self.affine)

    def cropped(self, window: Window) -> Grid:
        shift = from_matvec(np.eye(3), [part.start for part in window])
        return Grid(tuple(part.stop - part.start for part in window), self.affine @ shift)

    def corners(self) -> np.ndarray:
        """Give the world positions of the eight outer corners, shape (8, 3)."""
        edges = [(-0.5, size - 0.5) for size in self.shape]
        return apply_affine(self.affine, list(product(*edges)))

    def points(self) -> np.ndarray:
        """Give the world position of every voxel, shape (*shape, 3)."""
        return apply_affine(self.affine, np.moveaxis(np.indices(self.shape), 0, -1))

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Tell which world ``points`` (..., 3) are in the field of view."""
        indices = apply_affine(np.linalg.inv(self.affine), points)
        return ((indices >= -0.5) & (indices <= np.array(self.shape) - 0.5)).all(axis=-1)

    def covers(self, other: Grid) -> np.ndarray:
        """Tell which voxels of ``other`` are in the field of view."""
        if self.contains(other.corners()).all():
            return np.ones(other.shape, bool)
        return self.contains(other.points())

    def window_around(self, points: np.ndarray, margin: int = 0) -> Window:
        """Find the voxels that span world ``points``; the window may be empty."""
        indices = apply_affine(np.linalg.inv(self.affine), points)
        start = np.clip(np.floor(indices.min(axis=0)) - margin, 0, self.shape)
        stop = np.clip(np.ceil(indices.max(axis=0)) + 1 + margin, 0, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(start, stop, strict=True))

    def matches(self, other: Grid, tolerance_mm: float = 0.05) -> bool:
        """Tell whether both grids put every voxel in the same place."""
        if self.shape != other.shape:
            return False
        return bool(np.abs(self.corners() - other.corners()).max() < tolerance_mm)


@dataclass(frozen=True)
class Volume:
    """A 3D array with its affine."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.affine)

    def cropped(self, window: Window) -> Volume:
        return Volume(self.data[window], self.grid.cropped(window).affine)

    def centre_of_mass(self) -> np.ndarray:
        return apply_affine(self.affine, ndimage.center_of_mass(self.data))

    def canonical(self) -> Volume:
        """View the same voxels in the axis order closest to RAS."""
        turn = orientations.io_orientation(self.affine)
        affine = self.affine @ orientations.inv_ornt_aff(turn, self.data.shape)
        return Volume(orientations.apply_orientation(self.data, turn), affine)

    def in_memory_order(self) -> Volume:
        """View the same voxels with the axes in the order in which they are quickest to read."""
        order = np.argsort(-np.abs(self.data.strides))
        return Volume(self.data.transpose(order), self.affine[:, [*order, 3]])

    def sample(self, grid: Grid, order: int = 1, fill: float | None = 0.0) -> np.ndarray:
        """Interpolate on ``grid``; outside lies ``fill`` or, if None, the nearest edge."""
        return ndimage.affine_transform(
            self.data,
            np.linalg.solve(self.affine, grid.affine),
            output_shape=grid.shape,
            output=np.float32 if order else self.data.dtype,
            order=order,
            mode='nearest' if fill is None else 'grid-constant',
            cval=fill or 0.0,
        )

    def nearest(self, points: np.ndarray, fill: float | None = None) -> np.ndarray:
        """Look up world ``points`` (3, ...); outside lies ``fill`` or, if None, the edge."""
        inverse = np.linalg.inv(self.affine).astype(np.float32)
        indices = inverse[:3, :3] @ points.reshape(3, -1) + (inverse[:3, 3:] + np.float32(0.5))
        flat = np.ravel_multi_index(tuple(indices.astype(np.int32)), self.data.shape, mode='clip')
        values = np.ascontiguousarray(self.data).take(flat)
        if fill is not None:
            values[((indices < 0) | (indices >= np.c_[list(self.data.shape)])).any(axis=0)] = fill
        return values.reshape(points.shape[1:])

    def shrunk(self, spacing: float) -> Volume:
        """Average whole blocks of voxels, each as near ``spacing`` mm wide as can be."""
        factors = np.clip(np.round(spacing / self.grid.spacing), 1, self.data.shape).astype(int)
        whole = self.data[tuple(map(slice, self.data.shape - self.data.shape % factors))]
        # The one pass over every voxel is several times faster in the order of memory.
        flipped = tuple(axis for axis, stride in enumerate(whole.strides) if stride < 0)
        order = np.argsort(-np.abs(whole.strides))
        sums = _sum_cubes(np.flip(whole, flipped).transpose(order), *factors[order])
        means = np.flip(sums.transpose(np.argsort(order)), flipped) / np.float32(factors.prod())
        blocks = from_matvec(np.diag(factors.astype(float)), (factors - 1) / 2)
        return Volume(means, self.affine @ blocks)


def _sum_cubes(data: np.ndarray, depth: int, height: int, width: int) -> np.ndarray:
    """Sum blocks of voxels, one slab at a time so that it stays in the processor's cache."""
    slabs = (data[start : start + depth] for start in range(0, len(data), depth))
    rows = [_sum_blocks(_sum_blocks(slab, 0, depth), 1, height) for slab in slabs]
    return _sum_blocks(np.concatenate(rows), 2, width)


def _sum_blocks(data: np.ndarray, axis: int, size: int) -> np.ndarray:
    before = (slice(None),) * axis
    total = data[(*before, slice(0, None, size))].astype(np.float32)
    for start in range(1, size):
        total += data[(*before, slice(start, None, size))]
    return total


def fit_affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Find the affine that takes points ``source`` (n, 3) closest to ``target`` (n, 3)."""
    design = np.column_stack([source, np.ones(len(source))])
    return np.vstack([np.linalg.lstsq(design, target, rcond=None)[0].T, [0, 0, 0, 1]])


def rigid_part(xfm: np.ndarray, pivot: Sequence[float] | np.ndarray) -> np.ndarray:
    """Drop the scaling and shear of ``xfm``, keeping where it sends ``pivot``."""
    left, _, right = np.linalg.svd(xfm[:3, :3])
    rotation = left @ right
    return from_matvec(rotation, apply_affine(xfm, pivot) - rotation @ pivot)


def pitch(degrees: float) -> np.ndarray:
    """Make the affine that turns the anterior axis downwards."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return from_matvec(np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]))
