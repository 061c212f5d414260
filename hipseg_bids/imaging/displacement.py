"""Telling a mask that lies in the wrong place from one that is merely poor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec
from scipy import fft, ndimage

from hipseg_bids.imaging.grids import Grid, Volume

REACH_MM = 16
# Good methods differ by up to 1 mm in where they put a hippocampus, so a shift of 4 mm can measure
# less. One side alone is weaker evidence than two that move together.
MIN_SHARED_SHIFT_MM, MIN_SIDE_SHIFT_MM = 3.0, 3.4
MIN_DICE_GAIN = 0.07  # a shift of 4 mm along the hippocampus costs little more than this
MIN_DICE = 0.5  # below this, the shapes differ too much to say where one belongs


@dataclass(frozen=True)
class Displacement:
    """The translation that would fit a mask best, and its Dice before and after."""

    sides: tuple[str, ...]
    distance_mm: float
    dice: float
    shifted_dice: float


def find_displacement(
    masks: Mapping[str, Volume], expected: Mapping[str, Volume]
) -> Displacement | None:
    """Find a translation of about 4 mm or more that would make masks fit far better.

    A mask that is too large, too small, ragged or incomplete gains little from any translation.

    Parameters
    ----------
    masks, expected
        Boolean masks by side, on any grids in one world space. Only sides in both are compared.

    Returns
    -------
    Displacement or None
        That of all sides together, or else of one side, or None if the masks are in place.
    """
    scores = {
        side: _dice_by_shift(mask, expected[side])
        for side, mask in masks.items()
        if side in expected
    }
    groups = [(side,) for side in scores]
    for sides in [tuple(scores), *groups] if len(groups) > 1 else groups:
        found = _best_shift(sides, np.mean([scores[side] for side in sides], axis=0))
        least_mm = MIN_SHARED_SHIFT_MM if len(sides) > 1 else MIN_SIDE_SHIFT_MM
        far_better = found.shifted_dice >= max(MIN_DICE, found.dice + MIN_DICE_GAIN)
        if far_better and found.distance_mm >= least_mm:
            return found
    return None


def _dice_by_shift(mask: Volume, expected: Volume) -> np.ndarray:
    """Give the Dice at every shift in steps of 1 mm, with no shift in the middle of the array."""
    corners = np.vstack([mask.grid.corners(), expected.grid.corners()])
    shape = np.ceil(np.ptp(corners, axis=0)).astype(int) + 1
    grid = Grid(tuple(shape), from_matvec(np.eye(3), corners.min(axis=0)))
    one, other = (Volume(it.data.astype('u1'), it.affine).sample(grid) for it in (mask, expected))
    padded = [fft.next_fast_len(int(size) + REACH_MM, real=True) for size in shape]
    overlaps = fft.irfftn(fft.rfftn(one, padded) * fft.rfftn(other, padded).conj(), padded)
    steps = np.arange(-REACH_MM, REACH_MM + 1)
    return 2 * overlaps[np.ix_(steps, steps, steps)] / (one.sum() + other.sum())


def _best_shift(sides: tuple[str, ...], scores: np.ndarray) -> Displacement:
    best = float(scores.max())
    # The middle of the peak is finer than the steps, and is defined even where the peak is flat.
    peak = ndimage.center_of_mass((scores - 0.9 * best).clip(1e-12))
    distance_mm = float(np.linalg.norm(np.subtract(peak, REACH_MM)))
    return Displacement(sides, distance_mm, float(scores[(REACH_MM,) * 3]), best)
