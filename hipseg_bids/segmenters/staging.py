"""The clean copy of a scan that an outside tool is given."""

from __future__ import annotations

from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.imaging.grids import Grid, Volume, rigid_part
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.writing import write_gzipped

LIA = from_matvec(np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]]))


def stage(source: Path, target: Path, *, conform: bool = False) -> None:
    """Write ``source`` as finite 3D NIfTI-1 in RAS order, with its qform equal to its sform.

    With ``conform`` it gets FreeSurfer's grid and 8 bits instead. World coordinates stay.
    """
    image = read_scan(source)
    (slope, intercept), scan = image.scaling, image.canonical()
    if (slope, intercept) != (1, 0) or scan.data.dtype not in (np.uint8, np.int16, np.float32):
        scan = Volume(scan.data * np.float32(slope) + np.float32(intercept), scan.affine)
    middle = np.array(scan.data.shape) // 2
    if conform:
        centre = from_matvec(np.eye(3), apply_affine(scan.affine, middle) + 0.5)
        scan = _as_bytes(_resampled(scan, Grid.centred((256,) * 3, 1.0).moved(centre @ LIA)))
    else:
        # A qform cannot hold shear.
        scaling = np.diag([*scan.grid.spacing, 1])
        rigid = rigid_part(scan.affine @ np.linalg.inv(scaling), middle * scan.grid.spacing)
        if not (square := Grid(scan.data.shape, rigid @ scaling)).matches(scan.grid):
            scan = _resampled(scan, square)
    staged = nb.Nifti1Image(scan.data, scan.affine)
    staged.set_qform(scan.affine, 1)
    staged.set_sform(staged.get_qform(), 1)
    staged.header.set_xyzt_units('mm', 'sec')
    write_gzipped(target, staged)


def _resampled(scan: Volume, grid: Grid) -> Volume:
    from hipseg_bids.imaging.itk import resampled  # SimpleITK is slow to import

    return resampled(scan, grid)


def _as_bytes(scan: Volume) -> Volume:
    sample = scan.data[::3, ::3, ::3]
    low, high = (
        np.float32(sample.min()),
        np.float32(np.percentile(sample[sample > sample.min()], 99.9)),
    )
    scaled = (scan.data - low) * (255 / (high - low))
    return Volume(scaled.clip(0, 255, out=scaled).astype(np.uint8), scan.affine)
