"""Volumes and scores by method, side and group."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.gathering import SCORES
from hipseg_bids.labels import EDITED, HIPPOCAMPUS, OK, UNTRACED
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Block, Chart, Table

SHOWN = ['dice', 'hd95_mm', 'assd_mm', 'volume_difference', 'loo_dice']


def volumes(cohort: Cohort) -> Iterator[Block]:
    success = _success(cohort)
    is_complete = bool((success['success_rate'] == 1).all())
    caption = 'Every method gave a mask of every side:' if is_complete else ''
    yield Table('success', success, caption, shown=not is_complete)
    if cohort.hippocampi.empty:
        raise UndefinedError('no side has a usable volume')
    table = cohort.volumes[cohort.volumes['scan'].isin(cohort.analysed)]
    summary = _summary(cohort, table, ['volume_mm3'])
    draw = partial(
        charts.by_method, _grouped(cohort, cohort.hippocampi), 'volume_mm3', 'hippocampus (mm³)'
    )
    caption = 'One scan of each person, without the sides flagged fail. Bars are medians.'
    yield Chart('volumes', draw, caption)
    yield Table(
        'volume_summary',
        summary,
        'Mean (SD) of the hippocampus, counted in whole voxels.',
        _compact(summary, 'hemi', 0),
        headings={'L': 'Left (mm³)', 'R': 'Right (mm³)'},
    )


def scores(cohort: Cohort, reference: str) -> Iterator[Block]:
    table = cohort.scores(reference, structure=None)
    summary = _summary(cohort, table, SCORES)
    hippocampi = _grouped(cohort, table[table['structure'] == HIPPOCAMPUS])
    draw = partial(charts.by_method, hippocampi, 'dice', 'hippocampus Dice')
    caption = 'Dice is the overlap, from 0 to 1, on every side of every scan. Bars are medians.'
    yield Chart(f'dice_{reference}', draw, caption)
    view = _compact(summary[summary['measure'].isin(SHOWN)], 'measure', 3)
    caption = 'Mean (SD) over people for the hippocampus, with repeated scans averaged first.'
    yield Table(f'score_summary_{reference}', summary, caption, view)


def _success(cohort: Cohort) -> pd.DataFrame:
    table = cohort.gathered.tables['volumes']
    table = table[(table['structure'] == HIPPOCAMPUS) & (table['status'] != UNTRACED)]
    table = table[table['method'] != EDITED]
    outcomes = (table['status'] == OK).groupby(
        [table[key] for key in ('method', 'contrast', 'hemi')], sort=False
    )
    return outcomes.agg(n_scans='count', n_success='sum', success_rate='mean').reset_index()


def _grouped(cohort: Cohort, table: pd.DataFrame) -> pd.DataFrame:
    if cohort.groups is None or is_numeric_dtype(cohort.groups):
        return table
    return table.assign(group=table['scan'].map(cohort.groups))


def _summary(cohort: Cohort, table: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    keys, parts = ['structure', 'method', 'hemi', 'group'], [table.assign(group='all')]
    if 'group' in (grouped := _grouped(cohort, table)):
        parts.append(grouped.sort_values('group', kind='stable'))
    results = []
    for part in parts:
        people = part.groupby([*keys, 'participant_id'], sort=False)[measures].mean()
        for measure in measures:
            rows = people[measure].groupby(keys, sort=False).agg(n='count', mean='mean', sd='std')
            results.append(rows.reset_index().assign(measure=measure))
    summary = pd.concat(results, ignore_index=True)
    return summary.loc[summary['n'] > 0, [*keys, 'measure', 'n', 'mean', 'sd']]


def _compact(summary: pd.DataFrame, across: str, digits: int) -> pd.DataFrame:
    """Lay out a summary as papers do, with mean (SD) in each cell."""
    rows = summary[summary['structure'] == HIPPOCAMPUS]
    keys = [key for key in ('method', 'hemi', 'group') if key != across]
    cells = [
        f'{mean:.{digits}f}' + ('' if np.isnan(sd) else f' ({sd:.{digits}f})')
        for mean, sd in zip(rows['mean'], rows['sd'], strict=True)
    ]
    table = rows.assign(cell=cells).pivot_table('cell', keys, across, 'first', sort=False)
    return rows.groupby(keys, sort=False)['n'].max().to_frame().join(table).reset_index()
