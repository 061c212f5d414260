"""volume ~ covariates + group * method + (1 | participant), the model of the published comparison.

It takes all of a person's volumes for equally correlated. They are not, so its test of
``group:method`` rejects too often; :mod:`~hipseg_bids.group.stats.group_model` has the default,
and describes the tables that both take.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.comparisons import group_pairs, hedges_g, with_holm
from hipseg_bids.group.stats.linear import coded, design_of
from hipseg_bids.group.stats.mixed import RandomTerm, fit_mixed


class PaperModel:
    """The model, fitted to every side and method of each person."""

    def __init__(self, table: pd.DataFrame, covariates: Sequence[str]) -> None:
        self.table, self.methods = table, sorted(table['method'].unique())
        self.continuous = is_numeric_dtype(table['group'])
        group, method = coded(table['group'], centre=False), coded(table['method'])
        if not group.shape[1]:
            raise UndefinedError('everyone is in one group')
        blocks = {name: coded(table[name]) for name in covariates}
        between = 1 + group.shape[1] + sum(block.shape[1] for block in blocks.values())
        people, names = pd.factorize(table['participant_id'])
        if len(names) - between < 2:
            raise UndefinedError(f'{len(names)} people are too few for this model')
        blocks |= {'group': group, 'method': method}
        blocks['group:method'] = (group[:, :, None] * method[:, None]).reshape(len(table), -1)
        design, self._rows = design_of(blocks)
        shape = group.shape[1], method.shape[1], design.shape[1]
        self._cells: np.ndarray = self._rows['group:method'].reshape(shape)
        outcome = table['volume_mm3'].to_numpy(float)
        self.fit = fit_mixed(design, outcome, [RandomTerm.intercept(people)])
        self.person_sd = float(np.sqrt(self.fit.random_covariances[0].item()))
        if self.person_sd < 0.01 * self.fit.residual_sd:
            raise UndefinedError(
                "the model is singular: a person's volumes are no more alike than others'"
            )

    def anova(self) -> pd.DataFrame:
        """Give type III tests: each main effect is averaged over the other factor's levels."""
        groups, methods = (size + 1 for size in self._cells.shape[:2])
        contrasts = self._rows | {'group': self._rows['group'] + self._cells.sum(axis=1) / methods}
        if not self.continuous:
            contrasts['method'] = self._rows['method'] + self._cells.sum(axis=0) / groups
        tested = ((term, rows) for term, rows in contrasts.items() if len(rows))
        return pd.DataFrame({'term': term, **self.fit.f_test(rows)} for term, rows in tested)

    def contrasts(self, reference: str | None = None) -> pd.DataFrame:
        """Compare groups within each method; the estimate is ``group_a`` minus ``group_b``."""
        return with_holm(pd.DataFrame(self._contrast_rows(reference)), 'method')

    def _contrast_rows(self, reference: str | None) -> Iterator[dict]:
        levels, size = sorted(self.table['group'].unique()), len(self.fit.estimates)
        people = self.table.groupby(['method', 'group', 'participant_id'])['volume_mm3'].mean()
        for index, method in enumerate(self.methods):
            own = self._rows['group'] + (self._cells[:, index - 1] if index else 0)
            effects = dict(zip(levels, [np.zeros(size), *own], strict=True))
            for a, b in group_pairs(levels, reference):
                one, other = people[method, a], people[method, b]
                yield {
                    **{'method': method, 'group_a': a, 'group_b': b},
                    **{'n_a': len(one), 'n_b': len(other), 'hedges_g': hedges_g(one, other)},
                    **self.fit.t_test(effects[a] - effects[b]),
                }
