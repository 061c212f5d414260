"""Refusing a tracing that is mirrored, or whose label value picks another structure.

Both are found by comparison with a network's masks. A tracing is refused only if another reading
of the same file fits far better, so that a network's own failure is never blamed on it.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from nibabel.orientations import io_orientation

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS, SIDE_NAMES, Region

GOOD_DICE, UNRELATED_DICE = 0.55, 0.25
# On a head that is perfectly centred, mirroring costs little more than this.
MIRROR_GAIN = 0.04


def check_not_mirrored(
    traced: list[Volume], grid: Grid, expected: Mapping[Region, Volume], name: str
) -> None:
    """Refuse hippocampi that would fit far better if their file's voxels were reversed.

    Parameters
    ----------
    traced
        The file's masks of the hippocampus, whichever sides they claim.
    grid
        The file's whole grid.
    expected
        A network's masks.
    name
        The file's name, for the message.
    """
    axis = int(np.flatnonzero(io_orientation(grid.affine)[:, 0] == 0)[0])
    reversal = np.eye(4)
    reversal[axis, [axis, 3]] = -1, grid.shape[axis] - 1
    mirror = grid.affine @ reversal @ np.linalg.inv(grid.affine)
    targets = [mask for (_, structure), mask in expected.items() if structure == HIPPOCAMPUS]
    as_saved = _fit(traced, targets)
    mirrored = _fit([Volume(mask.data, mirror @ mask.affine) for mask in traced], targets)
    if mirrored > max(GOOD_DICE, as_saved + MIRROR_GAIN):
        raise DataError(
            f'{name} is mirrored: with its voxels reversed from left to right, its Dice with our '
            f'own hippocampus would be {mirrored:.2f} instead of {as_saved:.2f}'
        )


def check_structure(
    traced: Volume, hemi: str, labels: Volume, expected: Mapping[Region, Volume], name: str
) -> None:
    """Refuse a hippocampus that is plainly another structure.

    ``traced`` is what was taken for the hippocampus of side ``hemi``, and ``labels`` the whole
    file.
    """
    ours = expected.get((hemi, HIPPOCAMPUS))
    if ours is None or _fit([traced], [ours]) > UNRELATED_DICE:
        return
    what = f'the label taken for the {SIDE_NAMES[hemi]} hippocampus of {name} is another structure'
    values, counts = np.unique(labels.sample(ours.grid, order=0)[ours.data], return_counts=True)
    likeliest = values[counts.argmax()]
    if likeliest and counts.max() > GOOD_DICE * ours.data.sum():
        own = traced.sample(ours.grid, order=0)[ours.data].mean()
        if own < UNRELATED_DICE:
            raise DataError(f'{what}: the hippocampus there has the value {likeliest:g}')
    amygdala = expected.get((hemi, AMYGDALA))
    if amygdala and _fit([traced], [amygdala]) > GOOD_DICE:
        raise DataError(f'{what}: it lies on the amygdala')


def _fit(masks: list[Volume], targets: list[Volume]) -> float:
    """Give the Dice of some masks with those of ``targets`` that they come near."""
    shared, sizes = 0.0, sum(mask.data.sum() * mask.grid.voxel_mm3 for mask in masks)
    for target in targets:
        overlap = sum(mask.sample(target.grid, order=0)[target.data].sum() for mask in masks)
        shared += overlap * target.grid.voxel_mm3
        sizes += target.data.sum() * target.grid.voxel_mm3 if overlap else 0
    return float(2 * shared / sizes) if sizes else 0.0
