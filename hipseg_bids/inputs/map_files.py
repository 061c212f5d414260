"""Finding the maps that ``--sample`` measures in a BIDS data set or derivative."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError, listed
from hipseg_bids.imaging.reading import count_volumes
from hipseg_bids.inputs.folders import files_under
from hipseg_bids.inputs.matching import report_unused, space_of
from hipseg_bids.inputs.sources import Source

LOGGER = logging.getLogger(__name__)
MAP = re.compile(r'(sub-[^.]+)\.(nii|nii\.gz|mgz)')
OTHER_DATA = (
    'derivatives',
    'sourcedata',
    'code',
)  # the folders of a data set that are not its own
NOT_MAPS = re.compile(
    r'.*(mask|seg|roi|xfm)|.*(desc|label)-(aseg|aparcaseg).*|.*_(dseg|xfm)_.*', re.IGNORECASE
)
GRID_KEYS = ('space', 'cohort', 'res', 'den')  # these tell copies of one map apart
NAMING_KEYS = ('suffix', 'desc', 'param', 'trc', 'label', 'stat', 'meas', 'model')
Kind = tuple[tuple[str, str], ...]  # the entities that say what a map shows


@dataclass(frozen=True)
class MapFile:
    """A scan's file of one map."""

    path: Path
    problem: str | None = None  # why it cannot be used, as far as names tell
    is_doubtful: bool = False  # whether it may as well lie in the space of another session


@dataclass(frozen=True)
class _Candidate:
    path: Path
    entities: dict[str, str]
    is_of_session: bool


def find_maps(name: str, root: Path, scans: Sequence[Source]) -> dict[str, dict[Source, MapFile]]:
    """Find each scan's maps, and name each kind of map.

    Parameters
    ----------
    name
        The user's name for them. If it is the suffix or a label of some maps, such as ``flair``,
        only those are taken.
    root
        The folder.
    scans
        All of the study's scans, so that the names do not depend on which a job processes.

    Returns
    -------
    dict
        The files by scan, under ``name`` if there is one kind, or else under ``name_<kind>``.
    """
    kinds = _by_kind(root, scans)
    if not kinds:
        raise MissingInputError(
            f'{root} holds no map of a scan; name them like {scans[0].name}_{name}.nii.gz. Masks '
            'and label images are not maps'
        )
    # A series is only kept, to be refused with its reason, where there is nothing else.
    volumes = {kind: files for kind, files in kinds.items() if not _is_series(files)} or kinds
    named = {kind: files for kind, files in volumes.items() if _is_called(kind, name)}
    chosen = named or volumes
    if others := sorted({'_'.join(_words(kind)) for kind in kinds.keys() - chosen.keys()}):
        why = f'not called {name}' if named else 'not 3D'
        LOGGER.info('--sample %s passes over what is %s: %s.', name, why, listed(others))
    shared = set.intersection(*map(set, chosen))
    shared |= {pair for kind in named for pair in kind if _is_called((pair,), name)}
    found: dict[str, dict[Source, list[_Candidate]]] = defaultdict(lambda: defaultdict(list))
    for kind, files in sorted(chosen.items()):
        label = '_'.join([name, *_words(tuple(pair for pair in kind if pair not in shared))])
        for scan, candidates in files.items():
            found[label][scan] += candidates
    return {
        label: {scan: _best(candidates, scan) for scan, candidates in files.items()}
        for label, files in found.items()
    }


def _by_kind(root: Path, scans: Sequence[Source]) -> dict[Kind, dict[Source, list[_Candidate]]]:
    people, unmatched = defaultdict(list), []
    for scan in scans:
        people[scan.entities['sub'].lower()].append(scan)
    kinds: dict[Kind, dict[Source, list[_Candidate]]] = defaultdict(lambda: defaultdict(list))
    for path, entities in _map_files(root):
        if not (theirs := people.get(entities['sub'].lower())):
            unmatched.append(path)
            continue
        for scan, is_of_session, matched in _owners(entities, theirs):
            kind = tuple(
                pair
                for pair in entities.items()
                if pair[0] not in ('sub', 'ses', *matched, *GRID_KEYS)
            )
            kinds[kind][scan].append(_Candidate(path, entities, is_of_session))
    report_unused(unmatched, root, 'match no scan')
    for kind, files in list(kinds.items()):
        for scan, candidates in list(files.items()):
            # Only a scan that has one map from several sessions needs these in the names.
            if len({each.entities.get('ses') for each in candidates}) > 1:
                for each in files.pop(scan):
                    session = each.entities.get('ses', '')
                    is_own = f'ses-{session}' == scan.session_id
                    kinds[kind if is_own else (*kind, ('ses', session))][scan].append(each)
    return {kind: files for kind, files in kinds.items() if files}


