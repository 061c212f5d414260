"""The area along the hippocampus by group, and where the groups differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, in_words, listed
from hipseg_bids.group.analyses.headline import adjustment
from hipseg_bids.group.charts import shape_charts
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.sample import Sample
from hipseg_bids.group.stats.comparisons import group_pairs
from hipseg_bids.group.stats.group_effects import MIN_IN_GROUP
from hipseg_bids.group.stats.linear import PERMUTATIONS
from hipseg_bids.group.stats.profiles import (
    ProfileTest,
    aligned_at_front,
    permutation_test,
    term_of,
)
from hipseg_bids.labels import HIPPOCAMPUS, OK, SIDE_NAMES
from hipseg_bids.reports.blocks import Alert, Block, Chart, Row, Table
from hipseg_bids.reports.charts import MAX_SERIES
from hipseg_bids.reports.table_views import p_text

LEVEL = 0.05
SHORT_SHARE = 0.8  # of the upper quartile of the lengths, which is that of an intact side
MEANINGS = {
    'position': "The share of the axis's length, from 0 at the front to 1 at the back.",
    'mean': 'The mean area in mm², not adjusted.',
    'estimate': 'group_a minus group_b, or the slope on a score, adjusted for the covariates.',
    'p': 'The two-sided p value by permutation, not corrected.',
    'p_corrected': "The p value, corrected over this side's positions by the largest absolute t.",
    'p_overall': 'The same, corrected over both sides and all comparisons too.',
    'p_aligned': (
        'The larger of two such values as p_corrected, with the profiles laid out in millimetres '
        'from the front and from the back; 1 if the sign changes. Unless this is small too, the '
        'difference here may only be due to a difference in length.'
    ),
    'place_in_doubt': (
        'true if p_overall and the p of the lengths are under 0.05, and p_aligned is not.'
    ),
}


@dataclass(frozen=True)
class Comparison:
    """One side's tests of one pair of groups, or of the slope on a score."""

    keys: Row
    subject: str  # the end of a sentence, such as "in patient than in control"
    areas: ProfileTest
    p_aligned: np.ndarray
    length: ProfileTest

    @property
    def lengths_differ(self) -> bool:
        return bool(self.length.p[0] < LEVEL)


def shape(cohort: Cohort, sample: Sample) -> Iterator[Block]:
    """Plot the profiles, and test them in the people and with the covariates of ``sample``."""
    rows = _usable_rows(cohort)
    areas = rows.pivot(index=['hemi', 'scan'], columns='position', values='area_mm2')
    lengths = rows.groupby(['hemi', 'scan'])['length_mm'].first()
    comparisons, problem = list[Comparison](), None
    try:
        sample.check(cohort.reference)
    except UndefinedError as error:
        problem = error
    for hemi in areas.index.unique('hemi') if problem is None else ():
        try:
            comparisons += _compare(cohort, sample, hemi, areas.loc[hemi], lengths.loc[hemi])
        except UndefinedError as error:
            yield Alert(f'The shape of the {SIDE_NAMES[hemi]} side was not tested: {error}.')
    tests = _tests(comparisons, areas.columns, sample) if comparisons else None
    if tests is not None:
        yield from _findings(comparisons, tests, sample)
        if tests['place_in_doubt'].any():
            yield Alert(
                'The hippocampi differ in length, so some differences in shape may be at the '
                'wrong place. See place_in_doubt in group/shape_tests.tsv.'
            )
    yield from _short_sides(lengths)
    if lacking := sorted(set(sample.people.index) - set(rows['scan'])):
        yield Alert(f'These analysed scans have no shape; give --shape for {listed(lacking)}.')
    means = _means(rows, sample.people['group'] if comparisons else None)
    caption = 'The mean area, with a band of two standard errors, before any adjustment.'
    if tests is not None:
        caption += (
            ' Below is the t statistic, with dots where the corrected p is under 0.05. A dot is '
            'hollow if a difference in length puts its place in doubt.'
        )
    yield Chart('shape', partial(shape_charts.profiles, means, tests, LEVEL), caption)
    yield Table('shape_means', means, shown=False, meanings=MEANINGS)
    if tests is not None:
        yield Table('shape_tests', tests, shown=False, meanings=MEANINGS)
        yield _lengths(comparisons)
    if problem:
        yield f'To compare groups, {problem}.'


def _usable_rows(cohort: Cohort) -> pd.DataFrame:
    """Keep the sides whose volumes the study's own result uses."""
    rows = cohort.table('shape')
    if rows.empty:
        raise UndefinedError('give --shape at the participant level')
    used = cohort.headline_rows.dropna(subset='volume_mm3')
    used = used[(used['structure'] == HIPPOCAMPUS) & used['scan'].isin(cohort.analysed)]
    rows = rows[rows['status'] == OK].merge(used[['scan', 'hemi', 'method']])
    if rows.empty:
        raise UndefinedError('no usable side of an analysed scan has a shape')
    return rows


