"""Who the analysed people are, and who was left out at each step."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import DataError, listed
from hipseg_bids.group.choosing import OTHER_SPACE, SHARED_FILE, UNKNOWN_ORDER
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.sample import MAX_GROUPS, Sample
from hipseg_bids.inputs.inventory import person_folders
from hipseg_bids.inputs.participants import Labels
from hipseg_bids.reports.blocks import Alert, Block, Row, Table
from hipseg_bids.reports.headings import heading

NO_FOLDER = 'the row of participants.tsv matches no folder'
NO_RESULT = 'there is no result'
EXCLUDED = 'every scan was excluded'
NO_SIDE = 'neither side has a usable volume'
ONE_SIDE = 'only one side has a usable volume, so there is no total'
DEMOGRAPHICS = ['group', 'variable', 'level', 'n', 'percent', 'mean', 'sd', 'min', 'max']


def people(cohort: Cohort, sample: Sample) -> Iterator[Block]:
    """Describe the sample of the headline result, and account for everyone else."""
    yield from map(Alert, [*cohort.timeline_warnings, *cohort.choices.warnings])
    gone = _left_out(cohort, sample)
    unmatched = [person for person, _ in gone[NO_FOLDER]]
    if unmatched:
        yield Alert(f'These rows of participants.tsv match no folder: {listed(unmatched)}.')
    if (cohort.settings.bids_dir / 'participants.tsv').exists():
        with_rows = {person for person, _ in cohort.people.rows}
        if lacking := [person for person in cohort.timelines if person not in with_rows]:
            yield Alert(f'These people have no row in participants.tsv: {listed(lacking)}.')
    complete = cohort.headline_volumes.loc[sample.people.index, 'total'].count()
    remaining = complete + sum(map(len, gone.values()))
    steps = [{'step': 'everyone with a folder, a row or a result', 'left_out': 0}]
    steps += [{'step': cause, 'left_out': len(found)} for cause, found in gone.items() if found]
    counts = pd.DataFrame(steps).assign(remaining=lambda it: remaining - it['left_out'].cumsum())
    yield ' '.join([_who(cohort, sample, remaining, gone), *_columns_used(cohort)])
    if len(sample.people):
        yield _demographics(cohort, sample)
    caption = 'Each person counts at the first step that left them out.'
    yield Table('inclusion', counts, caption)
    rows = [(person, cause, why) for cause, found in gone.items() for person, why in found]
    table = pd.DataFrame(rows, columns=['participant_id', 'step', 'details'])
    yield Table('left_out', table, shown=bool(rows))


def _who(cohort: Cohort, sample: Sample, everyone: int, gone: dict[str, list]) -> str:
    text = (
        f'The result rests on {len(sample.people)} of {everyone} people, with one '
        f'{cohort.contrast} scan of each. Scans with results: {len(cohort.scans)}.'
    )
    causes = [f'{len(who)} because {why}' for why, who in gone.items() if who and why != ONE_SIDE]
    text += f' Left out: {"; ".join(causes)}.' if causes else ' Nobody was left out.'
    if gone[ONE_SIDE]:
        text += f' People with only one usable side, and so no total: {len(gone[ONE_SIDE])}.'
    return text


def _left_out(cohort: Cohort, sample: Sample) -> dict[str, list[tuple[str, str]]]:
    """List, for each step, the people who are lost there, each with the particulars."""
    gathered, root = cohort.gathered, cohort.settings.bids_dir
    causes = NO_FOLDER, NO_RESULT, EXCLUDED, SHARED_FILE, OTHER_SPACE, UNKNOWN_ORDER, NO_SIDE
    steps = {cause: dict[str, list[str]]() for cause in (*causes, *sample.left_out, ONE_SIDE)}

    def add(cause: str, person: str, details: str) -> None:
        steps[cause].setdefault(person, []).append(details)

    absent = [(NO_RESULT, each.participant_id, each.reason) for each in gathered.missing]
    absent += [
        (NO_RESULT, each.participant_id, f'there is no {cohort.contrast}')
        for each in gathered.scans
    ]
    absent += [
        (EXCLUDED, row['scan'].partition('_')[0], row['reason'])
        for row in cohort.exclusions.rows()
    ]
    excluded = {person for cause, person, _ in absent if cause == EXCLUDED}
    for cause, person, why in absent:
        if person not in cohort.timelines and (cause == EXCLUDED or person not in excluded):
            add(cause, person, why)
    folders = (name for _, name in person_folders(root)) if cohort.people.unmatched else ()
    known = Labels({*folders, *steps[NO_RESULT], *steps[EXCLUDED]}, 'sub')
    for line in cohort.people.unmatched:
        if not known.find(line, 'participant_id'):
            add(NO_FOLDER, line.cells['participant_id'], line.where.partition(' of ')[0])
    for person, (cause, details) in cohort.choices.left_out.items():
        add(cause, person, details)
    volumes = cohort.headline_volumes.loc[cohort.analysed]
    scans = {NO_SIDE: list(volumes.index[volumes.isna().all(axis=1)]), **sample.left_out}
    scans[ONE_SIDE] = list(sample.people.index.difference(volumes['total'].dropna().index))
    for cause, names in scans.items():
        for scan in names:
            add(cause, cohort.visits[scan][0], scan)
    return {
        cause: [(person, '; '.join(dict.fromkeys(details))) for person, details in found.items()]
        for cause, found in steps.items()
    }


def _columns_used(cohort: Cohort) -> Iterator[str]:
    sentences = []
    for name in cohort.traits.sources:
        used = ' and '.join(cohort.traits.columns_used(name))
        sentences += [f'{name.capitalize()} comes from the column {used}.'] * (used != name)
    if cohort.groups is not None:
        kind = 'a score' if is_numeric_dtype(cohort.groups) else 'the groups'
        sentences.append(f'The column {cohort.group_column} is read as {kind}.')
        if meanings := cohort.traits.meanings(str(cohort.group_column)):
            pairs = (f'{level} is "{meaning}"' for level, meaning in sorted(meanings.items()))
            sentences.append(f'By its sidecar, {", ".join(pairs)}.')
    if sentences:
        yield ' '.join(sentences)


def _demographics(cohort: Cohort, sample: Sample) -> Table:
    people, parts = pd.DataFrame(index=sample.people.index), {}
    for name in *cohort.traits.sources, 'icv_mm3':
        with suppress(DataError):  # wide.tsv says so if a column cannot be read
            people[name] = cohort.column(name)
    people = people.assign(**sample.people)
    if 'group' in people and sample.is_continuous:
        people = people.rename(columns={'group': cohort.group_column})
        people = people.loc[:, ~people.columns.duplicated()]
    elif 'group' in people:
        groups = people.pop('group')
        parts = dict(iter(people.groupby(groups))) if groups.nunique() <= MAX_GROUPS else {}
    people = people.dropna(axis=1, how='all')
    rows = [
        {'group': group, **row}
        for group, own in [*parts.items(), ('all', people)]
        for row in _described(own, people)
    ]
    table = pd.DataFrame(rows).reindex(columns=DEMOGRAPHICS)
    cells = table.assign(
        cell=table.apply(_cell, axis=1), level=table['level'].astype(object).fillna('')
    )
    view = cells.pivot_table('cell', ['variable', 'level'], 'group', 'first', sort=False)
    names = [f'{heading(name)} {level}'.strip() for name, level in view.index]
    view = view.set_axis(names).rename_axis('').reset_index()
    caption = 'The people of the headline result, as mean (SD) and range, or as a count.'
    return Table('demographics', table, caption, view, headings={name: name for name in view})


def _described(own: pd.DataFrame, everyone: pd.DataFrame) -> Iterator[Row]:
    yield {'variable': 'people', 'n': len(own)}
    for name in everyone:
        values = own[name].dropna()
        if is_numeric_dtype(everyone[name]):
            figures = {'mean': values.mean(), 'sd': values.std()}
            yield {'variable': name, 'n': len(values), **figures, **values.agg(['min', 'max'])}
            continue
        for level in sorted(everyone[name].dropna().unique()):
            same = values == level
            yield {'variable': name, 'level': level, 'n': same.sum(), 'percent': 100 * same.mean()}


def _cell(row: pd.Series) -> str:
    if pd.notna(row['percent']):
        return f'{row["n"]} ({row["percent"]:.0f} %)'
    if pd.isna(row['mean']):
        return str(row['n']) if row['variable'] == 'people' else 'n/a'
    mean, sd, low, high = (
        f'{row[name]:.{0 if abs(row["mean"]) >= 200 else 1}f}' for name in DEMOGRAPHICS[-4:]
    )
    return mean if row['n'] == 1 else f'{mean} ({sd}), {low} to {high}'
