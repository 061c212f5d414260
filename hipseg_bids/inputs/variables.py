"""What a column of the participant tables holds: amounts, or the levels of a factor."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.participants import Cell, Visit

NUMBER = re.compile(r'[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?', re.IGNORECASE)
THOUSANDS = re.compile(r'[-+]?[1-9]\d{0,2},\d{3}')  # or a decimal comma and three digits
MEANS_MISSING = re.compile(
    r'missing( (data|value))?|unknown|n/?a|not (available|known|reported|recorded|applicable)',
    re.IGNORECASE,
)
GAP_CODE = re.compile(r'-?(99+|888+|777+)')
GENOTYPE = re.compile(r'(([a-z])/?\2)+', re.IGNORECASE)
CODE_NAMES = re.compile(r'(^|_)(site|scanner|cent(er|re)|batch|family|cohort|id|code)(_?id)?$')
AMOUNT_NAMES = re.compile(
    r'(^|_)(age|years?|yrs|months?|weeks?|days?|time|duration|score|total|count|dose|education'
    r'|mmse|moca|iq|bmi|weight|height|mm3|ml)(_|$)'
)
MAX_CODES = 10  # more distinct whole numbers than this are amounts


@dataclass(frozen=True)
class Variable:
    """A column as it was understood.

    Attributes
    ----------
    values
        By visit, without the missing ones: all numbers for amounts, and all text for levels.
    warnings
        What was read otherwise than it was typed.
    may_be_codes
        True for a few whole numbers of which nothing says whether they are amounts.
    """

    values: Mapping[Visit, float] | Mapping[Visit, str]
    warnings: list[str] = field(default_factory=list)
    may_be_codes: bool = False


def understand(cells: Mapping[Visit, Cell], *, categorical: bool | None = None) -> Variable:
    """Read a column as amounts if most of it is numbers, and otherwise as levels.

    Parameters
    ----------
    cells
        The column, by visit.
    categorical
        True or False if the user has said whether it is a factor.

    Raises
    ------
    DataError
        If a word stands among numbers, or a number or a level's spelling is ambiguous.
    """
    if not (cells := without_gaps(cells)):
        return Variable({})
    heading = next(iter(cells.values())).heading
    if categorical is None and all_are_listed(cells.values()):
        categorical = True
    numbers = sum(bool(NUMBER.fullmatch(cell.text.replace(',', '.'))) for cell in cells.values())
    if categorical or (categorical is None and 2 * numbers < len(cells)):
        return as_levels(cells)
    values, warnings = _without_gap_codes(cells, as_numbers(cells))
    distinct = set(values.values())
    settled = categorical is False or heading.units or not all(map(float.is_integer, distinct))
    if not settled and CODE_NAMES.search(heading.name):
        return as_levels(cells)
    few = 2 < len(distinct) <= min(MAX_CODES, len(values) / 2)
    return Variable(values, warnings, few and not (settled or AMOUNT_NAMES.search(heading.name)))


def without_gaps(cells: Mapping[Visit, Cell]) -> dict[Visit, Cell]:
    """Drop what the sidecar calls missing, and dashes unless they stand beside plus signs."""
    has_plus = any(not cell.text.strip('+-/') and '+' in cell.text for cell in cells.values())

    def is_gap(cell: Cell) -> bool:
        if (meaning := meaning_of(cell)) is not None:
            return bool(MEANS_MISSING.fullmatch(meaning))
        return cell.text == '-' and not has_plus

    return {visit: cell for visit, cell in cells.items() if not is_gap(cell)}


def meaning_of(cell: Cell) -> str | None:
    """Give what the sidecar's ``Levels`` say of a cell."""
    levels = cell.heading.levels
    return levels.get(cell.text, levels.get(_plain_code(cell.text))) if levels else None


def all_are_listed(cells: Iterable[Cell]) -> bool:
    """Tell whether the sidecar lists every value under ``Levels``, and gives no ``Units``."""
    return all(meaning_of(cell) is not None and not cell.heading.units for cell in cells)