def _map_files(root: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    for path in files_under(root, without=OTHER_DATA):
        if (match := MAP.fullmatch(path.name)) and not NOT_MAPS.fullmatch(match[1]):
            parts = [part.partition('-') for part in match[1].split('_')]
            folders = path.relative_to(root).parts[:-1]
            sessions = [each[4:] for each in folders if each.startswith('ses-')]
            entities = {'ses': sessions[-1]} if sessions else {}
            entities |= {key: value for key, dash, value in parts if dash}
            yield path, entities | {'suffix': ''.join(key for key, dash, _ in parts if not dash)}


def _owners(entities: dict[str, str], scans: list[Source]) -> Iterator[tuple[Source, bool, set]]:
    """Give the scans of one person that a map may lie on.

    With each comes whether the names vouch for that, and any keys that only identify the scan.
    """
    session = f'ses-{entities["ses"]}'.lower() if 'ses' in entities else ''
    if not (own := [scan for scan in scans if (scan.session_id or '').lower() == session]):
        # A PET session often has no T1w, and its derivatives then use that of another session.
        claimed = not session or entities.get('space') in ('T1w', 'anat')
        is_plain = claimed and len({scan.session_id for scan in scans}) == 1
        yield from ((scan, is_plain, set()) for scan in scans)
        return
    named = [scan for scan in own if _identity(scan).items() <= entities.items()]
    if named and 'task' not in entities:  # the runs of a task are not those of the anatomy
        longest = max(len(_identity(scan)) for scan in named)
        closest = (scan for scan in named if len(_identity(scan)) == longest)
        yield from ((scan, True, set(_identity(scan))) for scan in closest)
    else:
        yield from ((scan, True, set()) for scan in own)


def _identity(scan: Source) -> dict[str, str]:
    """Give the entities that tell a scan from the others of its session."""
    left_out = ('sub', 'ses', 'desc', *GRID_KEYS)
    return {key: value for key, value in scan.entities.items() if key not in left_out}


def _is_series(files: dict[Source, list[_Candidate]]) -> bool:
    """Tell whether a kind's files are 4D, from a few of them, since a study may have thousands."""
    counts = []
    for candidates in list(files.values())[:5]:
        with suppress(DataError):
            counts.append(count_volumes(candidates[0].path))
    return bool(counts) and min(counts) > 1


def _is_called(kind: Kind, name: str) -> bool:
    return any(value.lower() == name.lower() for key, value in kind if key in NAMING_KEYS)


def _words(kind: Kind) -> list[str]:
    words = (value if key in NAMING_KEYS else key + value for key, value in kind)
    return list(filter(None, (re.sub(r'[^A-Za-z0-9]', '', word) for word in words)))


def _best(candidates: list[_Candidate], scan: Source) -> MapFile:
    """Choose among the copies of one map: in the scan's space, and resampled the least."""
    space = space_of(scan.name)

    def rank(each: _Candidate) -> tuple[bool, ...]:
        stated = each.entities.get('space')
        is_elsewhere = space_of(each.path.name) != space
        return is_elsewhere, stated not in ('T1w', 'anat'), bool(stated), 'res' in each.entities

    best, *others = sorted(candidates, key=rank)
    if (theirs := space_of(best.path.name)) != space:
        ours = space or 'its native space'
        problem = f'the map is in {theirs or "a native space"}, but the scan is in {ours}'
        return MapFile(best.path, problem)
    if others and rank(others[0]) == rank(best):
        both = f'{best.path.name} and {others[0].path.name}'
        return MapFile(best.path, f'{both} could both be this map; keep one of them in the folder')
    return MapFile(best.path, is_doubtful=not best.is_of_session)
