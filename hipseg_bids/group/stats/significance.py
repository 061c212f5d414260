"""The t and F tests that every model shares.

They use :mod:`scipy.special`, since importing :mod:`scipy.stats` takes longer than the analyses.
"""

from __future__ import annotations

from scipy import special


def t_test(estimate: float, se: float, df: float) -> dict[str, float]:
    """Give an estimate with its 95 % interval and its two-sided test against zero."""
    t, margin = estimate / se, se * special.stdtrit(df, 0.975)
    return {
        'estimate': estimate,
        'ci_low': float(estimate - margin),
        'ci_high': float(estimate + margin),
        't': t,
        'df': df,
        'p': float(2 * special.stdtr(df, -abs(t))),
    }


def f_test(f: float, df_num: int, df_den: float) -> dict[str, float]:
    """Give an F statistic with its degrees of freedom and its p value."""
    p = float(special.fdtrc(df_num, df_den, f))
    return {'f': f, 'df_num': df_num, 'df_den': df_den, 'p': p}
