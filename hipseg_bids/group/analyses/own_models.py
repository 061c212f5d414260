"""The user's own models, from ``--model NAME=FORMULA``, over the columns of wide.tsv."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, UsageError, listed
from hipseg_bids.group.analyses.wide import Wide
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats.formulas import Formula, column_in, compute, parse_formula
from hipseg_bids.inputs.typed_tables import column_name
from hipseg_bids.reports.blocks import Alert, Block, Table

COLUMNS = ['model', 'outcome', 'term', 'estimate', 'ci_low', 'ci_high', 'p', 'n']
FURTHER = ['n_people', 't', 'df', 'formula']


def own_models(cohort: Cohort, wide: Wide) -> Iterator[Block]:
    """Fit each formula. One that the data cannot answer is named, and the others still run."""
    if not cohort.settings.models:
        raise UndefinedError("give --model 'NAME=hippocampus_total_mm3 ~ group + age + sex'")
    tables = []
    for name, text in cohort.settings.models:
        try:
            table, notes = _fitted(_Columns(cohort, wide), parse_formula(text))
        except UsageError as error:
            raise UsageError(f'--model {name}: {error}') from error
        except UndefinedError as error:
            yield Alert(f'The model {name} was not fitted: {error}.')
            continue
        yield f'{name}: {text}. {notes}'
        tables.append(table.assign(model=name, formula=text))
    if tables:
        table = pd.concat(tables)[[*COLUMNS, *FURTHER]]
        caption = 'Coefficients with 95 % intervals. The p values are not adjusted.'
        yield Table('models', table, caption, table[COLUMNS], headings={'n': 'Scans'})


def _fitted(columns: _Columns, formula: Formula) -> tuple[pd.DataFrame, str]:
    from hipseg_bids.group.stats.formula_models import fit_formula  # statsmodels loads slowly

    clusters = {word for part in formula.random for word in part.placeholders}
    by_person = columns.take_scans([formula.variables[word] for word in clusters])
    table = pd.DataFrame(
        {
            placeholder: columns.variable(text, is_cluster=placeholder in clusters)
            for placeholder, text in formula.variables.items()
        }
        | {'outcome': compute(formula.outcome, columns.numbers)}
    ).replace([np.inf, -np.inf], np.nan)
    names = formula.variables | {'outcome': formula.outcome}
    gaps = [f'{names[key]} ({count})' for key, count in table.isna().sum().items() if count]
    if (table := table.dropna()).empty:
        raise UndefinedError(f'no scan has every variable; those missing are {listed(gaps)}')
    for placeholder, text in formula.variables.items():
        if not is_numeric_dtype(table[placeholder]):
            table[placeholder] = columns.as_factor(text, table[placeholder])
    fit = fit_formula(formula, table.pop('outcome'), table)
    people = columns.rows.loc[table.index, 'participant_id'].nunique()
    notes = [
        "It was fitted by REML, with Satterthwaite's degrees of freedom,"
        if formula.random
        else 'It was fitted by least squares',
        f'to {len(table)} visits of {people} people.' if by_person else f'to {people} people.',
    ]
    notes += [f'Scans left out for a missing value: {listed(gaps)}.'] * bool(gaps)
    notes += ['The fit is singular: a random effect adds no variance.'] * fit.is_singular
    found = fit.coefficients.assign(outcome=formula.outcome, n=len(table), n_people=people)
    return found, ' '.join(notes)


class _Columns:
    """Finds a formula's variables in the wide table, in any case."""

    def __init__(self, cohort: Cohort, wide: Wide) -> None:
        self._cohort, self._wide, self.rows = cohort, wide, wide.frame
        # age and sex are found even when they are written as age_band or sex_code.
        self._titles = {name: title for title, name in wide.traits.items()}
        self._titles |= {title.lower(): title for title in wide.frame}

    def take_scans(self, clusters: list[str]) -> bool:
        """Keep every visit if the random terms tell people apart, or else one scan of each."""
        named = (column_in(text) for text in clusters)
        by_person = 'participant_id' in [self._title(each[0]) for each in named if each]
        self.rows = self.rows[self.rows['visit_scan' if by_person else 'analysed']]
        return by_person

    def variable(self, text: str, *, is_cluster: bool) -> pd.Series:
        if not (column := column_in(text)):
            return compute(text, self.numbers)
        title = self._title(column[0])
        values = self._values(title)
        is_group = self._wide.traits.get(title, title) == self._cohort.group_column
        if column[1] or is_cluster:
            return values.map(_level, na_action='ignore').astype(object)
        if is_group and self._cohort.groups is not None:
            return self._cohort.groups.reindex(values.index)
        if title in self._wide.traits:
            self._cohort.predictor(self._wide.traits[title])
        return values

    def numbers(self, name: str) -> pd.Series:
        values = pd.to_numeric(column := self._values(self._title(name)), errors='coerce')
        if values.count() < column.count():
            raise UsageError(f'{name} does not hold numbers')
        return values.astype(float)

    def as_factor(self, text: str, values: pd.Series) -> pd.Categorical:
        """Order a factor's levels as R does, but with the level of ``--controls`` first."""
        levels = sorted(values.unique(), key=_level_order)
        if len(levels) < 2:
            raise UndefinedError(f'{text} has only one level in the scans that have the rest')
        controls, (name, _) = self._cohort.controls, column_in(text) or ('', False)
        if controls is not None and self._cohort.control_column == column_name(name):
            first = set(values[controls.reindex(values.index, fill_value=False)])
            levels.sort(key=lambda level: level not in first)
        return pd.Categorical(values, levels)

    def _title(self, name: str) -> str:
        if name in self._wide.frame:
            return name
        if column_name(name) not in self._titles:
            examples = ['hippocampus_total_mm3', 'icv_mm3', *self._wide.traits]
            raise UsageError(
                f'wide.tsv has no column {name!r}; it has {listed(examples)}, among others. Put a '
                'name that holds a sign between backticks, as in `hads-anx`'
            )
        return self._titles[column_name(name)]

    def _values(self, title: str) -> pd.Series:
        if title in self._wide.traits:
            self._cohort.column(self._wide.traits[title])  # raises if it could not be understood
        return self.rows[title]


def _level(value: object) -> str:
    return f'{value:.10g}' if isinstance(value, float) else str(value)


def _level_order(level: str) -> tuple[float, str, str]:
    number = pd.to_numeric(level, errors='coerce')
    return (np.inf if pd.isna(number) else float(number), level.casefold(), level.swapcase())
