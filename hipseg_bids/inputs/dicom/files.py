"""Finding the DICOM files of a folder or zip by their content, since their names say nothing."""

from __future__ import annotations

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from hipseg_bids.errors import DataError

MAX_FILES, MAX_UNPACKED_BYTES = 50_000, 4 * 2**30
START_BYTES = 132
BARE_STARTS = (b'\x02\x00', b'\x08\x00')  # old archives leave out the preamble
# zipfile inflates the other methods without a bound on memory, or not at all.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
UNPACK = 'unpack it and give the folder'


def dicom_files(source: Path, scratch: Path) -> list[Path]:
    """List the DICOM files in a folder at any depth, in a zip, or that ``source`` itself is.

    Parameters
    ----------
    source
        What the user gave, which is only read.
    scratch
        A new folder, into which a zip's DICOM files are unpacked.

    Raises
    ------
    DataError
        If it is past the limits, or is a zip that cannot be read.
    """
    if source.is_dir():
        paths = list(islice(_walk(source), MAX_FILES + 1))
        _check_count(len(paths), source)
        return sorted(filter(_is_dicom_file, paths))
    if _is_dicom_file(source):
        return [source]
    if source.suffix.lower() != '.zip' and not zipfile.is_zipfile(source):
        raise DataError(f'{source.name} is not NIfTI, MGZ, DICOM or a zip')
    try:
        with zipfile.ZipFile(source) as archive:
            _check_zip(archive.infolist(), source)
            return list(_unpack(archive, scratch))
    except ZIP_ERRORS as error:
        raise DataError(f'{source.name} is damaged or only partly copied') from error


def _walk(folder: Path) -> Iterator[Path]:
    """List files through links too, but not in hidden folders, such as a memory stick's bin."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith('.')]
        yield from (Path(parent, name) for name in names)


def _is_dicom_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open('rb') as stream:
        return _is_dicom(stream.read(START_BYTES))


def _is_dicom(start: bytes) -> bool:
    return start[128:] == b'DICM' or start.startswith(BARE_STARTS)


def _check_count(count: int, source: Path) -> None:
    if count > MAX_FILES:
        raise DataError(f'{source} holds over {MAX_FILES:,} files; give the folder of one study')


def _check_zip(members: list[zipfile.ZipInfo], source: Path) -> None:
    _check_count(len(members), source)
    # zipfile reads no more of a member than its stated size.
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // 2**30
        raise DataError(f'{source.name} holds more than the limit of {limit} GiB; {UNPACK}')
    if any(member.flag_bits & 1 for member in members):
        raise DataError(f'{source.name} is protected by a password; {UNPACK}')
    if any(member.compress_type not in ZIP_METHODS for member in members):
        raise DataError(f'{source.name} is compressed by another method than Deflate; {UNPACK}')


def _unpack(archive: zipfile.ZipFile, scratch: Path) -> Iterator[Path]:
    """Write each DICOM member under a number, so that no name in the zip becomes a path."""
    scratch.mkdir()
    for number, member in enumerate(archive.infolist()):
        with archive.open(member) as stream:
            if _is_dicom(start := stream.read(START_BYTES)):
                with (path := scratch / f'{number:05}').open('wb') as copy:
                    copy.write(start)
                    shutil.copyfileobj(stream, copy)
                yield path
