"""Reading a mask that a person corrected, as ITK-SNAP, Slicer or FSLeyes saves it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.errors import DataError, listed
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch, most_probable
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.inputs.reference_masks import whole_numbers
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, SIDE_NAMES

MAX_OFFSET_MM = 20.0  # of a hippocampus from where the head's position puts it
MAX_VALUES = 16
WRONG_SIDE_SHARE = 0.05
OUR_VALUES = '17 and 53 for the left and right hippocampus, and 18 and 54 for the amygdala'
Centres = Mapping[str, tuple[float, float, float]]


def read_edit(path: Path, grid: Grid, header: Any, centres: Centres, guide: Patch | None) -> Patch:
    """Bring a corrected mask to its scan's grid and to our label values.

    Parameters
    ----------
    path
        The file, which may be cropped or stored in another axis order.
    grid, header
        Those of the scan.
    centres
        Where each side's hippocampus is expected, in world millimetres; empty if unknown.
    guide
        A method's labels, by which values that the editor renumbered are recognised.

    Raises
    ------
    DataError
        If the mask does not lie on the scan, or what its values mean is not certain.
    """
    image: Volume = read_labels(path)
    if header['qform_code'] and image.grid.matches(Grid(grid.shape, header.get_qform())):
        image = Volume(image.data, grid.affine)  # ITK writes back the qform
    drawn = whole_numbers(image, path.name)
    labels = Patch.from_volume(drawn, grid, order=0)
    if not labels.count:
        raise DataError(f'{path.name} marks nothing on this scan')
    values = set(np.unique(labels.data).astype(int).tolist()) - {0}
    if values.isdisjoint(LABELS.values()) and guide and len(values) <= MAX_VALUES:
        labels = _renumbered(labels, values, guide, path.name)
    elif unknown := values - set(LABELS.values()):
        found = listed([str(value) for value in sorted(unknown)])
        raise DataError(f'{path.name} holds the label values {found}; use only {OUR_VALUES}')
    labels = Patch.around(labels.data.astype(np.uint8), labels.window)
    if centres:
        _check_places(labels, grid, centres, path.name)
    return labels


def _renumbered(labels: Patch, values: set[int], guide: Patch, name: str) -> Patch:
    """Give each value the number of the structure that it covers."""
    under, masks = guide.within(labels.window), dict[int, np.ndarray]()
    sizes = {ours: guide.select(ours).count for ours in LABELS.values()}
    for value in sorted(values):
        drawn = labels.data == value
        shared = {ours: np.count_nonzero(drawn & (under == ours)) for ours in sizes}
        covered = [ours for ours in sizes if 2 * shared[ours] > min(sizes[ours], drawn.sum()) > 0]
        if len(covered) == 1:
            masks[covered[0]] = masks.get(covered[0], False) | drawn
        elif covered == [LABELS[hemi, HIPPOCAMPUS] for hemi in HEMIS]:
            masks |= _split(drawn, under, covered)
        else:
            raise DataError(
                f'it is unclear what the value {value} of {name} marks; use {OUR_VALUES}'
            )
    return most_probable({ours: Patch(mask, labels.window) for ours, mask in masks.items()})


def _split(drawn: np.ndarray, under: np.ndarray, values: list[int]) -> dict[int, np.ndarray]:
    voxels, parts = np.argwhere(drawn), {value: np.zeros_like(drawn) for value in values}
    middles = [np.argwhere(under == value).mean(axis=0) for value in values]
    nearest = np.argmin([np.linalg.norm(voxels - middle, axis=1) for middle in middles], axis=0)
    for index, value in enumerate(values):
        parts[value][drawn] = nearest == index
    return parts


def _check_places(labels: Patch, grid: Grid, centres: Centres, name: str) -> None:
    for (hemi, structure), value in LABELS.items():
        mask = labels.select(value).as_volume(grid)
        if not mask.data.size:
            continue
        points = apply_affine(mask.affine, np.argwhere(mask.data))
        distances = {side: np.linalg.norm(points - centres[side], axis=1) for side in HEMIS}
        what = f'the {SIDE_NAMES[hemi]} {structure} of {name}'
        if (distances[hemi] > np.min(list(distances.values()), axis=0)).mean() > WRONG_SIDE_SHARE:
            raise DataError(f'{what} lies, at least in part, on the other side of the head')
        offset = np.linalg.norm(points.mean(axis=0) - centres[hemi])
        if structure == HIPPOCAMPUS and offset > MAX_OFFSET_MM:
            raise DataError(
                f'{what} lies {offset:.0f} mm from its place, so it is of another scan'
            )
