"""Agreement between measurements of the same people, one row for each."""

from __future__ import annotations

import numpy as np
from scipy import stats

from hipseg_bids.stats.comparisons import MIN_PEOPLE

CLASSES = {0.2: 'poor', 0.4: 'fair', 0.6: 'moderate', 0.8: 'good', 1.0: 'excellent'}


def concordance(x: np.ndarray, y: np.ndarray) -> float:
    """Give Lin's concordance correlation coefficient (1989)."""
    if len(x) < MIN_PEOPLE or not (x.var() and y.var()):
        return np.nan
    return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


def concordance_class(value: float) -> str | None:
    return next((name for top, name in CLASSES.items() if round(value, 2) <= top), None)


def icc_consistency(ratings: np.ndarray) -> dict[str, float]:
    """Give ICC(3,1) of people by raters, with its 95 % interval (Shrout and Fleiss 1979)."""
    n, k = ratings.shape
    if n < MIN_PEOPLE:
        return {'n': n}
    centred = ratings - ratings.mean(axis=0)
    people = k * centred.mean(axis=1).var(ddof=1)
    error = ((centred - centred.mean(axis=1, keepdims=True)) ** 2).sum() / ((n - 1) * (k - 1))
    if not people:
        return {'n': n}
    df = (n - 1, (n - 1) * (k - 1))
    factors = np.array([1, 1 / stats.f.ppf(0.975, *df), stats.f.ppf(0.975, *df[::-1])])
    values = (people * factors - error) / (people * factors + (k - 1) * error)
    return {'n': n, **dict(zip(('icc_3_1', 'ci_low', 'ci_high'), values.tolist(), strict=True))}
