"""Finding, reading and encoding the records of an output folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.names import RECORD_ENDING, record_name
from hipseg_bids.outputs.record import FORMAT_VERSION, Record


class NewerFormatError(DataError):
    """A file was written by a later release."""


class _Versioned(msgspec.Struct, rename='pascal'):
    format_version: int


def check_format(version: object, path: Path) -> None:
    """Refuse a format version that this release cannot read."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise NewerFormatError(
            f'{path} has format version {version}, but this release reads versions 1 to '
            f'{FORMAT_VERSION}; upgrade hipseg_bids'
        )


def encoded(content: msgspec.Struct) -> bytes:
    """Give a record, or any other typed value, as indented JSON."""
    compact = msgspec.json.encode(content, enc_hook=lambda scalar: scalar.item())
    return msgspec.json.format(compact, indent=1) + b'\n'


def read_record(output_dir: Path, path: Path) -> Record:
    """Read and validate a record of this or any earlier format.

    Raises
    ------
    DataError
        If it is damaged, or of a later format.
    """
    content = path.read_bytes()
    try:
        with suppress(msgspec.ValidationError):  # other formats have other fields
            record = msgspec.json.decode(content, type=Record)
            check_format(record.format_version, path)
            return record
        check_format(msgspec.json.decode(content, type=_Versioned).format_version, path)
        from hipseg_bids.outputs.version_1 import migrate_record

        return migrate_record(output_dir, content)
    except msgspec.DecodeError as error:
        raise DataError(f'{path} is damaged; run the participant level again for it') from error


def earlier_record(output_dir: Path, source: Source) -> Record | None:
    """Give the record that an earlier run left, unless it is missing or damaged."""
    try:
        return read_record(output_dir, output_dir / record_name(source))
    except NewerFormatError:
        raise
    except (FileNotFoundError, DataError):
        return None


def record_paths(output_dir: Path, participant: str = 'sub-*') -> Iterator[Path]:
    """List the records, each person's together, in the order of their paths."""
    for person in sorted(output_dir.glob(participant)):
        folders = ('anat', 'ses-*/anat')
        patterns = (f'{folder}/sub-*{RECORD_ENDING}' for folder in folders)
        yield from sorted(path for pattern in patterns for path in person.glob(pattern))


def is_stray(output_dir: Path, path: Path, record: Record) -> bool:
    """Tell whether a record is a copy that lies elsewhere than the app put it."""
    return path != output_dir / record_name(record.source)


def until_settled(output_dir: Path, participant_id: str) -> Iterator[list[Record]]:
    """Give a person's records, and again whenever another job changed them meanwhile."""
    given = None
    while (records := _own_records(output_dir, participant_id)) != given:
        yield (given := records)


def _own_records(output_dir: Path, participant_id: str) -> list[Record]:
    found = {
        path: read_record(output_dir, path) for path in record_paths(output_dir, participant_id)
    }
    return [record for path, record in found.items() if not is_stray(output_dir, path, record)]
