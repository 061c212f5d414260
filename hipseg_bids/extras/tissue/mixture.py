"""Gaussians with full covariance, several to a tissue class. Arrays end in the samples' axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_VARIANCE = 0.01**2  # where white matter is about 1; a constant region must not own a Gaussian
FLOOR = -40.0  # of a log density, which keeps out slow denormal numbers and far outliers


@dataclass(frozen=True)
class Mixture:
    classes: np.ndarray  # of each Gaussian
    shares: np.ndarray  # within its class
    means: np.ndarray  # (Gaussian, channel)
    covariances: np.ndarray

    @classmethod
    def fitted(cls, values: np.ndarray, weights: np.ndarray, classes: np.ndarray) -> Mixture:
        """Estimate from ``values`` (channel, n), and each Gaussian's ``weights`` for them."""
        channels = len(values)
        sums = (weights @ _powers(values).T).astype(float)
        counts = sums[:, 0] + 1e-3
        means = sums[:, 1 : 1 + channels] / counts[:, None]
        squares = sums[:, 1 + channels :].reshape(-1, channels, channels) / counts[:, None, None]
        spread = squares - means[:, :, None] * means[:, None] + MIN_VARIANCE * np.eye(channels)
        return cls(classes, counts / np.bincount(classes, counts)[classes], means, spread)

    def split(self, counts: Sequence[int], spreads: Sequence[float]) -> Mixture:
        """Turn one Gaussian a class into ``counts``, along its widest direction.

        Two Gaussians start their class's ``spreads`` apart, in standard deviations.
        """
        repeats = np.array(counts)[self.classes]
        parents = np.repeat(np.arange(len(repeats)), repeats)
        variances, directions = np.linalg.eigh(self.covariances[parents])
        widest = directions[..., -1] * np.sqrt(variances[:, -1:])
        places = np.concatenate([(2 * np.arange(n) + 1 - n) / n for n in repeats])
        places *= np.array(spreads)[self.classes[parents]]
        means = self.means[parents] + places[:, None] * widest
        shares = 1 / repeats[parents]
        return Mixture(self.classes[parents], shares, means, self.covariances[parents])

    def densities(self, values: np.ndarray) -> np.ndarray:
        """Give each Gaussian's density times its share, shape (Gaussian, n)."""
        precisions, pulls = self._natural()
        constant = np.log(self.shares) + 0.5 * (
            np.linalg.slogdet(precisions)[1] - (pulls * self.means).sum(axis=1)
        )
        factors = np.column_stack([constant, pulls, -0.5 * precisions.reshape(len(pulls), -1)])
        logs = factors.astype(np.float32) @ _powers(values)
        return np.exp(np.maximum(logs, FLOOR, out=logs), out=logs)

    def by_class(self, values: np.ndarray, count: int) -> np.ndarray:
        return np.equal.outer(np.arange(count), self.classes).astype(np.float32) @ values

    def class_means(self) -> np.ndarray:
        return self.by_class(self.shares[:, None] * self.means, self.classes.max() + 1)

    def gain_derivatives(
        self, values: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the log likelihood's slope and curvature by each channel's log gain."""
        precisions, pulls = (each.astype(np.float32) for each in self._natural())
        precision, total = np.tensordot(precisions, weights, (0, 0)), weights.sum(axis=0)
        residual = (precision * values).sum(axis=1) - pulls.T @ weights
        own = np.einsum('ccn->cn', precision)
        # The total is the Jacobian: without it, shrinking the image would always pay.
        return total - values * residual, total + values**2 * own

    def _natural(self) -> tuple[np.ndarray, np.ndarray]:
        precisions = np.linalg.inv(self.covariances)
        return precisions, np.einsum('kab,kb->ka', precisions, self.means)


def _powers(values: np.ndarray) -> np.ndarray:
    products = (values[:, None] * values).reshape(len(values) ** 2, -1)
    return np.concatenate([np.ones_like(values[:1]), values, products])
