"""A group table as a reader sees it: with headings in words, intervals joined, and rounding."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from hipseg_bids.labels import SIDE_NAMES
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.reports.blocks import Row, Table
from hipseg_bids.reports.headings import heading, title

MAX_ROWS = 500
LINKED = ('scan', 'participant_id')
# These are in the unit of whatever their row measures, so a row's share their decimals.
IN_ROWS_UNIT = {'estimate', 'mean', 'adjusted_mean', 'trimmed_mean', 'sd', 'ci_low', 'hdi_low'}
IN_ROWS_UNIT |= {'ci_high', 'hdi_high', 'ipsilesional', 'contralesional', 'other_mean'}
IN_ROWS_UNIT |= {'left_mean', 'right_mean'}
DECIMALS = {'mm3': 0, 'ml': 1, 'mm': 2, 'percent': 2, 'years': 1}  # by a name's last word
DECIMALS |= dict.fromkeys(('g', 'z', 'r', 'rho', 't', 'f', 'rate'), 2)


@dataclass(frozen=True)
class Column:
    """A column of the page. One that has a ``high`` end shows an interval."""

    name: str
    heading: str
    is_number: bool
    high: str | None = None

    @property
    def is_linked(self) -> bool:
        """Tell whether its cells name a person or a scan."""
        return self.name in LINKED


@dataclass(frozen=True)
class TableView:
    """The first rows of a table, as text, and the count of them all."""

    name: str
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[str]]
    total: int


def table_view(table: Table) -> TableView:
    """Lay out a table for the page, without the columns that are empty."""
    frame = table.frame if table.view is None else table.view
    frame = frame.dropna(axis=1, how='all')
    columns = _columns(frame, table.headings)
    rows = frame.head(MAX_ROWS if table.shown else 0).to_dict('records')
    cells = [[_cell(column, row) for column in columns] for row in rows]
    return TableView(table.name, title(table.name), table.caption, columns, cells, len(frame))


def _columns(frame: pd.DataFrame, given: dict[str, str]) -> list[Column]:
    highs = {name: name.replace('_low', '_high') for name in frame if '_low' in name}
    highs = {low: high for low, high in highs.items() if high in frame and low not in given}
    return [
        Column(
            name,
            given.get(name, heading(name.replace('_low', '') if name in highs else name)),
            is_numeric_dtype(frame[name]) and not is_bool_dtype(frame[name]),
            highs.get(name),
        )
        for name in frame
        if name not in highs.values()
    ]


def _cell(column: Column, row: Row) -> str:
    text = _text(column.name, row)
    return f'{text} to {_text(column.high, row)}' if column.high and text != UNDEFINED else text


def _text(name: str, row: Row) -> str:
    value: Any = row[name]
    if pd.isna(value):
        return UNDEFINED
    if isinstance(value, bool):
        return 'yes' if value else 'no'
    if isinstance(value, float):
        return _number(name, row)
    if name == 'measure':
        return heading(value)
    return SIDE_NAMES.get(value, value) if name == 'hemi' else str(value)


def _number(name: str, row: Row) -> str:
    value = row[name]
    if name.partition('_')[0] == 'p':
        return f'{value:.3f}' if value >= 0.001 else '< 0.001'
    if name in IN_ROWS_UNIT:
        decimals = decimals_for(*(row[each] for each in IN_ROWS_UNIT.intersection(row)))
    elif (decimals := DECIMALS.get(name.rpartition('_')[2], -1)) < 0:
        decimals = 0 if value.is_integer() and 'dice' not in name else decimals_for(value)
    return f'{value:z,.{decimals}f}'


def decimals_for(*values: float | None) -> int:
    """Choose the decimals that give the largest of ``values`` three significant digits.

    >>> decimals_for(3912.4, 20.0), decimals_for(-1.234), decimals_for(0.0123), decimals_for(0.0)
    (0, 2, 4, 0)
    """
    sizes = (abs(each) for each in values if isinstance(each, float) and math.isfinite(each))
    largest = max(sizes, default=0)
    return min(max(2 - math.floor(math.log10(largest)), 0), 8) if largest else 0


def p_text(p: float) -> str:
    """State a p value as a sentence does."""
    return f'p = {p:.3f}' if p >= 0.001 else 'p < 0.001'
