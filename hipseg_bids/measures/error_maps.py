"""False positives and negatives against manual labels, carried non-linearly to a template."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.imaging.boxes import Box, box_grid, cut_box
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import interpolate
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.registration import local_contrast, register
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.measures.results import Result


@dataclass(frozen=True)
class Space:
    """A template's own boxes, and its T1w on the 1 mm grid round both hippocampi."""

    std2space_xfm: np.ndarray
    boxes: dict[str, Box]
    image: Volume


def prepare_space(template: Volume) -> Space:
    """Find the hippocampi in a template's T1w."""
    std2space = locate(template).std2anat_xfm
    boxes = {hemi: cut_box(template, box_grid(std2space, hemi)) for hemi in HEMIS}
    centre = np.mean([box.grid.corners() for box in boxes.values()], axis=(0, 1))
    grid = Grid.centred((101, 73, 65), 1.0).moved(from_matvec(np.eye(3), np.round(centre)))
    return Space(std2space, boxes, Volume(template.sample(grid), grid.affine))


def error_maps(
    scan: Scan, results: Sequence[Result], manual: Result, space: Space, *, inverted: bool
) -> dict[str, np.ndarray]:
    """Give each method's false positives, false negatives and reference, shape (x, y, z, 3).

    They lie on the grid of the space. A side that the method or the tracing lacks is zero in all
    three. ``inverted`` says that fluid is bright in the scan, unlike in the template.
    """
    if scan.location is None:
        return {}
    maps: dict[str, np.ndarray] = {}
    space2anat = scan.location.std2anat_xfm @ np.linalg.inv(space.std2space_xfm)
    for hemi in (hemi for hemi in HEMIS if manual.status[hemi] == OK):
        fixed = space.boxes[hemi]
        aligned, box = fixed.grid.moved(space2anat), scan.boxes[hemi]
        covered = Volume(box.covered, box.affine).sample(aligned, order=0)
        moving = local_contrast(Box(box.sample(aligned), aligned.affine, covered))
        template = local_contrast(Box(fixed.data, fixed.affine, covered))
        indices = register(template, -moving if inverted else moving)
        for result in (result for result in results if result.status[hemi] == OK):
            layers = maps.setdefault(result.method, np.zeros((*space.image.data.shape, 3), 'f4'))
            pair = (each.mask((hemi, HIPPOCAMPUS)) for each in (result, manual))
            for index, layer in enumerate(_layers(*pair)):
                in_box = Patch.from_volume(layer.as_volume(scan.grid), aligned)
                warped = Volume(interpolate(in_box.whole(aligned.shape), indices), fixed.affine)
                in_space = Patch.from_volume(warped, space.image.grid)
                layers[..., index][in_space.window] += in_space.data
    return {method: layers.clip(0, 1) for method, layers in maps.items()}


def _layers(mask: Patch, reference: Patch) -> Iterator[Patch]:
    yield Patch(mask.data & ~reference.within(mask.window), mask.window)
    yield Patch(reference.data & ~mask.within(reference.window), reference.window)
    yield reference
