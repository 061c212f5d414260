"""Telling which scan a file made elsewhere belongs to, from its name and folders."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import listed
from hipseg_bids.inputs.sources import Source

LOGGER = logging.getLogger(__name__)
SCAN_ENTITY = re.compile(
    r'(?<![a-z0-9])(sub|ses|acq|ce|rec|run|echo)-([a-z0-9+]+)', flags=re.IGNORECASE
)
NATIVE_SPACES = ('T1w', 'T2w', 'orig', 'native', 'individual', 'anat', 'fsnative', 'scanner')


def space_of(name: str) -> str | None:
    """Give the standard space that a file's name claims, or None for the scan's own."""
    match = re.search(r'_space-([^_.]+)', name)
    return match[1] if match and match[1] not in NATIVE_SPACES else None


@dataclass(frozen=True)
class Match:
    """A file, and every scan that its name and folders could mean."""

    path: Path
    scans: list[Source]


@dataclass(frozen=True)
class Matches:
    """The files that may belong to each scan, and those that belong to none."""

    by_scan: dict[Source, list[Match]]
    unmatched: list[Path]


def match_files(
    paths: Iterable[Path],
    root: Path,
    scans: Sequence[Source],
    fits: Callable[[Path, Source], bool] = lambda path, scan: True,
) -> Matches:
    """Find the scans that each file could belong to.

    Parameters
    ----------
    paths
        Files below ``root``, whose names and folders below it are read.
    root
        The folder that the user gave.
    scans
        All of the study's scans, so that the answer does not depend on which a job processes.
    fits
        A further condition on a file and a scan.
    """
    matcher, by_scan, unmatched = Matcher(scans), defaultdict(list), []
    for path in paths:
        # After FreeSurfer's .long. comes the base's name, which would read as a second person.
        name = re.sub(r'\.long\.[^/]*', '', str(path.relative_to(root)))
        match = Match(path, [scan for scan in matcher.scans_for(name) if fits(path, scan)])
        for scan in match.scans:
            by_scan[scan].append(match)
        if not match.scans:
            unmatched.append(path)
    return Matches(dict(by_scan), unmatched)


def report_unused(paths: Sequence[Path], root: Path, why: str) -> None:
    """Warn that some files of the folder ``root`` were not used, because they ``why``."""
    if paths:
        names = listed([str(path.relative_to(root)) for path in paths])
        LOGGER.warning('These files in %s were not used, as they %s: %s.', root, why, names)


class Matcher:
    """Finds the scans that a path names, however loosely."""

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
