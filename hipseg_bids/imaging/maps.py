"""Another map of a scan's head: cutting it to the hippocampi, and checking that it lies there."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import BOX_SHAPE, Box, box2std_xfm
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import resample, resize, smooth
from hipseg_bids.imaging.locating import DOUBTFUL_RESIDUAL_MM, locate
from hipseg_bids.imaging.reading import Image, cleaned
from hipseg_bids.imaging.scans import Scan

SPARSE_ML = 100  # a map that is non-zero in less than this shows clusters, and not a masked brain
STEP_MM, REACH = 2.0, 9  # the search for a better place goes this many steps each way
MIN_PEAK_Z, MIN_PEAK = 7.0, 0.1  # noise reaches 5 and 0.07, and a PET blurred by 10 mm 11 and 0.25
MAX_OFFSET_MM, MIN_GAIN = 3.0, 2.2  # a map is elsewhere if it fits so much better so far away
LOCATOR_ERROR_MM = 10.0


@dataclass(frozen=True)
class Offset:
    """How far a map's anatomy lies from a scan's."""

    mm: float
    is_elsewhere: bool  # whether that is too far, beyond doubt
    is_near: bool = True  # whether the map still shows the temporal lobe in the scan's boxes


@dataclass(frozen=True)
class MapCrop(Volume):
    """A map's true values round the hippocampi, and where a brain mask has blanked it."""

    blank: np.ndarray

    def in_box(self, box: Grid) -> Volume:
        """Show the map's own voxels on the grid of a box, with NaN beyond the map."""
        if not self.data.size:
            return Volume(np.full(box.shape, np.nan), box.affine)
        return Volume(self.sample(box, order=0, fill=np.nan), box.affine)


def crop_map(image: Image, points: np.ndarray) -> MapCrop:
    """Cut a map to the world ``points`` (n, 3), and apply its slope and intercept.

    Zeros that reach the edge of the crop lie outside a brain mask, unless the map is sparse.
    """
    slope, intercept = image.scaling
    crop = image.cropped(image.grid.window_around(points, margin=1))
    values = crop.data.astype(float) * slope + intercept
    # A stored zero seldom comes back as exactly zero if there is an intercept.
    tolerance = abs(slope) / 2 if intercept and image.data.dtype.kind != 'f' else 0
    blank = np.abs(values) <= tolerance
    if blank.any():
        sample = image.data[::3, ::3, ::3].astype(float) * slope + intercept
        filled_ml = np.count_nonzero(np.abs(sample) > tolerance) * 27 * image.grid.voxel_mm3 / 1000
        if 0 < filled_ml < SPARSE_ML:
            blank[:] = False
        else:
            pieces, _ = ndimage.label(np.pad(blank, 1, constant_values=True))
            blank = pieces[1:-1, 1:-1, 1:-1] == pieces[0, 0, 0]
    return MapCrop(values.astype(np.float32), crop.affine, blank)


def find_offset(image: Image, scan: Scan) -> Offset | None:
    """Find how far a map's anatomy lies from the scan's, at the hippocampus that is worse off.

    Returns None if the map shows too little anatomy to tell.
    """
    offsets = [each for box in scan.boxes.values() if (each := _offset(image, box))]
    worst = max(offsets, key=lambda each: (each.is_elsewhere, each.mm), default=None)
    return worst or _offset_of_head(image, scan)


def _offset(image: Volume, box: Box) -> Offset | None:
    """Find the shift at which the map's edges best follow the box's, whatever the contrast."""
    scores = _match_by_shift(image, box)
    if scores is None:
        return None
    peak = np.array(np.unravel_index(scores.argmax(), scores.shape))
    low, middle, high = np.percentile(scores, [16, 50, 84])
    is_clear = scores.max() > max(MIN_PEAK, middle + MIN_PEAK_Z * (high - low) / 2)
    if not is_clear or peak.min() == 0 or peak.max() == 2 * REACH:
        return None
    steps = np.eye(3, dtype=int)
    before, after = scores[tuple((peak - steps).T)], scores[tuple((peak + steps).T)]
    vertex = (after - before) / (2 * (2 * scores.max() - before - after) + 1e-12)  # of a parabola
    distance = float(STEP_MM * np.linalg.norm(peak + vertex - REACH))
    is_better = bool(scores.max() > MIN_GAIN * scores[REACH, REACH, REACH])
    return Offset(distance, distance > MAX_OFFSET_MM and is_better)


def _match_by_shift(image: Volume, box: Box) -> np.ndarray | None:
    """Correlate the directions of edges at each shift, as normalised gradient fields do."""
    from scipy import fft

    inner = [round(size / STEP_MM) for size in BOX_SHAPE]
    pose = box.affine @ from_matvec(np.eye(3), (np.array(BOX_SHAPE) - 1) / 2)
    grid = Grid.centred([size + 2 * REACH for size in inner], STEP_MM).moved(pose)
    crop = image.cropped(image.grid.window_around(grid.corners()))
    finite = np.isfinite(crop.data)
    if min(finite.shape) < 2 or not finite.any():
        return None
    data = crop.data if finite.all() else np.where(finite, crop.data, crop.data[finite].min())
    coarse = Volume(data, crop.affine).shrunk(STEP_MM)
    seen = resample(Volume(np.ones_like(coarse.data), coarse.affine), grid, zero_outside=True)
    theirs = _edge_directions(resample(coarse, grid), seen > 0.99)
    ours = _edge_directions(
        resize(box.data, inner), resize(box.covered * np.float32(1), inner) > 0.99
    )
    shape, axes = [fft.next_fast_len(size, real=True) for size in grid.shape], (1, 2, 3)
    spectrum = fft.rfftn(theirs, shape, axes) * fft.rfftn(ours, shape, axes).conj()
    sums = fft.irfftn(spectrum.sum(axis=0), shape)[(slice(2 * REACH + 1),) * 3]
    # Dividing by the map's mean energy keeps a shift with little overlap from scoring well.
    energy = (ours**2).sum() * (theirs**2).sum() / max((seen > 0.99).mean(), 0.2)
    return sums / np.sqrt(energy * ours.size / theirs.size) if energy > 0 else None


def _edge_directions(image: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Give the five parts of each unit gradient's outer product that depend on its direction."""
    if not seen.any() or not (spread := np.ptp(image[seen])):
        return np.zeros((5, *image.shape), np.float32)
    gradient = np.array(np.gradient(smooth(image / spread, 0.6)))
    squares = (gradient**2).sum(axis=0)
    x, y, z = gradient / np.sqrt(squares + np.median(squares[seen][::5]) + 1e-6)
    parts = np.array(
        [x * y, x * z, y * z, (x * x - y * y) / 2, (2 * z * z - x * x - y * y) / 12**0.5]
    )
    # What is the same throughout, such as the direction of thick slices, marks no place.
    return (parts - smooth(parts, 4.0)) * seen


def _offset_of_head(image: Image, scan: Scan) -> Offset | None:
    """Look for a head anywhere in the map, and say how far off it is if that is beyond doubt."""
    assert scan.location
    with suppress(DataError):
        if (found := locate(cleaned(image))).residual_mm < DOUBTFUL_RESIDUAL_MM:
            centres = [box2std_xfm(hemi)[:3, 3] for hemi in scan.boxes]
            theirs, ours = (
                apply_affine(it.std2anat_xfm, centres) for it in (found, scan.location)
            )
            distance = float(np.linalg.norm(theirs - ours, axis=1).max())
            return Offset(distance, True, is_near=False) if distance > LOCATOR_ERROR_MM else None
    return None
