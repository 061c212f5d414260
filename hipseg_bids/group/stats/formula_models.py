"""Fitting a formula: as R's ``lm`` does, or with random terms as its ``lmer`` does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from statsmodels.regression.linear_model import OLS

from hipseg_bids.errors import UndefinedError, UsageError
from hipseg_bids.group.stats.formulas import ALLOWED, Formula, RandomPart
from hipseg_bids.group.stats.linear import NO_RESIDUAL
from hipseg_bids.group.stats.mixed import RandomTerm, fit_mixed
from hipseg_bids.group.stats.significance import t_test


@dataclass(frozen=True)
class FittedFormula:
    """A model's tests, with a row for each ``term``, and whether a variance came out as zero."""

    coefficients: pd.DataFrame
    is_singular: bool = False


def fit_formula(formula: Formula, outcome: pd.Series, variables: pd.DataFrame) -> FittedFormula:
    """Fit a formula to rows that have no gaps.

    Parameters
    ----------
    formula
        From :func:`~hipseg_bids.group.stats.formulas.parse_formula`.
    outcome
        The values of its left side.
    variables
        A column for each of its placeholders. A factor is a categorical whose first level is the
        reference.
    """
    design = _design(formula.fixed, variables)
    terms = [
        re.sub(r'(?<![^:])v\d+', lambda match: formula.variables[match[0]].replace('`', ''), name)
        for name in design
    ]
    columns, values = design.to_numpy(float), outcome.to_numpy(float)
    _check_rank(columns, terms)
    if formula.random:
        random = [term for part in formula.random for term in _random_terms(part, variables)]
        fit = fit_mixed(columns, values, random)
        tests, is_singular = map(fit.t_test, np.eye(len(terms))), fit.is_singular
        return FittedFormula(pd.DataFrame(tests).assign(term=terms), is_singular)
    sizes = np.abs(columns).max(axis=0)  # so that age beside icv_mm3 squared is not lost
    linear = OLS(values, columns / sizes).fit()
    if linear.ssr <= 1e-18 * (values @ values):
        raise UndefinedError(NO_RESIDUAL)
    tests = map(t_test, linear.params / sizes, linear.bse / sizes, [linear.df_resid] * len(terms))
    return FittedFormula(pd.DataFrame(tests).assign(term=terms))


def _expanded(terms: str) -> formulaic.Formula:
    try:
        return formulaic.Formula(terms)
    except FormulaicError as error:
        raise UsageError(f'its signs and brackets do not make a formula; {ALLOWED}') from error


def _design(terms: str, variables: pd.DataFrame) -> pd.DataFrame:
    design = _expanded(terms).get_model_matrix(variables, context={})
    if design.empty:
        raise UsageError('it has no terms')
    return design


def _check_rank(columns: np.ndarray, terms: list[str]) -> None:
    if len(columns) < len(terms) + 2:
        raise UndefinedError(f'{len(columns)} rows are too few for {len(terms)} coefficients')
    added = np.abs(np.diag(np.linalg.qr(columns, 'r')))
    if (repeats := added <= 1e-7 * np.linalg.norm(columns, axis=0)).any():
        raise UndefinedError(
            f'{terms[repeats.argmax()]} cannot be estimated, since it is constant or follows from '
            'the terms before it'
        )


def _random_terms(part: RandomPart, variables: pd.DataFrame) -> Iterator[RandomTerm]:
    effects = _design(part.effects, variables).to_numpy(float)
    for term in _expanded(f'0 + {part.clusters}'):  # site/person stands for two terms
        names = [factor.expr for factor in term.factors]
        if not set(names) <= set(variables):
            raise UsageError('a column must follow the |, as in (1 | participant_id)')
        clusters = variables.groupby(names, observed=True).ngroup().to_numpy()
        for columns in [effects] if part.correlated else np.hsplit(effects, effects.shape[1]):
            yield RandomTerm(clusters, columns)
