"""A scan read once and reduced to what every later step needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import LEFT_CENTRE_MNI, Box, box_grid, cut_box
from hipseg_bids.imaging.contrast import ENHANCED, read_contrast
from hipseg_bids.imaging.ghosts import ghost_strength
from hipseg_bids.imaging.grids import Grid, Volume, rigid_part
from hipseg_bids.imaging.image_quality import image_quality
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.locating import Location, locate
from hipseg_bids.imaging.reading import Image, checksum, read_scan
from hipseg_bids.imaging.writing import geometry_only
from hipseg_bids.labels import HEMIS

ENHANCED_ABOVE_BRIGHTNESS = 0.4
PREVIEW_SHAPES = ((1, 140, 140), (140, 1, 140), (140, 140, 1))
PREVIEW_MM = 1.5
PREVIEW_CRANIUM = 0.35  # the least probability of the cranium at which a pixel is shown


@dataclass(frozen=True, eq=False)
class Scan:
    """A readable scan. If no head was found, ``problem`` says why and there are no boxes."""

    path: Path
    sha256: str
    header: Any  # its geometry only
    grid: Grid
    notes: tuple[str, ...]
    planes: tuple[Volume, ...]  # the preview, if it was cut when the scan was read
    location: Location | None
    problem: str | None
    boxes: dict[str, Box]
    image_quality: dict[str, float]
    contrast: str | None = None  # what the image looks like, if that is clear
    enhanced: bool = False  # whether it is a T1w that follows a contrast agent
    ghost: float = 0.0  # the brightness of a shifted copy of the head, as a share of the head's

    @cached_property
    def preview(self) -> tuple[Volume, ...]:
        """Give three planes through the brain, NaN outside the skull; the file may be reread."""
        if self.planes or not self.location:
            return self.planes
        return _preview(read_scan(self.path), self.location)


@dataclass(frozen=True)
class Unreadable:
    """A scan whose voxels could not be had, and why."""

    problem: str
    sha256: str | None = None  # None if not even the file's bytes could be had


def load_scan(path: Path, threads: int = 1, *, drawn: bool = True) -> Scan | Unreadable:
    """Read and locate a scan, and cut its preview at once if it will be ``drawn``."""
    sha256 = None
    try:
        sha256 = checksum(path)
        image = read_scan(path)
    except DataError as error:
        return Unreadable(str(error), sha256)
    return located_scan(image, path, sha256, threads, drawn=drawn)


def located_scan(
    image: Image, path: Path, sha256: str, threads: int = 1, *, drawn: bool = True
) -> Scan:
    """Locate a scan that has been read."""
    location, problem, contrast, boxes = None, None, None, {}
    try:
        location = locate(image, threads)
        contrast = read_contrast(image, location.std2anat_xfm)
        refill = location.stripped and contrast == 'T1w'
        for hemi in HEMIS:
            boxes[hemi] = cut_box(image, box_grid(location.std2anat_xfm, hemi), refill=refill)
    except DataError as error:
        problem = str(error)
    planes = _preview(image, location) if location and drawn else ()
    return Scan(
        path,
        sha256,
        geometry_only(image.header),
        image.grid,
        image.notes,
        planes,
        location,
        problem,
        boxes,
        image_quality(image, location.std2anat_xfm) if location else {},
        contrast,
        bool(boxes) and contrast in (None, 'T1w') and _is_enhanced(path, boxes),
        ghost_strength(image, location.std2anat_xfm) if location else 0.0,
    )


def _is_enhanced(path: Path, boxes: dict[str, Box]) -> bool:
    """Tell a T1w that follows a contrast agent, by its BIDS name or by its bright vessels."""
    brightness = np.mean([box.vessel_brightness for box in boxes.values()])
    return bool(ENHANCED.search(path.name) or brightness > ENHANCED_ABOVE_BRIGHTNESS)


def _preview(image: Volume, location: Location) -> tuple[Volume, ...]:
    """Cut through the left hippocampus, and blank all but the cranium so that no face shows."""
    centre = np.array([0, -18, 0])
    pose = rigid_part(location.std2anat_xfm, centre) @ from_matvec(np.eye(3), centre)
    crossing = apply_affine(np.linalg.solve(pose, location.std2anat_xfm), LEFT_CENTRE_MNI)
    planes = []
    for shape, axis in zip(PREVIEW_SHAPES, np.eye(3), strict=True):
        offset = from_matvec(np.eye(3), crossing * axis)
        grid = Grid.centred(shape, PREVIEW_MM).moved(pose @ offset)
        shown = resample(location.cranium, grid, zero_outside=True) >= PREVIEW_CRANIUM
        voxels = apply_affine(np.linalg.solve(image.affine, grid.affine), np.argwhere(shown))
        values = np.full(shape, np.nan, np.float32)
        values[shown] = ndimage.map_coordinates(
            image.data, voxels.T, np.float32, order=1, cval=np.nan
        )
        planes.append(Volume(values, grid.affine))
    return tuple(planes)