def _compare(
    cohort: Cohort, sample: Sample, hemi: str, areas: pd.DataFrame, lengths: pd.Series
) -> list[Comparison]:
    people = sample.people[sample.people.index.isin(areas.index)]
    terms: list[tuple[tuple[str, str] | None, Row, str]] = []
    if sample.is_continuous:
        terms.append((None, {'n': len(people)}, f'with a higher {cohort.group_column}'))
    else:
        sizes = people['group'].value_counts()
        sizes = sizes[sizes >= MIN_IN_GROUP].sort_index()
        people = people[people['group'].isin(sizes.index)]
        for a, b in group_pairs(list(sizes.index), cohort.reference):
            keys = {'group_a': a, 'group_b': b, 'n_a': sizes[a], 'n_b': sizes[b]}
            terms.append(((a, b), keys, f'in {a} than in {b}'))
    if not terms:
        raise UndefinedError(f'it needs two groups of at least {MIN_IN_GROUP} people')
    values, mm = areas.loc[people.index].to_numpy(), lengths[people.index].to_numpy()
    outcomes = values, aligned_at_front(values, mm), aligned_at_front(values[:, ::-1], mm)[:, ::-1]
    found = []
    for pair, keys, subject in terms:
        term = term_of(people, sample.covariates, pair)
        test = partial(permutation_test, *term, seed=cohort.settings.seed)
        plain, *aligned = map(test, outcomes)
        p_aligned = [np.where(it.t[0] * plain.t[0] > 0, it.corrected(), 1) for it in aligned]
        keys = {'hemi': hemi} | keys
        found.append(Comparison(keys, subject, plain, np.max(p_aligned, 0), test(mm[:, None])))
    return found


def _tests(comparisons: list[Comparison], positions: pd.Index, sample: Sample) -> pd.DataFrame:
    """Give the rows of ``shape_tests.tsv``, indexed by their comparison's place in the list."""
    family = [each.areas for each in comparisons]
    frames = []
    for index, each in enumerate(comparisons):
        test, overall = each.areas, each.areas.corrected(family)
        columns = {
            'position': positions,
            'estimate': test.estimates,
            't': test.t[0],
            'p': test.p,
            'p_corrected': test.corrected(),
            'p_overall': overall,
            'p_aligned': each.p_aligned,
            'place_in_doubt': each.lengths_differ & (overall < LEVEL) & (each.p_aligned >= LEVEL),
        }
        frames.append(pd.DataFrame(each.keys | columns, index=[index] * len(positions)))
    return pd.concat(frames).assign(covariates=' '.join(sample.covariates))


def _findings(comparisons: list[Comparison], tests: pd.DataFrame, sample: Sample) -> Iterator[str]:
    """Say where the areas differ, and where that may only be due to the length."""
    clear = tests[tests['p_overall'] < LEVEL]
    if clear.empty:
        yield f'The area differs clearly at no position ({p_text(tests["p_overall"].min())}).'
    for index, rows in clear.groupby(level=0):
        each, positions = comparisons[index], tests['position'].unique()
        side = SIDE_NAMES[each.keys['hemi']]
        for is_smaller, own in rows.groupby(rows['estimate'] < 0):
            yield (
                f'The {side} hippocampus is {"thinner" if is_smaller else "thicker"} '
                f'{each.subject} at {_stretches(own["position"], positions)} '
                f'({p_text(own["p_overall"].min())} at best).'
            )
        if each.lengths_differ:
            yield _effect_of_length(each, rows, positions)
    yield (
        f'Position 0 is the front and 1 the back. {adjustment(sample)}, the areas were compared '
        f'in {PERMUTATIONS:,} permutations. The p values above are corrected over the positions, '
        'sides and comparisons.'
    )


def _effect_of_length(comparison: Comparison, clear: pd.DataFrame, positions: np.ndarray) -> str:
    change = 'shorter' if comparison.length.estimates[0] < 0 else 'longer'
    start = (
        f'Its axis is also {change} {comparison.subject} ({p_text(comparison.length.p[0])}), and '
        'a loss at one end moves every position.'
    )
    doubtful = clear.loc[clear['place_in_doubt'], 'position']
    if doubtful.empty:
        return f'{start} But the difference stays with the hippocampi aligned at either end.'
    return (
        f'{start} The difference at {_stretches(doubtful, positions)} may be at the wrong place, '
        'because it is no longer clear when the hippocampi are aligned at one of their ends.'
    )


def _stretches(chosen: pd.Series, positions: np.ndarray) -> str:
    """Name runs of neighbouring positions, such as "0.1 to 0.3 and 0.9"."""
    places = np.searchsorted(positions, chosen)
    runs = np.split(positions[places], np.flatnonzero(np.diff(places) > 1) + 1)
    named = (f'{run[0]:g} to {run[-1]:g}' if len(run) > 1 else f'{run[0]:g}' for run in runs)
    return f'position{"s" * (len(places) > 1)} {in_words(named)}'


def _short_sides(lengths: pd.Series) -> Iterator[Alert]:
    short = lengths[lengths < SHORT_SHARE * lengths.quantile(0.75)]
    if len(short):
        yield Alert(
            'These hippocampi are much shorter than most, so their positions in group/shape.tsv '
            'are not the same places as in the others: '
            f'{listed([f"{scan} {hemi}" for hemi, scan in short.index])}.'
        )


def _means(rows: pd.DataFrame, groups: pd.Series | None) -> pd.DataFrame:
    if groups is None or is_numeric_dtype(groups) or groups.nunique() > MAX_SERIES:
        rows = rows.assign(group='all')
    else:
        rows = rows.assign(group=rows['scan'].map(groups))
    areas = rows.groupby(['hemi', 'group', 'position'])['area_mm2']
    return areas.agg(n='count', mean='mean', sd='std').reset_index()


def _lengths(comparisons: list[Comparison]) -> Table:
    rows = [
        each.keys
        | {'estimate': each.length.estimates[0], 't': each.length.t[0, 0], 'p': each.length.p[0]}
        for each in comparisons
    ]
    caption = "The axis's length in the same model, with p values that are not corrected."
    headings = {'estimate': 'Difference or slope (mm)'}
    return Table(
        'shape_lengths', pd.DataFrame(rows), caption, meanings=MEANINGS, headings=headings
    )
