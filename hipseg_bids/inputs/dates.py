"""When each visit was, from scans.tsv, sessions.tsv or a participants.tsv with sessions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hipseg_bids.inputs.participants import Cell, Heading, Participants, Visit
from hipseg_bids.inputs.typed_tables import read_typed_table

DATE_COLUMN = re.compile(
    r'acq_time|((acq|acquisition|scan|mri|session|visit|exam|study)_?)?date(_?time)?'
    r'|(acquisition|scan)_?time|date_of_(scan|visit|mri)'
)
YEAR_LAST = re.compile(r'(\d\d?)[-/. ](\d\d?)[-/. ](\d\d|\d{4})\b')
WHOLE_DATE = re.compile(r'\d{4}([-/.]\d\d?[-/.]\d\d?|\d{4})(?!\d)|(?=.*[a-z]{3}).*\d+\D+\d', re.I)
FIX = 'write dates as 2021-11-03'


class Date(NamedTuple):
    """A date under both conventions, which give the same unless it is ambiguous."""

    day_first: datetime
    month_first: datetime


def read_dates(
    bids_dir: Path, people: Participants, visits: Collection[Visit]
) -> tuple[dict[Visit, Date], list[str]]:
    """Give the date of each of ``visits`` that has one, and warnings of those that are unclear.

    The anatomical scans' ``acq_time`` in scans.tsv comes first, then the session's own date, and
    then that of the session's other files.
    """
    names = sorted(filter(DATE_COLUMN.fullmatch, people.columns), key='acq_time'.__ne__)
    own_rows = {visit: people.rows.get(visit, {}) for visit in visits}
    found: dict[Visit, list[tuple[int, Cell]]] = defaultdict(list)
    for visit, row in own_rows.items():
        found[visit] += [(1, row[name]) for name in names if name in row][:1]
        for filename, cell in _scan_times(bids_dir, visit):
            found[visit].append((0 if 'anat' in PurePosixPath(filename).parts else 2, cell))
    columns = [cell for own in found.values() for _, cell in own if cell.text != '-']
    read, warnings = _read_columns(columns)
    dates = {}
    for visit, own in found.items():
        if ranked := [(rank, read[cell.where]) for rank, cell in own if cell.where in read]:
            dates[visit] = min(ranked)[1]
    return dates, warnings


def _scan_times(bids_dir: Path, visit: Visit) -> Iterable[tuple[str, Cell]]:
    """Give a visit's rows of the scans.tsv in its own folder, and of that in the person's."""
    person, session = visit
    paths = [bids_dir / person / f'{person}_scans.tsv']
    if session:
        paths.append(bids_dir / person / session / f'{person}_{session}_scans.tsv')
    for path in filter(Path.exists, paths):
        for line in read_typed_table(path, ['filename'])[1]:
            filename = line.cells.get('filename', '').replace('\\', '/')
            stated = re.search(r'ses-[^_/]+', filename)
            is_own = path.parent.name == session or (stated and stated[0]) == session
            if is_own and 'acq_time' in line.cells:
                yield filename, Cell(line.cells['acq_time'], line.where, Heading('acq_time'))


def _read_columns(cells: Iterable[Cell]) -> tuple[dict[str, Date], list[str]]:
    """Read the cells of each file together, and give the dates by ``Cell.where``."""
    files: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        files[cell.where.partition(' of ')[2]].append(cell)
    dates, problems = {}, defaultdict[str, list[Cell]](list)
    for column in files.values():
        conventions = _conventions(cell.text for cell in column)
        for cell in column:
            if (date := _read_date(cell.text, conventions)) is None:
                problems['is not a date'].append(cell)
                continue
            dates[cell.where] = date
            if date.day_first != date.month_first:
                problems['could have the day or the month first'].append(cell)
    return dates, [
        f'{found[0]}, which {problem}; {FIX}. Such cells in all: {len(found)}.'
        for problem, found in problems.items()
    ]


def _conventions(texts: Iterable[str]) -> Mapping[str, bool]:
    """Say, for each reading, whether to put the day first. A day over 12 settles a column."""
    matches = [match for text in texts if (match := YEAR_LAST.match(text))]
    day_first, month_first = (any(int(match[n]) > 12 for match in matches) for n in (1, 2))
    if day_first == month_first:
        return {'day_first': True, 'month_first': False}
    return dict.fromkeys(Date._fields, day_first)


def _read_date(text: str, conventions: Mapping[str, bool]) -> Date | None:
    from dateutil.parser import parse  # only studies with dates pay for it

    if not ((year_last := YEAR_LAST.match(text)) or WHOLE_DATE.match(text)):
        return None
    with suppress(ValueError, OverflowError):
        readings = (parse(text, dayfirst=bool(year_last) and day) for day in conventions.values())
        return Date(*(each.replace(tzinfo=each.tzinfo or UTC) for each in readings))
    return None
