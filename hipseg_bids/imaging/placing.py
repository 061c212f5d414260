"""Bringing masks made elsewhere onto a scan, and checking them against its anatomy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch, bounding_window, most_probable
from hipseg_bids.imaging.reading import Image
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, SIDE_NAMES, Region

MAX_OFFSET_MM = 15.0  # of one hippocampus from where the locating step puts it
MAX_SHARED_OFFSET_MM = 6.5  # of both in the same direction, which anatomy does not explain
MAX_VOLUME_MM3 = 12_000
STRAY_SHARE, SIDED_SHARE = 0.02, 0.8
WHOLE_BRAIN_LABELS, MIN_EXPLAINED, TRIAL_SHIFT_MM = 8, 0.2, 3.0
STANDARD_CODES = (3, 4, 5)  # NIfTI's for Talairach, MNI and other templates


def cropped(volume: Volume) -> Volume:
    return volume.cropped(bounding_window(volume.data))


def select(labels: Volume, values: Iterable[int]) -> Volume:
    return cropped(Volume(np.isin(labels.data, list(values), kind='sort'), labels.affine))


def in_scan_space(image: Volume, scan: Scan) -> Volume:
    """Give an image on the scan's qform, which some programs prefer, the scan's own affine."""
    return in_space_of(image, scan.grid, scan.header)


def in_space_of(image: Volume, grid: Grid, header: Any) -> Volume:
    """Do as :func:`in_scan_space` does, given only the scan's grid and header."""
    if header['qform_code'] and image.grid.matches(Grid(grid.shape, header.get_qform())):
        return Volume(image.data, grid.affine)
    return image


def claims_standard_space(image: Image, scan: Scan) -> bool:
    """Tell whether an image on another grid says that it is in a template, unlike the scan."""
    standard = [
        'sform_code' in each and max(each['sform_code'], each['qform_code']) in STANDARD_CODES
        for each in (image.header, scan.header)
    ]
    return standard == [True, False] and not in_scan_space(image, scan).grid.matches(scan.grid)


def on_scan(masks: Mapping[int, Volume], scan: Scan) -> Patch:
    """Make one label image by nearest neighbour, which keeps volumes unbiased."""
    patches = {value: Patch.from_volume(mask, scan.grid, order=0) for value, mask in masks.items()}
    return most_probable(patches)


def by_side(mask: Volume, claimed: str | None, scan: Scan, name: str) -> dict[str, Volume]:
    """Split an unsided mask at the head's midline, or confirm the side that one claims."""
    if not mask.data.any():
        return {}
    if scan.location is None:
        raise DataError(f'the sides of {name} cannot be checked: {scan.problem}')
    voxel2std = np.linalg.solve(scan.location.std2anat_xfm, mask.affine)
    left = np.zeros_like(mask.data)
    left[mask.data] = apply_affine(voxel2std, np.argwhere(mask.data))[:, 0] < 0
    halves = {'L': left, 'R': mask.data & ~left}
    shares = {hemi: halves[hemi].sum() / mask.data.sum() for hemi in HEMIS}
    if claimed is None:
        found = (hemi for hemi in HEMIS if shares[hemi] > STRAY_SHARE)
        return {hemi: cropped(Volume(halves[hemi], mask.affine)) for hemi in found}
    if shares[claimed] < SIDED_SHARE:
        other = SIDE_NAMES[max(shares, key=shares.__getitem__)]
        where = 'both sides' if shares[claimed] > 1 - SIDED_SHARE else f'the {other}'
        raise DataError(
            f'the {SIDE_NAMES[claimed]} label of {name} lies on {where} of the head; '
            "check the label values and the file's orientation"
        )
    return {claimed: mask}


def check_hippocampi(
    masks: Mapping[Region, Volume], scan: Scan, name: str, *, strict: bool = True
) -> None:
    """Refuse masks that cannot be this scan's hippocampi or, if ``strict``, probably are not."""
    offsets = []
    for hemi in (hemi for hemi in HEMIS if (hemi, HIPPOCAMPUS) in masks):
        mask, label = masks[hemi, HIPPOCAMPUS], f'the {SIDE_NAMES[hemi]} label of {name}'
        if (size := mask.data.sum() * mask.grid.voxel_mm3) > MAX_VOLUME_MM3:
            raise DataError(f'{label} is too large for a hippocampus, at {size / 1000:.0f} ml')
        offsets.append(mask.centre_of_mass() - scan.boxes[hemi].grid.corners().mean(axis=0))
        distances = np.linalg.norm(offsets, axis=1)
        together = (
            strict and len(offsets) == 2 and offsets[0] @ offsets[1] > 0.7 * distances.prod()
        )
        if distances[-1] > MAX_OFFSET_MM or (together and distances.min() > MAX_SHARED_OFFSET_MM):
            raise DataError(
                f'{label} does not lie on this scan: it is {distances[-1]:.0f} mm from the '
                'hippocampus, so it is another structure, or from another space or scan'
            )


def check_alignment(labels: Volume, scan: Scan, name: str) -> None:
    """Refuse whole-brain labels that would explain the scan better if they were shifted."""
    grids = [
        Grid.centred((18, 26, 15), 3.0).moved(_centre_of(box.grid)) for box in scan.boxes.values()
    ]
    boxes = list(zip(scan.boxes.values(), grids, strict=True))
    images = [box.sample(grid, fill=None).ravel() for box, grid in boxes]
    image = np.concatenate([(each - each.mean()) / (each.std() + 1e-6) for each in images])

    def explained(shift: np.ndarray) -> tuple[float, int]:
        moved = [grid.moved(from_matvec(np.eye(3), shift)) for grid in grids]
        found = np.concatenate([labels.sample(grid, order=0).ravel() for grid in moved])
        _, index, counts = np.unique(found, return_inverse=True, return_counts=True)
        return float((np.bincount(index, image) ** 2 / counts).sum() / image.size), len(counts)

    here, kinds = explained(np.zeros(3))
    if kinds >= WHOLE_BRAIN_LABELS:
        shifts = TRIAL_SHIFT_MM * np.vstack([np.eye(3), -np.eye(3)])
        if here < max(MIN_EXPLAINED, *(explained(shift)[0] for shift in shifts)):
            raise DataError(f'{name} does not lie on this scan: its labels do not fit the image')


def _centre_of(grid: Grid) -> np.ndarray:
    return grid.affine @ np.linalg.inv(Grid.centred(grid.shape, 1.0).affine)
