"""Where a Decathlon crop lies in a box; its header gives neither side nor position."""

from __future__ import annotations

import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.imaging.grids import Grid, pitch

CROP_PITCH_DEGREES = 24.0
# Puts the mean hippocampus of the training crops on that of the IXI training scans.
CROP_CENTRE_MM = (1.3, -2.5, 1.1)


def place_crop(shape: tuple[int, ...]) -> np.ndarray:
    """Give the affine from a crop's voxels to millimetres about the box's centre."""
    centre = from_matvec(np.eye(3), CROP_CENTRE_MM)
    return centre @ pitch(-CROP_PITCH_DEGREES) @ Grid.centred(shape, 1.0).affine
