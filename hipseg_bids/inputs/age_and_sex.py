"""Finding age and sex under their usual names, and reading them as years and as F or M."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.participants import Cell, Heading, Visit
from hipseg_bids.inputs.variables import (
    GAP_CODE,
    MEANS_MISSING,
    NUMBER,
    Variable,
    all_are_listed,
    as_levels,
    meaning_of,
    read_as_missing,
    without_gaps,
)

DAYS_IN_YEAR = 365.25
YEARS_PER_UNIT = {
    **dict.fromkeys(('y', 'yr', 'yrs', 'year', 'years', 'yo', 'a'), 1.0),
    **dict.fromkeys(('m', 'mo', 'mos', 'mth', 'mths', 'month', 'months'), 1 / 12),
    **dict.fromkeys(('w', 'wk', 'wks', 'week', 'weeks'), 7 / DAYS_IN_YEAR),
    **dict.fromkeys(('d', 'day', 'days'), 1 / DAYS_IN_YEAR),
}
OLDEST, ADULT = 120, 18
# Any other word in a name, as in age_at_onset, makes it another variable.
WHOSE = {'subject', 'participant', 'patient', 'pt', 'patients'}
AT_THE_SCAN = {'scan', 'scanning', 'mri', 'mr', 'session', 'ses', 'visit', 'acq', 'acquisition'}
AT_THE_SCAN |= {'exam', 'imaging', 'interview', 'current'}
AT_THE_START = {'first', 'baseline', 'bl', 'enrollment', 'enrolment', 'entry'}
AGE_WORDS = {'at', 'in', 'of', 'time', *WHOSE, *AT_THE_SCAN, *AT_THE_START, *YEARS_PER_UNIT}
SEX_WORDS = {'biological', 'assigned', 'at', 'birth', 'm', 'f', 'mf', *WHOSE}
SEXES = {
    **dict.fromkeys(('f', 'female', 'woman', 'women', 'girl'), 'F'),
    **dict.fromkeys(('m', 'male', 'man', 'men', 'boy'), 'M'),
    **dict.fromkeys(('o', 'other'), 'O'),
}
AMOUNT = re.compile(r'(-?\d+(?:[.,]\d*)?|[.,]\d+) ?([a-z]*) ?')
BAND = re.compile(r'\d+ ?(-|to) ?\d+ ?[a-z]*|[<>]=? ?\d+|\d+\+|\D+')


def age_columns(columns: Iterable[str]) -> list[str]:
    """List the columns that give a person's age, the best first.

    >>> age_columns(['age_at_onset', 'baseline_age', 'ageatscan', 'age'])
    ['age', 'ageatscan', 'baseline_age']
    """
    stems = '|'.join(sorted(AGE_WORDS, key=len, reverse=True))
    joined = '|'.join(word for word in stems.split('|') if len(word) > 1)
    found = [
        name
        for name in columns
        if _words(name) - AGE_WORDS == {'age'} or re.fullmatch(f'({joined})*age({joined})*', name)
    ]
    return sorted(found, key=lambda name: (name != 'age', bool(_words(name) & AT_THE_START)))


def sex_columns(columns: Iterable[str]) -> list[str]:
    """List the columns that give a person's sex, the best first."""
    found = [
        name
        for name in columns
        if _words(name) - SEX_WORDS in ({'sex'}, {'gender'}, {'sex', 'gender'})
        or re.fullmatch(f'({"|".join(WHOSE)})(sex|gender)', name)
    ]
    return sorted(found, key=lambda name: (name != 'sex', 'sex' not in name))


def _words(name: str) -> set[str]:
    return set(re.findall(r'[^\W_]+', name))


