"""Comparing the four tissue models. Tables have one row a person and model, named as in MODEL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hipseg_bids.group.stats import robust

MODEL = ['inputs', 'gaussians']
MODELS = list(product(('T1w', 'T1wT2w'), (1, 2)))
VOLUMES = ['gm_ml', 'wm_ml', 'csf_ml']
FACTORS: dict[str, list[float]] = {
    'inputs': [-0.5, -0.5, 0.5, 0.5],
    'gaussians': [-0.5, 0.5, -0.5, 0.5],
    'inputs:gaussians': [1, -1, -1, 1],
}
ADDING_T2W = {1: [-1, 0, 1, 0], 2: [0, -1, 0, 1]}  # by the number of Gaussians
EFFECTS = {
    'adding T2w, 1 Gaussian': ADDING_T2W[1],
    'adding T2w, 2 Gaussians': ADDING_T2W[2],
    'adding a Gaussian, T1w': [-1, 1, 0, 0],
    'adding a Gaussian, T1wT2w': [0, 0, -1, 1],
    **FACTORS,
}
MIN_PEOPLE = 8
NUCLEI_LEVEL = 0.9999
Rows = Iterator[dict[str, Any]]


def by_model(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Give the people who have all four models, with a column for each."""
    wide = table.pivot(index='participant_id', columns=MODEL, values=measure)
    return wide.reindex(columns=pd.MultiIndex.from_tuples(MODELS)).dropna()


def trimmed_means(table: pd.DataFrame, measures: Sequence[str], seed: int) -> Rows:
    for measure, ((inputs, gaussians), rows) in product(measures, table.groupby(MODEL)):
        keys = {'measure': measure, 'inputs': inputs, 'gaussians': gaussians}
        values = rows[measure]
        if values.count() >= MIN_PEOPLE:
            yield keys | robust.describe(values.dropna().to_numpy(), seed)
        elif values.count():
            mean = robust.trimmed_mean(values.dropna().to_numpy())
            yield keys | {'n': values.count(), 'trimmed_mean': float(mean)}


def hotelling(table: pd.DataFrame, measures: Sequence[str], seed: int) -> Rows:
    """Test inputs and Gaussians, and with them the column ``scanner``; gaps form a level."""
    scanners = table.groupby('participant_id')['scanner'].first()
    for measure in measures:
        wide = by_model(table, measure)
        groups, levels = pd.factorize(scanners[wide.index], use_na_sentinel=False)
        if len(wide) - len(levels) >= MIN_PEOPLE - 1:
            rows = robust.repeated_measures(wide.to_numpy(), groups, FACTORS, 'scanner', seed)
            yield from ({'measure': measure, 'n': len(wide)} | row for row in rows)


def effects(table: pd.DataFrame, measures: Sequence[str], seed: int) -> Rows:
    for measure in measures:
        if len(wide := by_model(table, measure)) >= MIN_PEOPLE:
            for name, weights in EFFECTS.items():
                found = robust.describe(wide.to_numpy() @ weights, seed, len(EFFECTS))
                yield {'measure': measure, 'effect': name} | found


def changes(table: pd.DataFrame, gaussians: int) -> pd.DataFrame:
    """Give what adding the T2w does to each person's three volumes."""
    columns = {name: by_model(table, name) @ ADDING_T2W[gaussians] for name in VOLUMES}
    return pd.DataFrame(columns).dropna()


def joint_changes(table: pd.DataFrame) -> Rows:
    for gaussians in ADDING_T2W:
        if len(rises := changes(table, gaussians) > 0):
            for signs in product((True, False), repeat=3):
                words = {
                    name[:-3]: ('down', 'up')[up] for name, up in zip(VOLUMES, signs, strict=True)
                }
                count = int((rises == list(signs)).all(axis=1).sum())
                yield {
                    'gaussians': gaussians,
                    **words,
                    'n': count,
                    'percent': 100 * count / len(rises),
                }


def shift_functions(deciles: pd.DataFrame, seed: int) -> Rows:
    for (tissue, decile), rows in deciles.groupby(['tissue', 'decile'], sort=False):
        if len(wide := by_model(rows, 'probability')) >= MIN_PEOPLE:
            for gaussians, weights in ADDING_T2W.items():
                found = robust.describe(wide.to_numpy() @ weights, seed, tests=9)
                yield {'gaussians': gaussians, 'tissue': tissue, 'decile': decile} | found


def nuclei_curves(nuclei: pd.DataFrame) -> Rows:
    keys = ['nucleus', *MODEL, 'step']
    for key, rows in nuclei.dropna(subset='ratio').groupby(keys, sort=False)['ratio']:
        values = rows.to_numpy()
        row = dict(zip(keys, key, strict=True), n=len(values))
        row['trimmed_mean'] = float(robust.trimmed_mean(values))
        if len(values) >= MIN_PEOPLE:
            row['wide_low'], row['wide_high'] = robust.trimmed_interval(values, NUCLEI_LEVEL)
        yield row


def overlaps(discovery: pd.DataFrame, validation: pd.DataFrame) -> pd.Series:
    """Tell, row by row, whether the two sets' highest-density intervals meet."""
    low = np.maximum(discovery['hdi_low'], validation['hdi_low'])
    high = np.minimum(discovery['hdi_high'], validation['hdi_high'])
    return (low <= high).astype(float).where(low.notna())
