"""The scans and sides that ``--exclude`` drops from the group level."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.label_tables import SIDE_WORDS
from hipseg_bids.inputs.typed_tables import read_typed_table
from hipseg_bids.labels import HEMIS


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
    """Read the file. A name that is no scan's is an error, since that scan would stay in."""
    result, known = Exclusions(), {scan.lower(): scan for scan in scans}
    for line in read_typed_table(path, ['scan'])[1] if path else []:
        typed = line.cells.get('scan', '')
        name = re.sub(r'_t[12]w(\.nii(\.gz)?)?$', '', typed.lower())
        if not (scan := typed if typed in scans else known.get(name) or known.get(f'sub-{name}')):
            raise DataError(
                f'{line.where}: no scan is called {typed!r}; see the scan column of volumes.tsv'
            )
        side = line.cells.get('hemi', 'both').lower()
        if side != 'both' and side not in SIDE_WORDS:
            raise DataError(f'{line.where}: hemi is {side!r}, but must be L, R or empty')
        for hemi in HEMIS if side == 'both' else [SIDE_WORDS[side]]:
            result.reasons[scan, hemi] = line.cells.get('reason', 'no reason was given')
    return result
