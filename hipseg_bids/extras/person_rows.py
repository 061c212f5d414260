"""The rows that rest on all of a person's scans, which are stored while those stay the same."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from hipseg_bids.extras.base import Extra
from hipseg_bids.files import short_digest, write_bytes
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.record import FORMAT_VERSION, Part, Record, rounded
from hipseg_bids.outputs.record_files import encoded

AnyRow = TypeVar('AnyRow', bound=Row)


class Stored(Part, Generic[AnyRow]):
    """The file ``sub-<label>_<extra>.json``."""

    format_version: int
    basis: str  # the digest of the results that the rows were measured on
    rows: list[AnyRow]


def person_rows(output_dir: Path, extra: Extra[Any, Any], records: Sequence[Record]) -> list[Row]:
    """Give an extra's rows for one person: those that are stored, unless a result has changed."""
    if not (extra.person_table and any(extra.name in record.extras for record in records)):
        return []
    with suppress(OSError, msgspec.DecodeError):
        content = _path(output_dir, extra, records).read_bytes()
        stored = msgspec.json.decode(content, type=Stored[extra.person_table.row_type])  # type: ignore[name-defined]
        if stored.basis == _basis(extra, records):
            return stored.rows
    return [rounded(row) for row in extra.person_rows(records)]


def store_person_rows(
    output_dir: Path, extra: Extra[Any, Any], records: Sequence[Record], rows: list[Row]
) -> None:
    """Store the rows that :func:`person_rows` gave for ``records``."""
    stored = Stored(FORMAT_VERSION, _basis(extra, records), rows)
    write_bytes(_path(output_dir, extra, records), encoded(stored))


def _path(output_dir: Path, extra: Extra[Any, Any], records: Sequence[Record]) -> Path:
    person = records[0].scan.participant_id
    return output_dir / person / f'{person}_{extra.name}.json'


def _basis(extra: Extra[Any, Any], records: Sequence[Record]) -> str:
    parts = [
        (each.scan, each.input.sha256, each.methods, each.current_edit, extra.content_of(each))
        for each in records
    ]
    return short_digest(msgspec.json.encode(parts))
