"""The priors laid over a scan: an affine, then a smooth deformation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hipseg_bids.extras.tissue.fields import SmoothField
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.priors import BRAIN, Priors

SAMPLE_MM = 3.0
DETAIL_MM, STIFFNESS = 10.0, 1000.0
USUAL_LOG_WEIGHT = 0.3  # how far an adult's class weights lie from typical ones


class Placing:
    """Fitted on a lattice of every few voxels of ``grid``, in and around the cranium."""

    def __init__(
        self, priors: Priors, grid: Grid, anat2std_xfm: np.ndarray, weights: Sequence[float] = (1,)
    ) -> None:
        self.weights = np.array(weights, np.float32)[:, None]  # of the classes
        self._first_weights = self.weights.copy()
        self.priors, self.grid = priors, grid.moved(anat2std_xfm)
        self.steps = np.maximum(np.round(SAMPLE_MM / grid.spacing), 1).astype(int)
        self.spacing = self.steps * grid.spacing
        shape = tuple(-(-size // step) for size, step in zip(grid.shape, self.steps, strict=True))
        lattice = Grid(shape, self.grid.affine @ np.diag([*self.steps, 1]))
        self.mask = priors.surroundings.sample(lattice, order=0)
        self._points = lattice.points()[self.mask].T.astype(np.float32)
        self._shifts = SmoothField(self.mask, self.spacing, 3, DETAIL_MM, STIFFNESS)
        self._look()

    def samples(self, image: np.ndarray) -> np.ndarray:
        """Take the samples from the last three axes of ``image``."""
        x, y, z = self.steps
        return np.ascontiguousarray(image[..., ::x, ::y, ::z][..., self.mask])

    def _look(self) -> None:
        found = self.priors.at(self._points + self._shifts.at_samples(), slopes=True)
        found = np.ascontiguousarray(found.swapaxes(1, 2))
        self.expected, self._slopes = normalised(np.exp(found[0]) * self.weights), found[1:]

    def reweigh(self, posterior: np.ndarray, stiffness: float) -> None:
        """Bring the brain tissues' expected amounts towards those of ``posterior`` (class, n).

        Only their shares of the cranium change. Its size is left to the deformation. The
        weights are drawn back to their first values by ``stiffness`` times their log ratio. That
        pull fades with distance, so that it does not hold back an unusual head, such as a child's.
        """
        found, expected = posterior[BRAIN], self.expected[BRAIN]
        amounts = found.sum(axis=1) + 1
        ratios = amounts / (expected @ (found.sum(axis=0) / expected.sum(axis=0)) + 1)
        strayed = np.log(self.weights / self._first_weights)[BRAIN, 0]
        fading = np.exp(-strayed @ strayed / USUAL_LOG_WEIGHT**2)
        ratios *= np.exp(-stiffness * fading * strayed)
        factors = ratios[:, None] / np.exp(np.average(np.log(ratios), weights=amounts))
        self.weights[BRAIN] *= factors
        self.expected[BRAIN] *= factors
        normalised(self.expected)

    def deform(self, posterior: np.ndarray) -> None:
        slope = np.einsum('akn,kn->an', self._slopes, posterior - self.expected)
        self._shifts.improve(slope, lambda change: slope * np.einsum('an,an->n', slope, change))
        self._look()

    def on_lattice(self, indices: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [index / step for index, step in zip(indices, self.steps, strict=True)]

    def positions(self, indices: Sequence[np.ndarray]) -> np.ndarray:
        """Give the place in the priors of a block of voxels, shape (3, x, y, z)."""
        affine = self.grid.affine[:3, :, None, None, None].astype(np.float32)
        positions = self._shifts.between(self.on_lattice(indices)) + affine[:, 3]
        for axis, index in enumerate(np.ix_(*indices)):
            positions += affine[:, axis] * index.astype(np.float32)
        return positions

    def expected_at(self, positions: np.ndarray) -> np.ndarray:
        return normalised(np.exp(self.priors.at(positions)[0].T, order='C') * self.weights)


def normalised(odds: np.ndarray) -> np.ndarray:
    odds /= odds.sum(axis=0)
    return odds
