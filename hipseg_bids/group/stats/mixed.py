"""Linear mixed models by REML, with Satterthwaite's degrees of freedom, as in R's lmerTest.

statsmodels' ``MixedLM`` gives only normal tests, which reject too often with few people. The
method here is that of Bates et al. (2015, J Stat Softw 67:1): the random effects are independent
ones times a triangular factor, whose entries ``theta`` are relative to the residuals' SD.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import splu

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.linear import NO_RESIDUAL, SINGULAR
from hipseg_bids.group.stats.significance import f_test, t_test

STEP = 1e-3
LARGEST_THETA, SMALLEST_THETA = 5e3, 1e-3


@dataclass(frozen=True)
class RandomTerm:
    """Effects that differ between clusters, such as ``(1 + years | participant_id)``.

    Attributes
    ----------
    clusters : (n,) array
        Each row's cluster.
    columns : (n, q) array
        What each effect multiplies: ones for an intercept. The effects may be correlated.
    """

    clusters: np.ndarray
    columns: np.ndarray

    @classmethod
    def intercept(cls, clusters: np.ndarray) -> RandomTerm:
        return cls(clusters, np.ones((len(clusters), 1)))


@dataclass(frozen=True)
class MixedFit:
    """A fitted model with ``p`` fixed effects.

    Attributes
    ----------
    estimates : (p,) array
    covariance : (p, p) array
    random_covariances : list of (q, q) arrays
        Of each random term's effects, in the units of the outcome and the term's columns.
    residual_sd : float
    is_singular : bool
        Whether a variance is estimated as zero, or a correlation as perfect.
    slopes : (v, p, p) array
        The derivative of ``covariance`` along each of the ``v`` variance parameters.
    uncertainty : (v, v) array
        The covariance of those parameters.
    """

    estimates: np.ndarray
    covariance: np.ndarray
    random_covariances: list[np.ndarray]
    residual_sd: float
    is_singular: bool
    slopes: np.ndarray
    uncertainty: np.ndarray

    def degrees_of_freedom(self, contrast: np.ndarray) -> float:
        gradient = self.slopes @ contrast @ contrast
        variance = contrast @ self.covariance @ contrast
        return float(2 * variance**2 / (gradient @ self.uncertainty @ gradient))

    def t_test(self, contrast: np.ndarray) -> dict[str, float]:
        """Test one weighted sum of the fixed effects."""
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
        return f_test(f, count, float(df))


def fit_mixed(design: np.ndarray, outcome: np.ndarray, terms: Sequence[RandomTerm]) -> MixedFit:
    """Fit a linear mixed model.

    Parameters
    ----------
    design : (n, p) array
        The fixed effects' columns.
    outcome : (n,) array
    terms
        The random effects. Their clusters may be nested or crossed.

    Raises
    ------
    UndefinedError
        If the data cannot tell the model's parameters apart.
    """
    likelihood = _Likelihood(design, outcome, terms)
    theta = likelihood.best_theta()
    estimates, covariance, residual, _ = likelihood.solve(theta)
    if np.abs(theta).max() > LARGEST_THETA:
        raise UndefinedError(NO_RESIDUAL)
    sigma = float(np.sqrt(residual / likelihood.df))
    factors = likelihood.factors(theta)
    scaled = (each / unit[:, None] for each, unit in zip(factors, likelihood.units, strict=True))
    return MixedFit(
        estimates,
        sigma**2 * covariance,
        [sigma**2 * each @ each.T for each in scaled],
        sigma,
        any(np.abs(np.diag(each)).min() < SMALLEST_THETA for each in factors),
        *_derivatives(likelihood, theta, sigma),
    )


class _Likelihood:
    """The REML criterion, from cross products that are made once."""

    def __init__(
        self, design: np.ndarray, outcome: np.ndarray, terms: Sequence[RandomTerm]
    ) -> None:
        self.df = len(outcome) - design.shape[1]
        if self.df < 2:
            raise UndefinedError(f'{len(outcome)} rows are too few for this model')
        if np.linalg.matrix_rank(design / (np.abs(design).max(axis=0) + 1e-300)) < design.shape[1]:
            raise UndefinedError(SINGULAR)
        # An orthonormal design and its residuals keep the sums of squares accurate.
        basis, triangle = np.linalg.qr(design)
        self._back, self._start = np.linalg.inv(triangle), basis.T @ outcome
        columns = np.column_stack([basis, outcome - basis @ self._start])
        self._sums = columns.T @ columns
        if self._sums[-1, -1] <= 1e-18 * (outcome @ outcome):
            raise UndefinedError(NO_RESIDUAL)
        self.units = [np.sqrt((term.columns**2).mean(axis=0)) for term in terms]
        blocks = [_indicators(term, unit) for term, unit in zip(terms, self.units, strict=True)]
        self._counts = [z.shape[1] // len(u) for z, u in zip(blocks, self.units, strict=True)]
        random = sparse.hstack(blocks, format='csc')
        self._random_sums, self._crossed = random.T @ random, random.T @ columns

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        """Arrange ``theta`` as each term's lower triangular factor."""
        values, factors = iter(theta), [np.zeros((len(each), len(each))) for each in self.units]
        for factor in factors:
            for place in zip(*np.tril_indices(len(factor)), strict=True):
                factor[place] = next(values)
        return factors

    def solve(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Give the estimates, their unscaled covariance, the residual sum and log determinants."""
        pairs = zip(self._counts, self.factors(theta), strict=True)
        factor = sparse.block_diag([sparse.kron(sparse.eye(n), each) for n, each in pairs], 'csc')
        penalised = factor.T @ self._random_sums @ factor + sparse.eye(factor.shape[0])
        solver = splu(penalised.tocsc(), 'MMD_AT_PLUS_A', diag_pivot_thresh=0)
        crossed = factor.T @ self._crossed
        sums = self._sums - crossed.T @ solver.solve(crossed)
        covariance = np.linalg.inv(sums[:-1, :-1])
        estimates = covariance @ sums[:-1, -1]
        determinants = np.log(np.abs(solver.U.diagonal())).sum() - np.linalg.slogdet(covariance)[1]
        return (
            self._back @ (self._start + estimates),
            self._back @ covariance @ self._back.T,
            max(sums[-1, -1] - estimates @ sums[:-1, -1], 1e-300),
            determinants,
        )

    def deviance(self, theta: np.ndarray, sigma: float | None = None) -> float:
        *_, residual, determinants = self.solve(theta)
        variance = residual / self.df if sigma is None else sigma**2
        return determinants + self.df * np.log(variance) + residual / variance

    def best_theta(self) -> np.ndarray:
        """Minimise the deviance over the inverse sinh of theta, which is its log when large."""

        def deviance(x: np.ndarray) -> float:
            return self.deviance(np.sinh(np.atleast_1d(x)))

        start = np.concatenate([np.eye(len(u))[np.tril_indices(len(u))] for u in self.units])
        limit = np.arcsinh(2 * LARGEST_THETA)
        if len(start) == 1:
            best = optimize.minimize_scalar(deviance, bounds=(0, limit), options={'xatol': 1e-7})
            return np.sinh([best.x])
        options = {'xatol': 1e-6, 'fatol': 1e-5, 'maxfev': 1000 * len(start)}
        steps = np.vstack([np.zeros(len(start)), np.eye(len(start)) / 2])
        for _ in range(2):  # a simplex can collapse early, so it is opened once more
            found = optimize.minimize(
                deviance,
                start,
                method='Nelder-Mead',
                bounds=[(-limit, limit)] * len(start),
                options=options | {'initial_simplex': start - steps, 'adaptive': len(start) > 3},
            )
            start = found.x
        if not found.success and np.abs(np.sinh(start)).max() < LARGEST_THETA:
            raise UndefinedError('the fit did not converge; try fewer random effects')
        return np.sinh(start)


def _indicators(term: RandomTerm, units: np.ndarray) -> sparse.csc_array:
    """Give a term's sparse design, with each cluster's columns side by side."""
    (rows, size), (names, index) = term.columns.shape, np.unique(term.clusters, False, True)
    if len(names) < 2 or not units.all():
        raise UndefinedError('a random effect needs two clusters, and a column that is not zero')
    if rows <= size * len(names):
        raise UndefinedError(
            f'{rows} rows are too few for {size * len(names)} random effects; the model needs '
            'several volumes from each person or cluster'
        )
    places = np.repeat(np.arange(rows), size), (index[:, None] * size + np.arange(size)).ravel()
    return sparse.csc_array(((term.columns / units).ravel(), places))


def _derivatives(
    likelihood: _Likelihood, theta: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Differentiate along each variance parameter, by central differences."""
    centre = np.append(theta, sigma)
    sizes = np.append(np.hypot(theta, 0.3), sigma)

    def covariance(step: np.ndarray) -> np.ndarray:
        moved = centre + sizes * step
        return moved[-1] ** 2 * likelihood.solve(moved[:-1])[1]

    def deviance(step: np.ndarray) -> float:
        moved = centre + sizes * step
        return likelihood.deviance(moved[:-1], moved[-1])

    steps = STEP * np.eye(len(centre))
    slopes = np.array([covariance(step) - covariance(-step) for step in steps]) / (2 * STEP)
    curvature = np.empty_like(steps)
    for (i, a), (j, b) in combinations_with_replacement(enumerate(steps), 2):
        change = deviance(a + b) - deviance(a - b) - deviance(b - a) + deviance(-a - b)
        curvature[i, j] = curvature[j, i] = change / (4 * STEP**2)
    values, vectors = np.linalg.eigh(curvature)
    known = values > 1e-6 * values[-1]  # a singular fit is flat in some directions
    return slopes, 2 * (vectors[:, known] / values[known]) @ vectors[:, known].T
