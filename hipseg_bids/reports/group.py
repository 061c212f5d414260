"""The group page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from hipseg_bids.dataset.records import Record, failures
from hipseg_bids.dataset.tables import TABLES
from hipseg_bids.labels import CONSENSUS, HIPPOCAMPUS, MANUAL, OK
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.measures.quality import FAIL, FLAGS, PASS
from hipseg_bids.measures.rows import Row
from hipseg_bids.reports import charts
from hipseg_bids.reports.pages import write_page

SCORES = ['dice', 'loo_dice', 'hd95_mm', 'assd_mm', 'volume_difference']
ERRORS = ['false_positive_mm3', 'false_negative_mm3']
SIDE = ['scan', 'contrast', 'hemi']


def write_group_page(
    output_dir: Path,
    records: Sequence[Record],
    tables: dict[str, list[Row]],
    errors: dict[tuple[str, str], ErrorSummary],
    warnings: list[str],
) -> Path:
    frames = {
        name: pd.DataFrame(rows, columns=list(TABLES[name])) for name, rows in tables.items()
    }
    figures, path = output_dir / 'group' / 'figures', output_dir / 'group.html'
    for outdated in figures.glob('hipseg_*.png'):
        outdated.unlink()
    flagged = [row for row in tables['quality'] if row['flag'] != PASS]
    write_page(
        path,
        'group.html',
        title='Group report',
        records=records,
        warnings=warnings,
        pages={page.stem for page in output_dir.glob('sub-*.html')},
        flags=Counter(row['flag'] for row in tables['quality']),
        flagged=sorted(flagged, key=lambda row: -FLAGS.index(row['flag'])),
        failures=[
            record['Scan'] | {'cause': cause, 'methods': methods}
            for record in records
            for cause, methods in failures(record, record['Methods']).items()
        ],
        volumes=_volumes(frames, figures),
        scores={name: _scores(frames['metrics'], name, figures) for name in (MANUAL, CONSENSUS)},
        errors=[_errors(frames['errors'], *key, each, figures) for key, each in errors.items()],
    )
    return path


def _volumes(frames: dict[str, pd.DataFrame], figures: Path) -> dict[str, Any] | None:
    table = frames['volumes'].merge(frames['quality'][[*SIDE, 'flag']], on=SIDE)
    table = table[table['structure'] == HIPPOCAMPUS].astype({'volume_mm3': float})
    table['success'] = table['status'] == OK
    table['volume_mm3'] = table['volume_mm3'].where(table['flag'] != FAIL)
    if table['volume_mm3'].isna().all():
        return None
    chart = charts.by_method(table, 'volume_mm3', 'hippocampus (mm³)')
    return {
        'rows': _summarise(table, ['method', 'contrast', 'hemi'], ['volume_mm3', 'success']),
        'figure': charts.save(chart, figures / 'hipseg_volumes.png'),
    }


def _scores(metrics: pd.DataFrame, reference: str, figures: Path) -> dict[str, Any] | None:
    table = metrics[(metrics['reference'] == reference) & (metrics['status'] == OK)]
    if table.empty:
        return None
    chart = charts.by_method(table[table['structure'] == HIPPOCAMPUS], 'dice', 'hippocampus Dice')
    return {
        'rows': _summarise(table, ['structure', 'method', 'contrast'], SCORES),
        'figure': charts.save(chart, figures / f'hipseg_dice_{reference}.png'),
    }


def _errors(
    table: pd.DataFrame, space: str, contrast: str, summary: ErrorSummary, figures: Path
) -> dict[str, Any]:
    table = table[(table['space'] == space) & (table['contrast'] == contrast)]
    path = figures / f'hipseg_errors_{space}_{contrast}.png'
    return {
        'space': space,
        'contrast': contrast,
        'rows': _summarise(table, ['method', 'part'], ERRORS),
        'figure': charts.save(charts.error_maps(summary), path),
    }


def _summarise(table: pd.DataFrame, keys: list[str], columns: list[str]) -> list[Row]:
    """Give the count, mean and SD of each of ``columns`` for each value of ``keys``."""
    numbers = table.astype(dict.fromkeys(columns, float))
    return [
        dict(zip(keys, values, strict=True))
        | {name: rows[name].agg(['count', 'mean', 'std']).to_dict() for name in columns}
        for values, rows in numbers.groupby(keys, sort=False)
    ]
