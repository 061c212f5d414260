"""Each scan's record: what ran, with which settings, and its rows of every group table.

A record is written after the files that it lists, and is all that the group level trusts.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hipseg_bids.errors import DataError
from hipseg_bids.files import write_json
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import OK, UNTRACED
from hipseg_bids.outputs.description import FORMAT_VERSION, check_format

Record = dict[str, Any]
ENDING = 'measures.json'


def record_path(output_dir: Path, source: Source) -> Path:
    return output_dir / source.derivative(ENDING)


def write_record(output_dir: Path, source: Source, record: Record) -> None:
    content = {'FormatVersion': FORMAT_VERSION, **_without_nan(record)}
    write_json(record_path(output_dir, source), content)


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f'{path} is damaged; run the participant level again for it') from error
    check_format(record, path)
    return record


def previous_record(output_dir: Path, source: Source) -> Record | None:
    """Give the record that an earlier run left, unless it is missing or damaged."""
    try:
        return read_record(record_path(output_dir, source))
    except (FileNotFoundError, DataError):
        return None


def record_paths(output_dir: Path, participant: str = 'sub-*') -> list[Path]:
    """List the records, each person's together."""
    patterns = (f'{participant}/{folder}/sub-*_{ENDING}' for folder in ('anat', 'ses-*/anat'))
    return sorted(path for pattern in patterns for path in output_dir.glob(pattern))


def until_settled(output_dir: Path, participant_id: str) -> Iterator[list[Record]]:
    """Give a person's records, and again whenever another job changed them meanwhile."""
    given = None
    while (records := list(map(read_record, record_paths(output_dir, participant_id)))) != given:
        yield (given := records)


def _rescans_path(output_dir: Path, records: Sequence[Record]) -> Path:
    person = records[0]['Scan']['participant_id']
    return output_dir / person / f'{person}_rescans.json'


def _rescans_key(records: Sequence[Record]) -> Record:
    return {'FormatVersion': FORMAT_VERSION, 'Tokens': [record['Token'] for record in records]}


def write_rescans(output_dir: Path, records: Sequence[Record], rows: list[Record]) -> None:
    content = _rescans_key(records) | {'Rows': _without_nan(rows)}
    write_json(_rescans_path(output_dir, records), content)


def read_rescans(output_dir: Path, records: Sequence[Record]) -> list[Record] | None:
    """Give the Dice between a person's repeats, if it was measured on these very results."""
    try:
        content = json.loads(_rescans_path(output_dir, records).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    rows = content.pop('Rows')
    return rows if content == _rescans_key(records) else None


def scan_of(path: Path) -> str:
    """Give the name of a record's scan without reading it."""
    return path.name.removesuffix(f'_{ENDING}').removesuffix('_desc-T2w')


def table_rows(record: Record, table: str) -> list[dict[str, Any]]:
    return [record['Scan'] | row for row in record['Tables'].get(table, [])]


def last_results(record: Record) -> Record:
    """Give the checksum and methods of the last run that could open the scan."""
    return record['Held'] or {key: record[key] for key in ('SHA256', 'Methods')}


def listed_files(record: Record) -> set[str]:
    entries = last_results(record)['Methods'].values()
    methods = (name for entry in entries for name in entry['Files'].values())
    tissue = record['Tissue']['Files'] if record['Tissue'] else []
    return {*methods, *tissue, *record['Figures'].values(), *record['ErrorMaps'].values()}


def failures(record: Record, methods: Iterable[str]) -> dict[str, list[str]]:
    """Give each cause for which one of ``methods`` has no result, and whom it befell."""
    causes: dict[str, list[str]] = {}
    for method in methods:
        status = record['Methods'].get(method, {}).get('Status', {})
        for cause in dict.fromkeys(text for text in status.values() if text not in (OK, UNTRACED)):
            sides = [hemi for hemi in status if status[hemi] == cause]
            who = method if len(sides) == len(status) else f'{method} ({sides[0]})'
            causes.setdefault(cause, []).append(who)
    for table, who in ('lesions', 'the lesion mask'), ('tissue', 'the tissue model'):
        for row in record['Tables'].get(table, []):
            if row['status'] != OK:
                causes.setdefault(row['status'], []).append(who)
    return causes


def _without_nan(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_without_nan(value) for value in content]
    if isinstance(content, float):
        return round(content, 6) if math.isfinite(content) else None
    return content
