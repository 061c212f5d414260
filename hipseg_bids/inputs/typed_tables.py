"""Tables that people type or save from a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError

MISSING = {'', 'n/a', 'na', 'nan', 'null', '#n/a', '.', '-'}


@dataclass(frozen=True)
class Line:
    """A row's cells by column, in lower case, with missing values left out."""

    where: str
    cells: dict[str, str]


def read_typed_table(path: Path, required: Sequence[str]) -> tuple[list[str], list[Line]]:
    """Give the columns and the rows that are not blank."""
    try:
        text = path.read_text('utf-8-sig')
        header = text.lstrip().partition('\n')[0]
        reader = csv.reader(
            io.StringIO(text), delimiter=max('\t,;', key=header.count), strict=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except (OSError, ValueError, csv.Error) as error:
        raise DataError(f'cannot read {path} as a table in UTF-8: {error}') from error
    rows = [(number, cells) for number, cells in rows if any(cells)]
    columns = [cell.lower() for cell in rows[0][1]] if rows else []
    if not set(required) <= set(columns):
        raise DataError(f'the first line of {path} must name the columns {", ".join(required)}')
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise DataError(f'{path} has two columns called {twice[0]!r}')
    lines = []
    for number, cells in rows[1:]:
        where = f'line {number} of {path}'
        if any(cells[len(columns) :]):
            raise DataError(f'{where} has more cells than there are columns')
        pairs = zip(columns, cells, strict=False)
        lines.append(
            Line(where, {key: cell for key, cell in pairs if cell.lower() not in MISSING})
        )
    return [name for name in columns if name], lines
