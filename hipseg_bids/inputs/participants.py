"""What participants.tsv and each sessions.tsv say of the people behind the scans."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.typed_tables import Line, read_typed_table

NUMBER = re.compile(r'[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?', re.IGNORECASE)
SEXES = {'f': 'F', 'female': 'F', 'm': 'M', 'male': 'M', 'o': 'O', 'other': 'O'}
Visit = tuple[str, str | None]  # a participant and a session


@dataclass
class Participants:
    columns: list[str] = field(default_factory=list)
    lines: dict[Visit, Line] = field(default_factory=dict)  # with no session, for the person

    def texts(self, column: str, visits: Mapping[str, Visit]) -> dict[str, tuple[str, str]]:
        """Give each scan's cell and where it stands; a session's comes before the person's."""
        found = {}
        for scan, (person, session) in visits.items():
            for line in filter(
                None, (self.lines.get((person, None)), self.lines.get((person, session)))
            ):
                if column in line.cells:
                    found[scan] = (line.cells[column], line.where)
        return found

    def values(self, column: str, visits: Mapping[str, Visit]) -> pd.Series:
        """Give a column by scan: as numbers if most of it is, or else as levels."""
        cells = self.texts(column, visits)
        # BIDS hides ages over 88 as 89+.
        texts = {scan: re.sub(r'^(89|90)\+$', r'\1', text) for scan, (text, _) in cells.items()}
        odd = [scan for scan, text in texts.items() if not NUMBER.fullmatch(text)]
        almost = [scan for scan in odd if NUMBER.fullmatch(texts[scan].replace(',', '.'))]
        if almost or 0 < 2 * len(odd) <= len(texts):
            text, where = cells[(almost or odd)[0]]
            raise DataError(f'{where}: {column} is {text!r}; write a number such as 54.5, or n/a')
        if not odd:
            return pd.Series({scan: float(text) for scan, text in texts.items()}, dtype=float)
        spelling = {
            text.casefold(): text for text, _ in Counter(texts.values()).most_common()[::-1]
        }
        spelling |= SEXES if column in ('sex', 'gender') else {}
        return pd.Series({scan: spelling[text.casefold()] for scan, text in texts.items()})


def read_participants(bids_dir: Path, visits: Iterable[Visit]) -> Participants:
    """Read the rows of those who have results; either file may be absent."""
    sessions: dict[str, set[str]] = {}
    for person, session in visits:
        sessions.setdefault(person, set()).update([session] if session else [])
    result = Participants()
    if (path := bids_dir / 'participants.tsv').exists():
        people = Labels(sessions, 'sub')
        for line in _lines(path, 'participant_id', result):
            if found := people.find(line, 'participant_id'):
                person, given = found, 'session_id' in line.cells and bool(sessions[found])
                session = (
                    Labels(sessions[person], 'ses').find(line, 'session_id') if given else None
                )
                if session or not given:
                    _add(result, (person, session), line)
    for person, own in sessions.items():
        if own and (path := bids_dir / person / f'{person}_sessions.tsv').exists():
            for line in _lines(path, 'session_id', result):
                if session := Labels(own, 'ses').find(line, 'session_id'):
                    known = result.lines.pop((person, session), line)
                    _add(result, (person, session), Line(line.where, known.cells | line.cells))
    return result


class Labels:
    """Finds a label as people type it: in any case, without its prefix or leading zeros."""

    def __init__(self, known: Iterable[str], prefix: str) -> None:
        self.prefix = prefix
        self._known: dict[str, list[str]] = {}
        for label in known:
            self._known.setdefault(self._plain(label), []).append(label)

    def _plain(self, text: str) -> str:
        return text.lower().removeprefix(f'{self.prefix}-').lstrip('0')

    def find(self, line: Line, column: str) -> str | None:
        if (text := line.cells.get(column)) is None:
            raise DataError(f'{line.where} has no {column}')
        options = self._known.get(self._plain(text), [])
        exact = [label for label in options if label in (text, f'{self.prefix}-{text}')]
        if len(exact or options) > 1:
            raise DataError(f'{line.where}: {text!r} could be {" or ".join(sorted(options))}')
        return next(iter(exact or options), None)


def _lines(path: Path, key: str, result: Participants) -> list[Line]:
    columns, lines = read_typed_table(path, [key])
    skipped = ('participant_id', 'session_id', *result.columns)
    result.columns += [name for name in columns if name not in skipped]
    return lines


def _add(result: Participants, visit: Visit, line: Line) -> None:
    if (first := result.lines.setdefault(visit, line)).cells != line.cells:
        raise DataError(f'{line.where} gives {visit[0]} again, and differs from {first.where}')
