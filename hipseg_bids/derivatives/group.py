"""The group tables, from the scans' records alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hipseg_bids.dataset.records import Record, table_rows
from hipseg_bids.dataset.tables import write_table
from hipseg_bids.derivatives.error_maps import Summaries
from hipseg_bids.labels import HIPPOCAMPUS, OK
from hipseg_bids.measures.rows import Row

Tables = dict[str, list[Row]]


def write_group_tables(output_dir: Path, records: Sequence[Record], errors: Summaries) -> Tables:
    tables = {
        name: [row for record in records for row in table_rows(record, name)]
        for name in ('volumes', 'quality', 'metrics', 'raters')
    }
    tables['success'] = list(_success_rows(tables['volumes']))
    tables['errors'] = [row for summary in errors.values() for row in summary.rows()]
    for name, rows in tables.items():
        write_table(output_dir, name, rows)
    return tables


def mixed_settings(records: Sequence[Record]) -> list[str]:
    """Say in what ways the scans were not all processed alike."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        contrast = record['Scan']['contrast']
        for method, entry in record['Methods'].items():
            if entry['Files']:
                seen[f'versions of {method}'][entry['Version']] += 1
        seen[f'headline methods for {contrast}'][record['Headline']] += 1
        if record['Raters']:
            seen[f'consensus raters for {contrast}'][' + '.join(sorted(record['Raters']))] += 1
            seen['consensus thresholds'][str(record['Settings']['consensus_threshold'])] += 1
    return [
        f'The scans have different {what}: '
        + ', '.join(f'{value} ({count})' for value, count in counts.most_common())
        + '.'
        for what, counts in seen.items()
        if len(counts) > 1
    ]


def _success_rows(volumes: list[Row]) -> Iterator[Row]:
    outcomes = defaultdict(list)
    for row in volumes:
        if row['structure'] == HIPPOCAMPUS:
            outcomes[row['method'], row['contrast'], row['hemi']].append(row['status'] == OK)
    for (method, contrast, hemi), successes in outcomes.items():
        yield {
            'method': method,
            'contrast': contrast,
            'hemi': hemi,
            'n': len(successes),
            'n_success': sum(successes),
            'success_rate': sum(successes) / len(successes),
        }
