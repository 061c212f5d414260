"""Tables that people type or save from a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError

BLANK = frozenset({'', 'n/a'})
MISSING = BLANK | {'na', 'n.a.', 'nan', 'null', '#n/a', '.', '-', '--', '?'}
DELIMITERS = '\t,;'
# Word processors, web pages and East Asian keyboards put in characters that look like others.
LOOKALIKES = {
    **dict.fromkeys(map(ord, '\0\u00ad\u200b\u2060\ufeff')),  # invisible
    **dict.fromkeys(map(ord, '\u2010\u2011\u2013\u2014\u2212'), ord('-')),
    **{code + 0xFEE0: code for code in range(0x21, 0x7F)},  # of full width
}


@dataclass(frozen=True)
class Line:
    """One row of a table.

    Attributes
    ----------
    where
        Its line number and file, for messages.
    cells
        Its text by :func:`column_name`, without the missing values.
    """

    where: str
    cells: dict[str, str]


def tidy(text: str) -> str:
    """Make texts that look the same be the same.

    >>> tidy(' mild\N{NO-BREAK SPACE} AD')
    'mild AD'
    """
    return ' '.join(unicodedata.normalize('NFC', text).translate(LOOKALIKES).split())


def column_name(heading: str) -> str:
    """Give the name by which a column is known, however it was typed.

    >>> column_name('Participant ID ')
    'participant_id'
    """
    return tidy(heading).lower().replace(' ', '_')


def read_typed_table(
    path: Path, required: Sequence[str], missing: Collection[str] = MISSING
) -> tuple[list[str], list[Line]]:
    """Read a table whose cells are separated by tabs, commas or semicolons.

    Parameters
    ----------
    path
        The file, in UTF-8.
    required
        The columns that it must have. Lines above the first that names them are a title.
    missing
        The texts, in lower case, that stand for no value.

    Returns
    -------
    list of str, list of Line
        The names of the columns, and the rows that are not blank.
    """
    try:
        (_, headings), *rows = _rows_from_header(path, required)
    except (OSError, ValueError, csv.Error) as error:
        raise DataError(f'cannot read {path} as a table in UTF-8: {error}') from error
    columns = [column_name(heading) for heading in headings]
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise DataError(f'{path} has two columns called {twice[0]!r}')
    lines = []
    for number, cells in rows:
        where = f'line {number} of {path}'
        if any(cells[len(columns) :]):
            raise DataError(f'{where} has more cells than there are columns')
        if any(cells) and cells != headings:  # tables that were joined repeat their header
            pairs = zip(columns, cells, strict=False)
            lines.append(
                Line(where, {key: cell for key, cell in pairs if cell.lower() not in missing})
            )
    return [name for name in columns if name], lines


def _rows_from_header(path: Path, required: Sequence[str]) -> list[tuple[int, list[str]]]:
    """Give the header and the rows below it, each with its line number."""
    lines = io.StringIO(path.read_text('utf-8-sig')).readlines()
    for skipped, line in enumerate(lines):
        delimiter = max(DELIMITERS, key=line.count)
        headings = re.split(delimiter, line.replace('"', ''))
        if set(required) <= set(map(column_name, headings)):
            reader = csv.reader(
                lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            return [(skipped + reader.line_num, list(map(tidy, row))) for row in reader]
    raise DataError(f'the first line of {path} must name the columns {", ".join(required)}')
