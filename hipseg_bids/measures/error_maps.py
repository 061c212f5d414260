"""False positives and negatives against manual labels, carried non-linearly to a template."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.interpolation import interpolate
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.warping import Space, match_side
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.measures.results import Result


def error_maps(
    scan: Scan, results: Sequence[Result], manual: Result, space: Space, contrast: str
) -> dict[str, np.ndarray]:
    """Give each method's false positives, false negatives and reference, shape (x, y, z, 3).

    They lie on the grid of the space. A side that the method or the tracing lacks is zero in all
    three. ``contrast`` is the scan's.
    """
    if scan.location is None:
        return {}
    maps: dict[str, np.ndarray] = {}
    for hemi in (hemi for hemi in HEMIS if manual.status[hemi] == OK):
        fixed, match = space.boxes[hemi], match_side(scan, space, hemi, contrast)
        aligned, indices = match.aligned, match.indices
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
