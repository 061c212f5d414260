"""Changing a set of files in the output folder all together, or not at all."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, Self

from hipseg_bids.errors import DataError, listed
from hipseg_bids.files import file_checksum, partial_path, remove_partials, write_bytes, write_json
from hipseg_bids.outputs.keeping import Owner, owner_of

LOGGER = logging.getLogger(__name__)
KEPT_FOLDER = 'kept'


class Transaction:
    """Files that are first written under hidden names, and take their places on :meth:`commit`.

    Use it in a ``with`` block, which discards whatever was not committed.

    Parameters
    ----------
    output_dir
        The folder to which all names are relative.
    written
        The checksum of each file as the app last wrote it, by name.
    index
        The name of the file that lists those checksums, such as a scan's record.
    """

    def __init__(self, output_dir: Path, written: Mapping[str, str], index: str = '') -> None:
        self.output_dir, self._index = output_dir, output_dir / index if index else None
        self.checksums: dict[str, str] = {}  # of the files that were given to this transaction
        self._staged: dict[str, Path] = {}
        self._known = known_checksums(output_dir, written, index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for partial in self._staged.values():
            partial.unlink(missing_ok=True)

    @property
    def changes_files(self) -> bool:
        """Tell whether any file given so far differs from what the folder holds."""
        return bool(self._staged)

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Give a stream to which the file ``name`` is written."""
        path = self.output_dir / name
        partial = self._staged[name] = partial_path(path)
        with partial.open('wb') as stream:
            yield stream
        self.checksums[name] = file_checksum(partial)
        if path.is_file() and file_checksum(path) == self.checksums[name]:
            self._staged.pop(name).unlink()

    def write(self, files: Mapping[str, bytes]) -> None:
        """Take the content of some files, by name."""
        for name, content in files.items():
            with self.open(name) as stream:
                stream.write(content)

    def commit(self, index: bytes = b'', outdated: Iterable[str] = ()) -> None:
        """Put every file in its place, then write the index, then remove what is ``outdated``.

        Raises
        ------
        DataError
            If a file that the app did not write is in the way. Nothing has then been changed.
        """
        owners = {name: self._owner(name) for name in self._staged}
        if foreign := [name for name, owner in owners.items() if owner is Owner.FOREIGN]:
            raise DataError(
                f'the app did not write {listed(foreign)} in the output folder, so it will not '
                'overwrite it; move or rename it'
            )
        if self._index and self._staged:
            # A job that is killed before it writes the index must know these files as its own.
            known = {name: [*self._known[name], self.checksums[name]] for name in self._staged}
            earlier = {name: list(each) for name, each in self._known.items()}
            write_json(_journal(self._index), earlier | known)
        for name, owner in owners.items():
            if owner is Owner.CHANGED:
                move_aside(self.output_dir, name, 'was changed after the app wrote it')
            self._staged.pop(name).replace(self.output_dir / name)
        if self._index:
            write_bytes(self._index, index)
        for name in outdated:
            if self._is_inside(name) and self._owner(name) is Owner.APP:
                (self.output_dir / name).unlink()
        if self._index:
            _journal(self._index).unlink(missing_ok=True)
            paths = (self.output_dir / name for name in self.checksums)
            remove_partials([self._index, _journal(self._index), *paths])

    def _owner(self, name: str) -> Owner:
        return owner_of(self.output_dir / name, self._known[name])

    def _is_inside(self, name: str) -> bool:
        return not Path(name).is_absolute() and '..' not in Path(name).parts


def known_checksums(
    output_dir: Path, written: Mapping[str, str], index: str
) -> defaultdict[str, set[str]]:
    """Give the checksums that the app has written by each name, a job that was killed included."""
    known = defaultdict(set, {name: {checksum} for name, checksum in written.items()})
    with suppress(FileNotFoundError, ValueError):
        pending = json.loads(_journal(output_dir / index).read_bytes()) if index else {}
        for name, checksums in pending.items():
            known[name].update(checksums)
    return known


def move_aside(output_dir: Path, name: str, why: str) -> None:
    """Move a person's file into the folder ``kept``, under a name that is free, and say so."""
    folders = (f'{KEPT_FOLDER}/{number}' for number in count(1))
    target = next(
        path
        for path in (output_dir / folder / name for folder in folders)
        if owner_of(path, ()) is Owner.NOBODY
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    (output_dir / name).rename(target)
    LOGGER.warning('%s %s, and is now kept as %s.', name, why, target.relative_to(output_dir))


def _journal(index: Path) -> Path:
    return index.with_name(f'.{index.name}.pending')
