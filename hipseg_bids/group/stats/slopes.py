"""Rates of change: a mixed model of time by group, and the size of a trial that would slow one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

if TYPE_CHECKING:
    from hipseg_bids.group.stats.mixed import MixedFit

SLOWING, POWER, ALPHA = 0.25, 0.8, 0.05
RESAMPLES = 2000


@dataclass(frozen=True)
class SlopeModel:
    """A fit whose fixed effects are an intercept and a slope, then each predictor's two."""

    fit: MixedFit
    has_random_slopes: bool

    def tests(self, names: Sequence[str], *, are_levels: bool) -> Iterator[tuple[str, dict]]:
        """Test each slope and each difference in slope.

        ``names`` are those of the groups, the reference first, or the one name of a score.
        """
        slope, *differences = np.eye(len(self.fit.estimates))[1::2]
        others = names[1:] if are_levels else names
        yield f'years in {names[0]}' if are_levels else 'years', self.fit.t_test(slope)
        for name, difference in zip(others, differences, strict=True) if are_levels else ():
            yield f'years in {name}', self.fit.t_test(slope + difference)
        for name, difference in zip(others, differences, strict=True):
            term = f'years in {name} minus {names[0]}' if are_levels else f'years:{name}'
            yield term, self.fit.t_test(difference)
        if len(differences) > 1:
            yield 'years:group', self.fit.f_test(np.array(differences))


def fit_slopes(
    outcome: np.ndarray, years: np.ndarray, people: np.ndarray, predictors: np.ndarray
) -> SlopeModel:
    """Fit ``outcome ~ years * predictors + (1 + years | people)``.

    Parameters
    ----------
    outcome, years, people : (n,) array
        One value for each visit.
    predictors : (n, k) array
        Indicators of the groups but the first, or a score. There may be none.

    Notes
    -----
    Two visits each cannot tell a person's own slope from noise, and lmer refuses them too. The
    model then has random intercepts only.
    """
    from hipseg_bids.group.stats.mixed import RandomTerm, fit_mixed  # its optimiser loads slowly

    line = np.column_stack([np.ones(len(years)), years])
    design = np.hstack([line, *(line * column[:, None] for column in predictors.T)])
    has_slopes = len(years) > 2 * len(np.unique(people))
    term = RandomTerm(people, line) if has_slopes else RandomTerm.intercept(people)
    return SlopeModel(fit_mixed(design, outcome, [term]), has_slopes)


def people_per_arm(rates: np.ndarray, normal: np.ndarray | None = None) -> list[float]:
    """Give the size of each arm of a trial, and the ends of its 95 % bootstrap interval.

    It is 2 (z + z')² SD² / (``SLOWING`` x loss)², as in Fox et al. (2000, Arch Neurol 57:339),
    and NaN where there is no loss to slow.

    Parameters
    ----------
    rates
        Each patient's yearly change; a loss is negative.
    normal
        Each control's. If given, only the loss beyond their mean can be slowed.
    """
    random = np.random.default_rng(0)

    def resampled(values: np.ndarray) -> np.ndarray:
        return np.vstack([values, random.choice(values, (RESAMPLES, len(values)))])

    drawn = resampled(rates)
    loss = (0 if normal is None else resampled(normal).mean(axis=1)) - drawn.mean(axis=1)
    z = special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER)
    sizes = np.full(len(loss), np.inf)
    np.divide(2 * z**2 * drawn.var(axis=1, ddof=1), (SLOWING * loss) ** 2, sizes, where=loss > 0)
    found = [sizes[0], *np.quantile(sizes[1:], [0.025, 0.975], method='nearest')]
    return [float(np.ceil(size)) if np.isfinite(size) else np.nan for size in found]
