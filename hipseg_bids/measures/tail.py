"""Where the tail of the hippocampus begins: at the back of the midbrain.

The tail is the part that lies behind the midbrain (Dekeyzer et al. 2017, figure 1). The
midbrain ends in the colliculi, whose back is a sharp edge against the fluid of the cistern.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import PITCH_DEGREES, Box
from hipseg_bids.imaging.grids import Grid, pitch
from hipseg_bids.imaging.patches import Patch

COLLICULI_MNI = (0.0, -35.5, -4.5)  # the middle of their back, in the template
# Lines run forwards through the colliculi, at these template millimetres from that point.
SIDEWAYS_MM, UPWARDS_MM = (2.5, 4.0, 5.5), (-3.0, -1.0, 1.0, 3.0)
STEP_MM, SEARCH_MM, DEPTH_MM = 0.5, 8.0, 6.0
EDGE_BLUR_MM = 1.0
MIN_DARKENING = 0.15  # of the fluid behind the colliculi, as a share of their brightness
NOT_FOUND = 'the back of the midbrain, where the tail begins, was not found'


@dataclass(frozen=True)
class Plane:
    """A plane through ``point``, with a unit normal that points ``forwards``, in world mm."""

    point: np.ndarray
    forwards: np.ndarray

    def depths(self, mask: Patch, grid: Grid) -> np.ndarray:
        """Give how many millimetres behind the plane each voxel of a mask's window lies."""
        affine = grid.cropped(mask.window).affine
        steps = self.forwards @ affine[:3, :3]
        x, y, z = np.ix_(*map(range, mask.data.shape))
        start = self.forwards @ (self.point - affine[:3, 3])
        return start - steps[0] * x - steps[1] * y - steps[2] * z

    def share_behind(self, depths: np.ndarray, grid: Grid) -> float:
        """Give the share of some voxels' volume that is behind, with those it cuts in part."""
        thickness = np.linalg.norm(self.forwards @ grid.affine[:3, :3])
        return float((0.5 + depths / thickness).clip(0, 1).mean()) if depths.size else 0.0


def tail_plane(boxes: Mapping[str, Box], std2anat_xfm: np.ndarray) -> Plane:
    """Find the plane across the hippocampi's long axis that lies on the back of the colliculi.

    Parameters
    ----------
    boxes
        Each side's box of a T1w, which reaches the midline.
    std2anat_xfm
        The affine from the template to the scan. It places the colliculi to a few millimetres.

    Raises
    ------
    DataError
        If the scan does not show that edge.
    """
    frame = std2anat_xfm @ from_matvec(np.eye(3), COLLICULI_MNI) @ pitch(PITCH_DEGREES)
    reach = SEARCH_MM + DEPTH_MM
    along = np.arange(-reach, reach + STEP_MM, STEP_MM)
    lines = np.concatenate([_lines(box, hemi, frame, along) for hemi, box in boxes.items()])
    if not len(lines):
        raise DataError(NOT_FOUND)
    # The median passes over the veins and the cerebellum, which cross only some lines.
    edge = _rising_edge(np.median(lines, axis=0))
    point = apply_affine(frame, (0, along[0] + STEP_MM * edge, 0))
    return Plane(point, boxes['L'].affine[:3, 1])


def _lines(box: Box, hemi: str, frame: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Sample one side's lines, shape (lines, len(along)), unless they leave the scan."""
    sideways = np.multiply(SIDEWAYS_MM, -1 if hemi == 'L' else 1)
    x, z, y = np.meshgrid(sideways, UPWARDS_MM, along, indexing='ij')
    xfm = np.linalg.solve(box.affine, frame)
    indices = xfm[:3, :3] @ np.reshape([x, y, z], (3, -1)) + xfm[:3, 3:]
    values = ndimage.map_coordinates(box.data, indices, order=1, mode='nearest')
    covered = ndimage.map_coordinates(box.covered, indices, order=0, mode='nearest')
    return values.reshape(-1, len(along))[covered.reshape(-1, len(along)).all(axis=1)]


def _rising_edge(profile: np.ndarray) -> float:
    """Give the fractional index of the steepest rise from fluid to tissue that then goes on."""
    depth = round(DEPTH_MM / STEP_MM)
    # The cerebellum has such edges too, but fluid follows them within a few millimetres.
    lasting = np.lib.stride_tricks.sliding_window_view(profile, depth).min(axis=1)
    slope = ndimage.gaussian_filter1d(lasting, EDGE_BLUR_MM / STEP_MM, order=1, mode='nearest')
    peak = depth + int(slope[depth:-1].argmax())
    before, at, after = slope[peak - 1 : peak + 2]
    fluid, tissue = profile[peak - depth // 2 : peak].min(), profile[peak : peak + depth].max()
    if at <= max(before, after) or fluid > (1 - MIN_DARKENING) * tissue:
        raise DataError(NOT_FOUND)
    return float(peak + (before - after) / (2 * (before - 2 * at + after)))
