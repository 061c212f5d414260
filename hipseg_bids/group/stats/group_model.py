"""Whether groups differ, and whether that depends on the method: a multivariate linear model.

Each person gives one volume for each method, and the methods may be correlated in any way.

Tables have the columns ``participant_id``, ``method``, ``hemi``, ``volume_mm3`` and ``group``,
and one for each covariate. A column of numbers is continuous, and any other is a factor.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.comparisons import shared_columns, with_holm
from hipseg_bids.group.stats.group_effects import MIN_IN_GROUP, differences, slope
from hipseg_bids.group.stats.linear import coded, design_of, fit_linear, permutation_p

MIN_SHARE = 0.75  # a method is left out of the joint tests if it would cost more people
# A method's rare gross errors upset the F distribution, unless there are more people than this.
MOST_TO_SHUFFLE = 200


class GroupModel:
    """The tests of all methods together, and of each method alone.

    Attributes
    ----------
    volumes : DataFrame
        Each person's mean of both sides, with a column for each method.
    methods : list of str
        The methods that enough people share, which are those of :meth:`anova`.
    complete : Index
        The people who have all of these.
    """

    def __init__(self, table: pd.DataFrame, covariates: Sequence[str]) -> None:
        self.covariates, self.volumes = list(covariates), mean_of_sides(table)
        people = table.drop_duplicates('participant_id').set_index('participant_id')
        self._people = people.loc[self.volumes.index, ['group', *covariates]]
        self.continuous = is_numeric_dtype(table['group'])
        present = self.volumes.notna()
        if not self.continuous:
            in_all_groups = present.groupby(self._people['group']).sum().min() >= MIN_IN_GROUP
            present = present.loc[:, in_all_groups]
        if present.empty:
            raise UndefinedError('no method has volumes in every group')
        self.methods = shared_columns(present, MIN_SHARE)
        self.complete = self.volumes[self.methods].dropna().index

    def anova(self, seed: int = 0) -> pd.DataFrame:
        """Give type III tests of ``volume ~ covariates + group * method``.

        The covariates and the group are tested on each person's mean over the methods. ``method``
        and ``group:method`` are tested on the differences between the methods, by Pillai's trace;
        they have no figures if there are too few people for the number of methods. With
        few people, the p of ``group:method`` comes from shuffles that are drawn with ``seed``.
        """
        people = self._people.loc[self.complete]
        volumes = self.volumes.loc[self.complete, self.methods].to_numpy()
        blocks = {name: coded(people[name]) for name in [*self.covariates, 'group']}
        if not blocks['group'].shape[1]:
            raise UndefinedError('everyone is in one group')
        design, contrasts = design_of(blocks)
        fit = fit_linear(design, volumes.mean(axis=1))
        tests = {term: fit.f_test(rows) for term, rows in contrasts.items() if len(rows)}
        if len(self.methods) > 1:
            # The methods are compared at the covariates' means, and with groups weighted alike.
            average = design.mean(axis=0)
            if not self.continuous:
                average[contrasts['group'].any(axis=0)] = 1 / (1 + len(contrasts['group']))
            within = {'method': average[None], 'group:method': contrasts['group']}
            tests |= {term: {} for term in within}
            with suppress(UndefinedError):
                gaps = _between_methods(volumes)
                fit = fit_linear(design, gaps)
                tests |= {term: fit.f_test(rows) for term, rows in within.items()}
                if len(people) <= MOST_TO_SHUFFLE:
                    tested = contrasts['group'].sum(axis=0) > 0
                    tests['group:method']['p'] = permutation_p(design, tested, gaps, seed)
        return pd.DataFrame({'term': term, **test} for term, test in tests.items())

    def contrasts(self, reference: str | None = None) -> pd.DataFrame:
        """Compare the groups within each method, on all the people who have that method."""
        rows = []
        for method in sorted(self.volumes):
            with suppress(UndefinedError):
                found = differences(self._with(method), 'volume_mm3', self.covariates, reference)
                rows += [{'method': method, **row} for row in found]
        if not rows:
            raise UndefinedError('there are too few people, or the model is singular')
        return with_holm(pd.DataFrame(rows).drop(columns='adjusted_g'), 'method')

    def regressions(self) -> pd.DataFrame:
        """Regress each method's volume on a continuous group column."""
        rows = []
        for method, volumes in self.volumes.items():
            rows.append({'method': method, 'n': volumes.count()})
            with suppress(UndefinedError):
                rows[-1] |= slope(self._with(method), 'volume_mm3', self.covariates)
        if not any('p' in row for row in rows):
            raise UndefinedError('there are too few people, or the model is singular')
        return with_holm(pd.DataFrame(rows))

    def _with(self, method: str) -> pd.DataFrame:
        return self._people.assign(volume_mm3=self.volumes[method])


def mean_of_sides(table: pd.DataFrame) -> pd.DataFrame:
    """Average each person's two sides, giving people by methods.

    A lone side is first moved by half the method's mean difference between the sides.
    """
    sides = table.pivot(index=['method', 'participant_id'], columns='hemi', values='volume_mm3')
    both = sides.dropna()
    offsets = both.sub(both.mean(axis=1), axis=0).groupby('method').mean()
    sides -= offsets.reindex(sides.index.get_level_values('method')).fillna(0).to_numpy()
    return sides.mean(axis=1).unstack('method')[table['method'].unique()]


def _between_methods(volumes: np.ndarray) -> np.ndarray:
    """Give the independent differences between the columns; a copy of a method adds none."""
    gaps = volumes[:, 1:] - volumes[:, :1]
    _, sizes, directions = np.linalg.svd(gaps - gaps.mean(axis=0), full_matrices=False)
    independent = sizes > 1e-8 * np.linalg.norm(volumes)
    if not independent.any():
        raise UndefinedError('the methods differ by the same amount in everyone')
    return gaps @ directions[independent].T
