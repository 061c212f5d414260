"""Change between sessions that are follow-ups, not repeats."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.choosing import SHARED_FILE, UNKNOWN_ORDER
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.inputs.timeline import HOW_TO_ORDER
from hipseg_bids.labels import EDITED, HIPPOCAMPUS
from hipseg_bids.reports.blocks import Block, Table

REGION = ['method', 'hemi', 'structure']
PAIR = ['participant_id', 'session_id', 'scan', 'baseline_scan', 'years']
MIN_YEARS = 0.1  # over less, a rate would only magnify the noise


def change(cohort: Cohort) -> Iterator[Block]:
    """Compare each later visit's volumes with those of the person's first."""
    pairs = follow_ups(cohort)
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
    table['headline'] &= ~table['scan'].isin(cohort.choices.set_aside)
    table['change_mm3'] = table['volume_mm3'] - table['baseline_mm3']
    table['change_percent'] = 100 * table['change_mm3'] / table['baseline_mm3']
    span = table['years'].where(table['years'] >= MIN_YEARS)
    table['yearly_change_mm3'] = table['change_mm3'] / span
    table['yearly_change_percent'] = table['change_percent'] / span
    view = table[table['headline'] & (table['structure'] == HIPPOCAMPUS)]
    table['measure'] = table.pop('measure')
    table['headline'] = table.pop('headline')
    caption = (
        "The headline hippocampus against each person's first session. Yearly rates need acq_time "
        'or age for each session. Change of scanner or protocol also shows as change.'
    )
    shown = ['scan', 'hemi', 'years', 'change_mm3', 'change_percent', 'yearly_change_percent']
    yield Table('change', table, caption, view[shown])


def follow_ups(cohort: Cohort) -> pd.DataFrame:
    """List each later visit's scan, with its ``baseline_scan`` and the ``years`` since."""
    repeated = {each.participant_id for each in cohort.scans.values() if each.retest == 'session'}
    rows, baselines, set_aside = [], dict[str, str](), cohort.choices.set_aside
    for scan in cohort.choices.by_visit:
        person, session = cohort.visits[scan]
        first, timeline = baselines.setdefault(person, scan), cohort.timelines[person]
        # A pair that is under two people is still one head's change, though whose is not known.
        alike = {set_aside.get(first), set_aside.get(scan)} in ({None}, {SHARED_FILE})
        if scan != first and alike and timeline.first_is_known and person not in repeated:
            rows.append((person, session, scan, first, timeline.years.get(session)))
    return pd.DataFrame(rows, columns=PAIR).astype({'years': float})


def _paired(pairs: pd.DataFrame, volumes: pd.DataFrame) -> pd.DataFrame:
    later = volumes[['scan', *REGION, 'volume_mm3', 'measure']]
    first = later.drop(columns='measure')
    first = first.rename(columns={'scan': 'baseline_scan', 'volume_mm3': 'baseline_mm3'})
    return pairs.merge(later).merge(first)
