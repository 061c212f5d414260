"""The methods against each other: concordance, ranks and scaling maps."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.charts import method_charts
from hipseg_bids.group.cohort import NEEDS, Cohort
from hipseg_bids.group.frames import PAIR_SCORES
from hipseg_bids.group.stats.agreement import concordance, concordance_class
from hipseg_bids.group.stats.comparisons import MIN_PEOPLE, mean_test, shared_columns, worse_ranks
from hipseg_bids.group.stats.scaling import classical_scaling
from hipseg_bids.labels import CONSENSUS, HEMIS
from hipseg_bids.reports.blocks import Alert, Block, Chart, Table

RANKED = [*PAIR_SCORES, 'jaccard', 'assd_mm']
MIN_SHARE = 0.5  # a method is not ranked if that would leave fewer of the people


def dissimilarity(values: pd.DataFrame, measure: str) -> pd.DataFrame:
    return values if measure.endswith('_mm') else 1 - values


def concordances(cohort: Cohort) -> Iterator[Block]:
    rows, methods = [], cohort.hippocampi['method'].unique()
    for hemi in HEMIS:
        side = cohort.hippocampi[cohort.hippocampi['hemi'] == hemi]
        volumes = side.pivot(index='scan', columns='method', values='volume_mm3').reindex(
            columns=methods
        )
        values = dict(zip(methods, volumes.to_numpy(float).T, strict=True))
        for one, other in combinations(methods, 2):
            both = np.column_stack([values[one], values[other]])
            both = both[np.isfinite(both).all(axis=1)]
            value = concordance(*both.T)
            keys = {'method': one, 'other': other, 'hemi': hemi, 'n': len(both)}
            rows.append(keys | {'ccc': value, 'class': concordance_class(value)})
    if all(pd.isna(row['ccc']) for row in rows):
        raise UndefinedError(f'it needs two methods on at least {MIN_PEOPLE} people')
    table = pd.DataFrame(rows)
    caption = (
        "Lin's concordance of hippocampal volumes, where 1 is perfect agreement. The left side is "
    )
    caption += 'below the diagonal, and the right above.'
    yield Chart('concordance', partial(method_charts.concordance, table), caption)
    yield Table('concordance', table, 'On one scan of each person:', shown=False)


def ranks(cohort: Cohort) -> Iterator[Block]:
    """Rank the methods on the people whom they share."""
    counts, leaders = [], []
    for reference in cohort.references:
        scores = cohort.scores(reference)
        ranked, rare = _comparable(scores)
        if rare:
            names = listed(rare)
            yield Alert(f'Not ranked against {reference}, for having too few people: {names}.')
        if len(ranked) < 2:
            continue
        # A method that failed on a side has a row for it. One that was never run there has not.
        cases = scores[scores['method'].isin(ranked)].assign(was_run=1.0)
        cases = cases.pivot(
            index=['participant_id', 'scan', 'hemi'], columns='method', values=[*RANKED, 'was_run']
        )
        cases = cases[cases['was_run'].notna().all(axis=1)]
        for measure in RANKED if len(cases) else ():
            values = cases[measure][ranked].dropna(how='all')
            keys = {'reference': reference, 'measure': measure}
            leaders.append(keys | _leaders(values.dropna(), measure))
            if measure in PAIR_SCORES:
                counts.append(_rank_counts(values, measure).assign(**keys))
    if not counts:
        raise UndefinedError(f'run two methods and {NEEDS["manual"]}, or {NEEDS[CONSENSUS]}')
    caption = (
        'The best and worst mean on the sides that all the methods have, and a paired t test of '
        "the best minus the second on each person's mean. "
        'The two were chosen from these data, so p is optimistic.'
    )
    yield Table(
        'best_methods', pd.DataFrame(leaders), caption, headings={'estimate': 'Difference'}
    )
    table = pd.concat(counts)[['reference', 'measure', 'method', 'rank', 'cases', 'share']]
    for reference, rows in table.groupby('reference', sort=False):
        caption = (
            f'Each bar is divided by the share of sides on which the method had each rank against '
            f'{reference}. Ties and failures take the worse rank.'
        )
        yield Chart(f'ranks_{reference}', partial(method_charts.ranks, rows), caption)
    yield Table('ranks', table, 'The counts of each rank:', shown=False)


def _comparable(scores: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Split the scored methods into those that enough people share, and the rest."""
    scored = scores.groupby(['participant_id', 'method'], sort=False)['dice'].count()
    present = scored.unstack(fill_value=0)[scores['method'].unique()] > 0
    present = present.loc[:, present.any()]
    shared = shared_columns(present, MIN_SHARE)
    return shared, [name for name in present if name not in shared]


def _leaders(values: pd.DataFrame, measure: str) -> dict:
    people = values.groupby('participant_id').mean()
    order = dissimilarity(people, measure).mean().sort_values(kind='stable').index
    test = mean_test((values[order[0]] - values[order[1]]).groupby('participant_id').mean())
    del test['sd']
    return {'best': order[0], 'second': order[1], 'worst': order[-1], **test}


def _rank_counts(values: pd.DataFrame, measure: str) -> pd.DataFrame:
    places = worse_ranks(dissimilarity(values, measure)).astype(int)
    counts = places.apply(pd.Series.value_counts).reindex(range(1, values.shape[1] + 1))
    table = counts.fillna(0).astype(int).rename_axis(index='rank', columns='method').T.stack()
    return table.rename('cases').reset_index().assign(share=lambda it: it['cases'] / len(values))


def scaling(cohort: Cohort) -> Iterator[Block]:
    pairs = cohort.table('pairs')
    names = list(dict.fromkeys([*pairs['method'], *pairs['other']]))
    if CONSENSUS not in names:
        raise UndefinedError(NEEDS[CONSENSUS])
    if CONSENSUS in cohort.references:
        rare = _comparable(cohort.scores(CONSENSUS))[1]
        names = [name for name in names if name not in rare]
    maps = {}
    for measure in PAIR_SCORES:
        means = pairs.pivot(index='method', columns='other', values=measure).reindex(
            index=names, columns=names
        )
        distances = dissimilarity(means.combine_first(means.T).loc[names, names], measure)
        distances = distances.mask(np.eye(len(names), dtype=bool), 0)
        if distances.isna().any(axis=None):
            raise UndefinedError('every two methods must have a result on some one scan')
        if distances.any(axis=None):
            maps[measure] = classical_scaling(distances, CONSENSUS)
    if not maps:
        raise UndefinedError('all the masks are the same')
    caption = (
        'Methods whose masks are alike lie close together, by classical scaling with Delaunay '
        'edges; the orientation means nothing. On the right, each pair of methods is a point, as '
        'a share of the greatest dissimilarity, and one on the line is mapped exactly.'
    )
    yield Chart('scaling', partial(method_charts.scaling, maps), caption)
    points = [each.points.assign(measure=name, stress=each.stress) for name, each in maps.items()]
    table = pd.concat(points).rename_axis('method').reset_index()
    yield Table('scaling', table, "The maps' coordinates:", shown=False)
    residuals = pd.concat(each.pairs.assign(measure=name) for name, each in maps.items())
    yield Table('scaling_residuals', residuals, 'Their distances:', shown=False)
