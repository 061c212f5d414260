"""Trimmed means, their bootstraps, and Hotelling's test for repeated measures (Wilcox 2012)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

TRIM = 0.2
DRAWS = 2000
CHUNK_VALUES = 2_000_000
Rows = np.ndarray  # one row for each person


def trimmed_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    ordered = np.sort(np.moveaxis(values, axis, -1))
    cut = int(TRIM * ordered.shape[-1])
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def _resamples(n: int, seed: int, draws: int) -> Iterator[np.ndarray]:
    random, size = np.random.default_rng(seed), max(CHUNK_VALUES // n, 1)
    for start in range(0, draws, size):
        yield random.integers(n, size=(min(size, draws - start), n), dtype=np.int32)


def bootstrap(values: np.ndarray, seed: int, draws: int = DRAWS) -> np.ndarray:
    """Give the trimmed means of resamples, in order."""
    means = [trimmed_mean(values[rows]) for rows in _resamples(len(values), seed, draws)]
    return np.sort(np.concatenate(means))


def densest_interval(ordered: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    span = int(level * len(ordered))
    first = int(np.argmin(ordered[span:] - ordered[:-span]))
    return float(ordered[first]), float(ordered[first + span])


def describe(values: np.ndarray, seed: int, tests: int = 0) -> dict[str, float]:
    """Give the trimmed mean with its 95 % highest-density interval.

    As one of ``tests``, it also gets a percentile test against zero with Bonferroni's correction.
    """
    row = {'n': len(values), 'trimmed_mean': float(trimmed_mean(values))}
    if np.ptp(values) == 0:
        return row
    means = bootstrap(values, seed)
    row |= zip(('hdi_low', 'hdi_high'), densest_interval(means), strict=True)
    if tests:
        across = min(np.count_nonzero(means <= 0), np.count_nonzero(means >= 0))
        row['p'] = min(2 * (across + 1) / (len(means) + 1), 1)
        row['p_bonferroni'] = min(tests * row['p'], 1)
    return row


def trimmed_interval(values: np.ndarray, level: float) -> tuple[float, float]:
    """Give Tukey and McLaughlin's interval; a bootstrap would need too many draws for 99.99 %."""
    ordered, cut = np.sort(values), int(TRIM * len(values))
    winsorised = ordered.clip(ordered[cut], ordered[-1 - cut])
    error = winsorised.std(ddof=1) / ((1 - 2 * TRIM) * np.sqrt(len(values)))
    half = error * special.stdtrit(len(values) - 2 * cut - 1, (1 + level) / 2)
    return float(trimmed_mean(values) - half), float(trimmed_mean(values) + half)


def repeated_measures(
    values: Rows, groups: np.ndarray, contrasts: dict[str, list[float]], between: str, seed: int
) -> list[dict]:
    """Test each contrast of the columns, alone and by ``groups``, which are numbered from 0.

    Each contrast has one degree of freedom, so Hotelling's T squared is itself an F.
    """
    sizes, n = np.bincount(groups), len(values)
    membership = np.eye(len(sizes))[groups]
    df_groups, df_error = len(sizes) - 1, n - len(sizes)

    def f_values(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        explained = ((scores @ membership) ** 2 / sizes).sum(axis=-1)
        error = ((scores**2).sum(axis=-1) - explained) / df_error
        overall = scores.sum(axis=-1) ** 2 / n
        with np.errstate(divide='ignore', invalid='ignore'):
            return overall / error, (explained - overall) / max(df_groups, 1) / error

    rows = []
    for name, weights in {'': [1.0] * values.shape[1], **contrasts}.items():
        scores = values @ weights
        centred = scores - (scores @ membership / sizes)[groups]
        if not np.ptp(centred) > 1e-12 * np.abs(values).max():
            continue
        null = np.hstack([f_values(centred[each]) for each in _resamples(n, seed, DRAWS)])
        terms = ((name, 1), (f'{between}:{name}'.rstrip(':'), df_groups))
        for (term, df), f, chance in zip(terms, f_values(scores), null, strict=True):
            if term and df:
                p = (np.count_nonzero(~(chance < f)) + 1) / (DRAWS + 1)
                rows.append({'term': term, 'f': f, 'df_num': df, 'df_den': df_error, 'p': p})
    return rows
