"""Carrying a scan's hippocampi to a template: by an affine, and deformably round each of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import (
    BOX_SHAPE,
    CORE_SHAPE,
    NEAR_SHAPE,
    Box,
    box_grid,
    central_window,
    cut_box,
)
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import interpolate, resample, smooth
from hipseg_bids.imaging.locating import DOUBTFUL_RESIDUAL_MM, locate
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.registration import local_contrast, register
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS

FIELD_MM = 1.5
FIELD_STEP_MM = 1 / 64  # displacements are rounded to this, so that their files compress
# nitransforms fails beyond a field if all the points that it maps lie on the field's own grid.
OFF_GRID_MM = 0.3
FADE_MM = 7.0  # over which the deformation falls to nothing at the faces of a box
FLAIR_LEVELS = (0.1, 1.0, 0.75)  # of fluid, grey and white matter
MIN_JACOBIAN, UNFOLDING_STEPS = 0.15, 20
INVERSE_STEPS, INVERSE_TOLERANCE_MM = 30, 0.01


@dataclass(frozen=True)
class Space:
    """A template's own boxes, and its T1w on the 1 mm grid round both hippocampi."""

    std2space_xfm: np.ndarray
    boxes: dict[str, Box]
    image: Volume


@dataclass(frozen=True)
class SideMatch:
    """Where each voxel of a template's box lies in a scan."""

    aligned: Grid  # that box, placed in the scan by the affine
    indices: np.ndarray  # into it, shape (3, x, y, z)
    likeness: float  # the correlation of their local contrast round the hippocampus


@dataclass(frozen=True)
class Warp:
    """Sends a point x of a template to ``space2anat_xfm`` @ (x + field(x)) in a scan.

    ``field`` holds RAS millimetres on ``grid``, with shape (3, x, y, z), and is zero beyond it.
    """

    space2anat_xfm: np.ndarray
    field: np.ndarray
    grid: Grid

    def inverse_field(self) -> np.ndarray:
        """Give the displacements, on the same grid, that undo ``field``."""
        voxels = np.indices(self.grid.shape, np.float32).reshape(3, -1)
        field, inverse = self.field / np.float32(FIELD_MM), np.zeros_like(voxels)
        pending = np.arange(voxels.shape[1])
        for _ in range(INVERSE_STEPS):
            at = voxels[:, pending] + inverse[:, pending]
            error = np.array([interpolate(each, at) for each in field]) + inverse[:, pending]
            inverse[:, pending] -= 0.7 * error  # a whole step overshoots where the field stretches
            pending = pending[np.abs(error).max(axis=0) > INVERSE_TOLERANCE_MM / FIELD_MM]
        return _rounded(FIELD_MM * inverse.reshape(field.shape))

    def carry(self, masks: Sequence[Patch], scan: Grid, target: Grid) -> list[Patch]:
        """Bring labels on the grid ``scan`` to the grid ``target``, by nearest neighbour."""
        own = scan.cropped(window := common_window(masks))
        if not all(own.shape):
            return list(masks)
        corners = apply_affine(np.linalg.inv(self.space2anat_xfm), own.corners())
        reach = np.abs(self.field).max()
        found = target.window_around(corners, int(np.ceil(reach / target.spacing.min())))
        grid = target.cropped(found)
        points = np.moveaxis(grid.points(), -1, 0).astype(np.float32)
        points += [resample(Volume(each, self.grid.affine), grid) for each in self.field]
        affine = np.linalg.solve(self.space2anat_xfm, own.affine)
        numbers = np.arange(1, np.prod(own.shape) + 1, dtype=np.int32).reshape(own.shape)
        nearest = Volume(numbers, affine).nearest(points, fill=0)
        values = (np.append(np.uint8(0), mask.within(window)) for mask in masks)
        return [Patch.around(each.take(nearest), found) for each in values]


@cache
def load_space(path: Path) -> Space:
    """Find the hippocampi in a template's T1w, or raise :class:`DataError`."""
    try:
        location = locate(template := read_scan(path))
        if location.residual_mm > DOUBTFUL_RESIDUAL_MM:
            raise DataError('it is too unlike the human heads that the app can align')
    except DataError as error:
        raise DataError(f'{path.name} cannot serve as a template: {error}') from error
    std2space = location.std2anat_xfm
    boxes = {hemi: cut_box(template, box_grid(std2space, hemi)) for hemi in HEMIS}
    centre = np.mean([box.grid.corners() for box in boxes.values()], axis=(0, 1))
    grid = Grid.centred((101, 73, 65), 1.0).moved(from_matvec(np.eye(3), np.round(centre)))
    return Space(std2space, boxes, Volume(template.sample(grid), grid.affine))


