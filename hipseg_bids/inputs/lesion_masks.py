"""Reading a lesion mask onto its scan's grid."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan

# An ellipsoid that holds the template's brain, cerebellum included.
BRAIN_MIDDLE_MNI, BRAIN_RADII_MM, OUTSIDE_SHARE = (0, -24, 0), (86, 108, 98), 0.1


def load_lesion(path: Path, scan: Scan) -> Patch:
    """Resample a mask in the scan's space, and refuse one that is plainly in another."""
    assert scan.location
    image = read_labels(path)
    placed = placing.in_scan_space(image, scan)
    if placing.claims_standard_space(image, scan):
        raise DataError(
            f'the header of {path.name} says that it is in a standard space, unlike the scan'
        )
    level = min(0.5, float(placed.data.max()) / 2)
    mask = placing.cropped(Volume(placed.data > level, placed.affine))
    if mask.data.size:
        points = scan.location.in_template(mask) - BRAIN_MIDDLE_MNI
        if (np.linalg.norm(points / BRAIN_RADII_MM, axis=1) > 1).mean() > OUTSIDE_SHARE:
            raise DataError(f'{path.name} lies outside the brain, so it is in another space')
    return Patch.from_volume(mask, scan.grid, order=0).select(1)
