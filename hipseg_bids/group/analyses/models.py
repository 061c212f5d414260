"""Whether volumes differ between groups, and whether that depends on the method."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats.group_model import GroupModel, regressions
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Block, Chart, Table

MIN_IN_GROUP, MAX_GROUPS = 2, 30
OWN_COLUMNS = ['participant_id', 'method', 'volume_mm3']


def mixed_model(cohort: Cohort) -> Iterator[Block]:
    if cohort.groups is None:
        raise UndefinedError('add a column group to participants.tsv, or give --group-column')
    if reserved := {*OWN_COLUMNS, 'group'} & set(cohort.covariates):
        raise UndefinedError(f'a covariate cannot be called {reserved.pop()}; rename that column')
    rows, known = cohort.hippocampi, {'group': cohort.groups, **cohort.covariates}
    table = rows[OWN_COLUMNS].assign(
        **{name: rows['scan'].map(each) for name, each in known.items()}
    )
    for name in known:
        if lacking := table.loc[table[name].isna(), 'participant_id'].nunique():
            column = cohort.group_column if name == 'group' else name
            yield f'People left out for want of {column}: {lacking}.'
    table, continuous = table.dropna(), is_numeric_dtype(cohort.groups)
    if table.empty:
        raise UndefinedError('nobody has a usable volume, a group and every covariate')
    if not continuous:
        table, notes = _filled_cells(table)
        yield from notes
    covariates = [name for name in cohort.covariates if table[name].nunique() > 1]
    if continuous:
        slopes = regressions(table, covariates)
        label = f'mm³ for each unit of {cohort.group_column}'
        yield Chart(
            'regressions', partial(charts.estimates, slopes, label), 'Slopes with 95 % intervals.'
        )
        yield Table(
            'regressions', slopes, "Each method's regression, on each person's mean of both sides."
        )
    yield from _fitted(table, covariates, str(cohort.group_column))


def _filled_cells(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop the groups too small to test, then the methods that a remaining group lacks."""
    sizes = table.groupby('group')['participant_id'].nunique()
    small = list(sizes.index[sizes < MIN_IN_GROUP])
    if not 2 <= len(sizes) - len(small) <= MAX_GROUPS:
        raise UndefinedError(
            f'it needs from 2 to {MAX_GROUPS} groups of at least {MIN_IN_GROUP} people'
        )
    table = table[~table['group'].isin(small)]
    spread = table.groupby('method')['group'].nunique()
    partial_methods = list(spread.index[spread < table['group'].nunique()])
    if len(partial_methods) == len(spread):
        raise UndefinedError('no method has volumes in every group')
    notes = [f'Left out for having one person: the groups {", ".join(small)}.'] * bool(small)
    notes += [f'Left out for lacking a group: {", ".join(partial_methods)}.'] * bool(
        partial_methods
    )
    return table[~table['method'].isin(partial_methods)], notes


def _fitted(table: pd.DataFrame, covariates: list[str], column: str) -> Iterator[Block]:
    model = GroupModel(table, covariates)
    people = table['participant_id'].nunique()
    terms = ' + '.join([*covariates, 'group * method' if len(model.methods) > 1 else 'group'])
    yield (
        f'Hippocampal volume was modelled as volume ~ {terms} + (1 | participant), where group '
        f'is the column "{column}", by REML on {len(table)} volumes from the first scans of '
        f'{people} people. '
        "The F tests are of type III, with Satterthwaite's degrees of freedom. The SD between "
        f'people was {model.fit.cluster_sd:.0f} mm³, and that of the residuals '
        f'{model.fit.residual_sd:.0f} mm³.'
    )
    anova = model.anova()
    yield Table('mixed_model', anova.assign(group_column=column, n=people), '', anova)
    if not model.continuous:
        contrasts = model.contrasts()
        named = contrasts.assign(series=contrasts['group_a'] + ' minus ' + contrasts['group_b'])
        draw = partial(charts.estimates, named, 'difference (mm³)')
        yield Chart(
            'contrasts', draw, "The model's differences between groups, with 95 % intervals."
        )
        yield Table('contrasts', contrasts, "p_adjusted is Holm's, over each method's contrasts.")
