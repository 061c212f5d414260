"""Aligning two scans of one head in the space halfway between them.

Every step moves both scans by half, in opposite directions. Swapping the scans therefore gives
exactly the opposite result.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import interpolate, moving_mean, resample, resize, smooth
from hipseg_bids.imaging.locating import Location, head_pose
from hipseg_bids.imaging.registration import local_z_scores
from hipseg_bids.imaging.regression import weighted_fit

HEAD_GRID = Grid.centred((92, 112, 88), 2.0)  # about the middle of the brain, upright
COARSE_GRID = Grid.centred((46, 56, 44), 4.0)
NEIGHBOURHOOD_VOXELS = 9
POINTS = 16_000
RIGID, SCALED = 6, 9  # the numbers of parameters
SKULL_MM = (3.0, 13.0)  # outside the cranium: beyond the brain's reach, and short of loose scalp
BLOCK_MM, MIN_BLOCK_POINTS = 30.0, 25
MIN_LIKENESS = 0.8  # two people reach about 0.65, and two scans of one head 0.95


@dataclass(frozen=True)
class Alignment:
    """Two scans' places in their halfway space.

    Attributes
    ----------
    poses
        For each scan, the affine from the halfway space to its world: rigid, but for ``scale``.
    std2halfway_xfm
        The affine from the template to that space.
    likeness
        How well the brains' fine detail correlates in the better part of the brain.
    scale
        The second scan's size over the first's, as a ratio of volumes, judged by the skull. It is
        None unless both scans show one.
    contrast
        The contrast between the tissues of the second scan's brain, over that of the first's.
    """

    poses: tuple[np.ndarray, np.ndarray]
    std2halfway_xfm: np.ndarray
    likeness: float
    scale: float | None
    contrast: float


@dataclass(frozen=True)
class Match:
    """How one scan lies on another.

    Attributes
    ----------
    xfm
        The rigid affine from the first scan's world to the second's.
    likeness
        As in :class:`Alignment`, but negative if the contrasts are opposite.
    """

    xfm: np.ndarray
    likeness: float


def align_halfway(scans: tuple[Volume, Volume], places: tuple[Location, Location]) -> Alignment:
    """Align two scans rigidly by their brains, starting from where each head was located.

    Raises
    ------
    DataError
        If they have too little of the brain in common.
    """
    pair = _Pair(scans, places)
    half, likeness = pair.align_brains()
    scale = None
    if not any(place.stripped for place in places):
        skull = _points_in(_skull(pair.cranium) & pair.seen)
        if len(skull) > POINTS / 4:
            scale = float(np.linalg.det(_fit(pair.fine, skull, half, SCALED)) ** 2)
    poses = pair.poses(half @ np.diag([*[(scale or 1) ** (1 / 6)] * 3, 1]))
    to_halfway = np.linalg.solve(poses, [place.std2anat_xfm for place in places]).mean(axis=0)
    first, second = (head.contrast(pair.brain) for head in pair.heads)
    return Alignment(poses, to_halfway, likeness, scale, second / first)


def register_heads(scans: tuple[Volume, Volume], places: tuple[Location, Location]) -> Match:
    """Find the rigid motion between two scans of one head, of the same or the opposite contrast.

    It starts from where each head was located, so the headers need not agree at all.

    Raises
    ------
    DataError
        If they have too little of the brain in common.
    """
    pair = _Pair(scans, places)
    first, second = (head.coarse.at(pair.brain, np.eye(4)) for head in pair.heads)
    if opposite := np.cov(first, second)[0, 1] < 0:
        pair.heads[1].invert()
    half, likeness = pair.align_brains()
    start, end = pair.poses(half)
    return Match(end @ np.linalg.inv(start), -likeness if opposite else likeness)


class _Pair:
    """Two heads, each upright as it was located, and points in the brain that both show."""

    def __init__(self, scans: tuple[Volume, Volume], places: tuple[Location, Location]) -> None:
        self.heads = first, second = [_Head(*each) for each in zip(scans, places, strict=True)]
        self.fine = [first.fine, second.fine]
        self.cranium = (first.cranium + second.cranium) / 2
        self.seen = ndimage.binary_erosion(first.covered & second.covered)
        inside = ndimage.binary_erosion(self.cranium > 0.5, iterations=2)
        self.brain = _points_in(inside & self.seen)
        if len(self.brain) < POINTS / 10:
            raise DataError('the scans have too little of the brain in common')

    def align_brains(self) -> tuple[np.ndarray, float]:
        """Give half of the rigid motion from the first brain to the second, and their likeness."""
        half = _fit([head.coarse for head in self.heads], self.brain[::3], np.eye(4), RIGID)
        half = _fit(self.fine, self.brain, half, RIGID)
        # Letting the size go free keeps a brain that has shrunk like itself.
        scaled = _fit(self.fine, self.brain[::2], half, SCALED)
        return half, _likeness(self.fine, self.brain, scaled)

    def poses(self, half: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the affines from the halfway space to each scan's world."""
        return self.heads[0].pose @ np.linalg.inv(half), self.heads[1].pose @ half


