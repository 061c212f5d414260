"""The other scans that a scan is used with: its T2w, and the first of its repeats."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.inputs.sources import Source, natural_order


def t2ws_beside(source: Source) -> tuple[Path, ...]:
    """List the session's T2w scans, those most like ``source`` in name first."""
    paths = (each for each in source.path.parent.glob('sub-*_T2w.nii*'))
    scans = [
        Source(source.root, source.relative.with_name(path.name), source.cohort)
        for path in paths
        if path.name.endswith(('.nii', '.nii.gz'))
    ]

    def likeness(scan: Source) -> tuple:
        return len(scan.entities.items() ^ source.entities.items()), natural_order(scan.name)

    return tuple(scan.path for scan in sorted(scans, key=likeness) if scan.is_magnitude)


def first_of_repeats(scans: Sequence[Source], kind: str) -> dict[Source, Source]:
    """Give each scan that is one of several repeats, by ``session`` or ``run``, their first."""
    people = defaultdict(list)
    for scan in sorted(scans, key=lambda each: natural_order(each.name)):
        people[scan.participant_id].append(scan)
    found = (each for own in people.values() for each in _series(own, kind))
    return {scan: series[0] for series in found for scan in series}


def _series(scans: list[Source], kind: str) -> list[list[Source]]:
    def grouped(ignored: str) -> list[list[Source]]:
        groups: dict[str, dict[object, Source]] = defaultdict(dict)
        for scan in scans:
            occasion = scan.session_id if kind == 'session' else scan
            groups[re.sub(rf'_({ignored})-[^_]+', '', scan.name)].setdefault(occasion, scan)
        return [list(group.values()) for group in groups.values() if len(group) > 1]

    # Sessions that share no protocol are repeats all the same, since the user says so.
    return grouped('run') if kind == 'run' else grouped('ses|run') or grouped('[a-z]+')
