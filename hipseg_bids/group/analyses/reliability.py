"""How much each method's volumes and masks move between scans of one person."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.charts import retest_charts
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats import reliability as stats
from hipseg_bids.group.stats.comparisons import correlation
from hipseg_bids.inputs.sources import natural_order
from hipseg_bids.inputs.timeline import HOW_TO_ORDER
from hipseg_bids.labels import EDITED, HIPPOCAMPUS, OK
from hipseg_bids.measures.quality import FAIL
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Alert, Block, Chart, Row, Table

REGION = ['method', 'hemi', 'structure']
ICCS = [f'icc_{kind}{end}' for kind in ('a1', 'c1') for end in ('', '_low', '_high')]
FIGURES = [
    *('n', *ICCS, 'icc_class', 'mean_mm3', 'bias_percent', 'limit_low_percent'),
    *('limit_high_percent', 'abs_difference_percent', 'sdc_mm3', 'sdc_percent', 'reason'),
]
COLUMNS = [*REGION, *FIGURES, 'dice', 'dice_n', 'dice_class']
COLUMNS += [f'reported_{name}' for name in FIGURES]
SHOWN = ['n', 'icc_a1', 'icc_c1', 'dice', 'abs_difference_percent', 'sdc_percent']
SHOWN += ['reported_icc_a1', 'reported_abs_difference_percent', 'reason']
SIGNED = ['bias_percent', 'limit_low_percent', 'limit_high_percent']
Key = tuple[str, str, str]


def reliability(cohort: Cohort) -> Iterator[Block]:
    table = cohort.table('repeats')
    table = table[~table['scan'].isin(cohort.choices.set_aside) & (table['method'] != EDITED)]
    if table.empty:
        if not any(each.retest for each in cohort.scans.values()):
            raise UndefinedError('give --retest session or --retest run at the participant level')
        regions = cohort.volumes[REGION].drop_duplicates()
        reason = 'nobody has two scans that are repeats'
        yield Table('reliability', regions.assign(n=0, reason=reason).reindex(columns=COLUMNS))
        raise UndefinedError(reason)
    flags = cohort.table('quality')
    failed = flags.loc[flags['flag'] == FAIL, ['scan', 'hemi']]
    table = _in_order(cohort, table)
    usable = _without(table, failed, 'scan')
    arrays = _by_region(table, usable)
    pairs = cohort.table('rescans')
    pairs = pairs[pairs[['scan_a', 'scan_b']].isin(set(table['scan'])).all(axis=1)]
    pairs = _without(_without(pairs, failed, 'scan_a'), failed, 'scan_b').dropna(subset='dice')
    dice = pairs.groupby(['participant_id', *REGION])['dice'].mean().unstack(REGION)
    rows = [_row(key, volumes, dice.get(key)) for key, volumes in arrays.items()]
    result = pd.DataFrame(rows).reindex(columns=COLUMNS)
    unordered = _without_order(cohort, table)
    if unordered:
        result[[prefix + name for prefix in ('', 'reported_') for name in SIGNED]] = np.nan
        yield Alert(
            'The bias and limits of agreement are not given, because the order of the repeats '
            f'of {listed(unordered)} is not known; {HOW_TO_ORDER}.'
        )
    yield from _unreliable(result)
    caption = "Each person's longest series of repeats counts, less the sides flagged fail."
    yield Table('reliability', result, caption, result[[*REGION, *SHOWN]])
    if not unordered:
        yield from _bland_altman(usable, result)
    if result['dice'].notna().any():
        caption = f'Mean Dice between repeats. The line is at {stats.GOOD_DICE}.'
        yield Chart('rescan_dice', partial(retest_charts.dice_by_structure, result), caption)
        yield _correlations(cohort, table, dice)
    yield from _streams(result)


def _bland_altman(usable: pd.DataFrame, result: pd.DataFrame) -> Iterator[Chart]:
    rows = usable[usable['structure'] == HIPPOCAMPUS].dropna(subset='volume_mm3')
    pairs = rows.merge(rows, on=['participant_id', 'method', 'hemi'], suffixes=('_before', ''))
    pairs = pairs[pairs['occasion_before'] < pairs['occasion']]
    if pairs.empty:
        return
    before, after = pairs['volume_mm3_before'], pairs['volume_mm3']
    pairs = pairs.assign(mean=(before + after) / 2, difference=after - before)
    limits = result[result['structure'] == HIPPOCAMPUS].copy()
    limits[charts.LIMITS] = limits[SIGNED].mul(limits['mean_mm3'] / 100, axis=0)
    labels = 'mean of the two scans (mm³)', 'later minus earlier (mm³)'
    caption = 'The hippocampus in each pair of scans, with the bias and limits of agreement.'
    yield Chart('bland_altman', partial(charts.bland_altman, pairs, limits, labels), caption)


def _in_order(cohort: Cohort, table: pd.DataFrame) -> pd.DataFrame:
    """Number each person's repeats from 0, by their timeline and then by name."""

    def place(scan: str) -> tuple:
        person, session = cohort.visits[scan]
        return cohort.timelines[person].sessions.index(session), natural_order(scan)

    scans = sorted(table['scan'].unique(), key=place)
    people = pd.Series({scan: cohort.visits[scan][0] for scan in scans})
    return table.assign(occasion=table['scan'].map(people.groupby(people).cumcount()))


