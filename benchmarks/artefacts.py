"""Faults of acquisition and conversion to which the quality flags were not fitted.

Each takes an image, a severity from 0 to 1 and a random generator.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage


def ghosting(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    axis = random.integers(3)
    shifts = random.integers(8, 40, 3) * [1, -1, 1]
    return image + 1.5 * severity * sum(np.roll(image, shift, axis) for shift in shifts)


def motion(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    """Move the head between the lines of k-space."""
    lines = fft.fft(image, axis=1)
    for line in range(2, image.shape[1] - 1):
        shift = np.round(random.normal(0, 7 * severity, 2)).astype(int)
        lines[:, line] = np.roll(lines[:, line], shift, (0, 1))
    return np.abs(fft.ifft(lines, axis=1))


def spikes(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    """Add the stripes of a few bright points in k-space."""
    x, y, z = np.ogrid[tuple(slice(size) for size in image.shape)]
    waves = sum(np.cos(a * x + b * y + c * z) for a, b, c in random.normal(0, 0.45, (3, 3)))
    return np.abs(image + 0.45 * severity * _brightness(image) * waves)


def shifted_slices(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    shifts = np.round(random.normal(0, 8 * severity, (image.shape[2], 2))).astype(int)
    return np.dstack([np.roll(image[..., z], shift, (0, 1)) for z, shift in enumerate(shifts)])


def dropout(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    """Lose the signal in patches, as near metal."""
    field = random.standard_normal([size // 12 for size in image.shape])
    field = ndimage.zoom(field, np.divide(image.shape, field.shape), order=1)
    return image * np.clip((field + 1.2 - 1.4 * severity) * 3, 0, 1)


def lost_slices(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    return image * (random.random((image.shape[1], 1)) > 0.75 * severity)


def saturation(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    """Clip the brightest values, as a conversion to too few bits does."""
    return np.minimum(image, (0.85 - 0.5 * severity) * _brightness(image))


def speckle(image: np.ndarray, severity: float, random: Generator) -> np.ndarray:
    hit = random.random(image.shape) < 0.6 * severity
    return np.where(hit, 2 * _brightness(image) * random.integers(2, size=image.shape), image)


def _brightness(image: np.ndarray) -> float:
    return float(image[image > image.mean()].mean())


ARTEFACTS = (ghosting, motion, spikes, shifted_slices, dropout, lost_slices, saturation, speckle)
