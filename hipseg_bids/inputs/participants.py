"""Reading participants.tsv, each person's sessions.tsv, and their JSON sidecars.

Cells stay text here. :mod:`~hipseg_bids.inputs.variables` says what they mean.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.typed_tables import (
    BLANK,
    MISSING,
    Line,
    column_name,
    read_typed_table,
    tidy,
)

Visit = tuple[str, str | None]  # a participant and a session
KEYS = ('participant_id', 'session_id')


@dataclass(frozen=True)
class Heading:
    """A column's name, with the ``Units`` and ``Levels`` that its sidecar gives."""

    name: str
    units: str | None = None
    levels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cell:
    """A value as it was typed, with its line and file for messages."""

    text: str
    where: str
    heading: Heading

    def __str__(self) -> str:
        return f'{self.where}: {self.heading.name} is {self.text!r}'


@dataclass
class Participants:
    """The rows of the people who were asked for.

    Attributes
    ----------
    columns
        The names of all the tables' columns, other than those that name a person or session.
    rows
        Each row's cells by column. A row that is about the person has None for its session.
    unmatched
        The rows of participants.tsv whose label is that of nobody who was asked for.
    """

    columns: list[str] = field(default_factory=list)
    rows: dict[Visit, dict[str, Cell]] = field(default_factory=dict)
    unmatched: list[Line] = field(default_factory=list)

    def cells(self, columns: Sequence[str], visits: Iterable[Visit]) -> dict[Visit, Cell]:
        """Give each visit's cell from the first of ``columns`` that has one.

        A session's row comes before the person's.
        """
        found = {}
        for visit in visits:
            rows = self.rows.get(visit, {}), self.rows.get((visit[0], None), {})
            if cell := next((row[name] for row in rows for name in columns if name in row), None):
                found[visit] = cell
        return found


def read_participants(bids_dir: Path, visits: Iterable[Visit]) -> Participants:
    """Read the rows of the people in ``visits``. Any of the files may be absent."""
    sessions: dict[str, set[str]] = {}
    for person, session in visits:
        sessions.setdefault(person, set()).update([session] if session else [])
    result = Participants()
    if (path := bids_dir / 'participants.tsv').exists():
        _read_people(path, sessions, result)
    shared = _read_sidecar(bids_dir / 'sessions.json')
    for person, own in sessions.items():
        if own and (path := bids_dir / person / f'{person}_sessions.tsv').exists():
            headings = shared | _read_sidecar(path.with_suffix('.json'))
            labels, rows = Labels(own, 'ses'), dict[Visit, Line]()
            for line in _lines(path, 'session_id', result):
                if session := labels.find(line, 'session_id'):
                    _add(rows, (person, session), line)
            _keep(rows, headings, result)
    return result


def _read_people(path: Path, sessions: Mapping[str, set[str]], result: Participants) -> None:
    people, rows = Labels(sessions, 'sub'), dict[Visit, Line]()
    for line in _lines(path, 'participant_id', result):
        if not (person := people.find(line, 'participant_id')):
            result.unmatched.append(line)
        elif not sessions[person] or line.cells.get('session_id', '').lower() in MISSING:
            _add(rows, (person, None), line)
        elif session := Labels(sessions[person], 'ses').find(line, 'session_id'):
            _add(rows, (person, session), line)
    _keep(rows, _read_sidecar(path.with_suffix('.json')), result)


class Labels:
    """Finds a label as people type it: in any case, without its prefix or leading zeros."""

    def __init__(self, known: Iterable[str], prefix: str) -> None:
        self.prefix = prefix
        self._known: dict[str, list[str]] = {}
        for label in known:
            self._known.setdefault(self._plain(label), []).append(label)

    def _plain(self, text: str) -> str:
        return text.lower().removeprefix(f'{self.prefix}-').removesuffix('.0').lstrip('0')

    def find(self, line: Line, column: str) -> str | None:
        """Give the known label that a row's ``column`` means, or None if it means none."""
        if (text := line.cells.get(column)) is None:
            raise DataError(f'{line.where} has no {column}')
        options = self._known.get(self._plain(text), [])
        exact = [label for label in options if label in (text, f'{self.prefix}-{text}')]
        if len(exact or options) > 1:
            raise DataError(f'{line.where}: {text!r} could be {" or ".join(sorted(options))}')
        return next(iter(exact or options), None)


def _lines(path: Path, key: str, result: Participants) -> list[Line]:
    # Whether a dash or NA is a missing value depends on the rest of its column, so they stay.
    columns, lines = read_typed_table(path, [key], BLANK)
    result.columns += [name for name in columns if name not in (*KEYS, *result.columns)]
    return lines


def _add(rows: dict[Visit, Line], visit: Visit, line: Line) -> None:
    if (first := rows.setdefault(visit, line)).cells != line.cells:
        raise DataError(f'{line.where} gives {visit[0]} again, and differs from {first.where}')


def _keep(rows: dict[Visit, Line], headings: dict[str, Heading], result: Participants) -> None:
    for visit, line in rows.items():
        cells = result.rows.setdefault(visit, {})
        for name, text in line.cells.items():
            heading = headings.get(name) or Heading(name)
            is_gap = text.lower() in MISSING and text != '-' and text not in heading.levels
            if not is_gap:
                cells[name] = Cell(text, line.where, heading)


def _read_sidecar(path: Path) -> dict[str, Heading]:
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f'cannot read {path} as JSON: {error}') from error
    return {
        column_name(name): _heading(column_name(name), entry)
        for name, entry in _as_dict(content).items()
    }


def _heading(name: str, entry: Any) -> Heading:
    fields = {key.lower(): value for key, value in _as_dict(entry).items()}
    levels = {
        tidy(level): tidy(str(_as_dict(meaning).get('Description', meaning)))
        for level, meaning in _as_dict(fields.get('levels')).items()
    }
    units = tidy(str(fields.get('units') or fields.get('unit') or ''))
    return Heading(name, None if units.lower() in MISSING else units, levels)


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
