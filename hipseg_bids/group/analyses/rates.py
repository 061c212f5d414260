"""Yearly rates of the direct change: each person's, each group's, and what a trial would need."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.charts.study_charts import trajectories
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.follow_ups import FollowUps
from hipseg_bids.group.stats.slopes import fit_slopes, people_per_arm
from hipseg_bids.inputs.timeline import MIN_YEARS
from hipseg_bids.labels import HEMIS
from hipseg_bids.reports.blocks import Block, Chart, Table

EVERYONE, MIN_PEOPLE, MIN_FOR_TRIAL = 'all', 3, 5
TESTS = ['term', 'estimate', 'ci_low', 'ci_high', 't', 'df', 'f', 'df_num', 'df_den', 'p']


def rates(cohort: Cohort, follow_ups: FollowUps) -> Iterator[Block]:
    """Give each person's rate, the mixed model of time by group, and the size of a trial."""
    visits = _timed_visits(cohort, follow_ups)
    if visits.empty:
        raise UndefinedError(
            f'it needs the direct change of visits at least {MIN_YEARS} years apart, and so '
            'acq_time or age for each session'
        )
    caption = "Each person's total hippocampus, by the direct change from their first visit."
    total = visits[visits['measure'] == 'total']
    if len(total):
        yield Chart('trajectories', partial(trajectories, total), caption)
    people = _rates(visits)
    yield Table('trajectories', visits, 'The visits that the rates rest on.', shown=False)
    caption = "The slope of a straight line through all of a person's visits."
    yield Table('rates', people, caption, people[people['measure'] == 'total'])
    yield from _trial_sizes(people, cohort.reference)
    yield from _model(total, cohort.reference)


def _timed_visits(cohort: Cohort, follow_ups: FollowUps) -> pd.DataFrame:
    later = follow_ups.visits
    first = later.drop_duplicates('baseline_scan')
    visits = pd.concat([first.assign(scan=first['baseline_scan'], years=0.0), later])
    # A person stays in the group of their first visit, whatever their diagnosis becomes.
    groups = EVERYONE if cohort.groups is None else visits['baseline_scan'].map(cohort.groups)
    volumes = follow_ups.volumes.rename_axis('scan').reset_index()
    volumes = volumes.melt('scan', [*HEMIS, 'total'], 'measure', 'direct_mm3')
    table = visits.assign(group=groups)[['participant_id', 'scan', 'group', 'years']]
    table = table.merge(volumes).dropna(subset=['years', 'direct_mm3'])
    table = table.sort_values(['participant_id', 'measure', 'years'], ignore_index=True)
    own = table.groupby(['participant_id', 'measure'])
    start = own['direct_mm3'].transform('first')
    table['direct_change_percent'] = 100 * (table['direct_mm3'] / start - 1)
    return table[own['years'].transform('max') >= MIN_YEARS]


def _rates(visits: pd.DataFrame) -> pd.DataFrame:
    keys = ['participant_id', 'measure']
    time = visits['years'] - visits.groupby(keys)['years'].transform('mean')
    terms = visits.assign(products=time * visits['direct_change_percent'], squares=time**2)
    table = terms.groupby(keys, as_index=False).agg(
        group=('group', 'first'),
        n_visits=('years', 'size'),
        years=('years', 'max'),
        products=('products', 'sum'),
        squares=('squares', 'sum'),
    )
    table['direct_yearly_change_percent'] = table.pop('products') / table.pop('squares')
    return table


def _trial_sizes(people: pd.DataFrame, reference: str | None) -> Iterator[Block]:
    rows = []
    if is_numeric_dtype(people['group']):
        people = people.assign(group=EVERYONE)
    parts = dict(iter(people.groupby(['group', 'measure'])))
    enough = {key: own for key, own in parts.items() if len(own) >= MIN_FOR_TRIAL}
    for (group, measure), own in enough.items():
        values = own['direct_yearly_change_percent']
        row = {'group': group, 'measure': measure, 'n': len(own), 'years': own['years'].median()}
        row |= {'mean': values.mean(), 'sd': values.std()}
        controls = enough.get((reference, measure)) if group != reference else None
        targets = {'all loss': None}
        if controls is not None:
            targets[f'loss beyond {reference}'] = controls[values.name].to_numpy()
        for target, normal in targets.items():
            size, low, high = people_per_arm(values.to_numpy(), normal)
            rows.append(
                row | {'slowed': target, 'n_per_arm': size, 'ci_low': low, 'ci_high': high}
            )
    if not rows:
        yield f'The size of a trial needs the rates of {MIN_FOR_TRIAL} people in a group.'
        return
    table = pd.DataFrame(rows).astype(dict.fromkeys(['n_per_arm', 'ci_low', 'ci_high'], 'Int64'))
    caption = (
        'People in each arm of a trial as long as this study, to detect a 25 % slowing with 80 % '
        'power at a two-sided 5 % level, before any drop out. n/a means that there may be no loss.'
    )
    yield Table('trial_size', table, caption, table[table['measure'] == 'total'])


def _model(visits: pd.DataFrame, reference: str | None) -> Iterator[Block]:
    lacking = visits.loc[visits['group'].isna(), 'participant_id'].nunique()
    visits = visits.dropna(subset='group')
    groups, count = visits['group'], visits['participant_id'].nunique()
    if count < MIN_PEOPLE:
        raise UndefinedError(f'the mixed model needs {MIN_PEOPLE} people with a rate and a group')
    names, predictors = ['group'], groups.to_numpy()[:, None]
    if are_levels := not is_numeric_dtype(groups):
        names = sorted(groups.unique(), key=lambda name: (name != reference, name))
        predictors = predictors == np.array(names[1:], object)
    model = fit_slopes(
        100 * np.log(visits['direct_mm3'].to_numpy()),
        visits['years'].to_numpy(),
        visits['participant_id'].to_numpy(),
        predictors.astype(float),
    )
    fixed = 'years * group' if predictors.size else 'years'
    random = '1 + years' if model.has_random_slopes else '1'
    formula = f'100 * log(direct_mm3) ~ {fixed} + ({random} | participant_id)'
    rows = [{'term': term} | test for term, test in model.tests(names, are_levels=are_levels)]
    table = pd.DataFrame(rows, columns=TESTS).assign(
        n=len(visits), n_people=count, formula=formula
    )
    notes = [f"The total hippocampus, in per cent a year, from {formula}, with Satterthwaite's"]
    notes += ['degrees of freedom. The p values are not adjusted.']
    notes += ['Random slopes need a third visit.'] * (not model.has_random_slopes)
    notes += ['The fit is singular: a random effect adds no variance.'] * model.fit.is_singular
    notes += [f'People left out for having no group: {lacking}.'] * bool(lacking)
    shown = ['term', 'estimate', 'ci_low', 'ci_high', 'p', 'n_people']
    headings = {'estimate': 'Estimate (% a year)'}
    yield Table('change_model', table, ' '.join(notes), table[shown], headings=headings)
