"""A person's verdicts on masks, as the review page saves them or as they are typed by hand."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.exclusions import REASON_COLUMNS, SIDE_COLUMNS, scan_finder, sides_of
from hipseg_bids.inputs.typed_tables import BLANK, MISSING, Line, read_typed_table
from hipseg_bids.settings import CONTRASTS

ACCEPT, REJECT = 'accept', 'reject'
VERDICT_WORDS = {ACCEPT: ACCEPT, 'accepted': ACCEPT, REJECT: REJECT, 'rejected': REJECT}
CONTRAST_WORDS = {name.lower(): name for name in CONTRASTS}


@dataclass(frozen=True)
class Verdict:
    """What a person said of one side of a scan.

    Attributes
    ----------
    verdict
        ``accept``, ``reject``, or None if there is only a note.
    contrast, mask
        The scan's contrast and the digest of the mask that was seen, if the file gives them.
    where
        Its line and file, for messages.
    """

    scan: str
    hemi: str
    verdict: str | None
    note: str
    contrast: str | None
    mask: str | None
    where: str = ''


def read_verdicts(path: Path, scans: Collection[str]) -> list[Verdict]:
    """Read a table of verdicts. Further columns, such as the rater's name, are passed over.

    Parameters
    ----------
    path
        The table.
    scans
        The names of the scans that have results.

    Raises
    ------
    DataError
        If a side or a verdict is not understood, or a typed name is no scan's.
    """
    find_scan, verdicts = scan_finder(scans), list[Verdict]()
    columns, lines = read_typed_table(path, ['scan', 'verdict'], BLANK)
    if set(columns).isdisjoint(SIDE_COLUMNS):  # a misspelt one would reject both sides
        raise DataError(f'{path} needs a column hemi, with L, R, or nothing for both sides')
    for line in lines:
        notes = '; '.join(line.cells[name] for name in REASON_COLUMNS if name in line.cells)
        note = re.sub(r"""^'(?=[=+\-@"])""", '', notes)  # the mark that kept it from a formula
        cells = {name: text for name, text in line.cells.items() if text.lower() not in MISSING}
        line, mask = Line(line.where, cells), cells.get('mask', '').lower() or None
        verdict = _choice(line, 'verdict', VERDICT_WORDS)
        if not (verdict or note):
            continue
        # The page misspells no name, so its row of a scan that was since removed is no error.
        scan = cells['scan'] if mask and 'scan' in cells else find_scan(line)
        contrast = _choice(line, 'contrast', CONTRAST_WORDS) or _contrast_in_name(cells['scan'])
        verdicts += [
            Verdict(scan, hemi, verdict, note, contrast, mask, line.where)
            for hemi in sides_of(line)
        ]
    return verdicts


def _choice(line: Line, column: str, words: dict[str, str]) -> str | None:
    typed = line.cells.get(column, '')
    if typed and typed.lower() not in words:
        choices = ', '.join(dict.fromkeys(words.values()))
        raise DataError(f'{line.where}: {column} is {typed!r}, but must be {choices} or empty')
    return words.get(typed.lower())


def _contrast_in_name(typed: str) -> str | None:
    return CONTRAST_WORDS.get(typed.lower().rpartition('_')[2].partition('.')[0])
