"""The standard 1 mm box round one hippocampus, in which the built-in methods work.

A box is rigidly aligned to the template, so its voxels keep their true size. Its axes run
medially, forwards along the hippocampus, and upwards; a right side looks like a left one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from hipseg_bids.imaging.grids import Grid, Volume, Window, pitch, rigid_part
from hipseg_bids.imaging.interpolation import resample

BOX_SHAPE = (52, 76, 44)
VIEW_SHAPE = (40, 64, 32)  # what a network sees at once
CORE_SHAPE = (20, 36, 12)  # nearly all hippocampus, so that a lesion beside it changes little
NEAR_SHAPE = (24, 42, 22)  # the hippocampus and its choroid plexus, without the large arteries
LEFT_CENTRE_MNI = (-25.5, -21.5, -13.0)
PITCH_DEGREES = 34.0
Z_LIMIT = 6.0
# In units of white matter's brightness: how far enhancement exceeds it, and its own surroundings.
ENHANCING_ABOVE_WHITE, ENHANCING_ABOVE_NEIGHBOURS = 0.1, 0.15
FLUID_SHARE = 0.35  # of the brain's median brightness in a T1w
CISTERN_END, CISTERN_FADE = 48, 6  # in voxels along the box; the skull's base lies further forward


@dataclass(frozen=True)
class Box(Volume):
    """Intensities in a box, and which of its voxels the scan covers."""

    covered: np.ndarray

    @property
    def coverage(self) -> float:
        """Give the share of the core that is in the scan's field of view."""
        return float(self.covered[central_window(self.covered.shape, CORE_SHAPE)].mean())

    @property
    def vessel_brightness(self) -> float:
        """Give how far the brightest voxels near the hippocampus exceed a T1w's white matter.

        The unit is white matter's brightness. Plain scans give up to 0.25, and gadolinium 0.6.
        """
        white, unit = self._white_matter()
        brightest = np.percentile(self.data[central_window(self.data.shape, NEAR_SHAPE)], 99.8)
        return float((brightest - white) / unit)

    def without_enhancement(self) -> Box:
        """Darken the vessels and choroid plexus that gadolinium has lit up in a T1w.

        They lie in fluid, so each takes the darkest value beside it, and so does its halo.
        """
        white, unit = self._white_matter()
        is_bright = self.data > white + ENHANCING_ABOVE_WHITE * unit
        is_thin = (
            self.data > ndimage.grey_opening(self.data, 5) + ENHANCING_ABOVE_NEIGHBOURS * unit
        )
        enhancing = ndimage.binary_dilation(is_bright & is_thin)
        return replace(
            self, data=np.where(enhancing, ndimage.grey_erosion(self.data, 3), self.data)
        )

    def _white_matter(self) -> tuple[float, float]:
        """Give white matter's value in a T1w, and how far that lies above the darkest voxels."""
        darkest, white = np.percentile(self.data[::3, ::3, ::3], [1, 85])
        return float(white), float(white - darkest + 1e-6)

    def standardised(self, window: Window) -> np.ndarray:
        """Z-score ``window`` on its core; voxels outside the scan become zero."""
        data, covered = self.data[window], self.covered[window]
        middle = central_window(data.shape, CORE_SHAPE)
        core = data[middle][covered[middle]]
        if core.size == 0 or core.std() == 0:
            return np.zeros_like(data)
        return np.clip((data - core.mean()) / core.std(), -Z_LIMIT, Z_LIMIT) * covered


def central_window(outer: tuple[int, ...], inner: tuple[int, ...]) -> Window:
    return tuple(slice((a - b) // 2, (a + b) // 2) for a, b in zip(outer, inner, strict=True))


def box2std_xfm(hemi: str) -> np.ndarray:
    """Give the affine from millimetres about a box's centre to the template."""
    mirror = np.diag([1.0 if hemi == 'L' else -1.0, 1, 1, 1])
    return mirror @ from_matvec(np.eye(3), LEFT_CENTRE_MNI) @ pitch(PITCH_DEGREES)


def box_grid(std2anat_xfm: np.ndarray, hemi: str, shape: tuple[int, ...] = BOX_SHAPE) -> Grid:
    """Place the box of side ``hemi`` in a scan."""
    box2std = box2std_xfm(hemi)
    return Grid.centred(shape, 1.0).moved(rigid_part(std2anat_xfm, box2std[:3, 3]) @ box2std)


def cut_box(scan: Volume, grid: Grid, *, refill: bool = False) -> Box:
    """Resample ``scan`` to ``grid``, with intensities between 0 and 1.

    With ``refill``, the scan is a stripped T1w, and the fluid that it lost is put back.
    """
    covered = scan.grid.covers(grid)
    if not covered.any():
        return Box(np.zeros(grid.shape, np.float32), grid.affine, covered)
    crop = scan.cropped(scan.grid.window_around(grid.corners(), margin=2)).in_memory_order()
    data = crop.data.astype(np.float32, order='C')
    if refill:
        _refill_cisterns(data, np.linalg.solve(grid.affine, crop.affine))
    # Clipping comes first because interpolation would spread a hot voxel over its neighbours.
    low, high = np.percentile(data[::2, ::2, ::2], [0.05, 99.95]).astype(np.float32)
    data.clip(low, high, out=data)
    data -= low
    data /= (high - low) or 1
    # Finer scans are blurred to the sharpness of a 1 mm one, which also keeps out aliasing.
    spacing = crop.grid.spacing
    sigma = 0.42 * np.sqrt(np.clip(1 - spacing**2, 0, None)) / spacing
    if sigma.max() > 0.3:
        data = ndimage.gaussian_filter(data, sigma)
    return Box(resample(Volume(data, crop.affine), grid) * covered, grid.affine, covered)


def _refill_cisterns(data: np.ndarray, voxel2box: np.ndarray) -> None:
    """Give the zeros beside the hippocampus's body the brightness of fluid, in place.

    Zeros are darker than fluid, and the sharper edge would make the hippocampus seem larger.
    """
    sample = data[::3, ::3, ::3]
    if sample.min() == 0 < sample.max():
        *slopes, start = (voxel2box[1] / CISTERN_FADE).tolist()
        steps = (
            slope * np.arange(size, dtype=np.float32)
            for slope, size in zip(slopes, data.shape, strict=True)
        )
        x, y, z = np.meshgrid(*steps, indexing='ij', sparse=True)
        fluid = CISTERN_END / CISTERN_FADE - start - x - y - z
        fluid.clip(0, 1, out=fluid)
        fluid *= FLUID_SHARE * np.median(sample[sample > 0])
        np.copyto(data, fluid, where=data == 0)
