"""Classical multidimensional scaling (Torgerson 1952) in two dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial import Delaunay, QhullError


@dataclass(frozen=True)
class Map:
    points: pd.DataFrame  # x and y, by name
    pairs: pd.DataFrame
    stress: float


def classical_scaling(distances: pd.DataFrame, centre: str) -> Map:
    """Lay out a symmetric table of distances, with ``centre`` at the origin."""
    names, given = list(distances.index), distances.to_numpy(float)
    centring = np.eye(len(names)) - 1 / len(names)
    values, vectors = np.linalg.eigh(-centring @ given**2 @ centring / 2)
    values[values < 1e-12 * values[-1]] = 0  # rounding must not give a line a second dimension
    points = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1])
    points -= points[names.index(centre)]
    points *= np.where(points.sum(axis=0) < 0, -1, 1)  # an eigenvector's sign is arbitrary
    edges = _neighbours(points)
    pairs = pd.DataFrame(
        {
            'method': names[i],
            'other': names[j],
            'distance': given[i, j],
            'mapped': np.linalg.norm(points[i] - points[j]),
            'delaunay_edge': int((i, j) in edges),
        }
        for i, j in combinations(range(len(names)), 2)
    )
    pairs['residual'] = pairs['distance'] - pairs['mapped']
    stress = float(np.sqrt((pairs['residual'] ** 2).sum() / (pairs['distance'] ** 2).sum()))
    return Map(pd.DataFrame(points, names, ['x', 'y']), pairs, stress)


def _neighbours(points: np.ndarray) -> set[tuple[int, ...]]:
    try:
        cells = Delaunay(points).simplices
    except QhullError:  # the points lie on a line
        order = points[:, 0].argsort()
        cells = np.column_stack([order[:-1], order[1:]])
    return {pair for cell in cells.tolist() for pair in combinations(sorted(cell), 2)}
