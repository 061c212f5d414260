"""The participant tables' columns as they were understood, with a value for each scan."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import pandas as pd

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.inputs.age_and_sex import age_columns, read_ages, read_sexes, sex_columns
from hipseg_bids.inputs.participants import Cell, Participants, Visit
from hipseg_bids.inputs.typed_tables import column_name
from hipseg_bids.inputs.variables import Variable, meaning_of, understand
from hipseg_bids.settings import Settings


class Traits:
    """What is known of the people. A column is read, and can be refused, when it is asked for.

    Attributes
    ----------
    names : list of str
        The columns, with ``age`` and ``sex`` wherever they were found under another name.
    sources : dict
        The columns from which ``age`` and ``sex`` come.
    warnings : list of str
        What was read otherwise than it was typed, in the columns that were used.
    """

    def __init__(
        self, people: Participants, visits: Mapping[str, Visit], settings: Settings
    ) -> None:
        self._people, self._visits = people, visits
        self._stated = dict.fromkeys(map(column_name, settings.categorical), True)
        self._stated |= dict.fromkeys(map(column_name, settings.continuous), False)
        self._cells, self._variable = cache(self._read_cells), cache(self._read_variable)
        ages, sexes = (
            [name for name in find(people.columns) if people.cells([name], visits.values())]
            for find in (age_columns, sex_columns)
        )
        found = {'age': ages, 'sex': sexes[:1]}
        self.sources = {name: columns for name, columns in found.items() if columns}
        self.names = list(dict.fromkeys([*self.sources, *people.columns]))
        self.warnings: list[str] = []
        if unknown := [name for name in self._stated if name not in self.names]:
            raise UsageError(f'there is no column {unknown[0]!r} in the participant tables')

    def values(self, name: str, *, quietly: bool = False) -> pd.Series:
        """Give a column by scan, without its gaps: numbers for amounts and text for levels.

        Its warnings are kept unless it is read ``quietly``.

        Raises
        ------
        DataError
            If the column is ambiguous.
        """
        variable = self._variable(name)
        if not quietly:
            self.warnings += [each for each in variable.warnings if each not in self.warnings]
        return self._by_scan(variable.values)

    def predictor(self, name: str) -> pd.Series:
        """Give a column for a model, refusing numbers that could be either codes or amounts."""
        values = self.values(name)
        if self._variable(name).may_be_codes:
            numbers = ', '.join(f'{value:g}' for value in sorted(values.unique()))
            raise DataError(
                f'{name} holds only the whole numbers {numbers}, which could be codes or amounts. '
                f'Give --categorical {name} or --continuous {name}, or give the column Levels or '
                "Units in the table's JSON sidecar"
            )
        return values

    def is_stated_amount(self, name: str) -> bool:
        """Tell whether the user or the sidecar has said that a column holds amounts."""
        has_units = any(cell.heading.units for cell in self._cells(name).values())
        return not self._stated.get(name, not has_units)

    def as_typed(self, name: str) -> pd.Series:
        """Give a column's text by scan."""
        return self._by_scan({visit: cell.text for visit, cell in self._cells(name).items()})

    def warnings_of(self, name: str) -> list[str]:
        """List what was read otherwise than it was typed in one column."""
        return self._variable(name).warnings

    def meanings(self, name: str) -> dict[str, str]:
        """Give what the sidecar says of each level of a column that occurs."""
        levels = self._variable(name).values
        found = {
            levels[visit]: meaning_of(cell)
            for visit, cell in self._cells(name).items()
            if visit in levels
        }
        return {str(level): meaning for level, meaning in found.items() if meaning}

    def columns_used(self, name: str) -> list[str]:
        """List the columns of the tables from which ``name`` takes any value."""
        return list(dict.fromkeys(cell.heading.name for cell in self._cells(name).values()))

    def _by_scan(self, values: Mapping[Visit, float | str]) -> pd.Series:
        found = {scan: values[visit] for scan, visit in self._visits.items() if visit in values}
        return pd.Series(found, dtype=None if found else float)

    def _read_cells(self, name: str) -> dict[Visit, Cell]:
        return self._people.cells(self.sources.get(name, [name]), self._visits.values())

    def _read_variable(self, name: str) -> Variable:
        cells, categorical = self._cells(name), self._stated.get(name)
        if sex_columns([name]):
            return read_sexes(cells)
        if age_columns([name]) and not categorical:
            return read_ages(cells, in_years=name == 'age')
        return understand(cells, categorical=categorical)
