"""A T1w, and a T2w if it can help, made ready for a tissue model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.errors import DataError
from hipseg_bids.extras.tissue.unified import Channels
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.halfway import register_heads
from hipseg_bids.imaging.locating import Location, locate
from hipseg_bids.imaging.priors import load_priors
from hipseg_bids.imaging.reading import read_scan

WORKING_MM = 1.0
MAX_T2W_MM = 1.5  # or the T1w's own largest voxel edge
MIN_COVERAGE = 0.995
MIN_ANTICORRELATION = 0.6  # one head's two contrasts give about 0.8, and two people's under 0.5


def read_working(path: Path) -> Volume:
    """Read a scan with its background at zero, averaging fine voxels to about a millimetre."""
    image = read_scan(path).canonical().shrunk(WORKING_MM)
    low, high = np.percentile(image.data[::3, ::3, ::3], [0.01, 99.99]).astype(np.float32)
    return Volume(np.clip(image.data, low, high) - low, image.affine)


def coverage(grid: Grid, location: Location) -> float:
    """Give the share of the expected cranium that lies in ``grid``."""
    cranium = load_priors().intracranial.shrunk(4.0)
    points = apply_affine(location.std2anat_xfm @ cranium.affine, np.argwhere(cranium.data > 0.9))
    return float(grid.contains(points).mean())


def aligned_t2w(path: Path, t1w: Volume, location: Location) -> Volume:
    """Bring a T2w to the T1w's grid, or raise :class:`DataError` if it would not help."""
    from hipseg_bids.imaging.itk import resampled  # SimpleITK is slow to import

    t2w = read_working(path)
    if (coarsest := t2w.grid.spacing.max()) > max(MAX_T2W_MM, t1w.grid.spacing.max()) + 0.05:
        raise DataError(f'its slices of {coarsest:.1f} mm are too thick')
    own = locate(t2w)
    if own.stripped and not location.stripped:
        raise DataError('it is skull-stripped and the T1w is not')
    match = register_heads((t1w, t2w), (location, own))
    t2w = Volume(t2w.data, np.linalg.solve(match.xfm, t2w.affine))
    if coverage(t2w.grid, location) < MIN_COVERAGE * coverage(t1w.grid, location):
        raise DataError('it covers only part of the brain')
    if match.likeness > MIN_ANTICORRELATION:
        raise DataError("its contrast is a T1w's")
    if match.likeness > -MIN_ANTICORRELATION:
        raise DataError(f'it does not match the T1w (correlation {match.likeness:.2f})')
    return resampled(t2w, t1w.grid)


def as_channels(images: Sequence[Volume], *, stripped: bool) -> Channels:
    """Stack images of one grid, each scaled to its bright tissue."""
    data = np.array([image.data for image in images], np.float32)
    blank = np.zeros(data.shape[1:], bool)
    for channel in data:
        erased = _background(channel) if stripped else channel == 0
        blank |= erased
        kept = channel[::3, ::3, ::3][~erased[::3, ::3, ::3]]
        if not kept.size:
            raise DataError('the image is blank')
        channel /= np.percentile(kept[kept >= kept.mean()], 60)
    return Channels(data, blank, images[0].affine, stripped)


def _background(stripped: np.ndarray) -> np.ndarray:
    """Find what stripping erased, even if it was rescaled or given noise afterwards."""
    faces = np.concatenate([stripped.take([0, -1], axis).ravel() for axis in range(3)])
    low, middle, high = np.percentile(faces, [25, 50, 75]).astype(np.float32)
    return np.abs(stripped - middle) <= 4 * (high - low)
