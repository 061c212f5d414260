"""The scans and sides that ``--exclude`` drops from the group level."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.label_tables import SIDE_WORDS
from hipseg_bids.inputs.typed_tables import Line, read_typed_table
from hipseg_bids.labels import HEMIS

SIDE_COLUMNS = ('hemi', 'hemisphere', 'side')
REASON_COLUMNS = ('reason', 'note', 'notes', 'comment', 'comments', 'remark', 'remarks')


@dataclass
class Exclusions:
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)  # by scan and side

    def sides_kept(self, scan: str) -> tuple[str, ...]:
        return tuple(hemi for hemi in HEMIS if (scan, hemi) not in self.reasons)

    def rows(self) -> list[dict[str, str]]:
        return [
            {'scan': scan, 'hemi': hemi, 'reason': why}
            for (scan, hemi), why in self.reasons.items()
        ]


def read_exclusions(path: Path | None, scans: Collection[str]) -> Exclusions:
    """Read the table of ``--exclude``.

    Parameters
    ----------
    path
        The table, or None if there is none.
    scans
        The names of the scans that have results.

    Raises
    ------
    DataError
        If a name is no scan's, since the scan that was meant would stay in, or if a column is
        not understood, since it may have been meant to narrow the exclusion.
    """
    result, known = Exclusions(), {scan.lower(): scan for scan in scans}
    if path is None:
        return result
    for line in read_typed_table(path, ['scan'])[1]:
        _check_columns(line)
        typed = line.cells.get('scan', '')
        name = re.sub(r'_(t[12]w|unit1|flair)(\.nii(\.gz)?)?$', '', typed.lower())
        if not (scan := typed if typed in scans else known.get(name) or known.get(f'sub-{name}')):
            raise DataError(
                f'{line.where}: no scan is called {typed!r}; see the scan column of volumes.tsv'
            )
        reasons = [line.cells[column] for column in REASON_COLUMNS if column in line.cells]
        for hemi in _sides(line):
            result.reasons[scan, hemi] = '; '.join(reasons) or 'no reason was given'
    return result


def _check_columns(line: Line) -> None:
    for column, text in line.cells.items():
        if column not in ('scan', *SIDE_COLUMNS, *REASON_COLUMNS):
            which = f'the column {column!r}' if column else 'a column without a name'
            raise DataError(
                f'{line.where}: {text!r} is in {which}, which is not understood; a table of '
                'exclusions has the columns scan, hemi and reason'
            )


def _sides(line: Line) -> Sequence[str]:
    sides = {line.cells[column].lower() for column in SIDE_COLUMNS if column in line.cells}
    if not sides or sides == {'both'}:
        return HEMIS
    if len(sides) > 1 or not sides <= set(SIDE_WORDS):
        typed = ' and '.join(map(repr, sorted(sides)))
        raise DataError(f'{line.where}: hemi is {typed}, but must be L, R or empty')
    return [SIDE_WORDS[sides.pop()]]
