"""The other maps of ``--sample``: their columns of wide.tsv, and left against right."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats.comparisons import mean_test
from hipseg_bids.labels import EDITED, HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.quality import FAIL
from hipseg_bids.reports.blocks import Alert, Block, Table

MEANINGS = {
    'map': 'The map, as in samples.tsv.',
    'n': 'The analysed scans that have a mean on both sides.',
    'left_mean': 'The mean over those scans of the left mean.',
    'right_mean': 'The same for the right.',
    'estimate': 'The mean of left minus right.',
    'sd': 'Its standard deviation between people.',
}


def sample_columns(cohort: Cohort) -> dict[str, pd.Series]:
    """Give the means in each scan's headline mask, by their names in wide.tsv."""
    columns: dict[str, pd.Series] = {}
    for (name, structure), sides in _means(cohort):
        left, right, stem = sides['L'], sides['R'], f'{name}_{structure}'
        columns |= {f'{stem}_L_mean': left, f'{stem}_R_mean': right}
        columns[f'{stem}_LR_mean'] = (left + right) / 2
        asymmetry = 2 * (left - right) / (left + right)
        columns[f'{stem}_mean_asymmetry'] = asymmetry.where((left > 0) & (right > 0))
    return columns


def samples(cohort: Cohort) -> Iterator[Block]:
    """Say which maps gave no figure, and compare the sides in the analysed scans."""
    if cohort.table('samples').empty:
        raise UndefinedError('give --sample NAME=DIR at the participant level')
    rows = _headline_rows(cohort)
    refused = rows[(rows['structure'] == HIPPOCAMPUS) & rows['reason'].notna()]
    for name, scans in refused.groupby('map')['scan'].unique().items():
        yield Alert(
            f'The map {name} lacks a mean in {listed(list(scans))}. group/samples.tsv says why.'
        )
    tests = []
    for (name, structure), sides in _means(cohort):
        both = sides[sides.index.isin(cohort.analysed)].dropna()
        row = {'map': name, 'structure': structure, 'left_mean': both['L'].mean()}
        tests.append(row | {'right_mean': both['R'].mean()} | mean_test(both['L'] - both['R']))
    if tests:
        caption = (
            'The means in the headline masks, with paired t tests of left minus right. The p '
            'values are not adjusted. To compare groups, give --model a column of wide.tsv, such '
            f'as {tests[0]["map"]}_{HIPPOCAMPUS}_LR_mean.'
        )
        yield Table('sample_sides', pd.DataFrame(tests), caption, meanings=MEANINGS)


def _headline_rows(cohort: Cohort) -> pd.DataFrame:
    """Give the rows of each scan's headline mask, and those of a map that could not be read."""
    rows = cohort.table('samples')
    edited = [name for name, scan in cohort.scans.items() if scan.headline == EDITED]
    wanted = rows['scan'].isin(edited).map({True: EDITED, False: cohort.headline})
    return rows[(rows['method'] == wanted) | (rows['method'] == '')]


def _means(cohort: Cohort) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    """Give the means by scan and side, for each map and structure. A failed side has none."""
    if cohort.table('samples').empty:
        return
    rows = _headline_rows(cohort).merge(cohort.table('quality')[['scan', 'hemi', 'flag']])
    rows['mean'] = rows['mean'].where(rows['flag'] != FAIL)
    for key, own in rows.sort_values('map', kind='stable').groupby(
        ['map', 'structure'], sort=False
    ):
        yield key, own.pivot(index='scan', columns='hemi', values='mean').reindex(columns=HEMIS)
