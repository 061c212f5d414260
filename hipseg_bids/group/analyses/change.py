"""Change between sessions that are follow-ups, not repeats."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from hipseg_bids.change.pairs import Pair, is_discordant
from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.choosing import UNKNOWN_ORDER
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.follow_ups import FollowUps
from hipseg_bids.inputs.timeline import HOW_TO_ORDER, MIN_YEARS
from hipseg_bids.labels import EDITED, HIPPOCAMPUS
from hipseg_bids.reports.blocks import Alert, Block, Table

REGION = ['method', 'hemi', 'structure']
DISCORD = 'the direct change and the difference of the volumes disagree, so look at both masks'
SHOWN = ['scan', 'hemi', 'years', 'direct_change_percent', 'direct_yearly_change_percent']
SHOWN += ['change_percent', 'same_head', 'caution']


def change(cohort: Cohort, follow_ups: FollowUps) -> Iterator[Block]:
    """Compare each later visit with the person's first, directly and by their volumes."""
    pairs = follow_ups.visits
    if pairs.empty:
        if any(cause == UNKNOWN_ORDER for cause, _ in cohort.choices.left_out.values()):
            raise UndefinedError(f'the order of the sessions is not known; {HOW_TO_ORDER}')
        raise UndefinedError('it needs people with two sessions that are not --retest repeats')
    edited = [name for name, scan in cohort.scans.items() if scan.headline == EDITED]
    corrected = pairs[pairs['scan'].isin(edited) | pairs['baseline_scan'].isin(edited)]
    table = _paired(pairs, cohort.with_study_volumes(cohort.volumes))
    automatic = ~table['scan'].isin(corrected['scan'])
    table['headline'] = automatic & (table['method'] == cohort.headline)
    if len(corrected):
        rows = _paired(corrected, cohort.headline_rows.assign(method=EDITED))
        table = pd.concat([table, rows.assign(headline=True)], ignore_index=True)
    table['is_own'] = table['headline']
    table['headline'] &= ~table['scan'].isin(cohort.choices.set_aside)
    same = ~table['scan'].isin(follow_ups.other_heads)
    table['change_mm3'] = (table['volume_mm3'] - table['baseline_mm3']).where(same)
    table['change_percent'] = 100 * table['change_mm3'] / table['baseline_mm3']
    span = table['years'].where(table['years'] >= MIN_YEARS)
    table['yearly_change_mm3'] = table['change_mm3'] / span
    table['yearly_change_percent'] = table['change_percent'] / span
    table['measure'] = table.pop('measure')
    table['headline'] = table.pop('headline')
    direct = _direct(table, follow_ups.pairs)
    direct.insert(1, 'direct_yearly_change_percent', direct['direct_change_percent'] / span)
    table = table.drop(columns='is_own').join(direct)
    view = table[table['headline'] & (table['structure'] == HIPPOCAMPUS)]
    caption = (
        "The headline hippocampus against each person's first session. The direct change is "
        'measured on both scans together, and has about half the noise of the change of '
        'the two volumes. Yearly rates need acq_time or age for each session.'
    )
    yield from _alerts(follow_ups, view)
    yield Table('change', table, caption, view[SHOWN])


def _direct(table: pd.DataFrame, pairs: dict[str, Pair]) -> pd.DataFrame:
    """Give the columns that come from measuring each pair together."""
    rows = []
    for row in table.itertuples():
        pair = pairs[row.scan]
        usable = row.is_own and pd.notna(row.change_percent)
        percent = pair.change_percent.get(f'{row.hemi} {row.structure}') if usable else None
        discord = percent is not None and is_discordant(percent, row.change_percent)
        cautions = pair.problem, pair.caution, DISCORD if discord else None
        caution = '; '.join(filter(None, cautions)) or None
        rows.append((percent, pair.same_head, pair.likeness, pair.scale_percent, caution))
    names = ['direct_change_percent', 'same_head', 'likeness', 'scale_percent', 'caution']
    return pd.DataFrame(rows, table.index, names).astype({'direct_change_percent': float})


def _alerts(follow_ups: FollowUps, view: pd.DataFrame) -> Iterator[Alert]:
    if others := [follow_ups.pairs[scan] for scan in follow_ups.other_heads]:
        names = ', '.join(f'{pair.scan} and {pair.baseline}' for pair in others)
        yield Alert(
            f'These pairs do not show the same head, and get no change: {names}. One of each may '
            'be of another person, mirrored or badly degraded; drop it with --exclude.'
        )
    flagged = view.loc[view['caution'].notna(), 'scan'].unique().tolist()
    if flagged:
        yield Alert(
            f'The direct change of {listed(flagged)} is missing or in doubt. The column caution '
            'of group/change.tsv says why.'
        )


def _paired(pairs: pd.DataFrame, volumes: pd.DataFrame) -> pd.DataFrame:
    later = volumes[['scan', *REGION, 'volume_mm3', 'measure']]
    first = later.drop(columns='measure')
    first = first.rename(columns={'scan': 'baseline_scan', 'volume_mm3': 'baseline_mm3'})
    return pairs.merge(later).merge(first)
