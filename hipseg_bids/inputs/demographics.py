"""The age and sex of a person at each visit, which is what a centile depends on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.age_and_sex import age_columns, read_ages, read_sexes, sex_columns
from hipseg_bids.inputs.participants import Participants, Visit, read_participants
from hipseg_bids.inputs.timeline import Timeline, read_timelines
from hipseg_bids.privacy import without_paths


@dataclass(frozen=True)
class Demographics:
    """A person at one visit.

    Attributes
    ----------
    age
        In years.
    sex
        F or M, or None for any other and where it is not known.
    no_age
        Why the age is None, if it is.
    undated
        Whether this is a later visit that has the first one's age, for want of its own or a date.
    """

    age: float | None = None
    sex: str | None = None
    no_age: str = 'no age was given'
    undated: bool = False


def read_demographics(
    bids_dir: Path, visits: Collection[Visit], session_order: Sequence[str] = ()
) -> dict[Visit, Demographics]:
    """Read each visit's age and sex. A faulty table gives no age, and raises no error.

    A visit without an age of its own has that of the first, plus the time since then.
    """
    people = {person for person, session in visits if session}
    folders = (folder for person in people for folder in (bids_dir / person).glob('ses-*/'))
    # The first visit need not be among those that were processed.
    every = list({*visits, *((each.parent.name, each.name) for each in folders)})
    try:
        tables = read_participants(bids_dir, every)
        ages = read_ages(tables.cells(age_columns(tables.columns), every)).values
    except DataError as error:
        cause = f'the ages cannot be read: {without_paths(str(error))}'
        return dict.fromkeys(visits, Demographics(no_age=cause))
    sexes, timelines = _sexes(tables, every), {}
    with suppress(DataError):
        timelines = read_timelines(bids_dir, tables, every, session_order)[0]
    return {visit: _at(visit, ages, sexes.get(visit), timelines.get(visit[0])) for visit in visits}


def _sexes(tables: Participants, visits: list[Visit]) -> dict[Visit, str]:
    found = (tables.cells([name], visits) for name in sex_columns(tables.columns))
    sexes = read_sexes(next(filter(None, found), {})).values
    return {visit: str(sex) for visit, sex in sexes.items() if sex in ('F', 'M')}


def _at(
    visit: Visit, ages: Mapping[Visit, float | str], sex: str | None, timeline: Timeline | None
) -> Demographics:
    (person, session), age = visit, ages.get(visit)
    if isinstance(age, str):
        return Demographics(sex=sex, no_age='the age is given as a band, not in years')
    if timeline and session != timeline.sessions[0]:
        first = ages.get((person, timeline.sessions[0]))
        if isinstance(first, float) and (age is None or age <= first):
            years = timeline.years.get(session)
            if years is None:
                return Demographics(age, sex, undated=age is not None)
            return Demographics(first + years, sex)
    return Demographics(age, sex)
