"""An output folder belongs to this app and to one data set, which is known by its content."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hipseg_bids.errors import DataError, UsageError, listed
from hipseg_bids.imaging.reading import checksum
from hipseg_bids.inputs.inventory import list_scans
from hipseg_bids.inputs.provenance import InputFolders, State
from hipseg_bids.outputs.description import FILE_NAME, Description, Fingerprint, read_description
from hipseg_bids.outputs.record import Record
from hipseg_bids.outputs.record_files import read_record, record_paths
from hipseg_bids.settings import Settings

# What a scheduler, DataLad or a tidy user puts in a folder before the first job starts.
HARMLESS_FOLDERS = ('code', 'log', 'logs', 'sourcedata')
RESULT_FILE = re.compile(r'.*(\.html|\.nii|\.nii\.gz|\.mgz|dseg\.tsv)')
MAX_COMPARED, MAX_SEARCHED = 30, 200  # scans, so that a job on one person starts at once


def check_output_dir(settings: Settings) -> Description | None:
    """Refuse an output folder of another program or another data set, and change nothing.

    Returns
    -------
    Description or None
        The folder's description, unless the folder is new.

    Raises
    ------
    UsageError
        If the folder is refused.
    """
    output_dir = settings.output_dir
    others = _results_in(output_dir, settings.work_dir)  # listed first, as another job may start
    description = read_description(output_dir)
    if description is None and others and not any(record_paths(output_dir)):
        raise UsageError(
            f'{output_dir} holds files that this app did not write ({listed(others)}) and no '
            f'{FILE_NAME}; choose an empty folder'
        )
    if cause := _why_another_study(settings, description):
        raise UsageError(
            f'{output_dir} holds the results of another data set than {settings.bids_dir}: '
            f'{cause}. Give that data set, or choose a new output folder'
        )
    return description


def _results_in(output_dir: Path, work_dir: Path) -> list[str]:
    if (output_dir / FILE_NAME).exists() or not output_dir.is_dir():
        return []
    return [
        path.name
        for path in sorted(output_dir.glob('[!.]*'))
        if RESULT_FILE.fullmatch(path.name)
        or (
            path.is_dir()
            and path.name not in HARMLESS_FOLDERS
            and not work_dir.is_relative_to(path)
        )
    ]


def _why_another_study(settings: Settings, description: Description | None) -> str | None:
    """Weigh the evidence, the strongest first: the scans' content, the name, the people."""
    now = Fingerprint.of(settings.bids_dir)
    then = description.source_fingerprint if description else Fingerprint(now.path)
    named_alike = now.name == then.name if now.name and then.name else None
    folders, states, records = InputFolders(settings), Counter[State](), []
    for record in islice(_records(settings.output_dir), MAX_COMPARED):
        records.append(record)
        states[folders.state(record.input)] += 1
        if states[State.SAME] and named_alike is not False:
            return None
    changed = states[State.CHANGED]
    if not records or states[State.SAME] > changed or _has_renamed(settings, records):
        return None
    if named_alike is False:
        return f'the Name in its {FILE_NAME} differs, and so do its scans'
    # One scan that is replaced where it lies is a changed scan.
    if changed > 1 or (changed and now.path != then.path):
        return 'every scan of the same name has other content'
    if now.path != then.path and not states[State.UNREADABLE]:
        return _why_other_people(settings, named_alike=bool(named_alike))
    return None


def _records(output_dir: Path) -> Iterator[Record]:
    for path in islice(record_paths(output_dir), MAX_SEARCHED):
        with suppress(DataError):
            if (record := read_record(output_dir, path)).geometry:
                yield record


def _has_renamed(settings: Settings, records: list[Record]) -> bool:
    """Tell whether most of the recorded scans are in the data set, under whatever names."""
    wanted = {record.input.sha256 for record in records}
    found = set()
    for scan in list_scans(settings.bids_dir, records[0].scan.contrast).scans[:MAX_SEARCHED]:
        with suppress(DataError):
            found.add(checksum(scan.path))
        if 2 * len(found & wanted) > len(wanted):
            return True
    return False


def _why_other_people(settings: Settings, *, named_alike: bool) -> str | None:
    """Judge a data set at a new path that holds none of the recorded scans.

    It may hold only the tables, or only the person whom this job was given.
    """
    table = settings.bids_dir / 'participants.tsv'
    if table.is_file():
        words = re.findall(rb'[a-z0-9+]+', table.read_bytes().replace(b'\0', b'').lower())
        people = (path.name[4:].lower().encode() for path in settings.output_dir.glob('sub-*'))
        if {word.lstrip(b'0') for word in words}.isdisjoint(each.lstrip(b'0') for each in people):
            return 'its participants.tsv lists none of the people who have results'
    elif not named_alike and list_scans(settings.bids_dir, settings.contrast).scans:
        return 'it shares no scan and no Name with them'
    return None
