"""Winograd's minimal filtering along one axis (Lavin and Gray 2016, CVPR).

A filter of three taps gives m outputs from m + 2 products, where the plain sum takes 3 m.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

# Small numbers and their reciprocals round least. The last point, at infinity, is implied.
POINTS = (1, -1, 0, 2, -0.5, -2, 0.5)
LARGEST_TILE = len(POINTS) - 1


@dataclass(frozen=True)
class Tiling:
    """The matrices that filter a row of values in t tiles, with n products for each.

    Attributes
    ----------
    inputs
        From the row, with one more value at each end, to the first factors; shape (t n, size + 2).
    taps
        From the filter to the second factors, which all tiles share; shape (n, 3).
    outputs
        From the products to the filtered row; shape (size, t n). What is added to a tile's first
        product is added to each of its outputs.
    """

    inputs: np.ndarray
    taps: np.ndarray
    outputs: np.ndarray


def tile_size(size: int) -> int:
    """Divide ``size`` outputs into equal tiles, which are as large as rounding errors allow."""
    return max(each for each in range(1, LARGEST_TILE + 1) if size % each == 0)


def tiling(size: int) -> Tiling:
    """Give the matrices for a row of ``size`` outputs."""
    tile = tile_size(size)
    products, tiles = tile + 2, size // tile
    interpolation = np.linalg.inv(_evaluation(products, products)).T
    inputs = [interpolation @ np.eye(products, size + 2, at) for at in range(0, size, tile)]
    outputs = block_diag(*[_evaluation(products, tile).T] * tiles)
    return Tiling(np.vstack(inputs), _evaluation(products, 3), outputs)


def _evaluation(points: int, terms: int) -> np.ndarray:
    """Give the matrix that evaluates a polynomial of so many ``terms`` at so many ``points``."""
    return np.vstack([np.vander(POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])
