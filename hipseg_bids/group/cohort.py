"""The scans that the analyses use, joined to what is known of their people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import DataError, UndefinedError, UsageError
from hipseg_bids.extras.centiles import study_centiles
from hipseg_bids.group.choosing import SHARED_FILE, choose_scans
from hipseg_bids.group.gathering import Gathered
from hipseg_bids.group.traits import Traits
from hipseg_bids.inputs.exclusions import Exclusions
from hipseg_bids.inputs.participants import read_participants
from hipseg_bids.inputs.timeline import read_timelines
from hipseg_bids.inputs.typed_tables import column_name, tidy
from hipseg_bids.labels import CONSENSUS, EDITED, HEMIS, HIPPOCAMPUS, MANUAL, OK
from hipseg_bids.measures.quality import CHECK, FAIL
from hipseg_bids.outputs.record import ScanKeys
from hipseg_bids.settings import Settings

MAX_CODED_LEVELS = 5  # a group column with no more distinct numbers than this is taken for codes
NEEDS = {
    MANUAL: 'give --reference DIR at the participant level',
    CONSENSUS: 'run three or more segmenters, so that there is a consensus',
}
COUNTED, REPORTED = 'volume_mm3', 'reported_mm3'
OWN_COLUMNS = {'icv_mm3': 'volumes', 'lesion_mm3': 'lesions', 'tiv_ml': 'tissue'}


class Cohort:
    """One contrast's results: the T1w's, unless there are none.

    Attributes
    ----------
    scans, visits : dict
        Each scan's summary, and its person and session, by its name.
    timelines : dict
        Each person's sessions in order.
    choices : Choices
        Which scan stands for each visit and each person.
    traits : Traits
        The columns of the participant tables.
    groups : Series or None
        The group column by scan: text for groups, and numbers for a score.
    controls : Series or None
        By scan, whether the person is in the reference group of ``--controls``.
    reference : str or None
        That group, if it is a level of the group column.
    centiles : dict
        Each scan against the shipped norms, in every contrast.
    """

    def __init__(self, gathered: Gathered, settings: Settings, exclusions: Exclusions) -> None:
        self.gathered, self.settings, self.exclusions = gathered, settings, exclusions
        self.output_dir: Path = settings.output_dir
        self.contrast = min(
            (scan.contrast for scan in gathered.scans), key=lambda name: (name[0] != 'T', name)
        )
        self.scans = {each.scan: each for each in gathered.scans if each.contrast == self.contrast}
        self.visits = {
            name: (each.participant_id, each.session_id) for name, each in self.scans.items()
        }
        self._tables: dict[str, pd.DataFrame] = {}
        root, visits = settings.bids_dir, self.visits.values()
        self.people = read_participants(root, visits)
        self.traits = Traits(self.people, self.visits, settings)
        self.timelines, self.timeline_warnings = read_timelines(
            root, self.people, visits, settings.session_order
        )
        self.choices = choose_scans(list(self.scans.values()), self._sides(), self.timelines, root)
        self.analysed = self.choices.analysed
        self.control_column = column_name(settings.controls[0]) if settings.controls else None
        self.group_column = self._group_column()
        self.groups = None if self.group_column is None else self._groups(self.group_column)
        self.controls, self.reference = self._controls()
        self.centiles = study_centiles(settings, gathered.sizes)

    def table(self, name: str) -> pd.DataFrame:
        """Give this contrast's rows of one of the gathered tables."""
        if name not in self._tables:
            table = self.gathered.tables[name]
            self._tables[name] = table[table['contrast'] == self.contrast].drop(columns='contrast')
        return self._tables[name]

    @cached_property
    def headline(self) -> str:
        """Give the automatic method whose volumes are the study's own."""
        counts = Counter(each.best_method for each in self.scans.values())
        return max(sorted(counts), key=counts.__getitem__)

    @cached_property
    def all_volumes(self) -> pd.DataFrame:
        """Give every row, corrected masks' too, with no volume where the side is flagged fail."""
        table = self.table('volumes').merge(self.table('quality')[['scan', 'hemi', 'flag']])
        table.loc[(table['flag'] == FAIL) | (table['status'] != OK), [COUNTED, REPORTED]] = None
        return table

    @cached_property
    def volumes(self) -> pd.DataFrame:
        """Give the rows of the methods. A person's correction is not a method."""
        return self.all_volumes[self.all_volumes['method'] != EDITED]

    @cached_property
    def hippocampi(self) -> pd.DataFrame:
        """Give each method's usable hippocampal volumes in the analysed scans."""
        table = self.volumes
        chosen = (table['structure'] == HIPPOCAMPUS) & table['scan'].isin(self.analysed)
        return table[chosen].dropna(subset=COUNTED)

    @cached_property
    def measures(self) -> pd.Series:
        """Name the volume to use for each method and structure in a study's own results.

        It is the method's own figure if every scan has one, and otherwise the count of voxels.
        """
        rows = self.volumes.dropna(subset=COUNTED)
        complete = rows[REPORTED].notna().groupby([rows['method'], rows['structure']]).all()
        return complete.map({True: REPORTED, False: COUNTED})

    @cached_property
    def headline_rows(self) -> pd.DataFrame:
        """Give each scan's rows of its corrected mask, or else of the headline method.

        Their ``volume_mm3`` is the figure that :attr:`measures` names.
        """
        rows = self.all_volumes
        edited = rows['scan'].isin([n for n, s in self.scans.items() if s.headline == EDITED])
        rows = rows[(rows['method'] == EDITED).where(edited, rows['method'] == self.headline)]
        return self.with_study_volumes(rows)

    def with_study_volumes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Put the figure that :attr:`measures` names in ``volume_mm3``, and name it."""
        # A correction follows the headline method, so that a side left alone keeps its volume.
        methods = rows['method'].replace(EDITED, self.headline)
        keys = pd.MultiIndex.from_arrays([methods, rows['structure']])
        rows = rows.assign(measure=self.measures.reindex(keys).fillna(COUNTED).to_numpy())
        return rows.assign(
            volume_mm3=rows[COUNTED].where(rows['measure'] == COUNTED, rows[REPORTED])
        )

    @cached_property
    def headline_volumes(self) -> pd.DataFrame:
        """Give every scan's hippocampi in mm³ as ``L``, ``R`` and ``total``."""
        rows = self.headline_rows[self.headline_rows['structure'] == HIPPOCAMPUS]
        sides = rows.pivot(index='scan', columns='hemi', values=COUNTED)
        sides = sides.reindex(index=list(self.scans), columns=HEMIS)
        return sides.assign(total=sides['L'] + sides['R'])

    def _sides(self) -> pd.DataFrame:
        flags = self.table('quality')
        to_check = flags.loc[flags['flag'] == CHECK, 'scan'].value_counts()
        usable = self.headline_volumes[list(HEMIS)].count(axis=1)
        return usable.to_frame('usable').assign(check=to_check).fillna(0)

    def scores(self, reference: str, structure: str | None = HIPPOCAMPUS) -> pd.DataFrame:
        """Give the scores of every scan. Flagged sides stay, since errors are the subject."""
        table = self._metrics.get(reference)
        if table is None:
            raise UndefinedError(NEEDS[reference])
        return table[table['structure'] == structure] if structure else table

    @cached_property
    def _metrics(self) -> dict[str, pd.DataFrame]:
        table = self.table('metrics')
        shared = [scan for scan, why in self.choices.set_aside.items() if why == SHARED_FILE]
        table = table[~table['scan'].isin(shared)] if shared else table
        parts = table.groupby('reference', sort=False)
        return {name: rows for name, rows in parts if rows['dice'].notna().any()}

    @property
    def references(self) -> list[str]:
        """List what the methods were scored against: the manual labels, the consensus or both."""
        return [name for name in NEEDS if name in self._metrics]

    def column(self, name: str) -> pd.Series:
        """Give a column of the participant tables, or one of our own figures, by scan."""
        if name in self.traits.names:
            return self.traits.values(name)
        if name in OWN_COLUMNS:  # a scan's first row of tissues is its default model's
            return self.table(OWN_COLUMNS[name]).groupby('scan')[name].first().dropna()
        if name == COUNTED:
            return self.headline_volumes[list(HEMIS)].mean(axis=1).dropna()
        known = ', '.join([*self.traits.names, *OWN_COLUMNS])
        raise UsageError(f'there is no column {name!r} in participants.tsv; choose from {known}')

    def predictor(self, name: str) -> pd.Series:
        """Give a column for a model, refusing numbers that could be either codes or amounts."""
        return self.traits.predictor(name) if name in self.traits.names else self.column(name)

    def groups_of(self, scans: Sequence[ScanKeys]) -> dict[str, str]:
        """Name the group of any scans by their name, even of those that are not in the cohort."""
        name, visits = self.group_column, {s.scan: (s.participant_id, s.session_id) for s in scans}
        if name is None or self.groups is None or is_numeric_dtype(self.groups):
            return {}
        others = {}
        if name in self.traits.names and visits.keys() - self.visits.keys():
            with suppress(DataError):  # a row that no analysis reads must not stop the run
                people = read_participants(self.settings.bids_dir, visits.values())
                others = _as_codes(Traits(people, visits, self.settings).values(name)).to_dict()
        return others | self.groups.to_dict()

    def _group_column(self) -> str | None:
        named = column_name(self.settings.group_column or '') or self.control_column
        return named or ('group' if 'group' in self.traits.names else None)

    def _groups(self, name: str) -> pd.Series:
        values = self.column(name)
        few = values.nunique() <= min(MAX_CODED_LEVELS, len(values) // 2)
        if is_numeric_dtype(values) and few and not self.traits.is_stated_amount(name):
            return _as_codes(values)
        return _as_codes(values) if name == self.control_column else self.predictor(name)

    def _controls(self) -> tuple[pd.Series | None, str | None]:
        if not (self.settings.controls and self.control_column):
            return None, None
        name, typed = self.control_column, tidy(self.settings.controls[1])
        values = _as_codes(self.column(name))
        levels, meanings = sorted(values.unique()), self.traits.meanings(name)
        found = [level for level in levels if level == typed] or [
            level
            for level in levels
            if typed.casefold() in (level.casefold(), meanings.get(level, '').casefold())
        ]
        if len(found) != 1:
            raise UsageError(f'--controls: {name} has no one level {typed!r}; it has {levels}')
        return values == found[0], found[0] if name == self.group_column else None


def _as_codes(values: pd.Series) -> pd.Series:
    return values.map('{:.10g}'.format) if is_numeric_dtype(values) else values
