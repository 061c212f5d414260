"""Writing tables as tab-separated text that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hipseg_bids.files import whole_file

Rows = Iterable[Mapping[str, Any]]
UNDEFINED = 'n/a'
FORMULA_STARTS = ('=', '+', '-', '@', '"')


@contextmanager
def tsv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    """Give a function that adds rows, so that a table need not be held in memory."""
    with whole_file(path) as stream, io.TextIOWrapper(stream, 'utf-8', newline='') as text:
        writer = csv.writer(text, delimiter='\t', lineterminator='\n')
        writer.writerow(map(_cell, columns))
        yield lambda rows: writer.writerows(map(_cell, map(row.get, columns)) for row in rows)


def write_tsv(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with tsv_writer(path, columns) as write:
        write(rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'{value:.10g}' if math.isfinite(value) else UNDEFINED
    if isinstance(value, str):
        text = ' '.join(value.split()) or UNDEFINED
        return (
            f"'{text}" if text.startswith(FORMULA_STARTS) else text
        )  # else a spreadsheet runs it
    return UNDEFINED if value is None else str(value)
