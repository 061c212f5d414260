"""A scan read once and reduced to what every later step needs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import LEFT_CENTRE_MNI, Box, box_grid, cut_box
from hipseg_bids.imaging.grids import Grid, Volume, rigid_part
from hipseg_bids.imaging.image_quality import image_quality
from hipseg_bids.imaging.locating import Location, locate
from hipseg_bids.imaging.reading import checksum, read_scan
from hipseg_bids.labels import HEMIS

PREVIEW_SHAPES = ((1, 140, 140), (140, 1, 140), (140, 140, 1))
PREVIEW_MM = 1.5


@dataclass(frozen=True)
class Scan:
    """A readable scan. If no head was found, ``problem`` says why and there are no boxes."""

    path: Path
    sha256: str
    header: Any
    grid: Grid
    notes: tuple[str, ...]
    preview: tuple[Volume, ...]  # three planes through the whole head
    location: Location | None
    problem: str | None
    boxes: dict[str, Box]
    image_quality: dict[str, float]


@dataclass(frozen=True)
class Unreadable:
    problem: str
    sha256: str | None = None  # None if not even the file's bytes could be had


def load_scan(path: Path, threads: int = 1) -> Scan | Unreadable:
    """Read and locate a scan."""
    sha256 = None
    try:
        sha256 = checksum(path)
        image = read_scan(path)
    except DataError as error:
        return Unreadable(str(error), sha256)
    location, problem, boxes = None, None, {}
    try:
        location = locate(image, threads)
        boxes = {hemi: cut_box(image, box_grid(location.std2anat_xfm, hemi)) for hemi in HEMIS}
    except DataError as error:
        problem = str(error)
    preview = _preview(image, location)
    return Scan(
        path,
        sha256,
        image.header,
        image.grid,
        image.notes,
        preview,
        location,
        problem,
        boxes,
        image_quality(image, location.std2anat_xfm) if location else {},
    )


def _preview(image: Volume, location: Location | None) -> tuple[Volume, ...]:
    """Cut through the left hippocampus or, without one, the middle, along the header's axes."""
    middle = apply_affine(image.affine, (np.array(image.data.shape) - 1) / 2)
    pose, crossing = from_matvec(np.eye(3), middle), np.zeros(3)
    if location:
        centre = np.array([0, -18, 0])
        pose = rigid_part(location.std2anat_xfm, centre) @ from_matvec(np.eye(3), centre)
        crossing = apply_affine(np.linalg.solve(pose, location.std2anat_xfm), LEFT_CENTRE_MNI)
    planes = (
        Grid.centred(shape, PREVIEW_MM).moved(pose @ from_matvec(np.eye(3), crossing * axis))
        for shape, axis in zip(PREVIEW_SHAPES, np.eye(3), strict=True)
    )
    return tuple(Volume(image.sample(plane, fill=np.nan), plane.affine) for plane in planes)
