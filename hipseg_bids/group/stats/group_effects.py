"""The effect of the group on one value a person, adjusted for covariates.

Tables have a row for each person, a column ``group``, and one for each covariate. A column of
numbers is continuous, and any other is a factor.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.comparisons import (
    group_pairs,
    hedges_g,
    small_sample_correction,
)
from hipseg_bids.group.stats.linear import LinearFit, coded, design_of, fit_linear

MIN_IN_GROUP = 2
DETERMINED_ABOVE_R2 = 0.7


def differences(
    people: pd.DataFrame, outcome: str, covariates: Sequence[str], reference: str | None = None
) -> list[dict[str, Any]]:
    """Compare groups by analysis of covariance.

    Returns
    -------
    list of dict
        For each pair of groups, or each group against ``reference``: the test of ``group_a``
        minus ``group_b``, the plain ``hedges_g``, and ``adjusted_g``, which is the estimate over
        the residuals' SD with Hedges' correction.
    """
    people = _in_groups(people, outcome)
    values = dict(iter(people.groupby('group')[outcome]))
    if not (pairs := group_pairs(list(values), reference)):
        raise UndefinedError(f'it needs two groups of at least {MIN_IN_GROUP} people')
    fit, rows, _ = _fit(people, outcome, covariates)
    effects = dict(zip(values, [np.zeros(rows.shape[1]), *rows], strict=True))
    found = []
    for a, b in pairs:
        test = fit.t_test(effects[a] - effects[b])
        found.append(
            {'group_a': a, 'group_b': b, 'n_a': len(values[a]), 'n_b': len(values[b])}
            | {'hedges_g': hedges_g(values[a], values[b]), **test}
            | {'adjusted_g': small_sample_correction(fit.df) * test['estimate'] / fit.residual_sd}
        )
    return found


def adjusted_means(
    people: pd.DataFrame, outcome: str, covariates: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Give each group's mean, with its interval, at the whole sample's mean of each covariate."""
    people = _in_groups(people, outcome)
    fit, rows, average = _fit(people, outcome, covariates)
    average[rows.any(axis=0)] = 0
    contrasts = [average, *(average + rows)]
    return dict(zip(sorted(people['group'].unique()), map(fit.t_test, contrasts), strict=True))


def _in_groups(people: pd.DataFrame, outcome: str) -> pd.DataFrame:
    people = people.dropna(subset=outcome)
    return people[people.groupby('group')[outcome].transform('count') >= MIN_IN_GROUP]


def slope(people: pd.DataFrame, outcome: str, covariates: Sequence[str]) -> dict[str, float]:
    """Test the slope on a continuous group column, and give the partial correlation."""
    people = people.dropna(subset=outcome)
    fit, rows, _ = _fit(people, outcome, covariates)
    test = fit.t_test(rows[0] / people['group'].std(ddof=0))
    return {'n': len(people), **test, 'partial_r': test['t'] / math.sqrt(test['t'] ** 2 + fit.df)}


def _fit(
    people: pd.DataFrame, outcome: str, covariates: Sequence[str]
) -> tuple[LinearFit, np.ndarray, np.ndarray]:
    """Give the fit, the contrasts that pick the group's coefficients, and the mean row."""
    if people['group'].nunique() < 2:
        raise UndefinedError('everyone is in one group')
    design, rows = design_of({name: coded(people[name]) for name in ['group', *covariates]})
    return fit_linear(design, people[outcome].to_numpy(float)), rows['group'], design.mean(0)


def determined_by(group: pd.Series, covariate: pd.Series) -> str | None:
    """Say how the group all but determines a covariate, or give None if it does not.

    Adjusting for such a covariate compares the groups at values that none of them has.
    """
    both = pd.DataFrame({'group': group, 'covariate': covariate}).dropna()
    if both.nunique().min() < 2:
        return None
    design, _ = design_of({'group': coded(both['group'])})
    if (df := len(both) - design.shape[1]) < 1:
        return None
    values = coded(both['covariate'])
    residuals = values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
    adjusted_r2 = 1 - ((residuals**2).sum() / df) / values.var(axis=0, ddof=1).sum()
    if adjusted_r2 > DETERMINED_ABOVE_R2:
        return f'the group explains {100 * adjusted_r2:.0f} % of its variance'
    if is_numeric_dtype(covariate) and not is_numeric_dtype(group) and _are_bands(both):
        return "the groups' ranges of it do not overlap"
    return None


def _are_bands(both: pd.DataFrame) -> bool:
    """Tell whether the ranges are apart, in groups too large for that to be chance."""
    ranges = both.groupby('group')['covariate'].agg(['min', 'max', 'count']).sort_values('min')
    apart = (ranges['max'].to_numpy()[:-1] <= ranges['min'].to_numpy()[1:]).all()
    ways = sum(math.lgamma(count + 1) for count in [len(ranges), *ranges['count']])
    varied = both['covariate'].nunique() > len(ranges)
    return bool(apart and varied and ways - math.lgamma(len(both) + 1) < math.log(0.01))
