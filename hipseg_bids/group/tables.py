"""Writing the group tables, each with a sidecar that defines its columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import pandas as pd

from hipseg_bids.files import json_bytes
from hipseg_bids.group.columns import ENDINGS, MEANINGS, OWN_MEANINGS, PREFIXES
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.record import ScanKeys
from hipseg_bids.outputs.tables import METRICS, VOLUMES, RowTable
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.outputs.tsv import record_lines, tsv_header, tsv_lines

UNITS = {'mm3': 'mm^3', 'mm2': 'mm^2', 'mm': 'mm', 'ml': 'mL', 'percent': '%'}
FORMATS = {  # BIDS's name for each type that pandas finds; any other is text
    'boolean': 'boolean',
    'integer': 'integer',
    'floating': 'number',
    'mixed-integer-float': 'number',
}
TABLES = {
    'exclusions': {'reason': 'Why the user excluded it.'},
    'verdicts': {
        'verdict': 'accept or reject, from review.tsv; undefined if there is only a note.',
        'note': "The reviewer's note.",
        'mask': 'A digest of the mask to which the verdict belongs.',
        'automatic_flag': 'The flag that the side has without a review.',
        'status': 'ok if the verdict counts, or else why it does not.',
    },
    'missing': {'reason': 'Why this scan or person has no result that counts.'},
    'notices': {'notice': 'What was set aside, has outlived a failed run, or was not checked.'},
    'success': {
        'n_scans': 'Scans on which the method was run.',
        'n_success': 'Scans on which it gave a hippocampus on this side.',
        'success_rate': 'n_success / n_scans.',
    },
    'errors': {
        'space': 'The template to which the errors were carried.',
        'part': "anterior or posterior to the centre of gravity of the cohort's mean reference.",
        'false_positive_mm3': "Volume in the template of the method's mask beyond the reference.",
        'false_negative_mm3': 'Volume in the template of the reference that the method missed.',
    },
}


@contextmanager
def row_table_writer(
    files: Transaction, table: RowTable
) -> Iterator[Callable[[ScanKeys, Sequence[Row]], None]]:
    """Give a function that adds one scan's rows, so that a table need not be in memory."""
    own = table.row_type.__struct_fields__

    def write(keys: ScanKeys, rows: Sequence[Row]) -> None:
        if rows:
            shared = {name: getattr(keys, name) for name in table.meanings.keys() - own}
            stream.write(record_lines(rows, table.formats, shared))

    with files.open(f'group/{table.name}.tsv') as stream:
        stream.write(tsv_header(table.meanings))
        yield write
    _write_sidecar(files, table.name, table.meanings.items(), table.formats)


def write_table(
    files: Transaction, name: str, frame: pd.DataFrame, given: Mapping[str, str] | None = None
) -> None:
    """Write a data frame as ``group/<name>.tsv``; ``given`` defines the user's own columns."""
    values = frame.astype(object).where(frame.notna(), None).to_numpy().T.tolist()
    files.write({f'group/{name}.tsv': tsv_header(frame.columns) + tsv_lines(values)})
    meanings = ((each, (given or {}).get(each) or _meaning(name, each)) for each in frame.columns)
    formats = {
        column: FORMATS.get(pd.api.types.infer_dtype(cells), 'string')
        for column, cells in zip(frame.columns, values, strict=True)
        if any(cell is not None for cell in cells)
    }
    _write_sidecar(files, name, meanings, formats)


def _write_sidecar(
    files: Transaction, name: str, meanings: Iterable[tuple[str, str]], formats: Mapping[str, str]
) -> None:
    sidecar = {}
    for column, meaning in meanings:
        units = UNITS.get(column.rpartition('_')[2])
        fields = {'Description': meaning, 'Units': units, 'Format': formats.get(column)}
        sidecar[column] = {key: value for key, value in fields.items() if value}
    files.write({f'group/{name}.json': json_bytes(sidecar)})


def _meaning(table: str, column: str) -> str:
    meanings = _meanings(table)
    prefixed = (
        text.format(plain)
        for prefix, text in PREFIXES.items()
        if (plain := column.removeprefix(prefix)) in meanings
    )
    by_ending = (text for ending, text in ENDINGS.items() if column.endswith(ending))
    return meanings.get(column) or next(prefixed, None) or next(by_ending)


@cache
def _meanings(table: str) -> dict[str, str]:
    shared = METRICS.meanings | VOLUMES.meanings | MEANINGS
    return shared | TABLES.get(table, {}) | OWN_MEANINGS.get(table, {})
