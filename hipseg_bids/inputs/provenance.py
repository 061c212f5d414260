"""Remembering the files that a result came from, and telling later whether they still stand."""

from __future__ import annotations

import enum
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hipseg_bids.errors import DataError
from hipseg_bids.files import short_digest, write_bytes
from hipseg_bids.imaging.reading import checksum, read_labels
from hipseg_bids.settings import Settings
from hipseg_bids.versions import stamp

RAW = 'raw'


class InputFile(Struct, frozen=True, rename='pascal'):
    """A file that a result came from, named in a way that discloses no local path."""

    folder: str  # raw for BIDS_DIR, or else the digest of another folder's path
    name: str  # relative to that folder
    sha256: str | None  # None if the content could not be had
    stamp: str = ''  # of its size and times; while this holds, the file need not be read again


class State(enum.Enum):
    """How an input stands now. Each value completes a sentence about the file."""

    SAME = 'is unchanged'
    CHANGED = 'has changed'
    GONE = 'was deleted or renamed'
    UNREADABLE = 'cannot be read now'
    OUT_OF_SIGHT = 'lies in a folder that was not found'


class InputFolders:
    """The folders that inputs come from.

    The paths of those outside ``BIDS_DIR`` are private, so they are kept in the work folder,
    where the group level finds them again.

    Parameters
    ----------
    settings
        The run's settings, which name the folders.
    has_scans
        False if ``BIDS_DIR`` holds only tables, so that its lack of a file means nothing.
    """

    def __init__(self, settings: Settings, *, has_scans: bool = True) -> None:
        self._store, self._bids_dir = settings.work_dir / 'folders', settings.bids_dir
        self._has_scans = has_scans
        self._given = {short_digest(bytes(folder)): folder for folder in settings.input_folders}

    def remember(self) -> None:
        """Note this run's folders in the work folder."""
        for key, folder in self._given.items():
            write_bytes(self._store / key, bytes(folder))

    def describe(self, paths: Iterable[Path]) -> list[InputFile]:
        """Describe files as they are now; call this before they are read."""
        described = []
        for path in paths:
            state, sha256 = stamp_digest(path), None
            with suppress(DataError):
                sha256 = checksum(path)
            key, folder = next(
                (key, folder)
                for key, folder in [(RAW, self._bids_dir), *self._given.items()]
                if path.is_relative_to(folder)
            )
            described.append(InputFile(key, str(path.relative_to(folder)), sha256, state))
        return described

    def state(self, file: InputFile) -> State:
        """Tell whether a file is still there and unchanged.

        One that is half copied, or a link whose content was dropped, has not changed.
        """
        folder = self._folder(file.folder)
        if folder is None or not folder.is_dir():
            return State.OUT_OF_SIGHT
        path = folder / file.name
        if not os.path.lexists(path):
            return State.GONE
        try:
            if file.stamp == stamp_digest(path) or file.sha256 == checksum(path):
                return State.SAME
            read_labels(path)
        except DataError:
            return State.UNREADABLE
        return State.CHANGED

    def paths(self, files: Iterable[InputFile]) -> list[Path]:
        """Find where these files should lie, leaving out those whose folder is not known."""
        return [folder / file.name for file in files if (folder := self._folder(file.folder))]

    def _folder(self, key: str) -> Path | None:
        if key == RAW:
            return self._bids_dir if self._has_scans else None
        if key not in self._given and (self._store / key).is_file():
            return Path(os.fsdecode((self._store / key).read_bytes()))
        return self._given.get(key)


def stamp_digest(path: Path) -> str:
    """Summarise a file's size and times without disclosing them."""
    return short_digest(stamp(path).encode())
