"""The one rule for what a run keeps, replaces and removes.

- A result is replaced only by a finished result of the same method on the same scan, so a run
  that fails removes nothing.
- A result counts only while what it came from is there and unchanged. Otherwise it is set
  aside: it leaves the tables, and its files stay.
- The app overwrites or removes only a file that it wrote and that nobody has changed since.

:mod:`~hipseg_bids.outputs.transaction` carries out what is decided here.
"""

from __future__ import annotations

import enum
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hipseg_bids.files import file_checksum
from hipseg_bids.inputs.provenance import InputFolders, State
from hipseg_bids.labels import CONSENSUS
from hipseg_bids.outputs import seals
from hipseg_bids.outputs.record import Entry, MethodEntry, Record, Scoring, SetAside
from hipseg_bids.settings import Settings

UNRECORDED = ''  # stands for the checksum of a file from format version 1, which kept none
SCAN_CHANGED = 'the scan has changed'
AnyEntry = TypeVar('AnyEntry', bound=Entry)


class Owner(enum.Enum):
    """Whose a file in the output folder is, which decides what may be done to it."""

    NOBODY = enum.auto()  # there is no such file
    APP = enum.auto()  # it may be replaced or removed
    CHANGED = enum.auto()  # the app wrote it and a person changed it: it may only be moved aside
    FOREIGN = enum.auto()  # the app never wrote it, and must not touch it


def owner_of(path: Path, checksums: Collection[str]) -> Owner:
    """Tell whose a file is, given the ``checksums`` of what the app has written by that name."""
    if not os.path.lexists(path):
        return Owner.NOBODY
    if path.is_file():
        if path.suffix == '.html':
            intact = seals.is_intact(path.read_bytes())
            return Owner.FOREIGN if intact is None else Owner.APP if intact else Owner.CHANGED
        if file_checksum(path) in checksums:
            return Owner.APP
        if UNRECORDED in checksums:
            from hipseg_bids.outputs.version_1 import looks_untouched

            return Owner.APP if looks_untouched(path) else Owner.CHANGED
    return Owner.CHANGED if checksums else Owner.FOREIGN


@dataclass
class Keeper:
    """Decides, for one scan, which results count after a run.

    Parameters
    ----------
    output_dir
        The output folder.
    folders
        Where the inputs lie.
    earlier
        The scan's record from before this run.
    scan_sha256
        The checksum of the scan as this run read it.
    """

    output_dir: Path
    folders: InputFolders
    earlier: Record | None
    scan_sha256: str | None
    failed_attempts: dict[str, str] = field(default_factory=dict)
    _outdated: list[SetAside] = field(default_factory=list)

    def keeps(self, entry: Entry, *, withdrawn: bool = False) -> bool:
        """Tell whether an earlier result still counts, and set it aside if it is out of date.

        ``withdrawn`` says that the folder of its kind of input was given again, and now holds
        nothing for this scan.
        """
        assert self.earlier
        if not entry.finished or (isinstance(entry, MethodEntry) and self._is_dropped(entry)):
            return False
        reason = SCAN_CHANGED if self.earlier.input.sha256 != self.scan_sha256 else None
        reason = reason or why_outdated(entry, self.folders, withdrawn=withdrawn)
        if reason:
            self._outdated.append(SetAside(entry.title, reason, entry.files))
        return not reason

    def choose(
        self, earlier: AnyEntry | None, attempt: AnyEntry | None, cause: str | None
    ) -> AnyEntry | None:
        """Choose between an earlier result that still counts and this run's attempt."""
        if attempt is None:
            if earlier and self.earlier and earlier.title in self.earlier.failed_attempts:
                self.failed_attempts[earlier.title] = self.earlier.failed_attempts[earlier.title]
            return earlier
        if earlier is None or attempt.finished:
            return attempt
        self.failed_attempts[earlier.title] = cause or 'no cause was given'
        return earlier

    def has_its_files(self, entry: Entry) -> bool:
        """Tell whether an earlier run has written a result's files, and they are still so."""
        written = self.earlier.checksums if self.earlier else {}
        return bool(entry.files) and all(
            (path := self.output_dir / name).is_file()
            and written.get(name) in (UNRECORDED, file_checksum(path))
            for name in entry.files
        )

    def retire(self, derived: Entry) -> None:
        """Let go of what was made from other results, now that it can no longer be made.

        If it shares the fate of a result that was set aside, its files stay too.
        """
        if self._outdated and derived.finished:
            self._outdated.append(SetAside(derived.title, self._outdated[0].reason, derived.files))

    def set_aside(self, current: Collection[Entry]) -> list[SetAside]:
        """List what does not count, less what is now replaced or has been deleted by hand."""
        replaced = {entry.title for entry in current if entry.finished}
        found = [*(self.earlier.set_aside if self.earlier else []), *self._outdated]
        return [
            each
            for each in {each.title: each for each in found}.values()
            if each.title not in replaced and is_left(self.output_dir, each)
        ]

    def _is_dropped(self, entry: MethodEntry) -> bool:
        """Tell whether the user has dropped a method, by deleting its mask."""
        return not (entry.labels and os.path.lexists(self.output_dir / str(entry.mask_file)))


