"""Clusters of what adding a T2w does to people's volumes, and whether they hold in a new set."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.group.charts import tissue_charts
from hipseg_bids.group.stats import clustering
from hipseg_bids.group.stats import tissue_models as models
from hipseg_bids.reports.blocks import Block, Chart, Row, Table

MIN_PEOPLE = 20
KEYS = ['gaussians', 'fitted_on', 'dataset']


def clusters(volumes: pd.DataFrame, seed: int) -> Iterator[Block]:
    sets, bics, members = dict(list(volumes.groupby('dataset'))), [], []
    for gaussians in models.ADDING_T2W:
        changes = {name: models.changes(own, gaussians) for name, own in sets.items()}
        for name, points in changes.items():
            if len(points) < MIN_PEOPLE or not (
                found := clustering.search(points.to_numpy(), seed)
            ):
                continue
            keys = {'gaussians': gaussians, 'fitted_on': name}
            best = max(found.values(), key=lambda each: each[0])[1]
            bics += [
                keys
                | {
                    'covariance': key[0],
                    'clusters': key[1],
                    'bic': bic,
                    'chosen': int(model is best),
                }
                for key, (bic, model) in sorted(found.items())
            ]
            for other in [name, *['validation'] * (name == 'discovery' and 'validation' in sets)]:
                members.append(_assigned(best, changes[other]).assign(**keys, dataset=other))
    if not members:
        yield f'Clustering needs {MIN_PEOPLE} people in one set, whose changes vary.'
        return
    table, scores = pd.concat(members).reset_index(), pd.DataFrame(bics)
    caption = 'The models that BIC chose; the file has every one that could be fitted.'
    yield Table('tissue_cluster_models', scores, caption, scores[scores['chosen'] == 1])
    caption = 'What adding the T2w does to each person, in ml, by cluster.'
    yield Chart('tissue_clusters', partial(tissue_charts.clusters, table), caption)
    yield Table('tissue_cluster_members', table, shown=False)
    people = volumes.drop_duplicates('participant_id').set_index('participant_id')
    rows = [
        dict(zip([*KEYS, 'cluster'], key, strict=True)) | _profile(own, people)
        for key, own in table.groupby([*KEYS, 'cluster'])
    ]
    yield Table(
        'tissue_clusters', pd.DataFrame(rows), "Each cluster's mean changes, and its people."
    )


def _assigned(model: clustering.Clusters, changes: pd.DataFrame) -> pd.DataFrame:
    posterior = model.assign(changes.to_numpy())[0][np.argsort(-model.shares)]
    return changes.add_prefix('change_').assign(
        cluster=posterior.argmax(axis=0) + 1, posterior=posterior.max(axis=0)
    )


def _profile(members: pd.DataFrame, people: pd.DataFrame) -> Row:
    row: Row = {'n': len(members), **members.filter(regex='^change_|posterior').mean()}
    own = people.reindex(
        index=members['participant_id'], columns=['age', 'sex', 'scanner', 'group']
    )
    for name, values in own.items():
        if values.notna().any() and is_numeric_dtype(values) and people[name].nunique() > 5:
            row[name] = f'mean {values.mean():.1f}'
        else:
            counts = values.value_counts().sort_index()
            row[name] = ', '.join(f'{level}: {count}' for level, count in counts.items()) or None
    return row
