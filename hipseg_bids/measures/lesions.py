"""A lesion's volume, its side, and whether it reaches the hippocampus."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.boxes import central_window
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Row

BILATERAL_SHARE = 0.1
# An ellipsoid that holds the template's brain, cerebellum included.
BRAIN_MIDDLE_MNI, BRAIN_RADII_MM, OUTSIDE_SHARE = (0, -24, 0), (86, 108, 98), 0.1
STANDARD_CODES = (3, 4, 5)  # NIfTI's for Talairach, MNI and other templates
AXIS_SHAPE, AXIS_SHARE = (8, 28, 4), 0.25


def load_lesion(path: Path, scan: Scan) -> Patch:
    """Resample a mask in the scan's space, and refuse one that is plainly in another."""
    image = read_labels(path)
    placed = placing.in_scan_space(image, scan)
    standard = [
        max(each['sform_code'], each['qform_code']) in STANDARD_CODES
        for each in (image.header, scan.header)
    ]
    if standard == [True, False] and not placed.grid.matches(scan.grid):
        raise DataError(
            f'the header of {path.name} says that it is in a standard space, unlike the scan'
        )
    level = min(0.5, float(placed.data.max()) / 2)
    mask = placing.cropped(Volume(placed.data > level, placed.affine))
    if mask.data.size:
        points = _in_template(mask, scan) - BRAIN_MIDDLE_MNI
        if (np.linalg.norm(points / BRAIN_RADII_MM, axis=1) > 1).mean() > OUTSIDE_SHARE:
            raise DataError(f'{path.name} lies outside the brain, so it is in another space')
    return Patch.from_volume(mask, scan.grid, order=0).select(1)


def lesion_row(lesion: Patch | str, results: Sequence[Result], scan: Scan | None) -> Row:
    if isinstance(lesion, str) or scan is None:
        return {'status': lesion}
    if not lesion.count:
        return {'lesion_mm3': 0.0, 'side': 'none', 'involves_hippocampus': 0, 'status': OK}
    volume, voxel = lesion.as_volume(scan.grid), scan.grid.voxel_mm3
    left = float((_in_template(volume, scan)[:, 0] < 0).mean())
    side = 'bilateral' if min(left, 1 - left) > BILATERAL_SHARE else 'L' if left > 0.5 else 'R'
    row: Row = {'lesion_mm3': lesion.count * voxel, 'side': side, 'left_share': left}
    involved = False
    for hemi in HEMIS:
        masks = [result.mask((hemi, HIPPOCAMPUS)) for result in results]
        window = common_window(masks)
        overlap = np.any([mask.within(window) for mask in masks], axis=0) & lesion.within(window)
        row[f'overlap_{hemi.lower()}_mm3'] = int(overlap.sum()) * voxel
        # Methods leave out destroyed tissue, so also look where the hippocampus should run.
        box = scan.boxes[hemi].grid
        axis = volume.sample(box.cropped(central_window(box.shape, AXIS_SHAPE)), order=0)
        involved |= bool(overlap.any() or axis.mean() > AXIS_SHARE)
    return row | {'involves_hippocampus': int(involved), 'status': OK}


def _in_template(mask: Volume, scan: Scan) -> np.ndarray:
    assert scan.location
    return apply_affine(
        np.linalg.solve(scan.location.std2anat_xfm, mask.affine), np.argwhere(mask.data)
    )
