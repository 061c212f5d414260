"""Tables as tab-separated text that is safe to open in a spreadsheet."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec

UNDEFINED = 'n/a'
FORMULA_STARTS = ('=', '+', '-', '@', '"')


def tsv_lines(columns: Iterable[Sequence[object]], *, rounded: bool = False) -> bytes:
    """Give the lines of a table, or of a piece of one.

    Parameters
    ----------
    columns
        Each column's values. None and NaN become ``n/a``.
    rounded
        Whether the numbers are already rounded, as a record's are. Others get ten digits.
    """
    cells = (_rounded_cells(values) if rounded else map(_cell, values) for values in columns)
    rows = map('\t'.join, zip(*cells, strict=True))
    return '\n'.join([*rows, '']).encode(errors='replace')


def tsv_header(names: Iterable[str]) -> bytes:
    """Give a table's first line."""
    return tsv_lines([name] for name in names)


def _rounded_cells(values: Sequence[object]) -> list[str]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return list(map(_text, values))
    if kinds <= {int, float}:
        # A large study has tens of millions of numbers, which one call formats many times faster.
        text = (msgspec.json.encode(values)[1:-1] + b',').decode()
        return text.replace('.0,', ',').replace('null', UNDEFINED).split(',')[:-1]
    return list(map(_cell, values))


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
