"""Each person's visits in order of time, and which scan of a visit to prefer.

Everything that needs a first scan, a baseline or an interval asks here.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from hipseg_bids.errors import UsageError, listed
from hipseg_bids.imaging.contrast import ENHANCED
from hipseg_bids.inputs.age_and_sex import DAYS_IN_YEAR, age_columns, read_ages
from hipseg_bids.inputs.dates import Date, read_dates
from hipseg_bids.inputs.participants import Participants, Visit
from hipseg_bids.inputs.session_labels import is_earlier
from hipseg_bids.inputs.sources import natural_order

HOW_TO_ORDER = (
    'give acq_time or age for each session in sessions.tsv, or list the labels with '
    '--session-order'
)
SAME_INTERVAL_YEARS = 0.01  # both readings of an ambiguous date may give the same interval
MIN_YEARS = 0.1  # over less, a yearly rate would only magnify the noise
LONGEST_YEARS = 50  # MRI has not existed for longer


@dataclass(frozen=True)
class Timeline:
    """One person's sessions.

    Attributes
    ----------
    sessions
        The earliest first, and by name where the order is not known. A person without sessions
        has the one session None.
    first_is_known
        Whether the first came before all the others.
    order_is_known
        Whether the whole order is known.
    years
        The time since the first session, for those where it is known.
    """

    sessions: tuple[str | None, ...]
    first_is_known: bool
    order_is_known: bool
    years: Mapping[str | None, float]


class Preference(NamedTuple):
    """What speaks against a scan, the weightiest first. The least of a visit's is analysed."""

    is_set_aside: bool = False
    has_no_usable_side: bool = False
    is_enhanced: bool = False
    unusable_sides: int = 0
    sides_to_check: int = 0
    is_unedited: bool = True

    def shortcoming(self, better: Preference) -> str:
        """Say why this scan comes after a ``better`` one."""
        causes = (
            'it is set aside',
            'it has no usable side',
            'it is contrast-enhanced',
            'it has fewer usable sides',
            'more of its sides are flagged check',
            'its mask was not corrected',
        )
        worse = (cause for cause, a, b in zip(causes, self, better, strict=True) if a != b)
        return next(worse, 'it is later by name')


def in_order_of_preference(scans: Mapping[str, Preference]) -> list[str]:
    """Sort the names of one visit's scans, the best first; of equals, the first by name."""
    return sorted(scans, key=lambda name: (scans[name], natural_order(name)))


def is_enhanced(name: str, sidecar: Path) -> bool:
    """Tell from a scan's name, or its JSON sidecar if it has one, whether contrast was given."""
    if ENHANCED.search(name):
        return True
    with suppress(OSError, ValueError, AttributeError):
        agent = json.loads(sidecar.read_bytes()).get('ContrastBolusIngredient')
        return str(agent).lower() not in ('none', 'n/a', '')
    return False


