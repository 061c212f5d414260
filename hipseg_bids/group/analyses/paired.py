"""Paired tests between the two methods that ``--compare`` names."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from hipseg_bids.errors import UndefinedError, UsageError
from hipseg_bids.group.cohort import COUNTED, Cohort
from hipseg_bids.group.stats.comparisons import MIN_PEOPLE, mean_test, with_holm
from hipseg_bids.labels import CONSENSUS, MANUAL
from hipseg_bids.reports.blocks import Alert, Block, Row, Table
from hipseg_bids.reports.table_views import decimals_for, p_text

SCORES = ['dice', 'hd95_mm', 'assd_mm']
KEYS = ['method', 'other', 'reference', 'measure']
FIGURES = ['n', 'mean', 'other_mean', 'estimate', 'sd', 'ci_low', 'ci_high', 't', 'df', 'p']
MEANINGS = {
    'reference': 'What both methods were scored against; undefined for their volumes.',
    'mean': "The first method's mean over people.",
    'other_mean': "The second method's mean over the same people.",
    'estimate': 'The first method minus the second, in the units of the measure.',
    'sd': "The SD of people's differences.",
    'p_adjusted': "Holm's adjustment of p over all the pairs, for this reference and measure.",
    'p_wilcoxon': "The two-sided p value of Wilcoxon's signed-rank test, not adjusted.",
}


def paired_tests(cohort: Cohort) -> Iterator[Block]:
    """Test each named pair's hippocampal volumes, and its scores against the best reference.

    Raises
    ------
    UsageError
        If a name is not that of a method with results.
    """
    if not cohort.settings.compare:
        raise UndefinedError('give --compare METHOD METHOD')
    known, rows = list(cohort.volumes['method'].unique()), list[Row]()
    for pair in cohort.settings.compare:
        if unknown := [name for name in pair if name not in known]:
            raise UsageError(f'--compare: there is no method {unknown[0]!r}; choose from {known}')
        found = list(_rows(cohort, *pair))
        if found[0]['n'] < MIN_PEOPLE:
            names = ' and '.join(pair)
            yield Alert(f'The paired test of {names} needs {MIN_PEOPLE} people who have both.')
        yield from (_sentence(row) for row in found[:2] if 'p' in row)
        rows += found
    table = pd.DataFrame(rows).reindex(columns=[*KEYS, *FIGURES, 'p_wilcoxon'])
    table = with_holm(
        table.assign(family=table['reference'].fillna('') + table['measure']), 'family'
    )
    table = table.drop(columns='family')
    caption = (
        "Paired t tests on each person's mean over the sides that both methods have. Volumes are "
        'of one scan of each person, and scores of every scan.'
    )
    if (table['reference'] == CONSENSUS).any():
        caption += ' The consensus flatters methods that are alike, so it does not show accuracy.'
    view = table.drop(
        columns=['sd', 't', 'df', *['p_adjusted'] * (len(cohort.settings.compare) < 2)]
    )
    headings = {'other_mean': 'Mean of the other', 'estimate': 'Difference'}
    yield Table('paired_tests', table, caption, view, meanings=MEANINGS, headings=headings)


def _rows(cohort: Cohort, method: str, other: str) -> Iterator[Row]:
    keys = {'method': method, 'other': other}
    yield keys | {'reference': None} | _test(cohort.hippocampi, COUNTED, method, other)
    if references := [name for name in cohort.references if name not in (method, other)]:
        scores = cohort.scores(references[0])
        for measure in SCORES if {method, other} <= set(scores['method']) else ():
            yield keys | {'reference': references[0]} | _test(scores, measure, method, other)


def _test(table: pd.DataFrame, measure: str, method: str, other: str) -> Row:
    from scipy.stats import wilcoxon  # it loads slowly

    sides = table.pivot(index=['participant_id', 'scan', 'hemi'], columns='method', values=measure)
    people = sides.reindex(columns=[method, other]).dropna().groupby('participant_id').mean()
    differences = people[method] - people[other]
    row: Row = {'measure': measure, 'mean': people[method].mean(), **mean_test(differences)}
    if 'p' in row:
        row['p_wilcoxon'] = wilcoxon(differences).pvalue
    return row | {'other_mean': people[other].mean()}


def _sentence(row: Row) -> str:
    against = {MANUAL: 'the manual labels', CONSENSUS: 'the consensus'}.get(row['reference'])
    what, unit = (f'Dice against {against}', '') if against else ('volume', ' mm³')
    digits = decimals_for(row['mean'])
    size = (
        f'{abs(row["estimate"]):.{digits}f}{unit} {"lower" if row["estimate"] < 0 else "higher"}'
    )
    interval = ' to '.join(f'{row[end]:+.{digits}f}' for end in ('ci_low', 'ci_high'))
    return (
        f"In {row['n']} people, {row['method']}'s {what} was {size} than {row['other']}'s "
        f'(95 % CI of the difference {interval}, {p_text(row["p"])}).'
    )
