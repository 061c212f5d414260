"""Agreement between measurements of the same people, one row for each."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.comparisons import MIN_PEOPLE
from hipseg_bids.group.stats.reliability import Z_95, intraclass

CLASSES = {0.2: 'poor', 0.4: 'fair', 0.6: 'moderate', 0.8: 'good', 1.0: 'excellent'}


def concordance(x: np.ndarray, y: np.ndarray) -> float:
    """Give Lin's concordance correlation coefficient (1989)."""
    if len(x) < MIN_PEOPLE or not (x.var() and y.var()):
        return np.nan
    return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


def concordance_class(value: float) -> str | None:
    return next((name for top, name in CLASSES.items() if round(value, 2) <= top), None)


def limits_of_agreement(differences: pd.Series) -> tuple[float, float, float]:
    """Give the bias and its lower and upper limit, 1.96 SD away (Bland and Altman 1986)."""
    bias = differences.mean()
    reach = Z_95 * differences.std() if differences.count() >= MIN_PEOPLE else np.nan
    return bias, bias - reach, bias + reach


def icc_consistency(ratings: np.ndarray) -> dict[str, float]:
    """Give ICC(3,1) of people by raters, with its 95 % interval (Shrout and Fleiss 1979)."""
    row: dict[str, float] = {'n': len(ratings)}
    if len(ratings) >= MIN_PEOPLE:
        with suppress(UndefinedError):
            found = intraclass(ratings)
            names = {'icc_3_1': 'icc_c1', 'ci_low': 'icc_c1_low', 'ci_high': 'icc_c1_high'}
            row |= {ours: found[theirs] for ours, theirs in names.items()}
    return row
