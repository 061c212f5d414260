"""Change between sessions that are follow-ups, not repeats."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.inputs.sources import natural_order
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.reports.blocks import Block, Table

REGION = ['method', 'hemi', 'structure']
MIN_YEARS = 0.1  # over less, a rate would only magnify the noise


def change(cohort: Cohort) -> Iterator[Block]:
    visits = _visits(cohort)
    if not visits['participant_id'].duplicated().any():
        raise UndefinedError('it needs people with two sessions that are not --retest repeats')
    first = visits.groupby('participant_id').transform('first', skipna=False)
    years = (visits['date'] - first['date']).dt.total_seconds() / (365.25 * 86400)
    # An age that is the same in both sessions is the person's, and tells no interval.
    aged = (visits['age'] - first['age']).where(lambda gap: gap != 0)
    visits = visits.assign(baseline_scan=first['scan'], years=years.fillna(aged))
    volumes = cohort.volumes[['scan', *REGION, 'volume_mm3']]
    table = visits[visits['scan'] != visits['baseline_scan']].drop(columns=['date', 'age'])
    table = table.merge(volumes).merge(
        volumes.rename(columns={'scan': 'baseline_scan', 'volume_mm3': 'baseline_mm3'})
    )
    table['change_mm3'] = table['volume_mm3'] - table['baseline_mm3']
    table['change_percent'] = 100 * table['change_mm3'] / table['baseline_mm3']
    span = table['years'].where(table['years'] >= MIN_YEARS)
    table['yearly_change_mm3'] = table['change_mm3'] / span
    table['yearly_change_percent'] = table['change_percent'] / span
    view = table[(table['method'] == cohort.headline) & (table['structure'] == HIPPOCAMPUS)]
    caption = (
        f"{cohort.headline}'s hippocampus against each person's first session. Yearly rates need "
        'acq_time or age in sessions.tsv. Change of scanner or protocol also shows as change.'
    )
    shown = ['scan', 'hemi', 'years', 'change_mm3', 'change_percent', 'yearly_change_percent']
    yield Table('change', table, caption, view[shown])


def _visits(cohort: Cohort) -> pd.DataFrame:
    """List each session's first scan, in order of time where that is known."""
    repeated = {each.participant_id for each in cohort.scans.values() if each.retest == 'session'}
    scans = [
        scan
        for scan in sorted(cohort.visits, key=natural_order)
        if cohort.visits[scan][1] and cohort.visits[scan][0] not in repeated
    ]
    rows = [(*cohort.visits[scan], scan) for scan in scans]
    visits = pd.DataFrame(rows, columns=['participant_id', 'session_id', 'scan'])
    visits = visits.drop_duplicates(['participant_id', 'session_id'])
    if not visits['participant_id'].duplicated().any():
        return visits
    times = {
        scan: text for scan, (text, _) in cohort.people.texts('acq_time', cohort.visits).items()
    }
    ages = cohort.people.values('age', cohort.visits)
    visits['date'] = pd.to_datetime(
        visits['scan'].map(times.get), format='ISO8601', errors='coerce', utc=True
    )
    visits['age'] = visits['scan'].map(ages) if is_numeric_dtype(ages) else float('nan')
    whole = visits[['date', 'age']].notna().groupby(visits['participant_id']).transform('all')
    order = visits[['date', 'age']].where(whole).join(visits['participant_id'])
    return visits.loc[order.sort_values(['participant_id', 'date', 'age']).index]
