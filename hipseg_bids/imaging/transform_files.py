"""A warp as ITK's composite HDF5 file, which ANTs and nitransforms apply.

As in ANTs, the file that carries images from A to B maps the points of B to A. Its last transform
is applied first, and its coordinates are LPS.
"""

from __future__ import annotations

import io
from pathlib import Path

import h5py
import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.warping import Warp

LPS = np.diag([-1.0, -1, 1, 1])
Transform = tuple[str, np.ndarray, np.ndarray]  # ITK's type, fixed parameters and parameters


def to_template_content(warp: Warp) -> bytes:
    """Give the content of the file that carries a scan's images to the template."""
    return _composite(_affine(warp.space2anat_xfm), _field(warp.field, warp.grid))


def to_scan_content(warp: Warp) -> bytes:
    """Give the content of the file that carries the template's images to the scan."""
    inverse = np.linalg.inv(warp.space2anat_xfm)
    return _composite(_field(warp.inverse_field(), warp.grid), _affine(inverse))


def read_warp(path: Path) -> Warp:
    """Read a file that holds :func:`to_template_content`."""
    with h5py.File(path) as file:
        affine, field = (file[f'TransformGroup/{number}'] for number in '12')
        matrix, offset = np.split(affine['TransformParameters'][()], [9])
        shape, origin, spacing, axes = np.split(field['TransformFixedParameters'][()], [3, 6, 9])
        values = field['TransformParameters'][()].reshape(3, *shape.astype(int), order='F')
    grid = Grid(values.shape[1:], LPS @ from_matvec(axes.reshape(3, 3) * spacing, origin))
    xfm = LPS @ from_matvec(matrix.reshape(3, 3), offset) @ LPS
    return Warp(xfm, _turned(values), grid)


def _affine(xfm: np.ndarray) -> Transform:
    turned = LPS @ xfm @ LPS
    return 'AffineTransform', np.zeros(3), np.append(turned[:3, :3], turned[:3, 3])


def _field(field: np.ndarray, grid: Grid) -> Transform:
    affine = LPS @ grid.affine
    axes = affine[:3, :3] / grid.spacing
    fixed = np.concatenate([grid.shape, affine[:3, 3], grid.spacing, axes.ravel()])
    return 'DisplacementFieldTransform', fixed, _turned(field).ravel('F')


def _turned(field: np.ndarray) -> np.ndarray:
    """Turn vectors (3, x, y, z) from RAS to LPS, or back."""
    return field * np.array([-1, -1, 1], np.float32)[:, None, None, None] + np.float32(0)


def _composite(*transforms: Transform) -> bytes:
    stream = io.BytesIO()
    with h5py.File(stream, 'w') as file:
        for number, kind in enumerate(['CompositeTransform', *(each[0] for each in transforms)]):
            name = np.array([f'{kind}_float_3_3'], h5py.string_dtype('ascii'))
            file[f'TransformGroup/{number}/TransformType'] = name
        for number, (_, fixed, parameters) in enumerate(transforms, 1):
            group = file[f'TransformGroup/{number}']
            group['TransformFixedParameters'] = fixed
            group.create_dataset(
                'TransformParameters',
                data=parameters.astype(np.float32),
                compression='gzip',
                compression_opts=1,
            )
    return stream.getvalue()
