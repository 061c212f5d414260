"""Each later visit against the person's first, with the change that was measured directly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from hipseg_bids.change.pairs import Pair, read_pairs
from hipseg_bids.group.choosing import SHARED_FILE
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.outputs.edits import measure_edit
from hipseg_bids.outputs.record_files import read_record

PAIR = ['participant_id', 'session_id', 'scan', 'baseline_scan', 'years']
NOT_MEASURED = 'the participant level has not measured this pair; run it again'


@dataclass(frozen=True)
class FollowUps:
    """The later visits.

    Attributes
    ----------
    visits
        One row for each, with the columns ``PAIR``.
    pairs
        What was measured directly, by the later scan's name.
    volumes
        By scan, first visits included, the hippocampi in mm³ as ``L``, ``R`` and ``total``: the
        first visit's volume, carried on by the direct change.
    """

    visits: pd.DataFrame
    pairs: dict[str, Pair]
    volumes: pd.DataFrame

    @property
    def other_heads(self) -> list[str]:
        """Name the scans that do not show the head of the person's first."""
        return [scan for scan, pair in self.pairs.items() if pair.mismatch]


def follow_ups(cohort: Cohort) -> FollowUps:
    """List the later visits that are not repeats, and find their direct change."""
    visits = pd.DataFrame(list(_visits(cohort)), columns=PAIR).astype({'years': float})
    pairs = {
        pair.scan: pair
        for person, own in visits.groupby('participant_id', sort=False)
        for pair in _pairs(cohort, str(person), own['baseline_scan'].iloc[0], list(own['scan']))
    }
    counted = visits[~visits['scan'].isin(cohort.choices.set_aside)]
    return FollowUps(visits, pairs, _carried_on(cohort, counted, pairs))


def _visits(cohort: Cohort) -> Iterator[tuple]:
    repeated = {each.participant_id for each in cohort.scans.values() if each.retest == 'session'}
    baselines, set_aside = dict[str, str](), cohort.choices.set_aside
    for scan in cohort.choices.by_visit:
        person, session = cohort.visits[scan]
        first, timeline = baselines.setdefault(person, scan), cohort.timelines[person]
        # A pair that is under two people is still one head's change, though whose is not known.
        alike = {set_aside.get(first), set_aside.get(scan)} in ({None}, {SHARED_FILE})
        if scan != first and alike and timeline.first_is_known and person not in repeated:
            yield person, session, scan, first, timeline.years.get(session)


def _pairs(cohort: Cohort, person: str, first: str, later: list[str]) -> Iterator[Pair]:
    """Give the stored pairs, and measure those that an edit or an exclusion has made new."""
    stored = read_pairs(cohort.output_dir, person)
    for scan in later:
        bases = cohort.scans[first].basis, cohort.scans[scan].basis
        if pair := stored.find((first, scan), bases):
            yield pair
        elif stored.pairs:
            pair = _measured(cohort, first, scan)
            if pair.problem:  # whether the head is the same does not depend on the masks
                pair.same_head = stored.same_head(first, scan)
            yield pair
        else:  # a whole cohort's pairs would take the group level hours
            yield Pair(baseline=first, scan=scan, bases=bases, problem=NOT_MEASURED)


def _measured(cohort: Cohort, *scans: str) -> Pair:
    from hipseg_bids.change.measuring import VisitScan, measure_pair  # this loads the locator

    output_dir = cohort.output_dir
    records = [read_record(output_dir, output_dir / cohort.scans[scan].record) for scan in scans]
    for record in records:
        measure_edit(output_dir, record)
    return measure_pair(*(VisitScan(record, cohort.settings.bids_dir) for record in records))[0]


def _carried_on(cohort: Cohort, visits: pd.DataFrame, pairs: dict[str, Pair]) -> pd.DataFrame:
    own, keys = cohort.headline_volumes[list(HEMIS)], [f'{hemi} {HIPPOCAMPUS}' for hemi in HEMIS]
    percent = [[pairs[scan].change_percent.get(key) for key in keys] for scan in visits['scan']]
    ratios = 1 + pd.DataFrame(percent, visits['scan'], list(HEMIS), float) / 100
    later = ratios * own.loc[visits['baseline_scan']].to_numpy()
    first = own.loc[visits['baseline_scan'].unique()]
    sides = pd.concat([first, later.where(own.loc[later.index].notna())]).astype(float)
    return sides.assign(total=sides['L'] + sides['R'])
