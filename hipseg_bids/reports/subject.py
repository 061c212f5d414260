"""A participant's page, from their records and figures in the output folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from markupsafe import Markup

from hipseg_bids.labels import CONSENSUS, HIPPOCAMPUS, MANUAL
from hipseg_bids.outputs.records import Record, failures
from hipseg_bids.reports.pages import write_page


def write_subject_page(output_dir: Path, records: list[Record], rescans: list[Record]) -> None:
    participant_id = records[0]['Scan']['participant_id']
    write_page(
        output_dir / f'{participant_id}.html',
        'subject.html',
        title=participant_id,
        records=records,
        rescans=[row for row in rescans if row['structure'] == HIPPOCAMPUS],
        scans=[_scan(output_dir, record) for record in records],
    )


def _scan(output_dir: Path, record: Record) -> dict[str, Any]:
    tables = record['Tables']
    volumes: dict[tuple[str, str], dict[str, Any]] = {}
    for row in tables['volumes']:
        volumes.setdefault((row['structure'], row['method']), {})[row['hemi']] = row
    structures = list(dict.fromkeys(structure for structure, _ in volumes))
    reference = MANUAL if MANUAL in record['Methods'] else CONSENSUS
    paths = {name: output_dir / path for name, path in record['Figures'].items()}
    return {
        'record': record,
        'name': f'{record["Scan"]["scan"]}_{record["Scan"]["contrast"]}',
        'failures': failures(record, record['Methods']),
        'figures': {
            name: Markup(path.read_text()) for name, path in paths.items() if path.exists()
        },
        'volumes': sorted(volumes.items(), key=lambda item: structures.index(item[0][0])),
        'reference': reference,
        'scores': [
            row
            for row in tables['metrics']
            if (row['reference'], row['structure']) == (reference, HIPPOCAMPUS)
        ],
        'raters': [row for row in tables['raters'] if row['structure'] == HIPPOCAMPUS],
    }
