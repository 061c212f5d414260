"""A sample that is distributed like its cohort."""

from __future__ import annotations

import numpy as np
import pandas as pd


def matched_sample(values: pd.Series, size: int, seed: int) -> pd.Series:
    """Draw one at random from each of ``size`` equal slices of the sorted ``values``."""
    random = np.random.default_rng(seed)
    shuffled = values.sort_index().sample(frac=1, random_state=random)  # so ties fall at random
    edges = np.round(np.linspace(0, len(values), size + 1)).astype(int)
    return shuffled.sort_values(kind='stable').iloc[random.integers(edges[:-1], edges[1:])]
