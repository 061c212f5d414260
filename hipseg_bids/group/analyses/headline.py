"""The study's own result: the headline volume by group, and who the people are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import DataError, UndefinedError, listed
from hipseg_bids.group.charts import study_charts
from hipseg_bids.group.cohort import COUNTED, Cohort
from hipseg_bids.group.sample import Sample, draw_sample
from hipseg_bids.group.stats import group_effects
from hipseg_bids.group.stats.comparisons import mean_test, with_holm
from hipseg_bids.labels import EDITED, HIPPOCAMPUS
from hipseg_bids.reports.blocks import Alert, Block, Chart, Row, Table

DEFAULT_COVARIATES = ('age', 'sex', 'icv_mm3')
MEASURES = ('total', 'L', 'R')
INTERVAL = ['ci_low', 'ci_high']
SENTENCES = 3  # more differences than this are left to the table


def headline_sample(cohort: Cohort) -> Sample:
    """Give the people of the study's own result, who have a headline volume on either side."""
    usable = cohort.headline_volumes.loc[cohort.analysed].dropna(how='all')
    return draw_sample(cohort, list(usable.index), DEFAULT_COVARIATES)


def headline(cohort: Cohort, sample: Sample) -> Iterator[Block]:
    """Give the volumes by group, and the groups' differences if there are groups."""
    volumes = cohort.headline_volumes.loc[cohort.analysed].dropna(how='all')
    if volumes.empty:
        raise UndefinedError('nobody has a usable volume in an analysed scan')
    people, tests = sample.people.join(volumes.add_suffix(' mm3')), []
    try:
        sample.check(cohort.reference)
        tests = list(_tests(cohort, sample, people))
        problem = None
    except UndefinedError as error:
        problem = error
    if 'group' in sample.people:
        yield from map(Alert, sample.warnings)
    yield from tests
    yield _chart(cohort, volumes)
    yield _means(volumes, sample, people if tests and not sample.is_continuous else None)
    yield _which_volume(cohort)
    if problem and cohort.group_column:
        raise problem
    if problem:
        yield f'To compare groups, {problem}.'


def _tests(cohort: Cohort, sample: Sample, people: pd.DataFrame) -> Iterator[Block]:
    rows, problems = list[Row](), []
    for measure in MEASURES:
        arguments = people, f'{measure} mm3', sample.covariates
        try:
            if sample.is_continuous:
                found = [group_effects.slope(*arguments)]
            else:
                found = group_effects.differences(*arguments, cohort.reference)
            rows += [{'measure': measure, **row} for row in found]
        except UndefinedError as error:
            problems.append(error)
    if not rows:
        raise problems[0]
    table = with_holm(pd.DataFrame(rows), 'measure')
    leading = table[table['measure'] == 'total']
    adjusted = f'Adjusted for {_joined(sample.covariates)}' if sample.covariates else 'Unadjusted'
    if 0 < len(leading) <= SENTENCES:
        findings = (_finding(row, str(cohort.group_column)) for _, row in leading.iterrows())
        yield f'{adjusted}, the total hippocampal volume was {"; ".join(findings)}.'
    caption = f'{adjusted}, by linear regression on one scan of each person. '
    if sample.is_continuous:
        caption += f'The estimates are in mm³ for each unit of {cohort.group_column}.'
    else:
        caption += (
            'The estimates are group_a minus group_b in mm³, with 95 % intervals. adjusted_g is '
            "that in residual SDs, and hedges_g the unadjusted effect size. p_adjusted is Holm's, "
            "over each measure's comparisons."
        )
    if cohort.settings.covariates is None and cohort.column('icv_mm3').empty:
        caption += ' Head size is not known, as the scans do not show the whole cranium.'
    named = table.assign(group_column=cohort.group_column, covariates=' '.join(sample.covariates))
    yield Table('headline_tests', named, caption, table.drop(columns=['t', 'df']))


def _finding(row: pd.Series, column: str) -> str:
    digits = 0 if row['ci_high'] - row['ci_low'] > 20 else 4
    size = (
        f'{abs(row["estimate"]):.{digits}f} mm³ {"smaller" if row["estimate"] < 0 else "larger"}'
    )
    where = f'for each unit of {column}'
    if 'group_a' in row:
        where = f'in {row["group_a"]} than in {row["group_b"]}'
    p = f'p = {row["p"]:.3f}' if row['p'] >= 0.001 else 'p < 0.001'
    interval = ' to '.join(f'{row[end]:+.{digits}f}' for end in INTERVAL)
    return f'{size} {where} (95 % CI of the difference {interval}, {p})'


def _joined(names: list[str]) -> str:
    *others, last = ('head size' if name == 'icv_mm3' else name for name in names)
    return f'{", ".join(others)} and {last}' if others else last


def _means(volumes: pd.DataFrame, sample: Sample, people: pd.DataFrame | None) -> Table:
    rows = []
    for measure in MEASURES:
        parts, adjusted = {'all': volumes[measure]}, {}
        if people is not None:
            outcome = f'{measure} mm3'
            parts = dict(iter(people.groupby('group')[outcome]))
            with suppress(UndefinedError):
                adjusted = group_effects.adjusted_means(people, outcome, sample.covariates)
        for group, values in parts.items():
            plain = mean_test(values)
            model = plain if people is None else adjusted.get(group, {})
            rows.append(
                {'measure': measure, 'group': group, 'n': plain['n'], 'mean': plain['estimate']}
                | {'sd': plain['sd'], 'adjusted_mean': model.get('estimate')}
                | {end: model.get(end) for end in INTERVAL}
            )
    table = pd.DataFrame(rows).astype(dict.fromkeys(['adjusted_mean', *INTERVAL], float))
    if people is None:
        caption = 'Volumes in mm³, with the 95 % interval of the mean.'
        return Table('headline_means', table, caption, table.drop(columns='adjusted_mean'))
    caption = (
        "Volumes in mm³. adjusted_mean, with its 95 % interval, is the group's mean at "
        "everyone's average of the covariates."
    )
    return Table('headline_means', table, caption)


def _chart(cohort: Cohort, volumes: pd.DataFrame) -> Chart:
    people, label = volumes.copy(), None
    if cohort.groups is not None and not cohort.groups.empty:
        if is_numeric_dtype(cohort.groups):
            people['x'], label = cohort.groups, cohort.group_column
        else:
            people['group'] = cohort.groups
    caption = 'Each dot is one person, before any adjustment.'
    with suppress(DataError):  # wide.tsv says so if the ages cannot be read
        ages = cohort.column('age') if 'age' in cohort.traits.sources else pd.Series(dtype=str)
        if is_numeric_dtype(ages) and label is None and ages.index.isin(people.index).any():
            people['x'], label = ages, 'age (years)'
            if lacking := people['x'].isna().sum():
                caption += f' People without an age are not shown: {lacking}.'
    return Chart('headline', partial(study_charts.people, people, label), caption)


def _which_volume(cohort: Cohort) -> str:
    measure = cohort.measures.get((cohort.headline, HIPPOCAMPUS), COUNTED)
    text = f"The headline volume is {cohort.headline}'s {measure}"
    if edited := [scan for scan in cohort.analysed if cohort.scans[scan].headline == EDITED]:
        text += f', or the corrected mask where there is one ({listed(edited)})'
    return f'{text}. Comparisons of methods below use volume_mm3, which every method has.'
