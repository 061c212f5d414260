"""Permutation tests of profiles along the hippocampus, corrected over their positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.linear import SINGULAR, coded, design_of, shuffled_orders

SHUFFLES_AT_ONCE = 500  # bounds the memory that a large study takes
TIE = 1e-9


@dataclass(frozen=True)
class ProfileTest:
    """The test of one term in ``k`` outcomes.

    Attributes
    ----------
    estimates : (k,) array
        The term's coefficient, in the outcomes' unit.
    t : (shuffles, k) array
        Student's t: first in the data as they are, and then in each shuffle.
    """

    estimates: np.ndarray
    t: np.ndarray

    @property
    def p(self) -> np.ndarray:
        """Give each outcome's two-sided p value, not corrected."""
        return (np.abs(self.t) >= np.abs(self.t[0]) - TIE).mean(axis=0)

    def corrected(self, family: Sequence[ProfileTest] = ()) -> np.ndarray:
        """Give p values from the largest absolute t in each shuffle, here and in ``family``."""
        largest = np.max([np.abs(each.t).max(axis=1) for each in (self, *family)], axis=0)
        return (largest[:, None] >= np.abs(self.t[0]) - TIE).mean(axis=0)


def term_of(
    people: pd.DataFrame, covariates: Sequence[str], pair: tuple[str, str] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Split the linear model of ``group`` and the covariates into one term and the rest.

    Parameters
    ----------
    people
        A row for each person.
    covariates
        Its columns to adjust for.
    pair
        Two groups, of which the second is subtracted. None tests the slope on a score.

    Returns
    -------
    (n,) array, (n, p) array
        The column that is tested, and the other columns of the design.
    """
    groups, blocks = people['group'], {name: coded(people[name]) for name in covariates}
    if pair is None:
        return groups.to_numpy(float), design_of({'group': np.zeros((len(groups), 0))} | blocks)[0]
    merged = coded(groups.where(groups != pair[0], pair[1]))
    return (groups == pair[0]).to_numpy(float), design_of({'group': merged} | blocks)[0]


def permutation_test(
    tested: np.ndarray, others: np.ndarray, outcomes: np.ndarray, seed: int
) -> ProfileTest:
    """Test the result of :func:`term_of` in each column of ``outcomes`` (n, k).

    What the other columns leave of the tested one is shuffled among the people: Smith's procedure
    in Winkler et al. (2014, NeuroImage 92:381). One ``seed`` gives the same people the same
    shuffles in every test.

    Raises
    ------
    UndefinedError
        If there are too few people, or the design is singular.
    """
    if (df := len(tested) - others.shape[1] - 1) < 2:
        raise UndefinedError(f'{len(tested)} people are too few for this model')
    if np.linalg.matrix_rank(np.column_stack([tested, others])) <= others.shape[1]:
        raise UndefinedError(SINGULAR)
    basis = np.linalg.qr(others)[0]
    x, y = (each - basis @ (basis.T @ each) for each in (tested, outcomes))
    sizes = np.linalg.norm(y, axis=0)
    # An outcome that is the same in everyone, such as a gap in every mask, has a t of zero.
    scaled = y / np.where(sizes > TIE * np.linalg.norm(outcomes, axis=0), sizes, np.inf)
    orders, correlations = shuffled_orders(len(x), seed), []
    for start in range(0, len(orders), SHUFFLES_AT_ONCE):
        shuffled = (x / np.linalg.norm(x))[orders[start : start + SHUFFLES_AT_ONCE]]
        remaining = 1 - ((shuffled @ basis) ** 2).sum(axis=1, keepdims=True)
        correlations.append(shuffled @ scaled / np.sqrt(remaining.clip(TIE)))
    r = np.concatenate(correlations)
    return ProfileTest(x @ y / (x @ x), r * np.sqrt(df / (1 - r**2).clip(TIE)))


def aligned_at_front(areas: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Read profiles (n, k) at the same millimetres from the front: those of the mean length.

    Beyond the end of a shorter hippocampus, its area falls to zero within one step.
    """
    count = areas.shape[1]
    steps, padded = np.arange(count + 1), np.pad(areas, ((0, 0), (0, 1)))
    stretches = lengths.mean() / lengths
    return np.array(
        [np.interp(steps[:-1] * by, steps, own) for own, by in zip(padded, stretches, strict=True)]
    )
