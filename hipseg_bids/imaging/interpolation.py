"""Linear interpolation and smoothing of small arrays, several times faster than SciPy's."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.grids import Grid, Volume

CHUNK = 2**14  # points whose temporary arrays fit in the processor's cache


def interpolate(data: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Interpolate ``data`` (x, y, z) at ``indices`` (3, ...); beyond it lies its nearest edge."""
    # One more plane on each axis gives every point eight neighbours.
    padded = np.pad(np.ascontiguousarray(data, np.float32), (0, 1), 'edge')
    values, (_, height, depth) = padded.ravel(), padded.shape
    points = indices.reshape(3, -1)
    last = np.array(data.shape, np.float32)[:, None] - 1
    result = np.empty(points.shape[1], np.float32)
    for start in range(0, len(result), CHUNK):
        shares = np.minimum(np.maximum(points[:, start : start + CHUNK], 0), last)
        first = np.floor(shares)
        shares -= first
        x, y, z = first.astype(np.int32)
        flat = ((x * height + y) * depth + z).astype(np.intp)
        corners = [
            values[(a * height + b) * depth + c :].take(flat) for c, b, a in np.ndindex(2, 2, 2)
        ]
        for share in shares:
            for low, high in zip(corners[::2], corners[1::2], strict=True):
                high -= low
                high *= share
                low += high
            corners = corners[::2]
        result[start : start + CHUNK] = corners[0]
    return result.reshape(indices.shape[1:])


def resample(volume: Volume, grid: Grid, *, zero_outside: bool = False) -> np.ndarray:
    """Interpolate a small ``volume`` on ``grid``; beyond it lies its nearest edge, or zero."""
    xfm, data = np.linalg.solve(volume.affine, grid.affine), volume.data
    if zero_outside:
        data = np.pad(data, 1)
        xfm[:3, 3] += 1
    return interpolate(data, _affine_indices(xfm, grid.shape))


def _affine_indices(xfm: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Give where ``xfm`` sends each voxel of ``shape``, as indices (3, x, y, z)."""
    columns = xfm[:3].T.astype(np.float32)[..., None]
    x, y, z = (columns[axis] * np.arange(shape[axis], dtype=np.float32) for axis in range(3))
    planes = (y[:, :, None] + z[:, None, :]).reshape(3, 1, -1)
    return ((x + columns[3])[:, :, None] + planes).reshape(3, *shape)


def along_axes(data: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each of the last three axes by its matrix, of shape (new size, old size)."""
    first, second, third = matrices
    data = second @ (data @ third.T)
    *leading, size, height, depth = data.shape
    return (first @ data.reshape(*leading, size, -1)).reshape(*leading, -1, height, depth)


def smooth(data: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the last three axes with a Gaussian of ``sigma`` voxels."""
    return along_axes(data, [_gaussian_matrix(size, sigma) for size in data.shape[-3:]])


def moving_mean(data: np.ndarray, width: int) -> np.ndarray:
    """Average the last three axes in cubes of ``width`` voxels."""
    return along_axes(data, [_mean_matrix(size, width) for size in data.shape[-3:]])


def resize(data: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Cover the same space with ``shape`` voxels: averaged if larger, else interpolated."""
    sizes = zip(data.shape[-3:], shape, strict=True)
    return along_axes(data, [_resizing_matrix(old, new) for old, new in sizes])


def doubled(data: np.ndarray) -> np.ndarray:
    """Add a cubic spline's value between all neighbours on the last three axes."""
    return along_axes(data, [_doubling_matrix(size) for size in data.shape[-3:]])


@cache
def _doubling_matrix(size: int) -> np.ndarray:
    places, columns = [np.arange(2 * size - 1) / 2], np.eye(size, dtype=np.float32)
    return np.array([ndimage.map_coordinates(each, places, mode='mirror') for each in columns]).T


@cache
def _gaussian_matrix(size: int, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, 0, mode='nearest')


@cache
def _mean_matrix(size: int, width: int) -> np.ndarray:
    return ndimage.uniform_filter1d(np.eye(size, dtype=np.float32), width, 0)


@cache
def _resizing_matrix(old: int, new: int) -> np.ndarray:
    distances = np.abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - np.arange(old))
    weights = np.clip((max(old / new, 1) + 1) / 2 - distances, 0, 1)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