def _without_order(cohort: Cohort, table: pd.DataFrame) -> list[str]:
    """List the people whose repeats are sessions of which the order is not known."""
    visits = {cohort.visits[scan] for scan in table['scan'].unique()}
    people = Counter(person for person, _ in visits)
    several = (person for person, sessions in sorted(people.items()) if sessions > 1)
    return [person for person in several if not cohort.timelines[person].order_is_known]


def _without(table: pd.DataFrame, sides: pd.DataFrame, column: str) -> pd.DataFrame:
    keys = pd.MultiIndex.from_frame(table[[column, 'hemi']])
    return table[~keys.isin(pd.MultiIndex.from_frame(sides))]


def _by_region(table: pd.DataFrame, usable: pd.DataFrame) -> dict[Key, list[np.ndarray]]:
    """Give ``volume_mm3`` and ``reported_mm3`` as people by occasions, for each region."""
    regions = table.groupby(REGION, sort=False).ngroup()
    people, _ = pd.factorize(usable['participant_id'])
    occasions = usable['occasion'].to_numpy(int)
    shape = (regions.max() + 1, 2, people.max(initial=0) + 1, occasions.max(initial=0) + 1)
    values = np.full(shape, np.nan)
    values[regions[usable.index], :, people, occasions] = usable[['volume_mm3', 'reported_mm3']]
    keys = table[REGION].drop_duplicates().itertuples(index=False, name=None)
    return {key: list(map(stats.repeated, own)) for key, own in zip(keys, values, strict=True)}


def _row(key: Key, volumes: list[np.ndarray], dice: pd.Series | None) -> Row:
    row: Row = dict(zip(REGION, key, strict=True))
    for prefix, values in zip(('', 'reported_'), volumes, strict=True):
        found: Row = {'n': len(values), **stats.bland_altman(values), 'reason': OK}
        try:
            found |= stats.intraclass(values)
            found['icc_class'] = stats.icc_class(found['icc_a1'])
        except UndefinedError as error:
            found['reason'] = str(error)
        row |= {prefix + name: value for name, value in found.items()}
    row['dice_n'] = 0 if dice is None else dice.count()
    if dice is not None:
        row |= {
            'dice': dice.mean(),
            'dice_class': ('poor', 'good')[int(dice.mean() >= stats.GOOD_DICE)],
        }
    return row


def _unreliable(result: pd.DataFrame) -> Iterator[str]:
    limits = {'icc_a1': ('an ICC', 0.75), 'dice': ('a Dice', stats.GOOD_DICE)}
    found = False
    for column, (name, limit) in limits.items():
        for method, rows in result[result[column] < limit].groupby('method', sort=False):
            sides = rows.groupby('structure', sort=False)['hemi'].agg(' and '.join)
            named = ', '.join(f'{structure} ({hemis})' for structure, hemis in sides.items())
            yield f"Too unreliable to use here, with {name} under {limit}: {method}'s {named}."
            found = True
    if not found and result[list(limits)].notna().all(axis=1).any():
        yield f'No structure has an ICC under 0.75 or a Dice under {stats.GOOD_DICE}.'


def _correlations(cohort: Cohort, table: pd.DataFrame, dice: pd.DataFrame) -> Table:
    scans = table.drop_duplicates('scan').set_index('scan')['participant_id']
    quality = cohort.table('image_quality').set_index('scan')['composite'].reindex(scans.index)
    known = {'quality_difference': quality.groupby(scans).agg(_mean_difference)}
    for name in cohort.traits.sources:
        values = cohort.column(name)
        values = values if is_numeric_dtype(values) else values.map({'F': 0, 'M': 1})
        known[name] = values.reindex(scans.index).groupby(scans).first()
    rows = [
        dict(zip(REGION, key, strict=True), covariate=name) | correlation(own, known[name])
        for key, own in dice.items()
        for name in sorted(known)
    ]
    frame = pd.DataFrame(rows).reindex(columns=[*REGION, 'covariate', 'n', 'r', 'p'])
    caption = (
        "Pearson's r of each person's mean Dice; male is 1 and female 0. It needs four people."
    )
    return Table('rescan_correlations', frame, caption)


def _mean_difference(values: pd.Series) -> float:
    known = values.dropna().to_numpy()[None]
    return float(np.abs(stats.pairs_of(known)[1]).mean()) if known.size > 1 else np.nan


def _streams(result: pd.DataFrame) -> Iterator[Block]:
    """Put each method beside its longitudinal stream, whose name ends in long."""
    figures = result[[*REGION, 'n', 'icc_a1', 'abs_difference_percent', 'dice']]
    later = figures[figures['method'].str.lower().str.endswith('long')]
    later = later.set_index([later['method'].str[:-4], 'hemi', 'structure']).drop(columns='method')
    both = figures.merge(later.add_prefix('long_').reset_index())
    if not both.empty:
        yield Table('reliability_streams', both, 'Cross-sectional beside longitudinal results.')