def is_left(output_dir: Path, result: SetAside) -> bool:
    """Tell whether a result that was set aside is still worth a notice."""
    return not result.files or os.path.lexists(output_dir / result.files[0])


def why_outdated(entry: Entry, folders: InputFolders, *, withdrawn: bool = False) -> str | None:
    """Say which of a result's inputs has changed or gone, if any has."""
    states = {file.name: folders.state(file) for file in entry.inputs}
    for name, state in states.items():
        if state in (State.CHANGED, State.GONE):
            return f'{Path(name).name} {state.value}'
    if withdrawn and set(states.values()) <= {State.OUT_OF_SIGHT}:
        return 'the folder that was given holds no file for this scan'
    return None


def stands_whole(earlier: Record | None, scan_sha256: str | None, *, readable: bool) -> bool:
    """Tell whether an earlier record stands whole although this run could not use the scan.

    A scan that cannot be read, such as one that is half copied, is not known to have changed.
    """
    if earlier is None or not any(entry.finished for entry in earlier.entries):
        return False
    return not readable or earlier.input.sha256 == scan_sha256


def outdated_files(written: Mapping[str, str], record: Record) -> set[str]:
    """Name the files that the app once wrote for a scan, and that its new record does not list."""
    return written.keys() - set(record.listed_files)


def without_outdated(record: Record, folders: InputFolders) -> Record | None:
    """Set aside, in memory, the results whose inputs have changed since the record was written.

    Returns None if the headline method's is among them, so that nothing of the scan can be used.
    """
    for entries in record.methods, record.extras:
        for name, entry in list(entries.items()):
            if entry.finished and (reason := why_outdated(entry, folders)):
                record.set_aside.append(SetAside(entry.title, reason, entry.files))
                del entries[name]
    if record.best_method not in record.methods:
        return None
    if len({row.method for row in record.tables.volumes}) > len(record.methods):
        drop_unlisted_rows(record)
    return record


def drop_unlisted_rows(record: Record) -> None:
    """Take out of a record's tables every method that it no longer lists."""
    tables, kept = record.tables, record.methods
    tables.volumes = [row for row in tables.volumes if row.method in kept]
    tables.metrics = [
        row for row in tables.metrics if row.method in kept and row.reference in kept
    ]
    if CONSENSUS not in kept:
        tables.raters, record.raters = [], []


def lasting_scoring(earlier: Scoring, settings: Settings) -> Scoring:
    """Keep each setting that decides how results are scored, unless this run gives it anew.

    Exclusions add up; only ``--exclude-from-scoring`` without a name clears them.
    """
    excluded, raters = earlier.exclude_from_scoring, settings.consensus_methods
    if (given := settings.exclude_from_scoring) is not None:
        excluded = tuple(dict.fromkeys(excluded + given)) if given else ()
    return Scoring(
        consensus_threshold=settings.consensus_threshold or earlier.consensus_threshold,
        consensus_methods=earlier.consensus_methods if raters is None else raters,
        exclude_from_scoring=excluded,
        template=settings.template or earlier.template,
    )
