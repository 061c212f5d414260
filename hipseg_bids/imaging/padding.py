"""Finding a constant with which a converter or a resampler filled what it had no data for."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

FACE_SHARE = 0.4  # of one face of the image, which anatomy never fills with one value
DARK_SHARE = 0.1  # of the range of intensities, below which a value is background already


def without_padding(data: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Make a constant padding as dark as the background.

    Returns
    -------
    ndarray, float or None
        The voxels, and the padding's value if there was one to replace.
    """
    sample = data[2::5, 2::5, 2::5].ravel()
    for value in _constant_faces(data):
        if (rest := sample[sample != value]).size < 100:
            continue
        low, high = np.percentile(rest, [0.5, 99.5])
        if low == high or 2 * low - high <= value <= low + DARK_SHARE * (high - low):
            continue
        padding = data == value
        if low < value < high:  # tissue has this value too, so take only what reaches the edge
            padding = _reaching_the_edge(padding)
        return np.where(padding, data.dtype.type(low), data), value
    return data, None


def without_label_padding(labels: np.ndarray) -> np.ndarray:
    """Give zero to a background of another value: which fills the corners and most voxels."""
    corners = labels[np.ix_(*[(0, -1)] * 3)]
    if not corners.any() or (corners != corners[0, 0, 0]).any():
        return labels
    background = labels == corners[0, 0, 0]
    return labels * ~background if 0.5 < background.mean() < 1 else labels


def _constant_faces(data: np.ndarray) -> list[float]:
    found = set()
    for face in _faces(data):
        values, counts = np.unique(face[::4, ::4], return_counts=True)
        if counts.max() >= FACE_SHARE * counts.sum():
            found.add(values[counts.argmax()].item())
    return sorted(found, reverse=True)


def _faces(data: np.ndarray) -> list[np.ndarray]:
    return [np.moveaxis(data, axis, 0)[end] for axis in range(3) for end in (0, -1)]


def _reaching_the_edge(mask: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(mask)
    outer = np.zeros(count + 1, bool)
    for face in _faces(pieces):
        outer[face] = True
    outer[0] = False
    return outer[pieces]
