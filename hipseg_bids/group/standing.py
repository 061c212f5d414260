"""Which of an output folder's results count now, checked against the data set as it is now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from hipseg_bids.errors import MAX_LISTED, listed
from hipseg_bids.extras import extras_named
from hipseg_bids.extras.base import Extra, Materials
from hipseg_bids.inputs.inventory import Missing, list_scans
from hipseg_bids.inputs.provenance import InputFolders, State
from hipseg_bids.outputs import keeping
from hipseg_bids.outputs.edits import measure_edit
from hipseg_bids.outputs.record import Record, ScanKeys
from hipseg_bids.outputs.record_files import is_stray, read_record, record_paths
from hipseg_bids.settings import CONTRASTS, Settings

NOT_PROCESSED = 'it has not been processed'


@dataclass(frozen=True)
class Notice:
    """Something that a reader of the tables must know of one scan."""

    keys: ScanKeys
    text: str


class Standing:
    """Reads the records one person at a time, and notes what is out of date or absent.

    Nothing in the output folder is changed. ``missing``, ``notices`` and :meth:`warnings` are
    complete once :meth:`people` is exhausted.
    """

    def __init__(self, settings: Settings) -> None:
        self.output_dir = settings.output_dir
        self.paths = list(record_paths(self.output_dir))
        self._inventories = {name: list_scans(settings.bids_dir, name) for name in CONTRASTS}
        self._has_scans = any(each.scans for each in self._inventories.values())
        self._folders = InputFolders(settings, has_scans=self._has_scans)
        self.missing: list[Missing] = []
        self.notices: list[Notice] = []
        self._seen: set[ScanKeys] = set()
        self._counted: list[ScanKeys] = []
        self._strays: list[str] = []
        self._unchecked = Counter[str]()

    def people(self) -> Iterator[list[Record]]:
        """Give each person's records, with edits measured and outdated results taken out."""
        for _, paths in groupby(self.paths, self._folder_of):
            if records := list(filter(None, map(self._current, paths))):
                self._counted += [record.scan for record in records]
                yield records
        self._note_unprocessed()

    def warnings(self) -> Iterator[str]:
        """Say in a few sentences what the tables lack or could not be checked against."""
        counted = {keys.participant_id for keys in self._counted}
        absent = sorted({each.participant_id for each in self.missing} - counted)
        if absent:
            yield (
                f'The cohort is incomplete: {len(absent)} of {len(absent) + len(counted)} people '
                f'have no result that counts ({listed(absent)}). See group/missing.tsv.'
            )
        for reason, names in _grouped(
            (each.reason, each.scan or each.participant_id) for each in self.missing
        ):
            yield f'Not in the statistics, because {reason}: {names}.'
        for text, names in _grouped((each.text, each.keys.scan) for each in self.notices):
            yield f'{names}: {text}'
        if self._strays:
            strays = listed(list(dict.fromkeys(self._strays)))
            yield f'These stray copies in the output folder were ignored: {strays}.'
        if not self._has_scans:
            yield (
                'BIDS_DIR holds no scans, so the results could not be checked against them: a '
                'scan that was since deleted or changed still counts.'
            )
        if self._unchecked:
            counts = ', '.join(f'{title} ({count})' for title, count in self._unchecked.items())
            yield (
                'The files that these results came from could not be checked, as their folder '
                f'was not found: {counts}. Give the same -w as at the participant level.'
            )

    def _folder_of(self, path: Path) -> str:
        return path.relative_to(self.output_dir).parts[0]

    def _current(self, path: Path) -> Record | None:
        record = read_record(self.output_dir, path)
        if is_stray(self.output_dir, path, record):
            folder = self._folder_of(path)
            copied = folder != record.scan.participant_id
            self._strays.append(folder if copied else str(path.relative_to(self.output_dir)))
            return None
        keys = record.scan
        self._seen.add(keys)
        if reason := self._why_not_counted(record):
            self.missing.append(Missing(keys.participant_id, keys.session_id, keys.scan, reason))
            return None
        measure_edit(self.output_dir, record)
        record.set_aside = [
            each for each in record.set_aside if keeping.is_left(self.output_dir, each)
        ]
        self.notices += [Notice(keys, text) for text in record.notices()]
        self._catch_up(record)
        return record

    def _catch_up(self, record: Record) -> None:
        """Let the extras follow what has happened to the masks since the participant level."""
        for extra in extras_named(record.extras):
            entry = record.extras[extra.name]
            if entry.finished and type(extra).catch_up is not Extra.catch_up:
                inputs, content = self._folders.paths(entry.inputs), extra.content_of(record)
                materials = Materials(self.output_dir, inputs, record.checksums)
                current, notice = extra.catch_up(content, record, materials)
                if current is not content:
                    entry.content = extra.encoded(current)
                self.notices += [Notice(record.scan, notice)] if notice else []

    def _why_not_counted(self, record: Record) -> str | None:
        state = self._folders.state(record.input)
        if state is State.GONE:
            return 'the scan was deleted or renamed after it was processed'
        if state is State.CHANGED:
            return 'the scan has changed since it was processed; run the participant level again'
        if record.source.misfiled:
            return record.source.misfiled
        if keeping.without_outdated(record, self._folders) is None:
            return f'the files of {record.best_method} have changed or gone since they were read'
        if state is State.UNREADABLE and record.geometry:
            text = 'The scan cannot be read now, so its results could not be checked against it.'
            self.notices.append(Notice(record.scan, text))
        for entry in record.entries if self._has_scans else ():
            states = set(map(self._folders.state, entry.inputs))
            if State.OUT_OF_SIGHT in states:
                self._unchecked[entry.title] += 1
            elif State.UNREADABLE in states:
                text = f'A file of {entry.title} cannot be read now, so it could not be checked.'
                self.notices.append(Notice(record.scan, text))
        return None

    def _note_unprocessed(self) -> None:
        """List what has no record, in the contrast that the analyses use."""
        contrasts = {keys.contrast for keys in self._seen}
        contrast = next((name for name in CONTRASTS if name in contrasts), CONTRASTS[0])
        found, named = self._inventories[contrast], {each.reason for each in self.missing}
        if self._has_scans:
            self.missing += [each for each in found.skipped if each.reason not in named]
        self.missing += [
            Missing(source.participant_id, source.session_id, source.name, NOT_PROCESSED)
            for source in found.scans
            if ScanKeys.of(source) not in self._seen
        ]


def _grouped(pairs: Iterator[tuple[str, str]]) -> list[tuple[str, str]]:
    """List the names that share each text, for the first few texts."""
    names: dict[str, list[str]] = {}
    for text, name in pairs:
        names.setdefault(text, []).append(name)
    return [(text, listed(each)) for text, each in names.items()][:MAX_LISTED]
