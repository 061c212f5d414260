"""Telling which scan a file made elsewhere belongs to, from its name and folders."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hipseg_bids.inputs.sources import Source

SCAN_ENTITY = re.compile(
    r'(?<![a-z0-9])(sub|ses|acq|ce|rec|run|echo)-([a-z0-9+]+)', flags=re.IGNORECASE
)
NATIVE_SPACES = ('T1w', 'T2w', 'orig', 'native', 'individual')


def space_of(name: str) -> str | None:
    """Give the standard space that a file's name claims, or None for the scan's own."""
    match = re.search(r'_space-([^_.]+)', name)
    return match[1] if match and match[1] not in NATIVE_SPACES else None


class Matcher:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._by_subject = defaultdict(list)
        for source in sources:
            self._by_subject[source.entities['sub'].lower()].append(source)

    def scans_for(self, path: Path | str) -> list[Source]:
        """List the scans that the relative ``path`` could mean; more than one is ambiguous."""
        stated = {key.lower(): value.lower() for key, value in SCAN_ENTITY.findall(str(path))}
        loose = re.split(r'[^a-z0-9]+', SCAN_ENTITY.sub('', str(path)).lower())
        bare = [re.sub(r'^sub(ject|j)?', '', word) for word in loose]
        names = [stated.pop('sub')] if 'sub' in stated else dict.fromkeys([*loose, *bare])
        if sessions := [word[3:] for word in loose if re.fullmatch(r'ses\d+', word)]:
            stated.setdefault('ses', sessions[0])
        scans = [
            source
            for name in names
            for source in self._by_subject.get(name, [])
            if all(_same(source.entities.get(key), value) for key, value in stated.items())
        ]
        if len({scan.participant_id for scan in scans}) == 1 and len(scans) > 1:
            others = [word for word in loose if word != scans[0].entities['sub'].lower()]
            named = [scan for scan in scans if scan.entities.get('ses', '-').lower() in others]
            # A name that states all of one scan's entities means that scan, not its longer kin.
            exact = [scan for scan in scans if set(scan.entities) == {'sub', *stated}]
            scans = named or exact or scans
            return [scan for scan in scans if space_of(scan.name) == space_of(str(path))] or scans
        return scans


def _same(label: str | None, stated: str) -> bool:
    return label is not None and label.lower().lstrip('0') == stated.lstrip('0')