def read_timelines(
    bids_dir: Path, people: Participants, visits: Iterable[Visit], given_order: Sequence[str] = ()
) -> tuple[dict[str, Timeline], list[str]]:
    """Put each person's sessions in order, by date, or else by age, or else by label.

    Parameters
    ----------
    bids_dir
        The data set, for its scans.tsv files.
    people
        Its participant tables.
    visits
        The people and their sessions.
    given_order
        Session labels, with ``ses-``, that the user has put in order.

    Returns
    -------
    dict, list of str
        Each person's timeline, and warnings of dates and orders that are unclear.
    """
    own: dict[str, list[Visit]] = defaultdict(list)
    for visit in sorted(set(visits), key=lambda each: natural_order(f'{each[0]}_{each[1]}')):
        own[visit[0]].append(visit)
    if len(set(given_order)) == 1:
        raise UsageError('--session-order takes two or more labels, the earliest first')
    several = [visit for each in own.values() if len(each) > 1 for visit in each]
    dates, warnings = read_dates(bids_dir, people, several)
    if shifted := [person for person, each in own.items() if _span(each, dates) > LONGEST_YEARS]:
        dates = {visit: date for visit, date in dates.items() if visit[0] not in shifted}
        warnings.append(
            f'The dates of {listed(shifted)} lie over {LONGEST_YEARS} years apart, as when each '
            'was anonymised on its own, so they were not used.'
        )
    # An age in participants.tsv is the person's, and says nothing of the sessions.
    sessions = Participants(rows={each: people.rows.get(each, {}) for each in several if each[1]})
    read = read_ages(sessions.cells(age_columns(people.columns), several)).values
    ages = {visit: age for visit, age in read.items() if isinstance(age, float)}
    clues = _Clues(dates, ages, given_order)
    timelines = {person: clues.timeline(each) for person, each in own.items()}
    if against := [person for person, each in own.items() if clues.contradict_labels(each)]:
        warnings.append(
            f'The dates or ages of {listed(against)} put their sessions in another order than '
            'the labels do; the labels were not followed.'
        )
    if unknown := [person for person, each in timelines.items() if not each.first_is_known]:
        labels = ', '.join(map(str, timelines[unknown[0]].sessions))
        warnings.append(
            f'It is not known which session came first for {listed(unknown)} ({labels}), so '
            f'nothing that depends on the order is reported for them; {HOW_TO_ORDER}.'
        )
    return timelines, warnings


def _span(visits: list[Visit], dates: Mapping[Visit, Date]) -> int:
    years = [dates[visit].day_first.year for visit in visits if visit in dates]
    return max(years, default=0) - min(years, default=0)


@dataclass(frozen=True)
class _Clues:
    dates: Mapping[Visit, Date]
    ages: Mapping[Visit, float]
    given_order: Sequence[str]

    def timeline(self, visits: list[Visit]) -> Timeline:
        later = {a: sum(self._is_earlier(a, b) for b in visits if b != a) for a in visits}
        first, *others = ordered = sorted(visits, key=lambda visit: -later[visit])
        first_is_known = later[first] == len(others)
        years = {first[1]: 0.0} if first_is_known else {}
        for visit in others if first_is_known else ():
            if (interval := self._interval(first, visit)) is not None:
                years[visit[1]] = interval
        order_is_known = sorted(later.values()) == list(range(len(visits)))
        return Timeline(tuple(each[1] for each in ordered), first_is_known, order_is_known, years)

    def contradict_labels(self, visits: list[Visit]) -> bool:
        pairs = permutations(visits, 2)
        return any(self._is_earlier(a, b) and self._by_label(b, a) for a, b in pairs)

    def _is_earlier(self, a: Visit, b: Visit) -> bool:
        by_date = self._years_by_date(a, b)
        signs = {gap > 0 for gap in by_date if gap}
        signs = signs if len(signs) == 1 else set()  # an ambiguous date may leave it open
        if by_age := self._years_by_age(a, b):
            signs.add(by_age > 0)
        return signs == {True} if signs else self._by_label(a, b)

    def _by_label(self, a: Visit, b: Visit) -> bool:
        if not (a[1] and b[1]):
            return False
        with suppress(ValueError):
            return self.given_order.index(a[1]) < self.given_order.index(b[1])
        return is_earlier(a[1], b[1])

    def _interval(self, a: Visit, b: Visit) -> float | None:
        # Equal dates or ages tell no interval: anonymising and rounding make them so.
        by_date = self._years_by_date(a, b)
        if by_date and min(by_date) > 0 and max(by_date) - min(by_date) < SAME_INTERVAL_YEARS:
            return by_date[0]
        return self._years_by_age(a, b) or None

    def _years_by_date(self, a: Visit, b: Visit) -> list[float]:
        """Give the time from ``a`` to ``b`` under each reading of their dates."""
        readings = zip(self.dates.get(a, ()), self.dates.get(b, ()), strict=False)
        return [(end - start).total_seconds() / 86400 / DAYS_IN_YEAR for start, end in readings]

    def _years_by_age(self, a: Visit, b: Visit) -> float | None:
        return self.ages[b] - self.ages[a] if a in self.ages and b in self.ages else None