class _Head:
    """A scan's detail on ``HEAD_GRID`` and ``COARSE_GRID``."""

    def __init__(self, scan: Volume, place: Location) -> None:
        self.pose = pose = head_pose(place.std2anat_xfm)
        image = resample(scan.shrunk(2.0), HEAD_GRID.moved(pose))
        low, high = np.percentile(image[::3, ::3, ::3], [0.1, 99.9]).astype(np.float32)
        image = (image.clip(low, high) - low) / ((high - low) or 1)
        self.fine = _Detail(image, HEAD_GRID)
        self._blocks = resize(image, COARSE_GRID.shape)
        self.coarse = _Detail(self._blocks, COARSE_GRID)
        self.cranium = resample(place.cranium, COARSE_GRID.moved(pose), zero_outside=True)
        self.covered = scan.grid.covers(COARSE_GRID.moved(pose))

    def invert(self) -> None:
        """Turn dark detail bright, so that it can be matched with the opposite contrast."""
        for detail in self.fine, self.coarse:
            detail.data *= -1

    def contrast(self, points: np.ndarray) -> float:
        """Give the log of white matter's brightness over grey's, with bias taken out."""
        relative = Volume(self._blocks / (moving_mean(self._blocks, 5) + 1e-6), COARSE_GRID.affine)
        grey, white = np.percentile(relative.nearest(points.T), [35, 80])
        return float(np.log((white + 2e-6) / (grey + 1e-6)))


class _Detail:
    """An image without what varies slowly, such as bias."""

    def __init__(self, image: np.ndarray, grid: Grid) -> None:
        detail = local_z_scores(
            smooth(image, 0.6), lambda values: moving_mean(values, NEIGHBOURHOOD_VOXELS)
        )
        self.data, self._to_voxels = detail, np.linalg.inv(grid.affine)
        self._step_mm = float(grid.spacing[0]) / 2

    def at(self, points: np.ndarray, xfm: np.ndarray) -> np.ndarray:
        """Give the values where ``xfm`` sends ``points`` (..., 3)."""
        indices = apply_affine((self._to_voxels @ xfm).astype(np.float32), points)
        return interpolate(self.data, np.moveaxis(indices, -1, 0))

    def slopes(self, points: np.ndarray, xfm: np.ndarray) -> np.ndarray:
        """Give the slopes by millimetres there, shape (n, 3)."""
        steps = self._step_mm * np.array([np.eye(3), -np.eye(3)], np.float32)
        ahead, behind = self.at(points[:, None] + steps[:, None], xfm)
        return (ahead - behind) / (2 * self._step_mm)


def _fit(images: list[_Detail], points: np.ndarray, half: np.ndarray, count: int) -> np.ndarray:
    """Refine ``half``, which moves the second image, as its inverse moves the first."""
    generators = _generators()[:count]
    first, second = images
    for iteration in range(20):
        back = np.linalg.inv(half)
        if iteration % 4 == 0:  # the slopes change little from one step to the next
            slopes = (first.slopes(points, back) + second.slopes(points, half)) / 2
            moments = slopes[:, :, None] * np.c_[points, np.ones(len(points), 'f4')][:, None]
            design = moments.reshape(-1, 12) @ generators[:, :3].reshape(count, 12).T
        residuals = first.at(points, back) - second.at(points, half)
        # Cauchy's weights let a lesion, or a face that was removed, count for little.
        weights = 1 / (1 + (residuals / (2 * np.median(np.abs(residuals)) + 1e-6)) ** 2)
        step = weighted_fit(design, residuals, weights)
        motion = np.tensordot(step, generators, 1)
        quarter = _exponential(motion / 4)
        half = quarter @ half @ quarter
        if np.abs(motion[:3] @ [60, 60, 60, 1]).max() < 0.004:
            break
    return half


@cache
def _generators() -> np.ndarray:
    """Give three translations, three rotations and three scalings, shape (9, 4, 4)."""
    generators = np.zeros((SCALED, 4, 4))
    for axis in range(3):
        one, other = (axis + 1) % 3, (axis + 2) % 3
        generators[axis, axis, 3] = 1
        generators[3 + axis, [one, other], [other, one]] = -0.02, 0.02
        generators[6 + axis, axis, axis] = 0.02
    return generators


def _exponential(motion: np.ndarray) -> np.ndarray:
    """Turn a small motion into an affine by Cayley's formula, which is exactly reversible."""
    return np.linalg.solve(np.eye(4) - motion / 2, np.eye(4) + motion / 2)


def _points_in(mask: np.ndarray) -> np.ndarray:
    """Spread up to ``POINTS`` points through a mask on ``COARSE_GRID``, off any grid."""
    random, cells = np.random.default_rng(0), np.argwhere(mask)
    cells = cells[random.integers(0, len(cells) or 1, min(POINTS, 2 * len(cells)))]
    jitter = random.uniform(-0.5, 0.5, cells.shape)
    return apply_affine(COARSE_GRID.affine, cells + jitter).astype(np.float32)


def _skull(cranium: np.ndarray) -> np.ndarray:
    """Mark the vault and the back of the skull, which neither move nor get defaced."""
    distance = ndimage.distance_transform_edt(cranium < 0.5, COARSE_GRID.spacing)
    _, forward, upward = np.moveaxis(COARSE_GRID.points(), -1, 0)
    return (distance > SKULL_MM[0]) & (distance < SKULL_MM[1]) & (upward > 0.4 * forward - 22)


def _likeness(images: list[_Detail], points: np.ndarray, half: np.ndarray) -> float:
    """Correlate the images by block, and give the upper tercile, which strokes spare."""
    first, second = images[0].at(points, np.linalg.inv(half)), images[1].at(points, half)
    blocks = np.floor(points / BLOCK_MM).astype(int) % 16 @ [256, 16, 1]
    counts = np.bincount(blocks)
    a, b, aa, bb, ab = (
        (np.bincount(blocks, each) / counts.clip(1))[counts >= MIN_BLOCK_POINTS]
        for each in (first, second, first**2, second**2, first * second)
    )
    correlations = (ab - a * b) / np.sqrt((aa - a**2) * (bb - b**2) + 1e-9)
    return float(np.quantile(correlations, 2 / 3)) if correlations.size else 0.0
