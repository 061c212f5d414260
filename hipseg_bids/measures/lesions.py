"""A lesion's volume, its side, and whether it reaches the hippocampus."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hipseg_bids.imaging.boxes import central_window
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Count, Figure, Row, Status, means

BILATERAL_SHARE = 0.1
AXIS_SHAPE, AXIS_SHARE = (8, 28, 4), 0.25


class LesionRow(Row, kw_only=True):
    """A row of ``lesions.tsv``."""

    lesion_mm3: Annotated[Figure, means("The volume of the lesion mask on the scan's grid.")] = (
        None
    )
    side: Annotated[
        str | None,
        means('L or R; bilateral if over a tenth lies on each side; none if the mask is empty.'),
    ] = None
    left_share: Annotated[
        Figure, means("The share of the lesion on the left of the head's midline.")
    ] = None
    overlap_l_mm3: Annotated[
        Figure, means("The lesion's volume within any method's left hippocampus.")
    ] = None
    overlap_r_mm3: Annotated[
        Figure, means("The lesion's volume within any method's right hippocampus.")
    ] = None
    involves_hippocampus: Annotated[
        Count, means('1 if it overlaps one, or covers where one should be.')
    ] = None
    status: Status


def lesion_row(lesion: Patch, results: Sequence[Result], scan: Scan) -> LesionRow:
    """Measure a binary ``lesion`` on the grid of ``scan``, against every method's hippocampi."""
    if not lesion.count:
        return LesionRow(lesion_mm3=0.0, side='none', involves_hippocampus=0, status=OK)
    assert scan.location
    volume, voxel = lesion.as_volume(scan.grid), scan.grid.voxel_mm3
    left = float((scan.location.in_template(volume)[:, 0] < 0).mean())
    side = 'bilateral' if min(left, 1 - left) > BILATERAL_SHARE else 'L' if left > 0.5 else 'R'
    overlaps, involved = {}, False
    for hemi in HEMIS:
        masks = [result.mask((hemi, HIPPOCAMPUS)) for result in results]
        window = common_window(masks)
        overlap = np.any([mask.within(window) for mask in masks], axis=0) & lesion.within(window)
        overlaps[hemi] = int(overlap.sum()) * voxel
        # Methods leave out destroyed tissue, so also look where the hippocampus should run.
        box = scan.boxes[hemi].grid
        axis = volume.sample(box.cropped(central_window(box.shape, AXIS_SHAPE)), order=0)
        involved |= bool(overlap.any() or axis.mean() > AXIS_SHARE)
    return LesionRow(
        lesion_mm3=lesion.count * voxel,
        side=side,
        left_share=left,
        overlap_l_mm3=overlaps['L'],
        overlap_r_mm3=overlaps['R'],
        involves_hippocampus=int(involved),
        status=OK,
    )
