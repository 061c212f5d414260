"""The scans that the analyses use, joined to what is known of their people."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, UsageError
from hipseg_bids.group.gathering import Gathered
from hipseg_bids.inputs.participants import read_participants
from hipseg_bids.inputs.sources import natural_order
from hipseg_bids.labels import CONSENSUS, HIPPOCAMPUS, MANUAL, OK
from hipseg_bids.measures.quality import FAIL
from hipseg_bids.settings import Settings

DEFAULT_COVARIATES = ('age', 'sex')
MAX_CODED_LEVELS = 5  # a column with no more distinct numbers than this is taken for codes
NEEDS = {
    MANUAL: 'give --reference DIR at the participant level',
    CONSENSUS: 'run three or more segmenters, so that there is a consensus',
}


class Cohort:
    """One contrast's results: the T1w's, unless there are none."""

    def __init__(self, gathered: Gathered, settings: Settings) -> None:
        self.gathered, self.settings = gathered, settings
        self.output_dir: Path = settings.output_dir
        self.contrast = min(scan.contrast for scan in gathered.scans)
        self.scans = {each.scan: each for each in gathered.scans if each.contrast == self.contrast}
        self.visits = {
            name: (each.participant_id, each.session_id) for name, each in self.scans.items()
        }
        self.people = read_participants(settings.bids_dir, self.visits.values())
        self.group_column = settings.group_column or (
            'group' if 'group' in self.people.columns else None
        )
        self.groups = self._groups()
        self.covariates = {name: self.column(name) for name in self._covariate_names()}

    def table(self, name: str) -> pd.DataFrame:
        table = self.gathered.tables[name]
        return table[table['contrast'] == self.contrast].drop(columns='contrast')

    @cached_property
    def headline(self) -> str:
        return pd.Series([each.best_method for each in self.scans.values()]).mode()[0]

    @cached_property
    def first_scans(self) -> list[str]:
        """List each person's first scan: by acq_time if all theirs have one, else by name."""
        times, own = self.people.texts('acq_time', self.visits), dict[str, list[str]]()
        for scan in sorted(self.visits, key=natural_order):
            own.setdefault(self.visits[scan][0], []).append(scan)

        def first(scans: list[str]) -> str:
            dated = all(re.match(r'\d{4}-\d\d-\d\d', times.get(scan, ('',))[0]) for scan in scans)
            return min(scans, key=lambda scan: times[scan][0]) if dated else scans[0]

        return [first(scans) for scans in own.values()]

    @cached_property
    def volumes(self) -> pd.DataFrame:
        """Give every row, with no volume where the side is flagged fail."""
        table = self.table('volumes').merge(self.table('quality')[['scan', 'hemi', 'flag']])
        return table.assign(volume_mm3=table['volume_mm3'].where(table['flag'] != FAIL))

    @cached_property
    def hippocampi(self) -> pd.DataFrame:
        """Give the usable hippocampal volumes of each person's first scan."""
        table = self.volumes
        chosen = (table['structure'] == HIPPOCAMPUS) & table['scan'].isin(self.first_scans)
        return table[chosen & (table['status'] == OK)].dropna(subset='volume_mm3')

    def scores(self, reference: str, structure: str | None = HIPPOCAMPUS) -> pd.DataFrame:
        """Give the scores of every scan. Flagged sides stay, since errors are the subject."""
        table = self._metrics[self._metrics['reference'] == reference]
        if table['dice'].isna().all():
            raise UndefinedError(NEEDS[reference])
        return table[table['structure'] == structure] if structure else table

    @cached_property
    def _metrics(self) -> pd.DataFrame:
        return self.table('metrics')

    @property
    def references(self) -> list[str]:
        scored = set(self._metrics.dropna(subset='dice')['reference'].unique())
        return [name for name in NEEDS if name in scored]

    def column(self, name: str) -> pd.Series:
        """Give a column of participants.tsv, or one of our own figures, by scan."""
        own = {'icv_mm3': 'volumes', 'lesion_mm3': 'lesions', 'tiv_ml': 'tissue'}
        if name in self.people.columns:
            return self.people.values(name, self.visits)
        if name in own:  # a scan's first row of tissues is its default model's
            return self.table(own[name]).groupby('scan')[name].first().dropna()
        if name == 'volume_mm3':
            rows = self.hippocampi[self.hippocampi['method'] == self.headline]
            return rows.groupby('scan')[name].mean()
        known = ', '.join([*self.people.columns, *own])
        raise UsageError(f'there is no column {name!r} in participants.tsv; choose from {known}')

    def _groups(self) -> pd.Series | None:
        if self.group_column is None:
            return None
        values = self.column(self.group_column)
        if is_numeric_dtype(values) and values.nunique() <= min(
            MAX_CODED_LEVELS, len(values) // 2
        ):
            return values.map('{:g}'.format)
        return values

    def _covariate_names(self) -> list[str]:
        if self.settings.covariates is not None:
            names = list(self.settings.covariates)
        elif self.groups is None:
            names = []
        else:
            names = [name for name in DEFAULT_COVARIATES if self.people.texts(name, self.visits)]
        return [name for name in names if name != self.group_column]
