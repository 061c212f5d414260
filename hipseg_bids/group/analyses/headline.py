"""The study's own result: the headline volume by group, and who the people are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import DataError, UndefinedError, in_words, listed
from hipseg_bids.group.charts import study_charts
from hipseg_bids.group.cohort import COUNTED, Cohort
from hipseg_bids.group.sample import Sample, draw_sample
from hipseg_bids.group.stats import group_effects
from hipseg_bids.group.stats.comparisons import mean_test, with_holm
from hipseg_bids.labels import EDITED, HIPPOCAMPUS, SIDE_NAMES
from hipseg_bids.reports.blocks import Alert, Block, Chart, Row, Table
from hipseg_bids.reports.headings import heading
from hipseg_bids.reports.table_views import p_text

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
    people, tests, problem = sample.people.join(volumes.add_suffix(' mm3')), None, None
    try:
        sample.check(cohort.reference)
        tests = _tests(cohort, sample, people)
    except UndefinedError as error:
        problem = error
    if 'group' in sample.people:
        yield from map(Alert, sample.warnings)
    by_group = tests is not None and not sample.is_continuous
    means = _means(volumes, sample, people if by_group else None)
    yield _answer(cohort, sample, tests.frame) if tests else _average(means.frame)
    yield _chart(cohort, volumes, means.frame if by_group else None)
    yield from filter(None, (tests, means))
    yield _which_volume(cohort)
    if problem and cohort.group_column:
        raise problem
    if problem:
        yield f'To compare groups, {problem}.'


def _tests(cohort: Cohort, sample: Sample, people: pd.DataFrame) -> Table:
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
    caption = f'{adjustment(sample)}, by linear regression on one scan of each person.'
    headings = {'estimate': f'Slope (mm³ for each unit of {cohort.group_column})'}
    if not sample.is_continuous:
        headings = {'estimate': 'Difference (mm³)'}
        caption += (
            " The adjusted g is the difference in residual SDs, and Hedges' g the unadjusted "
            "effect size. Holm's adjustment is over each measure's comparisons."
        )
    if cohort.settings.covariates is None and cohort.column('icv_mm3').empty:
        caption += ' Head size is not known, as the scans do not show the whole cranium.'
    named = table.assign(group_column=cohort.group_column, covariates=' '.join(sample.covariates))
    sizes = [name for name in table if name.endswith('_g')]
    view = table.drop(columns=['t', 'df', *sizes]).join(table[sizes])
    return Table('headline_tests', named, caption, view, headings=headings)


def adjustment(sample: Sample) -> str:
    """Begin a sentence with what the comparison of groups is adjusted for."""
    return f'Adjusted for {_joined(sample.covariates)}' if sample.covariates else 'Unadjusted'


def _answer(cohort: Cohort, sample: Sample, tests: pd.DataFrame) -> str:
    """State the tests of the total, or of one side if too few people have both."""
    measure, more = tests['measure'].iloc[0], ''
    rows = tests[tests['measure'] == measure]
    column, several = str(cohort.group_column), len(rows) > 1
    if len(rows) > SENTENCES:
        more = f' That is the clearest of {len(rows)} comparisons, which the table lists.'
        rows = rows.sort_values('p').head(1)
    if (rows['p_adjusted'] > 0.05).all():
        more += ' Chance alone could give such a result.'
    findings = '. It was '.join(_finding(row, column, several) for _, row in rows.iterrows())
    which = SIDE_NAMES.get(measure, measure)
    return f'{adjustment(sample)}, the {which} hippocampal volume was {findings}.{more}'


def _average(means: pd.DataFrame) -> str:
    """State the mean volumes, which are the result of a study without groups."""
    parts = [
        f'{row.mean:,.0f} mm³ '
        + ('in total' if row.measure == 'total' else f'on the {SIDE_NAMES[row.measure]}')
        + (f' (SD {row.sd:,.0f})' if row.n > 1 else '')
        for row in means[means['n'] > 0].itertuples()
    ]
    what = 'mean hippocampal volume' if means['n'].max() > 1 else 'hippocampal volume'
    return f'The {what} was {_joined(parts)}.'


def _finding(row: pd.Series, column: str, is_one_of_several: bool) -> str:
    digits = 0 if row['ci_high'] - row['ci_low'] > 20 else 4
    size = (
        f'{abs(row["estimate"]):,.{digits}f} mm³ {"smaller" if row["estimate"] < 0 else "larger"}'
    )
    where = f'for each unit of {column}'
    if 'group_a' in row:
        where = f'in {row["group_a"]} than in {row["group_b"]}'
    p = p_text(row['p'])
    if is_one_of_several:
        p = f"Holm's {p_text(row['p_adjusted'])}"
    interval = ' to '.join(f'{row[end]:+,.{digits}f}' for end in INTERVAL)
    return f'{size} {where} (95 % CI {interval}, {p})'


def _joined(names: list[str]) -> str:
    return in_words('head size' if name == 'icv_mm3' else name for name in names)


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
    headings = {name: heading(f'{name}_mm3') for name in ('mean', 'sd', 'adjusted_mean')}
    caption, view = 'The interval is that of the mean.', table.drop(columns='adjusted_mean')
    if people is not None:
        view = table
        caption = (
            "The adjusted mean, with its interval, is the group's mean at everyone's average of "
            'the covariates.'
        )
    return Table('headline_means', table, caption, view, headings=headings)


def _chart(cohort: Cohort, volumes: pd.DataFrame, means: pd.DataFrame | None) -> Chart:
    people, label = volumes.copy(), None
    if cohort.groups is not None and not cohort.groups.empty:
        if is_numeric_dtype(cohort.groups):
            people['x'], label = cohort.groups, cohort.group_column
        else:
            people['group'] = cohort.groups
    caption = 'Each dot is one person, before any adjustment.'
    if means is not None:
        caption += " Black bars are the groups' adjusted means with their 95 % intervals."
    with suppress(DataError):  # wide.tsv says so if the ages cannot be read
        ages = cohort.column('age') if 'age' in cohort.traits.sources else pd.Series(dtype=str)
        if is_numeric_dtype(ages) and label is None and ages.index.isin(people.index).any():
            people['x'], label = ages, 'age (years)'
            if lacking := people['x'].isna().sum():
                caption += f' People without an age are not plotted against it: {lacking}.'
    return Chart('headline', partial(study_charts.people, people, label, means), caption)


def _which_volume(cohort: Cohort) -> str:
    measure = cohort.measures.get((cohort.headline, HIPPOCAMPUS), COUNTED)
    kind = 'count of whole voxels' if measure == COUNTED else 'figure that counts partial voxels'
    text = f"These volumes are {cohort.headline}'s {kind} ({measure})"
    if edited := [scan for scan in cohort.analysed if cohort.scans[scan].headline == EDITED]:
        text += f', or the corrected mask where there is one ({listed(edited)})'
    return f'{text}. The comparisons of methods below count whole voxels ({COUNTED}).'
