"""A linear model with one random intercept, by REML, with Satterthwaite's degrees of freedom.

Clusters of one size share a covariance, so the likelihood needs only one matrix of sums of
squares for each size, and costs the same for any number of people.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, stats

from hipseg_bids.errors import UndefinedError

STEP = 1e-3
LARGEST_RATIO = 1e4  # of the intercepts' SD to the residuals'


class _Sums:
    def __init__(self, design: np.ndarray, outcome: np.ndarray, clusters: np.ndarray) -> None:
        columns = np.column_stack([design, outcome])
        _, index, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        totals = sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index))))) @ columns
        self.sizes, self.counts = np.unique(sizes, return_counts=True)
        self.between = np.array(
            [totals[sizes == n].T @ totals[sizes == n] / n for n in self.sizes]
        )
        self.within = columns.T @ columns - self.between.sum(axis=0)
        self.df = len(outcome) - design.shape[1]

    def solve(self, ratio: float) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Give the estimates, their unscaled covariance, the residual sum and log determinants."""
        inflation = 1 + self.sizes * ratio**2
        sums = self.within + np.tensordot(1 / inflation, self.between, 1)
        covariance = np.linalg.inv(sums[:-1, :-1])
        estimates = covariance @ sums[:-1, -1]
        determinants = self.counts @ np.log(inflation) + np.linalg.slogdet(sums[:-1, :-1])[1]
        return estimates, covariance, sums[-1, -1] - estimates @ sums[:-1, -1], determinants

    def deviance(self, ratio: float, sigma: float | None = None) -> float:
        *_, residual, determinants = self.solve(ratio)
        variance = max(residual / self.df, 1e-300) if sigma is None else sigma**2
        return determinants + self.df * np.log(variance) + residual / variance


@dataclass(frozen=True)
class Fit:
    estimates: np.ndarray
    covariance: np.ndarray
    cluster_sd: float
    residual_sd: float
    slopes: np.ndarray  # of the covariance, along each of the two variance parameters
    uncertainty: np.ndarray  # the covariance of those parameters

    def degrees_of_freedom(self, contrast: np.ndarray) -> float:
        gradient = self.slopes @ contrast @ contrast
        variance = contrast @ self.covariance @ contrast
        return float(2 * variance**2 / (gradient @ self.uncertainty @ gradient))

    def t_test(self, contrast: np.ndarray) -> dict[str, float]:
        estimate, df = float(contrast @ self.estimates), self.degrees_of_freedom(contrast)
        return t_test(estimate, float(np.sqrt(contrast @ self.covariance @ contrast)), df)

    def f_test(self, contrasts: np.ndarray) -> dict[str, float]:
        """Test several contrasts at once, pooling their degrees of freedom as lmerTest does."""
        variances, directions = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        independent, count = directions.T @ contrasts, len(contrasts)
        f = float(np.mean((independent @ self.estimates) ** 2 / variances))
        each = np.array([self.degrees_of_freedom(contrast) for contrast in independent])
        df = each[0] if count == 1 else 2.0
        if count > 1 and each.min() > 2:
            expected = (each / (each - 2)).sum()
            df = 2 * expected / (expected - count)
        return {'f': f, 'df_num': count, 'df_den': float(df), 'p': float(stats.f.sf(f, count, df))}


def t_test(estimate: float, se: float, df: float) -> dict[str, float]:
    t, margin = estimate / se, se * stats.t.ppf(0.975, df)
    interval = {'ci_low': float(estimate - margin), 'ci_high': float(estimate + margin)}
    return {
        'estimate': estimate,
        **interval,
        't': t,
        'df': df,
        'p': float(2 * stats.t.sf(abs(t), df)),
    }


def fit_random_intercept(design: np.ndarray, outcome: np.ndarray, clusters: np.ndarray) -> Fit:
    sums = _Sums(design, outcome, clusters)
    fixed = sums.within[:-1, :-1]
    if np.linalg.matrix_rank(fixed + sums.between.sum(axis=0)[:-1, :-1]) < design.shape[1]:
        raise UndefinedError('the model is singular: a covariate repeats the group or another')
    varying = np.linalg.matrix_rank(fixed, tol=1e-9 * len(outcome))
    if sums.counts.sum() - (design.shape[1] - varying) < 2:
        raise UndefinedError(f'{sums.counts.sum()} people are too few for this model')
    if len(outcome) - sums.counts.sum() - varying < 2:
        raise UndefinedError('the model needs several volumes from each person')
    bounds = (-np.log(LARGEST_RATIO), np.log(LARGEST_RATIO))
    best = optimize.minimize_scalar(
        lambda x: sums.deviance(np.exp(x)), bounds=bounds, options={'xatol': 1e-8}
    )
    ratio = float(np.exp(best.x))
    estimates, covariance, residual, _ = sums.solve(ratio)
    if ratio > LARGEST_RATIO / 2 or residual <= 1e-12 * (outcome @ outcome):
        raise UndefinedError('the model is singular: the volumes leave no residual variance')
    if ratio < 1e-2:
        raise UndefinedError(
            "the model is singular: a person's volumes are no more alike than others'"
        )
    sigma = float(np.sqrt(residual / sums.df))
    return Fit(
        estimates, sigma**2 * covariance, ratio * sigma, sigma, *_derivatives(sums, ratio, sigma)
    )


def _derivatives(sums: _Sums, ratio: float, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Differentiate along the logarithms of both parameters, by central differences."""

    def covariance(step: np.ndarray) -> np.ndarray:
        return (sigma * np.exp(step[1])) ** 2 * sums.solve(ratio * np.exp(step[0]))[1]

    def deviance(step: np.ndarray) -> float:
        return sums.deviance(*(np.exp(step) * (ratio, sigma)))

    steps = STEP * np.eye(2)
    slopes = np.array([covariance(step) - covariance(-step) for step in steps]) / (2 * STEP)
    curvature = [
        [deviance(a + b) - deviance(a - b) - deviance(b - a) + deviance(-a - b) for b in steps]
        for a in steps
    ]
    return slopes, 2 * np.linalg.inv(np.array(curvature) / (4 * STEP**2))
