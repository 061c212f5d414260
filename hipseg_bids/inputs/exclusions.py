"""The scans and sides that ``--exclude`` or a review drops from the group level."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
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
    """Why sides are left out.

    Attributes
    ----------
    reasons
        Those of ``--exclude``, by scan and side. They hold for every contrast.
    rejected
        Those of a review, by scan, side and contrast.
    """

    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    rejected: dict[tuple[str, str, str], str] = field(default_factory=dict)

    def sides_kept(self, scan: str, contrast: str) -> tuple[str, ...]:
        """List the sides of a scan that are neither excluded nor rejected."""
        return tuple(
            hemi
            for hemi in HEMIS
            if (scan, hemi) not in self.reasons and (scan, hemi, contrast) not in self.rejected
        )

    def rows(self) -> list[dict[str, str]]:
        """Give the ``scan``, ``hemi`` and ``reason`` of each side that is left out."""
        rejected = (each for each in self.rejected.items() if each[0][:2] not in self.reasons)
        return [
            {'scan': scan, 'hemi': hemi, 'reason': why}
            for (scan, hemi, *_), why in [*self.reasons.items(), *rejected]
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
    result, find_scan = Exclusions(), scan_finder(scans)
    if path is None:
        return result
    for line in read_typed_table(path, ['scan'])[1]:
        _check_columns(line)
        scan = find_scan(line)
        reasons = [line.cells[column] for column in REASON_COLUMNS if column in line.cells]
        for hemi in sides_of(line):
            result.reasons[scan, hemi] = '; '.join(reasons) or 'no reason was given'
    return result


def scan_finder(scans: Collection[str]) -> Callable[[Line], str]:
    """Give a function that tells which of ``scans`` a line names, or raises a DataError."""
    known = {scan.lower(): scan for scan in scans}

    def find_scan(line: Line) -> str:
        typed = line.cells.get('scan', '')
        name = re.sub(r'_(t[12]w|unit1|flair)(\.nii(\.gz)?)?$', '', typed.lower())
        if not (scan := typed if typed in scans else known.get(name) or known.get(f'sub-{name}')):
            raise DataError(
                f'{line.where}: no scan is called {typed!r}; see the scan column of volumes.tsv'
            )
        return scan

    return find_scan


def _check_columns(line: Line) -> None:
    for column, text in line.cells.items():
        if column not in ('scan', *SIDE_COLUMNS, *REASON_COLUMNS):
            which = f'the column {column!r}' if column else 'a column without a name'
            raise DataError(
                f'{line.where}: {text!r} is in {which}, which is not understood; a table of '
                'exclusions has the columns scan, hemi and reason'
            )


def sides_of(line: Line) -> Sequence[str]:
    """Give the side that a line names, or both if it names none."""
    sides = {line.cells[column].lower() for column in SIDE_COLUMNS if column in line.cells}
    if not sides or sides == {'both'}:
        return HEMIS
    if len(sides) > 1 or not sides <= set(SIDE_WORDS):
        typed = ' and '.join(map(repr, sorted(sides)))
        raise DataError(f'{line.where}: hemi is {typed}, but must be L, R or empty')
    return [SIDE_WORDS[sides.pop()]]
