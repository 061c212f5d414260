"""Gaussian mixtures under nine covariance structures (Celeux and Govaert 1995), chosen by BIC.

A structure's letters say whether volume, shape and orientation are Equal in all clusters, Vary,
or are the Identity's.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

STRUCTURES = ('EII', 'VII', 'EEI', 'EVI', 'VVI', 'EEE', 'EEV', 'VEV', 'VVV')
MAX_CLUSTERS = 8  # three volumes can rise or fall in eight ways
MAX_STEPS, TOLERANCE = 500, 1e-5
SHAPE_STEPS, RANDOM_STARTS, LINKED_POINTS = 5, 1, 1000
MIN_VARIANCE_SHARE = 1e-6


@dataclass(frozen=True)
class Clusters:
    structure: str
    shares: np.ndarray
    means: np.ndarray
    variances: np.ndarray  # (cluster, axis)
    axes: np.ndarray  # (cluster, dimension, axis)

    def assign(self, points: np.ndarray) -> tuple[np.ndarray, float]:
        """Give the posteriors (cluster, n), and the log likelihood."""
        along = self.axes.swapaxes(1, 2) @ (points.T - self.means[..., None])
        distances = ((1 / self.variances)[:, None] @ along**2)[:, 0]
        constant = np.log(self.shares) - 0.5 * np.log(2 * np.pi * self.variances).sum(axis=1)
        logs = constant[:, None] - 0.5 * distances
        top = logs.max(axis=0)
        odds = np.exp(np.maximum(logs - top, -100))
        total = odds.sum(axis=0)
        return odds / total, float((top + np.log(total)).sum())

    def bic(self, points: np.ndarray) -> float:
        """Give BIC with mclust's sign, by which more is better."""
        count, size = self.means.shape
        copies = [{'I': 0, 'E': 1, 'V': count}[letter] for letter in self.structure]
        free = count * (size + 1) - 1 + np.dot(copies, (1, size - 1, size * (size - 1) // 2))
        return 2 * self.assign(points)[1] - free * np.log(len(points))


def fit_clusters(points: np.ndarray, posterior: np.ndarray, structure: str) -> Clusters | None:
    """Run EM from ``posterior``; there is no answer if a cluster collapses."""
    last, floor = -np.inf, MIN_VARIANCE_SHARE * points.var(axis=0).mean()
    for _ in range(MAX_STEPS):
        with np.errstate(divide='ignore', invalid='ignore'):
            clusters = _estimate(points, posterior, structure)
        if not (clusters.variances > floor).all():
            return None
        posterior, likelihood = clusters.assign(points)
        if abs(likelihood - last) < TOLERANCE * (1 + abs(likelihood)):
            break
        last = likelihood
    # With a shape of its own, a cluster of a few points can be made as thin as one likes.
    if 'V' in structure and posterior.sum(axis=1).min() < points.shape[1] + 0.5:
        return None
    return clusters


def _estimate(points: np.ndarray, posterior: np.ndarray, structure: str) -> Clusters:
    counts = posterior.sum(axis=1) + 1e-12
    means = posterior @ points / counts[:, None]
    centred = points.T - means[..., None]
    scatter = (centred * posterior[:, None]) @ centred.swapaxes(1, 2)
    if structure[2] == 'I':
        sums, axes = np.einsum('kaa->ka', scatter), np.eye(points.shape[1])[None]
    elif structure[2] == 'E':
        pooled, axes = np.linalg.eigh(scatter.sum(axis=0, keepdims=True))
        sums = pooled * counts[:, None] / counts.sum()
    else:
        sums, axes = np.linalg.eigh(scatter)
    return Clusters(
        structure, counts / counts.sum(), means, _scales(sums, counts, structure), axes
    )


def _scales(sums: np.ndarray, counts: np.ndarray, structure: str) -> np.ndarray:
    """Divide each cluster's sums of squares along its axes into a volume and a shape."""
    volumes = np.ones((len(sums), 1))
    for _ in range(SHAPE_STEPS if structure.startswith('VE') else 1):
        shapes = {'I': np.ones_like(sums), 'E': (sums / volumes).sum(axis=0), 'V': sums}
        shape = shapes[structure[1]]
        shape = shape / np.exp(np.log(shape).mean(axis=-1, keepdims=True))
        sizes = (sums / shape).mean(axis=1)
        own = sizes / counts if structure[0] == 'V' else sizes.sum() / counts.sum()
        volumes = np.ones_like(volumes) * np.reshape(own, (-1, 1))
    return volumes * shape


def search(points: np.ndarray, seed: int) -> dict[tuple[str, int], tuple[float, Clusters]]:
    """Give the best BIC and model found for each structure and number of clusters."""
    found: dict[tuple[str, int], tuple[float, Clusters]] = {}
    for start in _starts(points, np.random.default_rng(seed)):
        for structure in STRUCTURES:
            if clusters := fit_clusters(points, start, structure):
                key, bic = (structure, len(start)), clusters.bic(points)
                if key not in found or bic > found[key][0]:
                    found[key] = bic, clusters
    return found


def _starts(points: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Divide by Ward's tree, of the points as they are and whitened, and by random centres."""
    from scipy.cluster import hierarchy, vq  # it loads slowly

    left, _, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    some = random.permutation(len(points))[:LINKED_POINTS]
    trees = [(space, hierarchy.ward(space[some])) for space in (points, left)]
    yield np.ones((1, len(points)))
    for count in range(2, min(MAX_CLUSTERS, len(points) // (points.shape[1] + 1)) + 1):
        for space, tree in trees:
            labels = hierarchy.fcluster(tree, count, 'maxclust')
            centres = [space[some][labels == each].mean(axis=0) for each in np.unique(labels)]
            yield np.eye(len(centres))[vq.vq(space, np.array(centres))[0]].T
        for _ in range(RANDOM_STARTS):
            yield np.eye(count)[vq.vq(points, random.choice(points, count, replace=False))[0]].T
