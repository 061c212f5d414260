"""Scoring people against a regression on controls, and each control against the others."""

from __future__ import annotations

import numpy as np
from scipy import special


def predictive_z(
    design: np.ndarray, values: np.ndarray, left_out: np.ndarray, prior_df: float = 0
) -> np.ndarray:
    """Give the normal scores of values under the prediction interval of a linear model.

    This is the t test of one case by Crawford and Garthwaite, so few controls widen the interval.

    Parameters
    ----------
    design, values
        Those of n scans, with shapes (n, terms) and (n,).
    left_out
        For each scan, the index of its own person's scan among the controls, which is left out
        when it is scored, or -1. The controls are the scans that name themselves.
    prior_df
        The weight, in degrees of freedom, of a prior belief that the residual SD is 1.

    Returns
    -------
    ndarray
        Shape (n,). It is NaN where the other controls do not determine the prediction.
    """
    is_control, own = left_out == np.arange(len(values)), left_out >= 0
    controls = design[is_control]
    inverse = np.linalg.pinv(controls.T @ controls, hermitian=True)
    residuals = values - design @ inverse @ controls.T @ values[is_control]
    leverages = np.sum(design @ inverse * design, axis=1)
    # Sherman and Morrison's formula takes one control out of the fit.
    shared = np.sum(design @ inverse * design[left_out], axis=1) * own
    rest, error = 1 - leverages[left_out] * own, residuals[left_out] * own
    rest = np.where(rest > 1e-8, rest, np.nan)
    df = len(controls) - np.linalg.matrix_rank(controls) - own + prior_df
    squares = np.sum(residuals[is_control] ** 2) - error**2 / rest + prior_df
    variances = (
        np.where(squares > 1e-12, squares, np.nan) / df * (1 + leverages + shared**2 / rest)
    )
    t = (residuals + shared * error / rest) / np.sqrt(variances)
    return -np.sign(t) * special.ndtri(special.stdtr(df, -np.abs(t)))
