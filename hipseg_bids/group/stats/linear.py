"""Linear models of one or several outcomes, by least squares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.significance import f_test, t_test

PERMUTATIONS = 5000
SINGULAR = 'the model is singular: a covariate repeats the group or another'
NO_RESIDUAL = 'the model is singular: the volumes leave no residual variance'


@dataclass(frozen=True)
class LinearFit:
    """A fitted model with ``p`` coefficients for each of ``k`` outcomes.

    Attributes
    ----------
    estimates : (p, k) array
    unscaled : (p, p) array
        The inverse of the design's cross products.
    errors : (k, k) array
        The residuals' sums of squares and cross products.
    df : int
        The residual degrees of freedom.
    """

    estimates: np.ndarray
    unscaled: np.ndarray
    errors: np.ndarray
    df: int

    @property
    def residual_sd(self) -> float:
        """Give the SD of the first outcome's residuals."""
        return float(np.sqrt(self.errors[0, 0] / self.df))

    def t_test(self, contrast: np.ndarray) -> dict[str, float]:
        """Test one weighted sum, of shape (p,), of the first outcome's coefficients."""
        se = self.residual_sd * float(np.sqrt(contrast @ self.unscaled @ contrast))
        return t_test(float(contrast @ self.estimates[:, 0]), se, self.df)

    def f_test(self, contrasts: np.ndarray) -> dict[str, float]:
        """Test several weighted sums, of shape (q, p), in all outcomes at once.

        The statistic is Pillai's trace as an F, which for one outcome is the usual F.
        """
        effects = contrasts @ self.estimates
        explained = effects.T @ np.linalg.solve(contrasts @ self.unscaled @ contrasts.T, effects)
        trace = float(np.trace(np.linalg.solve(explained + self.errors, explained)))
        q, k = effects.shape
        rank = min(q, k)
        df_num, df_den = q * k, rank * (self.df - k + rank)
        return f_test(trace / (rank - trace) * df_den / df_num, df_num, df_den)


def fit_linear(design: np.ndarray, outcomes: np.ndarray) -> LinearFit:
    """Fit ``outcomes``, of shape (n,) or (n, k), to a ``design`` of shape (n, p).

    Raises
    ------
    UndefinedError
        If there are too few rows, or the design or the residuals are singular.
    """
    outcomes = outcomes.reshape(len(design), -1)
    df = len(design) - design.shape[1]
    if df <= outcomes.shape[1]:
        raise UndefinedError(f'{len(design)} people are too few for this model')
    estimates, _, rank, _ = np.linalg.lstsq(design, outcomes, rcond=1e-10)
    if rank < design.shape[1]:
        raise UndefinedError(SINGULAR)
    residuals = outcomes - design @ estimates
    errors = residuals.T @ residuals
    if np.linalg.eigvalsh(errors)[0] <= 1e-18 * (outcomes**2).sum():
        raise UndefinedError(NO_RESIDUAL)
    return LinearFit(estimates, np.linalg.inv(design.T @ design), errors, df)


def permutation_p(
    design: np.ndarray, tested: np.ndarray, outcomes: np.ndarray, seed: int
) -> float:
    """Give the p value of Pillai's trace by shuffling, which does not assume normal errors.

    What the other columns leave of the tested ones is shuffled among the people: Smith's
    procedure in Winkler et al. (2014, NeuroImage 92:381).

    Parameters
    ----------
    design : (n, p) array
    tested : (p,) array of bool
        The design's columns whose effect is tested.
    outcomes : (n, k) array
    seed
        For the shuffles.
    """
    others = np.linalg.qr(design[:, ~tested])[0]
    x, y = (
        np.linalg.qr(each - others @ (others.T @ each))[0]
        for each in (design[:, tested], outcomes)
    )
    shuffled = x.T[:, shuffled_orders(len(design), seed)]
    explained, lost = ((shuffled @ basis).swapaxes(0, 1) for basis in (y, others))
    # A shuffle may fall in line with a covariate, which must not make this singular.
    remaining = (1 + 1e-9) * np.eye(x.shape[1]) - lost @ lost.swapaxes(1, 2)
    traces = (explained * np.linalg.solve(remaining, explained)).sum(axis=(1, 2))
    return float(np.mean(traces >= traces[0] - 1e-9))


@lru_cache(maxsize=1)
def shuffled_orders(size: int, seed: int) -> np.ndarray:
    """Give the order of ``size`` rows, and then random ones, shape (PERMUTATIONS, size)."""
    orders = np.tile(np.arange(size), (PERMUTATIONS, 1))
    orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
    return orders


def coded(column: pd.Series, *, centre: bool = True) -> np.ndarray:
    """Give a column's part of a design, which is empty if the column is constant.

    A factor gets an indicator for each level but the first. A number is put in SDs, which keeps
    the sums of squares well scaled.
    """
    if not is_numeric_dtype(column):
        places, levels = pd.factorize(column, sort=True)
        return np.eye(len(levels))[places, 1:]
    values = column.to_numpy(float)
    if not np.ptp(values):
        return np.zeros((len(values), 0))
    return ((values - centre * values.mean()) / values.std())[:, None]


def design_of(blocks: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Join an intercept and each term's columns.

    Returns
    -------
    array, dict
        The design, and for each term the rows of contrasts that pick its coefficients.
    """
    design = np.column_stack([np.ones(len(next(iter(blocks.values())))), *blocks.values()])
    ends = np.cumsum([1, *(block.shape[1] for block in blocks.values())])
    return design, dict(zip(blocks, np.split(np.eye(ends[-1]), ends)[1:-1], strict=True))
