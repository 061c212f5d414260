"""How well repeated measurements agree. Arrays are people by occasions, with NaN for gaps."""

from __future__ import annotations

import numpy as np
from scipy import special

from hipseg_bids.errors import UndefinedError

Z_95 = 1.96
ICC_CLASSES = {0.5: 'poor', 0.75: 'moderate', 0.9: 'good', np.inf: 'excellent'}
GOOD_DICE = 0.7


def repeated(values: np.ndarray) -> np.ndarray:
    """Keep the people with two or more values, and the occasions that any of them has."""
    values = values[np.isfinite(values).sum(axis=1) > 1]
    return values[:, np.isfinite(values).any(axis=0)]


def icc_class(value: float) -> str | None:
    return next((name for top, name in ICC_CLASSES.items() if value < top), None)


def intraclass(values: np.ndarray) -> dict[str, float]:
    """Give ICC(A,1) and ICC(C,1) with 95 % intervals (McGraw and Wong 1996).

    With gaps, the mean squares come from fitting constants (Henderson's third method).
    """
    if len(values) < 2:
        raise UndefinedError('fewer than two people have two usable scans')
    people, occasions, error, df_error = _mean_squares(values)
    if not people > 1e-12 * np.nanmean(values**2):
        raise UndefinedError('the volumes do not vary between people')
    if df_error < 1:
        raise UndefinedError('no two people have the same two occasions')
    (rows, columns), count = values.shape, np.isfinite(values).sum()
    k, n = (count - columns) / (rows - 1), (count - rows) / (columns - 1)

    def with_interval(name: str, extra: float, df: float) -> dict[str, float]:
        tail = special.fdtri([rows - 1, df], [df, rows - 1], 0.975)
        scaled = people * np.array([1, 1 / tail[0], tail[1]])
        iccs = (scaled - error) / (scaled + (k - 1) * error + extra)
        return dict(zip((name, f'{name}_low', f'{name}_high'), iccs.tolist(), strict=True))

    drift = k * (occasions - error) / n
    icc = (people - error) / (people + (k - 1) * error + drift)
    parts = np.array([k * icc * occasions, (n * (1 + (k - 1) * icc) - k * icc) * error])
    df = parts.sum() ** 2 / (parts**2 / (columns - 1, df_error)).sum() if parts.any() else df_error
    return with_interval('icc_a1', drift, df) | with_interval('icc_c1', 0, df_error)


def _mean_squares(values: np.ndarray) -> tuple[float, float, float, int]:
    seen, (rows, columns) = np.isfinite(values), values.shape
    within = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    design = np.diag(seen.sum(axis=0)) - (seen / seen.sum(axis=1, keepdims=True)).T @ seen
    totals = within.sum(axis=0)
    occasions = totals @ np.linalg.pinv(design, 1e-10, hermitian=True) @ totals
    error = max((within**2).sum() - occasions, 0)
    people = np.nansum((values - np.nanmean(values, axis=0)) ** 2) - error
    df_error = int(seen.sum() - rows - columns + 1)
    return people / (rows - 1), occasions / (columns - 1), error / max(df_error, 1), df_error


def pairs_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the means and the differences, later minus earlier, as people by pairs."""
    earlier, later = (values[:, each] for each in np.triu_indices(values.shape[1], 1))
    return (earlier + later) / 2, later - earlier


def bland_altman(values: np.ndarray) -> dict[str, float]:
    """Give the bias and limits of agreement as percentages of the mean volume, and their kin."""
    if not len(values) or not (mean := np.nanmean(np.nanmean(values, axis=1))) > 0:
        return {}
    means, differences = pairs_of(values)
    shares = np.abs(differences) / np.where(means == 0, 1, means)
    bias = np.nanmean(np.nanmean(differences, axis=1))
    row = {
        'mean_mm3': mean,
        'bias_percent': 100 * bias / mean,
        'abs_difference_percent': 100 * np.nanmean(shares, axis=1).mean(),
    }
    if len(values) > 1:
        reach = Z_95 * np.nanstd(differences, ddof=1)
        sdc = Z_95 * np.sqrt(2 * np.nanvar(values, axis=1, ddof=1).mean())
        row |= {'limit_low_percent': 100 * (bias - reach) / mean}
        row |= {'limit_high_percent': 100 * (bias + reach) / mean}
        row |= {'sdc_mm3': sdc, 'sdc_percent': 100 * sdc / mean}
    return row