def as_numbers(cells: Mapping[Visit, Cell]) -> dict[Visit, float]:
    """Read numbers, with a decimal comma if the column shows that it is one."""
    with_comma = [cell for cell in cells.values() if ',' in cell.text]
    if with_comma and all(THOUSANDS.fullmatch(cell.text) for cell in with_comma):
        raise DataError(
            f'{with_comma[0]}, whose comma could mark thousands or decimals; write a number '
            'such as 1234 or 1.234'
        )
    numbers = {}
    for visit, cell in cells.items():
        text = re.sub(r'^(89|90)\+$', r'\1', cell.text).replace(',', '.')  # BIDS caps age at 89+
        if not NUMBER.fullmatch(text):
            raise DataError(
                f'{cell}; write a number such as 54.5, or n/a. If the column holds codes, give '
                f'--categorical {cell.heading.name}'
            )
        numbers[visit] = float(text)
    return numbers


def _without_gap_codes(
    cells: Mapping[Visit, Cell], numbers: dict[Visit, float]
) -> tuple[dict[Visit, float], list[str]]:
    """Drop codes such as -999 that lie far outside the range of the other numbers."""
    coded = {visit for visit, value in numbers.items() if GAP_CODE.fullmatch(f'{value:g}')}
    others = [value for visit, value in numbers.items() if visit not in coded]
    if not coded or len(others) < 4 or min(others) == max(others):
        return numbers, []
    reach = 3 * (max(others) - min(others))
    low, high = min(others) - reach, max(others) + reach
    kept = {visit: value for visit, value in numbers.items() if low <= value <= high}
    gaps = [cell for visit, cell in cells.items() if visit not in kept]
    return kept, read_as_missing(gaps, 'which lies far outside the other values')


def read_as_missing(cells: Iterable[Cell], why: str) -> list[str]:
    """Give one warning for each text that was taken for a missing value."""
    lines: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in cells:
        lines[cell.text].setdefault(cell.where, cell)
    return [
        f'{first}, {why}, so it was read as n/a'
        + (f' there and on {len(others)} more lines.' if others else '.')
        for first, *others in (own.values() for own in lines.values())
    ]


def as_levels(cells: Mapping[Visit, Cell]) -> Variable:
    """Read the levels of a factor, joining only the spellings that are surely one level."""
    texts = {visit: _plain_code(cell.text) for visit, cell in cells.items()}
    examples = {text: cells[visit] for visit, text in texts.items()}
    alike: dict[str, list[str]] = defaultdict(list)
    for text, _ in Counter(texts.values()).most_common():
        alike[re.sub(r' |\.$|(?<=\w)[-_](?=[^\W\d])', '', text).casefold()].append(text)
    levels, warnings = dict[str, str](), []
    for spellings in alike.values():
        spellings.sort(key=lambda text: meaning_of(examples[text]) is None)
        for text in spellings:
            earlier = (each for each in spellings if levels.get(each) == each)
            same = (each for each in earlier if _is_same_level(examples[text], examples[each]))
            levels[text] = next(same, text)
            if levels[text].replace(' ', '') != text.replace(' ', ''):
                warnings.append(f'{examples[text]}, which was read as {levels[text]!r}.')
    return Variable({visit: levels[text] for visit, text in texts.items()}, warnings)


def _is_same_level(cell: Cell, other: Cell) -> bool:
    """Decide on two spellings that differ only in case, spacing or punctuation."""
    listed = [meaning_of(each) is not None for each in (cell, other)]
    if len({each.text.replace(' ', '').removesuffix('.') for each in (cell, other)}) == 1:
        return True
    if all(listed) or GENOTYPE.fullmatch(cell.text):
        return False
    if any(listed):
        return True
    words = zip(cell.text.split(), other.text.split(), strict=False)
    differing = [word for pair in words if pair[0] != pair[1] for word in pair]
    if cell.text.casefold() == other.text.casefold() and all(map(_is_plain_word, differing)):
        return True
    raise DataError(
        f'{cell}, but {other.where} has {other.text!r}. If they are one level, spell them alike; '
        "if they are two, list both under the column's Levels in the table's JSON sidecar"
    )


def _is_plain_word(word: str) -> bool:
    """Tell a word, whose case means nothing, from a symbol such as an allele."""
    long_enough = sum(map(str.isalpha, word)) > 2 or word.lower() in ('no', 'y', 'n')
    return long_enough and word in (word.lower(), word.upper(), word.capitalize(), word.title())


def _plain_code(text: str) -> str:
    """Undo what exporting a column of whole numbers with gaps does: 2 becomes 2.0."""
    return re.sub(r'^(-?\d+)\.0+$', r'\1', text)
