"""One model of a head's intensities, bias and shape, whose parts are fitted in turn."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hipseg_bids.extras.tissue.cleaning import remove_strays
from hipseg_bids.extras.tissue.deformation import Placing, normalised
from hipseg_bids.extras.tissue.fields import SmoothField
from hipseg_bids.extras.tissue.mixture import Mixture
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.priors import BRAIN, CLASSES, CSF, Priors

OUTER_GAUSSIANS = (3, 4, 2)  # for bone, soft tissue and air
OUTER_WEIGHTS = (1.75, 1.75, 0.8)  # of their priors; these end the cranium where SPM12 ends it
TYPICAL_WEIGHTS = (1.1, 0.85, 0.85)  # of the priors of GM, WM and CSF
# Fitted freely, those weights follow noise and pose. This draws them about halfway back.
WEIGHT_STIFFNESS = 0.2
# A brain tissue's Gaussians start almost alike, as SPM12's do, and part only if the image asks for
# it. Started far apart, one of them settles on a neighbouring tissue.
SPREADS = (0.12, 0.06, 0.003, 1.0, 1.0, 1.0)
BIAS_DETAIL_MM, BIAS_STIFFNESS = 30.0, 3e5
SINGLE_ROUNDS, SINGLE_STEPS = 4, 6  # with one Gaussian a class
ROUNDS, STEPS = 12, 12
SLAB_VOXELS = 200_000
MIN_BRAIN_PRIOR = 0.01
RARE = 1e-3  # the odds that stripping erased brain


@dataclass(frozen=True)
class Channels:
    """``data`` (channel, x, y, z) has white matter near 1; ``blank`` voxels were erased."""

    data: np.ndarray
    blank: np.ndarray
    affine: np.ndarray
    stripped: bool

    @property
    def grid(self) -> Grid:
        return Grid(self.blank.shape, self.affine)


class UnifiedModel:
    """A model that fits itself to ``channels``.

    Parameters
    ----------
    channels, priors
        The scan, and where each class is expected in the template.
    anat2std_xfm
        The affine from the scan to the template, from which the deformation starts.
    gaussians
        The number of Gaussians for each brain tissue.
    free_weights
        Whether to fit the brain tissues' weights without regard to a typical head's, which are
        not known for priors that are still being made. A stripped scan's are never fitted.
    """

    def __init__(
        self,
        channels: Channels,
        priors: Priors,
        anat2std_xfm: np.ndarray,
        gaussians: int,
        *,
        free_weights: bool = False,
    ) -> None:
        self.channels = channels
        self._stiffness = 0.0 if free_weights else WEIGHT_STIFFNESS
        weights = ((1.0, 1.0, 1.0) if free_weights else TYPICAL_WEIGHTS) + OUTER_WEIGHTS
        self.placing = placing = Placing(priors, channels.grid, anat2std_xfm, weights)
        self._raw = self._values = placing.samples(channels.data)
        self._seen = ~placing.samples(channels.blank)
        self.log_gain = SmoothField(
            placing.mask, placing.spacing, len(self._raw), BIAS_DETAIL_MM, BIAS_STIFFNESS
        )
        # Whatever stripping left is brain or fluid, so no other class may claim it.
        classes = np.array(CLASSES[BRAIN] if channels.stripped else CLASSES)
        self.mixture = Mixture.fitted(self._raw, placing.expected[classes] * self._seen, classes)
        for _ in range(SINGLE_ROUNDS):
            self._improve(SINGLE_STEPS)
        self.mixture = self.mixture.split((gaussians,) * 3 + OUTER_GAUSSIANS, SPREADS)
        for _ in range(ROUNDS):
            self._improve(STEPS)

    def _posterior(self, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return normalised(self.mixture.densities(values) * expected[self.mixture.classes])

    def _improve(self, steps: int) -> None:
        """Take ``steps`` for the mixture and class weights, then one for the bias and shape."""
        placing = self.placing
        for _ in range(steps):
            weights = self._posterior(self._values, placing.expected) * self._seen
            self.mixture = Mixture.fitted(self._values, weights, self.mixture.classes)
            if not self.channels.stripped:
                placing.reweigh(self.mixture.by_class(weights, 3), self._stiffness)
        slope, curvature = self.mixture.gain_derivatives(self._values, weights)
        posterior = self.mixture.by_class(weights, len(CLASSES))
        posterior[:, ~self._seen] = self._when_blank(placing.expected[:, ~self._seen])
        self.log_gain.improve(slope, lambda change: curvature * change)
        self._values = self._raw * np.exp(self.log_gain.at_samples())
        placing.deform(posterior)

    def _when_blank(self, expected: np.ndarray) -> np.ndarray:
        """Stripping removes anything but brain; defacing says nothing of what was there."""
        if self.channels.stripped:
            expected[:CSF] *= RARE
        return normalised(expected)

    def classify(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the brain tissues' probabilities at every voxel, and where they were possible."""
        shape, placing = self.channels.blank.shape, self.placing
        maps, possible = np.zeros((3, *shape), np.float32), np.zeros(shape, bool)
        thickness = max(SLAB_VOXELS // (shape[1] * shape[2]), 1)
        for start in range(0, shape[0], thickness):
            slab = slice(start, start + thickness)
            indices = [np.arange(shape[0])[slab], *map(np.arange, shape[1:])]
            positions = placing.positions(indices)
            possible[slab] = placing.priors.intracranial.nearest(positions) > MIN_BRAIN_PRIOR
            inside = possible[slab] & ~self.channels.blank[slab]
            gain = np.exp(self.log_gain.between(placing.on_lattice(indices))[:, inside])
            values = np.ascontiguousarray(self.channels.data[:, slab][:, inside] * gain)
            weights = self._posterior(values, placing.expected_at(positions[:, inside]))
            maps[:, slab][:, inside] = self.mixture.by_class(weights, 3)
        remove_strays(maps, self.channels.grid.spacing)
        return maps, possible
