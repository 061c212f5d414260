"""A head's size from the inside of its cranium alone, so that stripping does not change it.

The locator's affine leans on the skull and scalp, and grows by up to a tenth without them. It is
refined here on the edges within a mean T1w. Its determinant then gives the size, as in the eTIV
of Buckner et al. (2004).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from hipseg_bids.data import DATA_DIR
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.regression import weighted_fit

TEMPLATE_FILE = 'head_template.npz'
STEPS = 8
OUTLIER_SDS = 2.5  # a point this far from the template has half the weight
SHADING_UNIT_MM = 70.0
MIN_IN_VIEW = 0.8
MIN_SIGNAL_TO_MISFIT = 1.1  # plain T1w scans have 2 to 4, and a FLAIR under 0.5
MNI_TOLERANCE = 0.08  # in each term of the affine; a usual head is 10 to 20 % smaller each way


@dataclass(frozen=True)
class HeadSize:
    """What a scan shows of the size of its head.

    Attributes
    ----------
    mm3
        An estimate of the intracranial volume, or None if the head does not match the template.
    scaled
        Whether the scan has the pose and proportions of MNI space, so that its sizes are not
        the person's own.
    """

    mm3: float | None = None
    scaled: bool = False


@dataclass(frozen=True)
class HeadTemplate:
    """The mean T1w at n points that lie well inside the cranium."""

    points: np.ndarray  # in template millimetres, shape (n, 3)
    mean: np.ndarray
    sd: np.ndarray  # between people
    gradient: np.ndarray  # of the mean, for each millimetre, shape (n, 3)
    mm3: float  # the intracranial volume of a head that fits without scaling
    mni_xfm: np.ndarray  # the fit of the ICBM 2009a template

    def register(self, coarse: Volume, std2anat_xfm: np.ndarray) -> np.ndarray | None:
        """Refine an affine by inverse compositional Gauss-Newton steps with robust weights.

        Parameters
        ----------
        coarse
            A T1w, averaged in blocks of about 4 mm.
        std2anat_xfm
            The affine from template to scan to start from.

        Returns
        -------
        ndarray or None
            The affine, or None if the scan shows too little of the brain or is no T1w.
        """
        seen = coarse.grid.contains(apply_affine(std2anat_xfm, self.points))
        if seen.mean() < MIN_IN_VIEW:
            return None
        points, design = np.vstack([self.points.T, np.ones(len(seen))]), self._design
        world2voxel, weights = np.linalg.inv(coarse.affine), seen.astype(float)
        for _ in range(STEPS):
            voxels = (world2voxel @ std2anat_xfm @ points)[:3]
            values = ndimage.map_coordinates(coarse.data, voxels, float, order=1) / self.sd
            fit = weighted_fit(design, values, weights)
            residuals, gain = values - design @ fit, fit[12]
            spread = 1.48 * np.median(np.abs(residuals[seen]))
            if not (gain > 0 and spread > 0):
                return None
            step = np.eye(4) + np.vstack([fit[:12].reshape(3, 4) / gain, np.zeros(4)])
            std2anat_xfm = std2anat_xfm @ np.linalg.inv(step)
            weights = seen / (1 + (residuals / (OUTLIER_SDS * spread)) ** 2)
        if gain * self.mean.std() / self.sd.mean() < MIN_SIGNAL_TO_MISFIT * spread:
            return None
        return std2anat_xfm

    def size_of(self, coarse: Volume, std2anat_xfm: np.ndarray) -> HeadSize:
        """Measure a head, which is given as for :meth:`register`."""
        if (xfm := self.register(coarse, std2anat_xfm)) is None:
            return HeadSize(scaled=self._is_as_mni(std2anat_xfm))
        return HeadSize(float(self.mm3 * np.linalg.det(xfm)), self._is_as_mni(xfm))

    def _is_as_mni(self, std2anat_xfm: np.ndarray) -> bool:
        """Tell whether a head has MNI space's size and direction, wherever its origin lies."""
        change = std2anat_xfm[:3, :3] @ np.linalg.inv(self.mni_xfm[:3, :3])
        return bool(np.abs(change - np.eye(3)).max() < MNI_TOLERANCE)

    @cached_property
    def _design(self) -> np.ndarray:
        """Give the columns for the affine's 12 terms, the gain, the shading and an offset."""
        ones, place = np.ones((len(self.points), 1)), self.points / SHADING_UNIT_MM
        motion = self.gradient[:, :, None] * np.hstack([self.points, ones])[:, None]
        shading = np.hstack([place, place**2])
        gains = self.mean[:, None] * np.hstack([ones, shading - shading.mean(axis=0)])
        return np.hstack([motion.reshape(-1, 12), gains, ones]) / self.sd[:, None]


@cache
def head_template() -> HeadTemplate:
    """Give the template that the package ships."""
    with np.load(DATA_DIR / TEMPLATE_FILE) as arrays:
        return HeadTemplate(**arrays)
