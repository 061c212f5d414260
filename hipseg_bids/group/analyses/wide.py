"""The table with one row for each scan, which is all that one needs in R or SPSS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import DataError
from hipseg_bids.group.analyses.samples import sample_columns
from hipseg_bids.group.choosing import OTHER_SPACE
from hipseg_bids.group.cohort import COUNTED, Cohort
from hipseg_bids.group.follow_ups import FollowUps
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.privacy import without_paths
from hipseg_bids.reports.blocks import Alert, Block, Table

MIN_FOR_ADJUSTING = 10
SHOWN = ['scan', 'analysed', 'flag_L', 'flag_R', 'icv_mm3']


@dataclass(frozen=True)
class Wide:
    """The table, indexed by scan, and the participant tables' name for each of their columns."""

    frame: pd.DataFrame
    traits: dict[str, str]
    notes: list[Block]


def wide_table(cohort: Cohort, follow_ups: FollowUps) -> Wide:
    """Join each scan's place in the study, its person's columns and its volumes."""
    own = _own_columns(cohort, follow_ups)
    columns, traits, notes = {}, {}, list[Block]()
    for name in (name for name in cohort.traits.names if name != 'icv_mm3'):
        title, values = _trait(cohort, name, notes)
        if title in ('scan', *map(str.lower, own)):
            title += '_given'
        columns[title], traits[title] = values, name
    frame = pd.DataFrame(own | columns, pd.Index(cohort.visits, name='scan'))
    return Wide(frame, traits, notes)


def every_scan(cohort: Cohort, table: Wide) -> Iterator[Block]:
    """Give the table, and say how its columns were read."""
    frame = table.frame.reset_index()
    among = 'controls' if cohort.controls is not None else 'people'
    caption = (
        'The headline volumes; the file has every method and the participant columns. Adjusting '
        f'for head size needs {MIN_FOR_ADJUSTING} {among} whose head size is known.'
    )
    view = frame[[*SHOWN, *frame.filter(regex=f'^{HIPPOCAMPUS}_'), 'choice']]
    view = view.rename(columns=lambda name: name.removeprefix(f'{HIPPOCAMPUS}_'))
    described = {title: _description(cohort, title, name) for title, name in table.traits.items()}
    yield Table('wide', frame, caption, view, meanings=described)
    yield from table.notes


def _description(cohort: Cohort, title: str, name: str) -> str:
    source = ' and '.join(cohort.traits.columns_used(name)) or name
    form = {'age': 'in years', 'sex': 'as F, M or O'}.get(title, 'as it was understood')
    return f'The column {source} of the participant tables, {form}.'


def _trait(cohort: Cohort, name: str, notes: list[Block]) -> tuple[str, pd.Series]:
    """Give a column's title and values; ``age`` and ``sex`` are so called only in their form."""
    try:
        values = cohort.traits.values(name, quietly=name not in cohort.traits.sources)
    except DataError as error:
        text = f'The column {name} was copied to wide.tsv as it was typed: {error}.'
        notes.append(Alert(text) if name in cohort.traits.sources else without_paths(text))
        return f'{name}_as_typed' if name == 'age' else name, cohort.traits.as_typed(name)
    warned = cohort.traits.warnings
    notes += [without_paths(it) for it in cohort.traits.warnings_of(name) if it not in warned]
    if name == 'age' and not is_numeric_dtype(values):
        notes.append('The ages are bands, so they are adjusted for as a factor, called age_band.')
        return 'age_band', values
    if name == 'sex' and not values.isin(['F', 'M', 'O']).all():
        notes.append(
            Alert(
                f'It is not known which sex {" and ".join(sorted(values.unique()))} stand for. '
                'They are adjusted for as levels, and are sex_code in wide.tsv; to have F and M, '
                "give the column's Levels in the table's JSON sidecar."
            )
        )
        return 'sex_code', values
    return name, values


def _own_columns(cohort: Cohort, follow_ups: FollowUps) -> dict[str, pd.Series]:
    scans = pd.DataFrame.from_dict(
        cohort.visits, 'index', columns=['participant_id', 'session_id']
    )
    flags = cohort.table('quality').pivot(index='scan', columns='hemi', values='flag')
    icv = cohort.column('icv_mm3').reindex(scans.index)
    basis = scans.index.isin(cohort.analysed)
    if cohort.controls is not None:
        basis &= cohort.controls.reindex(scans.index, fill_value=False).to_numpy()
    columns = dict(scans.items()) | {f'flag_{hemi}': flags.get(hemi) for hemi in HEMIS}
    columns['icv_mm3'] = icv
    rows = cohort.all_volumes
    volumes = rows.pivot(index='scan', columns=['method', 'structure', 'hemi'], values=COUNTED)
    volumes = volumes.sort_index(axis=1)
    regions = rows[['method', 'structure']].drop_duplicates().itertuples(index=False, name=None)
    for region in regions:
        sides = volumes[region].reindex(index=scans.index, columns=HEMIS)
        columns |= _derived('_'.join(region), sides, icv, basis)
    set_aside = cohort.choices.set_aside
    warped = [scan for scan, cause in set_aside.items() if cause == OTHER_SPACE]
    headline = cohort.headline_volumes.drop(warped).reindex(scans.index)
    years = {
        scan: cohort.timelines[person].years.get(session)
        for scan, (person, session) in cohort.visits.items()
    }
    columns |= _derived(HIPPOCAMPUS, headline, icv, basis)
    if len(follow_ups.volumes):
        columns |= {f'direct_{side}_mm3': values for side, values in follow_ups.volumes.items()}
    for name in 'lesion_mm3', 'tiv_ml':
        if name not in cohort.traits.names and len(values := cohort.column(name)):
            columns[name] = values
    columns |= sample_columns(cohort)
    return columns | {
        'analysed': pd.Series(scans.index.isin(cohort.analysed), scans.index),
        'visit_scan': pd.Series(
            scans.index.isin({*cohort.choices.by_visit} - {*set_aside, *follow_ups.other_heads}),
            scans.index,
        ),
        'choice': pd.Series(cohort.choices.reasons),
        'years_from_baseline': pd.Series(years, dtype=float),
    }


def _derived(
    name: str, sides: pd.DataFrame, icv: pd.Series, basis: np.ndarray
) -> dict[str, pd.Series]:
    """Give one structure's volumes, its asymmetry, and its volumes adjusted for head size."""
    columns = {f'{name}_{side}_mm3': values for side, values in sides.items()}
    columns[f'{name}_asymmetry'] = 2 * (sides['L'] - sides['R']) / (sides['L'] + sides['R'])
    for side, values in sides.items():
        adjusted = _adjusted(values.to_numpy(float), icv.to_numpy(float), basis)
        columns[f'{name}_{side}_adjusted_mm3'] = pd.Series(adjusted, sides.index)
    return columns


def _adjusted(volumes: np.ndarray, icv: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Take out the regression on head size that is found in the scans of ``basis``."""
    known = basis & np.isfinite(volumes + icv)
    if known.sum() < MIN_FOR_ADJUSTING or not np.ptp(icv[known]):
        return np.full_like(volumes, np.nan)
    sizes = icv - icv[known].mean()
    return volumes - sizes * (sizes[known] @ volumes[known]) / (sizes[known] @ sizes[known])
