"""Which scans are repeats of each other, and which of them came first."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from hipseg_bids.inputs.matching import space_of
from hipseg_bids.inputs.participants import Visit, read_participants
from hipseg_bids.inputs.sources import Source
from hipseg_bids.inputs.timeline import (
    Preference,
    in_order_of_preference,
    is_enhanced,
    read_timelines,
)


def first_of_repeats(
    scans: Sequence[Source], kind: str, session_order: Sequence[str] = ()
) -> dict[Source, Source]:
    """Find the series of repeats, and the first scan of each.

    Parameters
    ----------
    scans
        All the scans of the people concerned.
    kind
        ``session`` or ``run``, as given to ``--retest``.
    session_order
        Session labels that the user has put in order.

    Returns
    -------
    dict
        Maps each scan that is one of several repeats to the first of them.
    """
    visits: dict[Visit, list[Source]] = defaultdict(list)
    for scan in scans:
        visits[scan.participant_id, scan.session_id].append(scan)
    order = list(visits)
    if scans and kind == 'session':
        root = scans[0].root
        timelines, _ = read_timelines(root, read_participants(root, visits), visits, session_order)
        order = [(person, each) for person, own in timelines.items() for each in own.sessions]
    people: dict[str, list[Source]] = defaultdict(list)
    for visit in order:
        people[visit[0]] += _candidates(visits[visit])
    found = (each for own in people.values() for each in _series(own, kind))
    return {scan: series[0] for series in found for scan in series}


def _candidates(scans: list[Source]) -> list[Source]:
    """List a visit's scans, the best first, without copies in a template of native ones."""
    by_name = {scan.name: scan for scan in scans if not space_of(scan.name)}
    by_name = by_name or {scan.name: scan for scan in scans}
    preferences = {
        name: Preference(is_enhanced=is_enhanced(name, scan.path.with_name(f'{scan.stem}.json')))
        for name, scan in by_name.items()
    }
    return [by_name[name] for name in in_order_of_preference(preferences)]


def _series(scans: list[Source], kind: str) -> list[list[Source]]:
    def grouped(ignored: str) -> list[list[Source]]:
        groups: dict[str, dict[object, Source]] = defaultdict(dict)
        for scan in scans:
            occasion = scan.session_id if kind == 'session' else scan
            groups[re.sub(rf'_({ignored})-[^_]+', '', scan.name)].setdefault(occasion, scan)
        return [list(group.values()) for group in groups.values() if len(group) > 1]

    # Sessions that share no protocol are repeats all the same, since the user says so.
    return grouped('run') if kind == 'run' else grouped('ses|run') or grouped('[a-z]+')
