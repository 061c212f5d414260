"""Least squares for many points and few terms."""

from __future__ import annotations

import numpy as np


def weighted_fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit ``values`` (n) by the columns of ``design`` (n, terms), best in Fortran's order.

    The normal equations are several times as fast as a decomposition of the whole design.
    """
    roots = np.sqrt(weights, dtype=float)
    scaled = design.T * roots
    return np.linalg.lstsq(scaled @ scaled.T, scaled @ (values * roots), rcond=None)[0]
