"""Handing images to SimpleITK, which is slow to import."""

from __future__ import annotations

import numpy as np
import SimpleITK as sitk

from hipseg_bids.imaging.grids import Grid, Volume


def to_itk(data: np.ndarray, grid: Grid) -> sitk.Image:
    """Wrap ``data`` on a ``grid`` whose axes are the world's."""
    image = sitk.GetImageFromArray(np.ascontiguousarray(data.T))
    image.SetSpacing(grid.spacing.tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    return image


def resampled(scan: Volume, grid: Grid) -> Volume:
    """Interpolate linearly; on a whole head this is several times as fast as SciPy."""
    indices = np.linalg.solve(scan.affine, grid.affine)
    transform = sitk.AffineTransform(indices[:3, :3].ravel().tolist(), indices[:3, 3].tolist())
    image = sitk.GetImageFromArray(np.ascontiguousarray(scan.data.T))
    result = sitk.Resample(image, grid.shape, transform, defaultPixelValue=float(scan.data.min()))
    return Volume(sitk.GetArrayFromImage(result).T, grid.affine)
