"""Means and differences. Every value passed in must come from a different person."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

from hipseg_bids.group.stats.random_intercept import t_test

MIN_PEOPLE = 3
MIN_FOR_RANKS = 10  # below this, Spearman's p comes from permutations


def mean_test(values: pd.Series) -> dict[str, float]:
    """Give a mean with its 95 % interval and its t test against zero."""
    values = values.dropna().astype(float)
    row = {'n': len(values), 'estimate': values.mean(), 'sd': values.std()}
    if len(values) >= MIN_PEOPLE and values.std() > 1e-12 * values.abs().max():
        row |= t_test(values.mean(), values.sem(), len(values) - 1)
    return row


def correlation(x: pd.Series, y: pd.Series, *, ranked: bool = False) -> dict[str, float]:
    """Give Pearson's r with its interval, or Spearman's if ``ranked``."""
    both = pd.DataFrame({'x': x, 'y': y}).dropna().astype(float)
    if len(both) <= MIN_PEOPLE or both.nunique().min() < 2:
        return {'n': len(both)}
    if not ranked:
        result = stats.pearsonr(both['x'], both['y'])
        interval = dict(zip(('ci_low', 'ci_high'), result.confidence_interval(), strict=True))
        return {'n': len(both), 'r': result.statistic, **interval, 'p': result.pvalue}
    few = stats.PermutationMethod(random_state=0) if len(both) < MIN_FOR_RANKS else None
    result = stats.pearsonr(both['x'].rank(), both['y'].rank(), method=few)
    return {'n': len(both), 'rho': result.statistic, 'p': result.pvalue}


def hedges_g(one: pd.Series, other: pd.Series) -> float:
    df = len(one) + len(other) - 2
    squares = sum(((each - each.mean()) ** 2).sum() for each in (one, other))
    if df < 2 or not squares:
        return np.nan
    return (1 - 3 / (4 * df - 1)) * (one.mean() - other.mean()) / np.sqrt(squares / df)


def holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def worse_ranks(badness: pd.DataFrame) -> pd.DataFrame:
    """Rank the columns within each row from 1, the least; ties and gaps take the worse rank."""
    return badness.rank(axis=1, method='max', na_option='bottom')
