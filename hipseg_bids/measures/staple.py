"""Simultaneous truth and performance level estimation (Warfield, Zou and Wells 2004)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hipseg_bids.imaging.grids import Window
from hipseg_bids.imaging.patches import Patch, common_window

MAX_ITERATIONS = 2000
TOLERANCE = 1e-7
MAX_RATERS = 64  # a voxel's votes are the bits of one integer


@dataclass(frozen=True)
class Staple:
    """``probability`` covers the raters' masks; elsewhere in the region it is ``background``."""

    probability: Patch
    background: float
    sensitivity: np.ndarray
    specificity: np.ndarray
    iterations: int

    @property
    def converged(self) -> bool:
        return self.iterations < MAX_ITERATIONS

    def within(self, region: Window) -> np.ndarray:
        """Give the probability throughout ``region``."""
        return self.probability.within(region, fill=self.background)


def staple(masks: Sequence[Patch], region: Window) -> Staple:
    """Fuse binary ``masks`` over ``region``, which must contain them all.

    Voxels with the same votes have the same probability, so the iteration runs on the counts
    of vote patterns. The prior is the mean vote over the region, as in ITK.
    """
    if len(masks) > MAX_RATERS:
        raise ValueError(f'STAPLE takes at most {MAX_RATERS} raters')
    window = common_window(masks)
    bits = np.arange(len(masks), dtype=np.uint64)
    codes = np.zeros([part.stop - part.start for part in window], np.uint64)
    for bit, mask in zip(bits, masks, strict=True):
        codes |= mask.within(window).astype(np.uint64) << bit
    marked = codes > 0
    patterns, inverse, counts = np.unique(codes[marked], return_inverse=True, return_counts=True)
    unmarked = np.prod([part.stop - part.start for part in region]) - counts.sum()
    votes = (np.append(patterns, np.uint64(0))[:, None] >> bits & np.uint64(1)).astype(bool)

    truth, sensitivity, specificity, iterations = _iterate(votes, np.append(counts, unmarked))
    probability = np.full(codes.shape, truth[-1])
    probability[marked] = truth[inverse]
    return Staple(
        Patch(probability, window), float(truth[-1]), sensitivity, specificity, iterations
    )


def _iterate(
    votes: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    truth = votes.mean(axis=1)
    prior = np.average(truth, weights=counts)
    last = np.full((2, votes.shape[1]), np.inf)
    tiny = np.finfo(float).tiny
    for iteration in range(1, MAX_ITERATIONS + 1):  # noqa: B007
        inside, outside = counts * truth, counts * (1 - truth)
        sensitivity = (inside @ votes / (inside.sum() + tiny)).clip(0, 1)
        specificity = (outside @ ~votes / (outside.sum() + tiny)).clip(0, 1)
        yes = prior * np.where(votes, sensitivity, 1 - sensitivity).prod(axis=1)
        no = (1 - prior) * np.where(votes, 1 - specificity, specificity).prod(axis=1)
        truth = yes / (yes + no + tiny)
        performance = np.array([sensitivity, specificity])
        if np.abs(performance - last).max() < TOLERANCE:
            break
        last = performance
    return truth, sensitivity, specificity, iteration
