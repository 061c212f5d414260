"""Every scan's centiles, and how the study as a whole lies against the reference."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import MAX_LISTED, UndefinedError
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.own_norms import MIN_TO_FIT, MIN_TO_RECALIBRATE, Member, against_controls
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.centiles import Centile
from hipseg_bids.measures.norms import TOTAL
from hipseg_bids.reports.blocks import Alert, Block, Table

KEYS = ['participant_id', 'session_id', 'scan']
FIELDS = ['structure', 'measure', 'z', 'centile', 'reference', 'reason']
MEANINGS = {
    'structure': 'hippocampus or amygdala.',
    'measure': 'The headline volume L, R or total, or its asymmetry 2 (L - R) / (L + R).',
    'z': "SDs above the reference's mean. A negative asymmetry means that the left is small.",
    'centile': 'The per cent of the reference who have a lower value.',
    'reference': 'Whose norms were used, and what they allow for.',
    'reason': 'Why there is no centile.',
}
SITE_COLUMNS = ('site', 'site_id', 'site_name', 'centre', 'center', 'scanner', 'scanner_id')
LOW_CENTILE, HIGH_CENTILE = 5, 95


def centiles(cohort: Cohort) -> Iterator[Block]:
    """Give ``centiles.tsv``, and the z scores of the analysed scans by group."""
    shipped = {
        keys: each for keys, each in cohort.centiles.items() if keys.contrast == cohort.contrast
    }
    found = [each.centiles for each in shipped.values()]
    if cohort.controls is not None:
        controls = set(cohort.controls.index[cohort.controls]) & set(cohort.analysed)
        sites = _sites(cohort)
        members = [
            Member(each, keys.participant_id, sites.get(keys.scan), keys.scan in controls)
            for keys, each in shipped.items()
        ]
        before, found = found, against_controls(members, '='.join(cohort.settings.controls or ()))
        if _references(found) == _references(before) and any(
            e.conditions for e in shipped.values()
        ):
            yield Alert(
                'The centiles do not use the controls. They need the ages and usable volumes of '
                f'{MIN_TO_RECALIBRATE}, or of {MIN_TO_FIT} where the shipped norms do not hold.'
            )
    rows = [
        [*(getattr(keys, name) for name in KEYS), *(getattr(each, name) for name in FIELDS)]
        for keys, own in zip(shipped, found, strict=True)
        for each in own
    ]
    table = pd.DataFrame(rows, columns=KEYS + FIELDS).astype({'z': float, 'centile': float})
    own = table[(table['structure'] == HIPPOCAMPUS) & table['scan'].isin(cohort.analysed)]
    totals, scored = own[own['measure'] == TOTAL], own.dropna(subset='z')
    caption = (
        "The hippocampus's z scores in each person's analysed scan. In healthy people the mean is "
        f'near 0 and the SD near 1, and {LOW_CENTILE} % lie in each tail.'
    )
    view = _summary(cohort, scored)
    yield Table('centiles', table, caption, view, shown=not scored.empty, meanings=MEANINGS)
    reasons = _counted(totals['reason'])
    if scored.empty:
        raise UndefinedError(f'nobody has one, because {reasons or "no scan is analysed"}')
    yield f'The references for the total: {_counted(totals["reference"]) or "none"}.'
    if reasons:
        yield f'Without a centile of the total: {reasons}.'
    if undated := sum(each.undated for each in shipped.values()):
        yield f"Later visits with no age or date, which take the first visit's age: {undated}."


def _sites(cohort: Cohort) -> dict[str, str]:
    name = next((name for name in SITE_COLUMNS if name in cohort.traits.names), None)
    sites = cohort.traits.values(name).to_dict() if name else {}
    return {
        scan: site if isinstance(site, str) else f'{site:.10g}' for scan, site in sites.items()
    }


def _references(centiles: list[list[Centile]]) -> list[str | None]:
    return [each.reference for own in centiles for each in own]


def _counted(texts: pd.Series) -> str:
    counts = Counter(texts.dropna()).most_common(MAX_LISTED)
    return '; '.join(f'{text} (n = {count})' for text, count in counts)


def _summary(cohort: Cohort, rows: pd.DataFrame) -> pd.DataFrame:
    has_groups = cohort.groups is not None and not is_numeric_dtype(cohort.groups)
    rows = rows.assign(
        group=rows['scan'].map(cohort.groups) if has_groups else 'all',
        low=rows['centile'] < LOW_CENTILE,
        high=rows['centile'] > HIGH_CENTILE,
    )
    figures = {'n': ('z', 'size'), 'mean_z': ('z', 'mean'), 'sd_z': ('z', 'std')}
    figures |= {
        f'below_{LOW_CENTILE}th': ('low', 'sum'),
        f'above_{HIGH_CENTILE}th': ('high', 'sum'),
    }
    return rows.groupby(['group', 'measure'], sort=False).agg(**figures).reset_index()
