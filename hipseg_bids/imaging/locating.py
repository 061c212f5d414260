"""Finding the head in a scan, of any contrast, whole or stripped.

A network gives the template coordinates of every 10 mm cell, and an affine is fitted to those
inside the cranium. It looks again at the head so aligned, until the answer holds still.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.special import expit

from hipseg_bids.data import DATA_DIR
from hipseg_bids.errors import DataError
from hipseg_bids.imaging import locator_grids as grids
from hipseg_bids.imaging.grids import Volume, fit_affine, rigid_part
from hipseg_bids.imaging.head_size import HeadSize, head_template
from hipseg_bids.imaging.interpolation import resample, smooth
from hipseg_bids.imaging.networks import run_network

MAX_PASSES = 4
SETTLED_MM, SETTLED_DEGREES = 6.0, 6.0  # the poses that the network saw most of in training
MIN_CRANIUM_ML = 150
DOUBTFUL_RESIDUAL_MM, MAX_RESIDUAL_MM = 2.0, 6.0
MAX_TILT_DEGREES = 65
EMPTIED_SHARE = 0.04  # of the skull; a cut through 2 % of the cranium blanks about 0.07
SCALE_LIMITS = (0.55, 1.35)
STRIPPED_SCALP_SHARE, NOISY_AIR_SHARE = 0.2, 0.25
# The template's vertex, cerebellar floor, poles and widest points.
CRANIUM_EXTREMES_MNI = [
    (0, -25, 80),
    (25, -58, -60),
    (-25, -58, -60),
    (0, 70, 5),
    (0, -104, 5),
    (70, -30, 0),
    (-70, -30, 0),
]
WRONG_ORIENTATION = (
    'the head does not lie as the header says, so left and right cannot be told; '
    'correct the orientation'
)


@dataclass(frozen=True)
class Location:
    std2anat_xfm: np.ndarray
    residual_mm: float  # how far the network's coordinates are from one affine
    cranium_mm3: float
    stripped: bool
    whole_cranium: bool
    cranium: Volume  # the probability of lying inside the skull, on a coarse grid
    noisy_air: bool = False
    emptied: bool = False  # whether earlier processing blanked part of the skull or its inside
    head_size: HeadSize = field(default_factory=HeadSize)  # the same whether stripped or not

    @property
    def icv_problem(self) -> str | None:
        """Say why the intracranial volume cannot be trusted, or give None if it can."""
        if self.stripped:
            return 'is skull-stripped'
        if not self.whole_cranium:
            return 'does not cover the cranium'
        if self.emptied:
            return 'has blank voxels in or round the cranium, from masking, defacing or rescaling'
        return 'has noise in place of air and bone, as an MP2RAGE has' if self.noisy_air else None

    @property
    def icv_mm3(self) -> float | None:
        """Give the intracranial volume, if the scan shows all of the skull as it was."""
        return None if self.icv_problem else self.cranium_mm3

    def in_template(self, mask: Volume) -> np.ndarray:
        """Give the template coordinates of a mask's voxels in mm, shape (n, 3)."""
        voxel2std = np.linalg.solve(self.std2anat_xfm, mask.affine)
        return apply_affine(voxel2std, np.argwhere(mask.data))

    def hemi_at(self, point: np.ndarray) -> str:
        return 'L' if apply_affine(np.linalg.inv(self.std2anat_xfm), point)[0] < 0 else 'R'


@dataclass(frozen=True)
class _Look:
    image: np.ndarray
    cranium: np.ndarray
    affine: np.ndarray  # of the cranium's grid
    std2anat_xfm: np.ndarray
    residual_mm: float

    @property
    def pose(self) -> np.ndarray:
        return head_pose(self.std2anat_xfm)


def head_pose(std2anat_xfm: np.ndarray) -> np.ndarray:
    """Give the rigid placing of a centred grid that puts the head upright in its middle."""
    centre = from_matvec(np.eye(3), grids.BRAIN_CENTRE_MNI)
    return rigid_part(std2anat_xfm, grids.BRAIN_CENTRE_MNI) @ centre


def locate(scan: Volume, threads: int = 1) -> Location:
    """Align ``scan`` to the template, or raise :class:`DataError` if it shows no usable head."""
    coarse = scan.canonical().shrunk(grids.COARSE_MM)
    head = _normalised(coarse)
    start = from_matvec(np.eye(3), Volume(head.data > 0.4, head.affine).centre_of_mass())
    look = _settle(head, start, threads)
    if _angle(look.pose) > MAX_TILT_DEGREES or _fits_better_turned(head, look, threads):
        raise DataError(WRONG_ORIENTATION)
    _check_fit(look)
    extremes = apply_affine(look.std2anat_xfm, CRANIUM_EXTREMES_MNI)
    return Location(
        std2anat_xfm=look.std2anat_xfm,
        residual_mm=look.residual_mm,
        cranium_mm3=float(look.cranium.sum()) * grids.OUTPUT_GRID.voxel_mm3,
        stripped=_scalp_share(look) < STRIPPED_SCALP_SHARE,
        whole_cranium=bool(scan.grid.contains(extremes).all()),
        cranium=Volume(look.cranium, look.affine),
        noisy_air=_air_noise(scan, look) > NOISY_AIR_SHARE,
        emptied=_blank_share(coarse, look) > EMPTIED_SHARE,
        head_size=head_template().size_of(head, look.std2anat_xfm),
    )


