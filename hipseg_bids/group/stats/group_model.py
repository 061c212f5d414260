"""volume ~ covariates + group * method + (1 | participant), and what follows from it.

Tables have the columns ``participant_id``, ``method``, ``volume_mm3`` and ``group``, and one for
each covariate. A column of numbers is continuous, and any other is a factor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.comparisons import hedges_g, holm
from hipseg_bids.group.stats.random_intercept import fit_random_intercept, t_test


class GroupModel:
    def __init__(self, table: pd.DataFrame, covariates: Sequence[str]) -> None:
        self.table, self.methods = table, sorted(table['method'].unique())
        self.continuous = is_numeric_dtype(table['group'])
        group, method = _coded(table['group'], centre=False), _coded(table['method'])
        if not group.shape[1]:
            raise UndefinedError('everyone is in one group')
        blocks = {name: _coded(table[name]) for name in covariates}
        blocks |= {'group': group, 'method': method}
        blocks['group:method'] = (group[:, :, None] * method[:, None]).reshape(len(table), -1)
        design = np.column_stack([np.ones(len(table)), *blocks.values()])
        ends = np.cumsum([1, *(block.shape[1] for block in blocks.values())])
        # Each term's rows pick its coefficients.
        self._rows = dict(zip(blocks, np.split(np.eye(ends[-1]), ends)[1:-1], strict=True))
        self._cells = self._rows['group:method'].reshape(group.shape[1], method.shape[1], ends[-1])
        outcome = table['volume_mm3'].to_numpy(float)
        people = pd.factorize(table['participant_id'])[0]
        self.fit = fit_random_intercept(design, outcome - outcome.mean(), people)

    def anova(self) -> pd.DataFrame:
        """Give type III tests: each main effect is averaged over the other factor's levels."""
        groups, methods = (size + 1 for size in self._cells.shape[:2])
        contrasts = self._rows | {'group': self._rows['group'] + self._cells.sum(axis=1) / methods}
        if not self.continuous:
            contrasts['method'] = self._rows['method'] + self._cells.sum(axis=0) / groups
        tested = ((term, rows) for term, rows in contrasts.items() if len(rows))
        return pd.DataFrame({'term': term, **self.fit.f_test(rows)} for term, rows in tested)

    def contrasts(self) -> pd.DataFrame:
        """Compare each pair of groups within each method; the estimate is ``a`` minus ``b``."""
        rows = pd.DataFrame(self._contrast_rows())
        return rows.assign(p_adjusted=rows.groupby('method')['p'].transform(holm))

    def _contrast_rows(self) -> Iterator[dict]:
        levels, size = sorted(self.table['group'].unique()), len(self.fit.estimates)
        people = self.table.groupby(['method', 'group', 'participant_id'])['volume_mm3'].mean()
        for index, method in enumerate(self.methods):
            own = self._rows['group'] + (self._cells[:, index - 1] if index else 0)
            effects = dict(zip(levels, [np.zeros(size), *own], strict=True))
            for a, b in combinations(levels, 2):
                one, other = people[method, a], people[method, b]
                yield {
                    **{'method': method, 'group_a': a, 'group_b': b},
                    **{'n_a': len(one), 'n_b': len(other), 'hedges_g': hedges_g(one, other)},
                    **self.fit.t_test(effects[a] - effects[b]),
                }


def regressions(table: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """Regress each method's volume, as a mean of each person's sides, on a continuous group."""
    rules = {'volume_mm3': 'mean'} | dict.fromkeys(['group', *covariates], 'first')
    people = table.groupby(['method', 'participant_id'], sort=False).agg(rules)
    rows = []
    for method, own in people.groupby('method', sort=False):
        blocks = [own['group'], np.ones(len(own)), *(_coded(own[name]) for name in covariates)]
        design = np.column_stack(blocks).astype(float)
        estimates, residual, rank, _ = np.linalg.lstsq(design, own['volume_mm3'], rcond=None)
        row, df = {'method': method, 'n': len(own)}, len(own) - design.shape[1]
        if df > 1 and rank == design.shape[1] and residual[0] > 1e-6:
            se = np.sqrt(residual[0] / df * np.linalg.inv(design.T @ design)[0, 0])
            row |= t_test(float(estimates[0]), float(se), df)
            row['partial_r'] = row['t'] / np.sqrt(row['t'] ** 2 + df)
        rows.append(row)
    if not any('p' in row for row in rows):
        raise UndefinedError('there are too few people, or the model is singular')
    result = pd.DataFrame(rows)
    return result.assign(p_adjusted=holm(result['p']))


def _coded(column: pd.Series, *, centre: bool = True) -> np.ndarray:
    """Give a factor's treatment coding, or a number in SDs, which keeps the sums well scaled."""
    if not is_numeric_dtype(column):
        return pd.get_dummies(column, drop_first=True).to_numpy(float)
    values = column.to_numpy(float)
    if not np.ptp(values):
        return np.zeros((len(values), 0))
    return ((values - centre * values.mean()) / values.std())[:, None]
