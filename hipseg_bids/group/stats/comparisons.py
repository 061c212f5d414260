"""Means and differences. Every value passed in must come from a different person."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from hipseg_bids.group.stats.significance import t_test

MIN_PEOPLE = 3
MIN_FOR_RANKS = 10  # below this, Spearman's p comes from permutations


def mean_test(values: pd.Series) -> dict[str, float]:
    """Give a mean with its 95 % interval and its t test against zero."""
    known = values.dropna().to_numpy(float)
    n = len(known)
    mean, sd = known.mean() if n else np.nan, known.std(ddof=1) if n > 1 else np.nan
    row = {'n': n, 'estimate': mean, 'sd': sd}
    if n >= MIN_PEOPLE and sd > 1e-12 * np.abs(known).max():
        row |= t_test(mean, sd / np.sqrt(n), n - 1)
    return row


def correlation(x: pd.Series, y: pd.Series, *, ranked: bool = False) -> dict[str, float]:
    """Give Pearson's r with its interval, or Spearman's if ``ranked``."""
    both = np.array(x.align(y, 'inner'), float).T
    both = both[np.isfinite(both).all(axis=1)]
    if len(both) <= MIN_PEOPLE or not np.ptp(both, axis=0).all():
        return {'n': len(both)}
    x, y = (pd.DataFrame(both).rank().to_numpy() if ranked else both).T
    r, n = float(np.corrcoef(x, y)[0, 1]), len(both)
    p = float(special.betainc((n - 2) / 2, 0.5, 1 - r**2))  # that of Student's t
    if not ranked:
        reach = np.tanh(special.ndtri(0.975) / np.sqrt(n - 3))  # by Fisher's z
        low, high = (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach)
        return {'n': n, 'r': r, 'ci_low': low, 'ci_high': high, 'p': p}
    if n < MIN_FOR_RANKS:
        p = _permuted_p(x, y)
    return {'n': n, 'rho': r, 'p': p}


def _permuted_p(x: np.ndarray, y: np.ndarray) -> float:
    """Test a correlation by the sum of products, which is all that a permutation changes."""
    from scipy import stats

    def products(shuffled: np.ndarray, axis: int) -> np.ndarray:
        return (shuffled * x).sum(axis)

    test = stats.permutation_test((y,), products, permutation_type='pairings', random_state=0)
    return float(test.pvalue)


def hedges_g(one: pd.Series, other: pd.Series) -> float:
    """Give the difference of two means in pooled SDs, corrected for small samples."""
    df = len(one) + len(other) - 2
    squares = sum(((each - each.mean()) ** 2).sum() for each in (one, other))
    if df < 2 or not squares:
        return np.nan
    return small_sample_correction(df) * (one.mean() - other.mean()) / np.sqrt(squares / df)


def small_sample_correction(df: float) -> float:
    """Give Hedges' factor, which takes the bias out of a standardised difference."""
    return 1 - 3 / (4 * df - 1)


def group_pairs(levels: Sequence[str], reference: str | None) -> list[tuple[str, str]]:
    """List the groups to compare: every pair, or each group against ``reference``."""
    if reference is None:
        return list(combinations(levels, 2))
    return [(level, reference) for level in levels if level != reference and reference in levels]


def shared_columns(present: pd.DataFrame, share: float) -> list[str]:
    """Choose methods that can be compared on the same people.

    Parameters
    ----------
    present
        People by methods: whether the person has a result.
    share
        The least share of the commonest method's people that must have all that are chosen.
        Methods are tried from the commonest down.
    """
    counts = present.sum().sort_values(ascending=False, kind='stable')
    needed = max(share * counts.iloc[0], min(MIN_PEOPLE, counts.iloc[0]))
    chosen: list[str] = []
    for name in counts.index:
        if present[[*chosen, name]].all(axis=1).sum() >= needed:
            chosen.append(name)
    return [name for name in present if name in chosen]


def with_holm(tests: pd.DataFrame, within: str | None = None) -> pd.DataFrame:
    """Add ``p_adjusted``, over all the rows or over those that share the column ``within``."""
    adjusted = tests.groupby(within)['p'].transform(holm) if within else holm(tests['p'])
    return tests.assign(p_adjusted=adjusted)


def holm(p: pd.Series) -> pd.Series:
    """Adjust p values for their number by Holm's method."""
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def worse_ranks(badness: pd.DataFrame) -> pd.DataFrame:
    """Rank the columns within each row from 1, the least; ties and gaps take the worse rank."""
    return badness.rank(axis=1, method='max', na_option='bottom')