def read_ages(cells: Mapping[Visit, Cell], *, in_years: bool = True) -> Variable:
    """Read ages as years, or as levels if the column holds bands such as 20-25.

    The unit is the cell's own, as in ``065Y``, or else the sidecar's or that in the column's name.
    Without ``in_years``, the ages stay in the column's unit.

    Raises
    ------
    DataError
        If a cell is not an age and not a usual code for a missing one.
    """
    cells = without_gaps(cells)
    cells = {key: cell for key, cell in cells.items() if not MEANS_MISSING.fullmatch(cell.text)}
    capped = all(_without_cap(cell.text) != cell.text for cell in cells.values())
    banded = all(BAND.fullmatch(cell.text) for cell in cells.values()) and not capped
    if banded or all_are_listed(cells.values()):
        return as_levels(cells)
    ages = {visit: _years(cell) for visit, cell in cells.items()}
    possible = [age for age in ages.values() if 0 < age <= OLDEST]
    among_adults = bool(possible) and median(possible) >= ADULT and min(possible) > 2
    gaps = []
    for visit, cell in cells.items():
        if 0 < ages[visit] <= OLDEST or (ages[visit] == 0 and not among_adults):
            continue
        if ages[visit] > 0 and not GAP_CODE.fullmatch(cell.text.removesuffix('.0')):
            raise DataError(
                f'{cell}, which is no age in years. Correct it or write n/a; if the ages are in '
                "months, weeks or days, give the column's Units in the table's JSON sidecar"
            )
        gaps.append(cell)
        del ages[visit]
    if not in_years:
        ages = {visit: age / _column_unit(cells[visit]) for visit, age in ages.items()}
    return Variable(ages, read_as_missing(gaps, 'which is impossible'))


def _without_cap(text: str) -> str:
    """Read 89+, with which BIDS hides the oldest ages, as 89."""
    return re.sub(r'^(?:>=? ?(89|90)|(89|90)\+)$', r'\1\2', text)


def _years(cell: Cell) -> float:
    text = _without_cap(cell.text).lower().removeprefix('p').removesuffix(' old')
    if NUMBER.fullmatch(text):
        return float(text) * _column_unit(cell)
    parts = AMOUNT.findall(text)
    units = [unit for _, unit in parts]
    readable = units == [''] or (units and set(units) <= set(YEARS_PER_UNIT))
    if AMOUNT.sub('', text) or not readable:
        raise DataError(f'{cell}; write a number such as 54.5, or n/a')
    return sum(
        float(number.replace(',', '.')) * (YEARS_PER_UNIT.get(unit) or _column_unit(cell))
        for number, unit in parts
    )


def _column_unit(cell: Cell) -> float:
    heading = cell.heading
    if heading.units:
        stated = {YEARS_PER_UNIT.get(word) for word in _words(heading.units.lower())} - {None}
        if len(stated) != 1:
            raise DataError(
                f'{cell}, and its Units are {heading.units!r}; in the JSON sidecar, give them as '
                'years, months, weeks or days'
            )
        return stated.pop() or 1.0
    return _unit_in_name(heading)


def _unit_in_name(heading: Heading) -> float:
    if heading.name == 'interview_age':  # the NIMH Data Archive defines it in months
        return YEARS_PER_UNIT['months']
    words = _words(re.sub('age(in)?', '_', heading.name))
    return next((size for unit, size in YEARS_PER_UNIT.items() if unit in words), 1.0)


def read_sexes(cells: Mapping[Visit, Cell]) -> Variable:
    """Read sex as F, M or O, through the sidecar's ``Levels`` where there are any.

    Codes that nothing explains, such as 1 and 2, are given as levels, in upper case.
    """
    cells = without_gaps(cells)
    named = {
        visit: SEXES.get((meaning_of(cell) or '').lower()) or SEXES.get(cell.text.lower())
        for visit, cell in cells.items()
    }
    sexes = {visit: sex for visit, sex in named.items() if sex}
    others = [cell for visit, cell in cells.items() if visit not in sexes]
    unexplained = any(not MEANS_MISSING.fullmatch(cell.text) for cell in others)
    if unexplained and not {'F', 'M'} <= set(sexes.values()):
        codes = {visit: replace(cell, text=cell.text.upper()) for visit, cell in cells.items()}
        return as_levels(codes)
    return Variable(sexes, read_as_missing(others, 'which is not F, M or O'))
