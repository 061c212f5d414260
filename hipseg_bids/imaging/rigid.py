"""Rigid registration of two scans of one head, of the same or the opposite contrast."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec
from scipy import ndimage

from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.locating import Location, head_pose
from hipseg_bids.imaging.priors import load_priors
from hipseg_bids.imaging.registration import local_z_scores

HEAD_GRID = Grid.centred((80, 100, 80), 2.0)
NEIGHBOURHOOD_VOXELS = 9
SAMPLES = 20_000


@dataclass(frozen=True)
class Match:
    xfm: np.ndarray  # from the fixed scan's world to the moving one's
    correlation: float  # of the two brains' fine detail, once aligned


def register_heads(fixed: Volume, at: Location, moving: Volume, moving_at: Location) -> Match:
    """Start from where each head was located, so that the headers need not agree at all."""
    pose, moving_pose = head_pose(at.std2anat_xfm), head_pose(moving_at.std2anat_xfm)
    grid, moving_grid = HEAD_GRID.moved(pose), HEAD_GRID.moved(moving_pose)
    in_template = grid.moved(np.linalg.inv(at.std2anat_xfm))
    brain = ndimage.binary_erosion(load_priors().intracranial.sample(in_template) > 0.9, None, 3)
    brain &= ndimage.minimum_filter(fixed.grid.covers(grid) & moving.grid.covers(moving_grid), 5)
    if brain.sum() < SAMPLES / 4:
        return Match(moving_pose @ np.linalg.inv(pose), 0.0)
    ours, theirs = _detail(fixed, grid), _detail(moving, moving_grid)
    step = _optimise(ours, theirs, brain)
    theirs = Volume(theirs, HEAD_GRID.affine).sample(HEAD_GRID.moved(step))
    correlation = np.corrcoef(ours[brain], theirs[brain])[0, 1]
    return Match(moving_pose @ step @ np.linalg.inv(pose), float(np.nan_to_num(correlation)))


def _detail(scan: Volume, grid: Grid) -> np.ndarray:
    """Take out what varies slowly, such as bias, and even out the contrast."""
    image = scan.shrunk(2.0).sample(grid, fill=None)
    low, high = np.percentile(image, [0.1, 99.9]).astype(np.float32)
    image = ndimage.gaussian_filter((image.clip(low, high) - low) / ((high - low) or 1), 0.5)
    return local_z_scores(image, partial(ndimage.uniform_filter, size=NEIGHBOURHOOD_VOXELS))


def _optimise(fixed: np.ndarray, moving: np.ndarray, brain: np.ndarray) -> np.ndarray:
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    rigid, method = sitk.Euler3DTransform(), sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()  # which is squared, so either sign will do
    method.SetMetricFixedMask(to_itk(brain.astype(np.uint8), HEAD_GRID))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(SAMPLES / brain.sum(), 1), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.004, 100, 0.6, 1e-12)
    method.SetOptimizerScales([2000.0] * 3 + [1.0] * 3)
    method.SetInitialTransform(rigid, inPlace=True)
    method.Execute(to_itk(fixed, HEAD_GRID), to_itk(moving, HEAD_GRID))
    return from_matvec(np.reshape(rigid.GetMatrix(), (3, 3)), rigid.GetTranslation())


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
