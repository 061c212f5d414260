"""Reading a model formula as R writes it, without running any of it as code.

formulaic expands the terms, but would evaluate a call such as ``log(age)`` with ``eval``. So every
variable is first replaced by a placeholder, and its value is computed here from a fixed list of
functions.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hipseg_bids.errors import UsageError

NAME = re.compile(r'`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)')
RANDOM = re.compile(r'\(([^()|]*)(\|\|?)([^()|]*)\)')
FACTOR_CALL = re.compile(r'(?:C|factor|as\.factor)\s*\(\s*(`[^`]+`|[\w.]+)\s*\)')
FUNCTIONS: dict[str, Callable] = {
    'I': lambda values: values,
    'log': np.log,
    'log2': np.log2,
    'log10': np.log10,
    'exp': np.exp,
    'sqrt': np.sqrt,
    'abs': np.abs,
    'center': lambda values: values - values.mean(),
    'scale': lambda values: (values - values.mean()) / values.std(),
}
OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
MAX_LENGTH = 1000
ALLOWED = (
    f'a formula holds column names, + - * : / ^, the functions factor, {", ".join(FUNCTIONS)}, '
    'and terms such as (1 | participant_id)'
)


@dataclass(frozen=True)
class RandomPart:
    """The two halves of ``(effects | clusters)``; with ``||`` the effects are uncorrelated."""

    effects: str
    clusters: str
    correlated: bool

    @property
    def placeholders(self) -> list[str]:
        """List the variables that make the clusters."""
        return re.findall(r'v\d+', self.clusters)


@dataclass
class Formula:
    """A formula whose variables on the right are placeholders.

    Attributes
    ----------
    outcome
        The left side, as it was typed.
    fixed, random
        The right side, in placeholders.
    variables
        What each placeholder stands for, as it was typed.
    """

    outcome: str
    fixed: str = ''
    random: list[RandomPart] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def parse_formula(text: str) -> Formula:
    """Split a formula into its parts.

    >>> formula = parse_formula('log(volume) ~ group * I(age^2) + (1 | site)')
    >>> formula.fixed, formula.variables['v1'], formula.random[0].clusters
    ('v0 * v1 + 1', 'I(age^2)', 'v2')
    """
    outcome, _, right = (part.strip() for part in text.partition('~'))
    if not outcome or not right or len(text) > MAX_LENGTH:
        raise UsageError(
            f'write it as OUTCOME ~ TERMS in at most {MAX_LENGTH} characters, and quote it'
        )
    formula, placeholders = Formula(outcome), dict[str, str]()
    for is_variable, piece in _pieces(right):
        if is_variable:
            piece = placeholders.setdefault(piece, f'v{len(placeholders)}')
        elif odd := re.search(r'[^-+*:/^()|\s0-4]|\d\d+', piece):
            raise UsageError(f'{odd[0]!r} is not understood; {ALLOWED}')
        formula.fixed += piece
    formula.variables = {placeholder: piece for piece, placeholder in placeholders.items()}
    for effects, bars, clusters in RANDOM.findall(formula.fixed):
        formula.random.append(RandomPart(effects.strip(), clusters.strip(), bars == '|'))
    # Adding 1 would put back an intercept that the formula has removed.
    has_no_intercept = re.search(r'-\s*1|(?<!\w)0', RANDOM.sub('', formula.fixed))
    if re.search(rf'[-*:/^]\s*{RANDOM.pattern}|{RANDOM.pattern}\s*[*:/^]', formula.fixed):
        raise UsageError('join a term such as (1 | participant_id) to the others with +')
    formula.fixed = RANDOM.sub('0' if has_no_intercept else '1', formula.fixed)
    if '|' in formula.fixed:
        raise UsageError('put a random term in brackets of its own, as in (1 | participant_id)')
    return formula


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Cut out each name, with its arguments if it has any, and mark those pieces as true."""
    while match := NAME.search(text):
        end = match.end()
        if text[end:].lstrip().startswith('('):
            end = _after_brackets(text, end)
        yield False, text[: match.start()]
        yield True, text[match.start() : end]
        text = text[end:]
    yield False, text


def _after_brackets(text: str, start: int) -> int:
    depth = 0
    for match in re.compile(r'`[^`]*`|[()]').finditer(text, start):
        depth += {'(': 1, ')': -1}.get(match[0], 0)
        if not depth:
            return match.end()
    raise UsageError('a bracket is not closed')


def column_in(variable: str) -> tuple[str, bool] | None:
    """Give the column that a variable is, and whether ``factor()`` is round it.

    A variable that is computed, such as ``log(age)``, gives None.
    """
    call = FACTOR_CALL.fullmatch(variable)
    name = NAME.fullmatch(call[1] if call else variable)
    return name and (name[1] or name[2], bool(call))


def compute(expression: str, numbers: Callable[[str], pd.Series]) -> pd.Series:
    """Work out arithmetic on columns, which ``numbers`` gives by name."""
    names: dict[str, str] = {}

    def replace(match: re.Match) -> str:
        names[placeholder := f'v{len(names)}'] = match[1] or match[2].removeprefix('np.')
        return placeholder

    def value(node: ast.AST) -> pd.Series | np.float64:
        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Name(name) if name in names:
                return numbers(names[name])
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value(left), value(right))
            case ast.Call(ast.Name(name), [argument], []) if names.get(name) in FUNCTIONS:
                return FUNCTIONS[names[name]](value(argument))
        raise SyntaxError

    try:
        with np.errstate(all='ignore'):
            source = NAME.sub(replace, ' '.join(expression.split())).replace('^', '**')
            result = value(ast.parse(source, mode='eval').body)
    except (SyntaxError, ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f'{expression!r} is not understood; {ALLOWED}') from error
    if not isinstance(result, pd.Series):
        raise UsageError(f'{expression!r} names no column')
    return result
