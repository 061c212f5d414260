"""Which scans to trace by hand."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats.sampling import matched_sample
from hipseg_bids.inputs.typed_tables import column_name
from hipseg_bids.reports.blocks import Block, Table


def sample(cohort: Cohort) -> Iterator[Block]:
    size, seed = cohort.settings.trace_sample, cohort.settings.seed
    if size is None:
        raise UndefinedError('give --trace-sample N, and if you wish --match-on COLUMN')
    name = column_name(cohort.settings.match_on or '') or (
        'lesion_mm3' if len(cohort.column('lesion_mm3')) else 'volume_mm3'
    )
    values = cohort.column(name).reindex(cohort.analysed).dropna()
    if size > len(values):
        raise UndefinedError(f'{size} scans were asked for, but {len(values)} people have {name}')
    chosen = matched_sample(values, size, seed)
    view = chosen.rename('value').rename_axis('scan').reset_index()
    table = view.assign(matched_on=name, seed=seed)
    yield (
        f'One first scan was drawn from each of {size} equal slices of {len(values)} people, '
        f'sorted by {name}, with seed {seed}.'
    )
    if is_numeric_dtype(values):
        from scipy import stats  # it loads slowly

        test = stats.ks_2samp(chosen, values)
        table = table.assign(ks_d=test.statistic, ks_p=test.pvalue)
        yield f'Kolmogorov-Smirnov: D = {test.statistic:.3f}, p = {test.pvalue:.3f}.'
    yield Table('trace_sample', table, '', pd.DataFrame(view).rename(columns={'value': name}))
