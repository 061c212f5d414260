"""Tables as tab-separated text that is safe to open in a spreadsheet."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, repeat
from operator import attrgetter

import msgspec

UNDEFINED = 'n/a'
NUMERIC = ('number', 'integer')
FORMULA_STARTS = ('=', '+', '-', '@', '"')


def tsv_lines(columns: Iterable[Sequence[object]]) -> bytes:
    """Give the lines of a table. None and NaN become ``n/a``, and numbers get ten digits."""
    return _lines(map(_cell, values) for values in columns)


def tsv_header(names: Iterable[str]) -> bytes:
    """Give a table's first line."""
    return tsv_lines([name] for name in names)


def record_lines(
    rows: Sequence[object], formats: Mapping[str, str], shared: Mapping[str, object]
) -> bytes:
    """Give the lines for some rows of a record, whose numbers are rounded already.

    A large study has tens of millions of cells, so neighbouring columns of one kind are formatted
    together.

    Parameters
    ----------
    rows
        They have an attribute for each column that is not ``shared``.
    formats
        The columns in their order, with BIDS's name for the type of each.
    shared
        The value of each column that is the same in all the rows.
    """

    def column(name: str) -> Iterable[object]:
        return repeat(shared[name], len(rows)) if name in shared else map(attrgetter(name), rows)

    runs = []
    for are_numbers, names in groupby(formats, lambda name: formats[name] in NUMERIC):
        values = zip(*map(column, names), strict=True)
        runs.append(_joined_numbers(list(values)) if are_numbers else map(_joined_cells, values))
    return _lines(runs) if rows else b''


def _lines(columns: Iterable[Iterable[str]]) -> bytes:
    rows = map('\t'.join, zip(*columns, strict=True))
    return '\n'.join([*rows, '']).encode(errors='replace')


def _joined_numbers(rows: list[tuple]) -> list[str]:
    text = msgspec.json.encode(rows, enc_hook=lambda scalar: scalar.item()).decode()
    text = text.replace('.0,', ',').replace('.0]', ']').replace('null', UNDEFINED)
    return text[2:-2].replace(',', '\t').split(']\t[')


@lru_cache(4096)
def _joined_cells(values: tuple[str | bool | None, ...]) -> str:
    return '\t'.join(map(_cell, values))


@lru_cache(4096)
def _text(value: str | None) -> str:
    text = ' '.join((value or '').split()) or UNDEFINED
    if text.startswith(FORMULA_STARTS) and text not in ('+', '-'):  # a lone sign is a level
        text = f"'{text}"  # else a spreadsheet runs it
    return '"{}"'.format(text.replace('"', '""')) if '"' in text else text


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'{value:.10g}' if math.isfinite(value) else UNDEFINED
    if isinstance(value, bool):
        return str(value).lower()
    return _text(value) if isinstance(value, str | None) else str(value)
