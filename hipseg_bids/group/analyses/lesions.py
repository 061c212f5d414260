"""The lesion's side against the other, and whether scores fall as lesions grow."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.charts import method_charts
from hipseg_bids.group.cohort import COUNTED, REPORTED, Cohort
from hipseg_bids.group.frames import PAIR_SCORES
from hipseg_bids.group.stats.comparisons import MIN_PEOPLE, correlation, mean_test
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.reports.blocks import Block, Chart, Table

RELATIONS = ('ipsilesional', 'contralesional')


def lesions(cohort: Cohort) -> Iterator[Block]:
    table = cohort.table('lesions')
    if table.empty:
        raise UndefinedError('give --lesion-masks DIR at the participant level')
    table = table[table['scan'].isin(cohort.analysed)]
    set_aside = {
        'the mask was refused': table['status'] != OK,
        'the mask is empty': table['side'] == 'none',
        'the lesion is bilateral': table['side'] == 'bilateral',
        'the lesion involves the hippocampus': table['involves_hippocampus'] == 1,
    }
    for why, rows in set_aside.items():
        if rows.any():
            yield f'Kept out because {why}: {", ".join(table.loc[rows, "scan"])}.'
    usable = table[table['side'].isin(HEMIS) & (table['involves_hippocampus'] == 0)].set_index(
        'scan'
    )
    if len(usable) < MIN_PEOPLE:
        raise UndefinedError(
            f'it needs {MIN_PEOPLE} people with a one-sided lesion that spares the hippocampus'
        )
    yield f'{len(usable)} first scans have a one-sided lesion that spares the hippocampus.'
    yield from _by_relation(cohort, usable)


def _by_relation(cohort: Cohort, usable: pd.DataFrame) -> Iterator[Block]:
    sources: list[tuple[str | None, pd.DataFrame, list[str]]] = []
    if cohort.measures.get((cohort.headline, HIPPOCAMPUS)) == REPORTED:
        own = cohort.headline_rows[cohort.headline_rows['structure'] == HIPPOCAMPUS]
        own = own.assign(method=cohort.headline, reported_mm3=own[COUNTED])
        sources.append((None, own, [REPORTED]))
    sources.append((None, cohort.hippocampi, [COUNTED]))
    sources += [(name, cohort.scores(name), PAIR_SCORES) for name in cohort.references]
    tests, correlations = [], []
    for reference, table, measures in sources:
        table = table[table['scan'].isin(usable.index)]
        table = table.assign(
            relation=np.where(table['hemi'] == table['scan'].map(usable['side']), *RELATIONS),
            lesion_mm3=table['scan'].map(usable['lesion_mm3']),
        )
        columns = ['method', 'relation']
        wide = table.pivot(index='scan', columns=columns, values=measures).sort_index(axis=1)
        for measure in measures:
            for method in table['method'].unique():
                sides = wide[measure, method].reindex(columns=RELATIONS)
                keys = {'reference': reference, 'measure': measure, 'method': method}
                difference = sides[RELATIONS[0]] - sides[RELATIONS[1]]
                tests.append(keys | sides.dropna().mean().to_dict() | mean_test(difference))
                correlations += [
                    keys
                    | {'relation': name}
                    | correlation(sides[name], usable['lesion_mm3'], ranked=True)
                    for name in RELATIONS
                ]
        if reference:
            caption = f'Dice against {reference} by lesion volume.'
            yield Chart(f'lesions_{reference}', partial(method_charts.lesions, table), caption)
    yield Table(
        'lesion_sides', pd.DataFrame(tests), 'Paired t tests of ipsilesional minus contralesional.'
    )
    yield Table(
        'lesion_correlations',
        pd.DataFrame(correlations),
        "Spearman's correlation with lesion volume.",
    )
