"""The STAPLE consensus of a scan, for each side and structure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipseg_bids import __version__
from hipseg_bids.imaging.grids import Grid, Window
from hipseg_bids.imaging.patches import Patch, common_window, most_probable, padded
from hipseg_bids.labels import CONSENSUS, HEMIS, HIPPOCAMPUS, LABELS, OK, STRUCTURES, Region
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.measures.staple import Staple, staple

MIN_RATERS = 3
MARGIN_MM = 5.0


@dataclass(frozen=True)
class Fusion:
    """One structure's STAPLE estimate, who voted, and over which voxels."""

    raters: tuple[str, ...]
    region: Window
    estimate: Staple

    @property
    def probability(self) -> Patch:
        return Patch(self.estimate.within(self.region).astype(np.float32), self.region)


@dataclass(frozen=True)
class Consensus:
    result: Result
    threshold: float
    fusions: dict[Region, Fusion]
    left_out: dict[Region, dict[str, str]]  # each rater that could not vote, and why
    leave_one_out: dict[Region, dict[str, Patch]]  # the mask without each rater


def fuse(masks: dict[str, Patch], grid: Grid) -> Fusion:
    """Run STAPLE in the raters' bounding box, widened by ``MARGIN_MM``."""
    margin = np.ceil(MARGIN_MM / grid.spacing - 1e-3)
    region = padded(common_window(masks.values()), margin, grid.shape)
    return Fusion(tuple(masks), region, staple(list(masks.values()), region))


def build_consensus(raters: Sequence[Result], grid: Grid | None, threshold: float) -> Consensus:
    structures = tuple(
        structure
        for structure in STRUCTURES
        if sum(structure in rater.structures for rater in raters) >= MIN_RATERS
    )
    fusions, left_out, leave_one_out = {}, {}, {}
    for region in (region for region in LABELS if region[1] in structures):
        masks, left_out[region] = _usable_masks(raters, region)
        if grid is not None and len(masks) >= MIN_RATERS:
            fusions[region] = fuse(masks, grid)
            leave_one_out[region] = _leave_one_out(masks, grid, threshold)

    probabilities = {region: fusion.probability for region, fusion in fusions.items()}
    labels = most_probable({LABELS[key]: value for key, value in probabilities.items()}, threshold)
    result = Result.of(CONSENSUS, __version__, Segmentation(labels), structures)
    status = dict(result.status)
    for hemi in HEMIS:
        if (hemi, HIPPOCAMPUS) not in fusions:
            status[hemi] = too_few_raters(left_out[hemi, HIPPOCAMPUS])
    result = replace(result, status=status, segmentation=result.segmentation if fusions else None)
    return Consensus(result, threshold, fusions, left_out, leave_one_out)


def too_few_raters(left_out: dict[str, str]) -> str:
    return f'no consensus: fewer than {MIN_RATERS} raters, with no mask from {", ".join(left_out)}'


def _usable_masks(
    raters: Sequence[Result], region: Region
) -> tuple[dict[str, Patch], dict[str, str]]:
    masks, left_out = {}, {}
    for rater in (rater for rater in raters if region in rater.regions):
        mask, status = rater.mask(region), rater.status[region[0]]
        if mask.count:
            masks[rater.method] = mask
        else:
            left_out[rater.method] = 'its mask is empty' if status == OK else status
    return masks, left_out


def _leave_one_out(masks: dict[str, Patch], grid: Grid, threshold: float) -> dict[str, Patch]:
    if len(masks) <= MIN_RATERS:
        return {}
    rest = {name: {key: mask for key, mask in masks.items() if key != name} for name in masks}
    return {
        name: most_probable({1: fuse(others, grid).probability}, threshold).select(1)
        for name, others in rest.items()
    }