def _normalised(head: Volume) -> Volume:
    low, high = np.percentile(head.data, [1, 99.9]).astype(np.float32)
    if not high > low:
        raise DataError('the image is blank')
    # Where a scan was z-scored within a mask, zero is its background and not its mean.
    data = np.where(head.data == 0, low, head.data)
    data = (np.clip(data, low, high) - low) / (high - low)
    data /= data[data > data.mean()].mean()
    return Volume(np.minimum(data, grids.INTENSITY_LIMIT), head.affine)


@cache
def _cell_centres() -> np.ndarray:
    return grids.OUTPUT_GRID.points()


def _settle(head: Volume, pose: np.ndarray, threads: int) -> _Look:
    look = _look(head, pose, threads)
    for _ in range(MAX_PASSES - 1):
        pose = look.pose
        look = _look(head, pose, threads)
        step = np.linalg.solve(pose, look.pose)
        if np.linalg.norm(step[:3, 3]) < SETTLED_MM and _angle(step) < SETTLED_DEGREES:
            break
    return look


def _fits_better_turned(head: Volume, look: _Look, threads: int) -> bool:
    """Try a doubtful head back to front, which the network can mistake for the right way."""
    if look.residual_mm < DOUBTFUL_RESIDUAL_MM:
        return False
    try:
        turned = _settle(head, look.pose @ np.diag([-1, -1, 1, 1]), threads)
    except DataError:
        return False
    return turned.residual_mm < look.residual_mm


def _look(head: Volume, pose: np.ndarray, threads: int) -> _Look:
    image = resample(head, grids.INPUT_GRID.moved(pose), zero_outside=True)
    output = run_network(DATA_DIR / 'locator.onnx', image, threads)
    cranium = expit(output[grids.CRANIUM])
    inside = cranium > 0.5
    if inside.sum() * grids.OUTPUT_GRID.voxel_mm3 < 1000 * MIN_CRANIUM_ML:
        raise DataError('no head was found in the image')
    if expit(output[grids.TURNED][inside]).mean() > 0.5:
        raise DataError(WRONG_ORIENTATION)
    anat = apply_affine(pose, _cell_centres()[inside])
    std = output[grids.COORDINATES][:, inside].T * grids.COORDINATE_UNIT_MM
    std = std + grids.BRAIN_CENTRE_MNI
    anat2std = fit_affine(anat, std)
    if np.linalg.det(anat2std) < 0.1:
        raise DataError('the image could not be aligned to the template')
    residual = np.linalg.norm(apply_affine(anat2std, anat) - std, axis=1).mean()
    return _Look(
        image, cranium, pose @ grids.OUTPUT_GRID.affine, np.linalg.inv(anat2std), float(residual)
    )


def _check_fit(look: _Look) -> None:
    scales = np.linalg.svd(look.std2anat_xfm[:3, :3], compute_uv=False)
    if look.residual_mm > MAX_RESIDUAL_MM:
        raise DataError('the image could not be aligned to the template')
    if scales.min() < SCALE_LIMITS[0] or scales.max() > SCALE_LIMITS[1]:
        raise DataError("the head's size is not human; check the voxel size in the header")


def _angle(rigid: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip((np.trace(rigid[:3, :3]) - 1) / 2, -1, 1))))


def _scalp_share(look: _Look) -> float:
    """Compare the brightness of the shell round the upper cranium with that inside it."""
    cells = Volume(look.image, grids.INPUT_GRID.affine).shrunk(10.0).data
    near = ndimage.binary_dilation(look.cranium > 0.5)
    shell = (look.cranium < 0.03) & near & (_cell_centres()[..., 2] > -20)
    inside = cells[look.cranium > 0.5]
    return float(np.percentile(cells[shell], 60) / inside.mean()) if shell.any() else 0.0


def _blank_share(coarse: Volume, look: _Look) -> float:
    """Give the share of the shell round the cranium where a whole block of voxels is blank."""
    shell = (smooth(look.cranium, 0.7) > 0.06) & (look.cranium < 0.5)
    points = apply_affine(look.pose, _cell_centres()[shell])
    values = coarse.nearest(points[coarse.grid.contains(points)].T)
    return float(np.isin(values, (0, coarse.data.min())).mean()) if values.size else 0.0


def _air_noise(scan: Volume, look: _Look) -> float:
    """Compare the spread of single voxels well above the head with the brain's brightness."""
    inside, points = look.cranium > 0.5, apply_affine(look.pose, _cell_centres())
    far = ~ndimage.binary_dilation(inside, iterations=4) & (_cell_centres()[..., 2] > 0)
    seen = scan.grid.contains(points)
    if not ((far & seen).any() and (inside & seen).any()):
        return 0.0
    voxels = apply_affine(np.linalg.inv(scan.affine), points).astype(int)
    air, brain = (scan.data[tuple(voxels[cells & seen].T)] for cells in (far, inside))
    darkest, low, high = np.percentile(air.astype(float), [1, 25, 75])
    return float((high - low) / (np.percentile(brain, 75) - darkest or 1))
