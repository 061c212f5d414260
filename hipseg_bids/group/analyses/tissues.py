"""Tissue volumes, and how they depend on the inputs and the number of Gaussians."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.analyses.tissue_clusters import clusters
from hipseg_bids.group.charts import tissue_charts
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats import tissue_models as models
from hipseg_bids.labels import OK
from hipseg_bids.reports.blocks import Block, Chart, Table

SETS = ('discovery', 'validation')
ESTIMATE = ['n', 'trimmed_mean', 'hdi_low', 'hdi_high']
TESTED = [*ESTIMATE, 'p', 'p_bonferroni']
NEEDS_ALL = (
    f'comparing models needs {models.MIN_PEOPLE} people with a usable T2w, and --tissue-models '
    'all at the participant level'
)


def tissues(cohort: Cohort) -> Iterator[Block]:
    if cohort.table('tissue').empty:
        raise UndefinedError('give --tissue at the participant level')
    people = _people(cohort)
    volumes, deciles, arteries, nuclei = (
        cohort.table(name).merge(people)
        for name in ('tissue', 'tissue_deciles', 'tissue_arteries', 'tissue_nuclei')
    )
    volumes = volumes[volumes['status'] == OK]
    if volumes.empty:
        raise UndefinedError("nobody's first scan has tissue volumes")
    if volumes.loc[volumes['default'] == 1, 'inputs'].nunique() > 1:
        yield (
            'Some people had a usable T2w and some did not. The inputs change the volumes, so '
            'compare people only within one model; --tissue-models all gives everyone the T1w one.'
        )
    ratios = arteries.pivot(index=['scan', *models.MODEL], columns='tissue', values='ratio')
    ratios.columns = [f'{tissue.lower()}_artery_ratio' for tissue in ratios.columns]
    volumes = volumes.merge(ratios.reset_index(), how='left') if len(ratios) else volumes
    measures, seed = ['tiv_ml', *models.VOLUMES, *ratios.columns], cohort.settings.seed
    yield from summarise(volumes, measures, seed)
    if not nuclei.empty:
        yield from _nuclei(nuclei)
    yield from compare(volumes, measures, seed)
    yield from _shifts(deciles, seed)


def _people(cohort: Cohort) -> pd.DataFrame:
    """Give each person's first scan with what is known of them."""
    known = {name: name for name in ('dataset', 'scanner', 'age', 'sex')}
    columns = {a: cohort.column(b) for a, b in known.items() if b in cohort.traits.names}
    columns |= {} if cohort.groups is None else {'group': cohort.groups}
    people = pd.DataFrame(columns, cohort.analysed).reindex(columns=[*known, 'group'])
    sets = people['dataset'].map(str).str.lower()
    people['dataset'] = sets.where(sets.isin(SETS), 'other') if sets.isin(SETS).any() else 'all'
    return people.rename_axis('scan').reset_index()


def _each_set(table: pd.DataFrame, rows: Callable, columns: Sequence[str]) -> pd.DataFrame:
    found = [
        {'dataset': name} | row for name, own in table.groupby('dataset') for row in rows(own)
    ]
    return pd.DataFrame(found).reindex(columns=['dataset', *columns])


def _with_replication(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    sets = [frame[frame['dataset'] == name].set_index(keys) for name in SETS]
    if any(each.empty for each in sets):
        return frame
    met = models.overlaps(*sets[0].align(sets[1], 'inner', axis=0))
    return frame.join(met.rename('replicates'), on=keys)


def summarise(volumes: pd.DataFrame, measures: Sequence[str], seed: int) -> Iterator[Block]:
    keys = ['measure', *models.MODEL]
    rows = partial(models.trimmed_means, measures=measures, seed=seed)
    means = _with_replication(_each_set(volumes, rows, [*keys, *ESTIMATE]), keys)
    caption = (
        "20 % trimmed means of each person's first scan, with 95 % highest-density intervals from "
        f'{models.MIN_PEOPLE} people on. Head size here is tiv_ml, the sum of the three tissues.'
    )
    yield Chart('tissue_volumes', partial(tissue_charts.volumes, volumes, means), caption)
    yield Table('tissue_summary', means, 'Sets replicate where their intervals overlap.')


def compare(volumes: pd.DataFrame, measures: Sequence[str], seed: int) -> Iterator[Block]:
    """Run the study's tests on ``volumes``, which also has ``dataset`` and ``scanner``."""
    keys = ['measure', 'effect']
    effects = _each_set(
        volumes, partial(models.effects, measures=measures, seed=seed), [*keys, *TESTED]
    )
    if effects.empty:
        raise UndefinedError(NEEDS_ALL)
    terms = ['measure', 'term', 'n', 'f', 'df_num', 'df_den', 'p']
    tests = _each_set(volumes, partial(models.hotelling, measures=measures, seed=seed), terms)
    yield Table('tissue_tests', tests, "Hotelling's tests, with p bootstrapped under the null.")
    caption = 'Trimmed mean differences with 95 % highest-density intervals.'
    yield Chart('tissue_effects', partial(tissue_charts.effects, effects), caption)
    caption = f"Percentile tests, corrected for each measure's {len(models.EFFECTS)} effects."
    yield Table('tissue_effects', _with_replication(effects, keys), caption)
    joint = _each_set(
        volumes, models.joint_changes, ['gaussians', 'gm', 'wm', 'csf', 'n', 'percent']
    )
    yield Table('tissue_joint_changes', joint, 'Which volumes rise and fall with the T2w.')
    yield from clusters(volumes, seed)


def _shifts(deciles: pd.DataFrame, seed: int) -> Iterator[Block]:
    rows = partial(models.shift_functions, seed=seed)
    shifts = _each_set(deciles, rows, ['gaussians', 'tissue', 'decile', *TESTED])
    if not shifts.empty:
        caption = "What adding the T2w does to each decile of a tissue's probabilities."
        yield Chart('tissue_shifts', partial(tissue_charts.shifts, shifts), caption)
        yield Table('tissue_shifts', shifts, 'Corrected for nine deciles.', shown=False)


def _nuclei(nuclei: pd.DataFrame) -> Iterator[Block]:
    columns = ['nucleus', *models.MODEL, 'step', 'n', 'trimmed_mean', 'wide_low', 'wide_high']
    curves = _each_set(nuclei, models.nuclei_curves, columns)
    for name, own in curves.groupby('dataset'):
        caption = f"GM / (WM + CSF) by the atlas's probability, with 99.99 % intervals ({name})."
        yield Chart(f'tissue_nuclei_{name}', partial(tissue_charts.nuclei, own), caption)
    yield Table('tissue_nuclei_curves', curves, shown=False)