def match_side(scan: Scan, space: Space, hemi: str, contrast: str) -> SideMatch:
    """Register one side's box of a scan of any ``contrast`` to that of the template."""
    fixed, box = space.boxes[hemi], scan.boxes[hemi]
    aligned = fixed.grid.moved(_space2anat_xfm(scan, space))
    covered = Volume(box.covered, box.affine).sample(aligned, order=0)
    moving = local_contrast(Box(box.sample(aligned), aligned.affine, covered))
    moving *= -1 if contrast == 'T2w' else 1
    data = _like_flair(fixed.data) if contrast == 'FLAIR' else fixed.data
    template = local_contrast(Box(data, fixed.affine, covered))
    indices = register(template, moving)
    near = central_window(BOX_SHAPE, NEAR_SHAPE)
    ours, theirs = interpolate(moving, indices[:, *near]), template[near]
    likeness = (ours * theirs).sum() / (np.sqrt((ours**2).sum() * (theirs**2).sum()) + 1e-6)
    return SideMatch(aligned, indices, float(likeness))


def _like_flair(t1w: np.ndarray) -> np.ndarray:
    """Repaint a template's box so that fluid stays dark and grey matter is the brightest."""
    grey = np.median(t1w[central_window(BOX_SHAPE, CORE_SHAPE)])
    fluid, white = np.percentile(t1w, [3, 90])
    knots = [fluid, grey, max(white, grey + 1e-3)]
    return np.interp(t1w, knots, FLAIR_LEVELS).astype(np.float32)


def fit_warp(scan: Scan, space: Space, contrast: str) -> tuple[Warp, dict[str, float]]:
    """Join both sides' deformations in one warp, and give each side's likeness to the template."""
    corners = np.concatenate([box.grid.corners() for box in space.boxes.values()])
    start = np.floor(corners.min(axis=0)) - FIELD_MM - OFF_GRID_MM
    shape = np.ceil((corners.max(axis=0) - start) / FIELD_MM).astype(int) + 2
    grid = Grid(tuple(shape.tolist()), from_matvec(FIELD_MM * np.eye(3), start))
    field, likeness = np.zeros((3, *grid.shape), np.float32), {}
    for hemi, box in space.boxes.items():
        match = match_side(scan, space, hemi, contrast)
        steps = (match.indices - np.indices(BOX_SHAPE, np.float32)) * _fade()
        for total, each in zip(field, np.tensordot(box.affine[:3, :3], steps, 1), strict=True):
            total += resample(Volume(each, box.affine), grid)
        likeness[hemi] = match.likeness
    return Warp(_space2anat_xfm(scan, space), _rounded(_unfolded(field)), grid), likeness


def jacobians(field: np.ndarray) -> np.ndarray:
    """Give the factor by which a warp's field (3, x, y, z) changes each voxel's volume."""
    (a, b, c), (d, e, f), (g, h, i) = (np.gradient(each, FIELD_MM) for each in field)
    a, e, i = a + 1, e + 1, i + 1
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def _unfolded(field: np.ndarray) -> np.ndarray:
    """Smooth a field wherever it nearly folds, as beside a wide ventricle, so that it inverts."""
    for _ in range(UNFOLDING_STEPS):
        if not (squeezed := jacobians(field) < MIN_JACOBIAN).any():
            break
        weights = np.minimum(50 * smooth(squeezed.astype(np.float32), 1.5), 1)
        field = field + weights * (smooth(field, 1.0) - field)
    return field


def _space2anat_xfm(scan: Scan, space: Space) -> np.ndarray:
    assert scan.location
    return scan.location.std2anat_xfm @ np.linalg.inv(space.std2space_xfm)


@cache
def _fade() -> np.ndarray:
    """Give weights for a box that are one inside and fall to zero at its faces."""
    depths = (np.minimum(np.arange(size), np.arange(size)[::-1]) for size in BOX_SHAPE)
    x, y, z = np.ix_(*(np.minimum(each / FADE_MM, 1).astype(np.float32) for each in depths))
    return x * y * z


def _rounded(field: np.ndarray) -> np.ndarray:
    return np.round(field / FIELD_STEP_MM) * np.float32(FIELD_STEP_MM)
