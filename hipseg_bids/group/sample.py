"""The people who enter a comparison of groups, and what it is adjusted for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.stats.group_effects import MIN_IN_GROUP, determined_by
from hipseg_bids.inputs.typed_tables import column_name

RESERVED = {'participant_id', 'method', 'hemi', 'volume_mm3', 'group'}
ALONE = 'the person is alone in the group'
MAX_GROUPS = 30
MIN_SHARE_KNOWN = 0.75  # a default covariate is left out if it would cost more people


@dataclass
class Sample:
    """Those of the analysed scans that have a volume, a group and every covariate.

    Attributes
    ----------
    people
        By scan: ``group``, if there is one, and the covariates.
    covariates
        The names of those.
    left_out
        The other scans that have a volume, by the cause of their being left out.
    warnings
        Why a covariate is absent or doubtful.
    """

    people: pd.DataFrame
    covariates: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def is_continuous(self) -> bool:
        """Tell whether the group column is a score."""
        return is_numeric_dtype(self.people['group'])

    def check(self, reference: str | None) -> None:
        """Raise :class:`UndefinedError` if there are no groups or ``reference`` to compare."""
        if 'group' not in self.people:
            raise UndefinedError('add a column group to participants.tsv, or give --group-column')
        if reserved := RESERVED.intersection(self.covariates):
            raise UndefinedError(f'a covariate cannot be called {min(reserved)}; rename it')
        if self.people.empty and ALONE not in self.left_out:
            raise UndefinedError('nobody has a usable volume, a group and every covariate')
        if self.people.empty or not (
            self.is_continuous or 2 <= self.people['group'].nunique() <= MAX_GROUPS
        ):
            raise UndefinedError(
                f'it needs from 2 to {MAX_GROUPS} groups of at least {MIN_IN_GROUP} people'
            )

        if reference and reference not in set(self.people['group']):
            raise UndefinedError(f'fewer than {MIN_IN_GROUP} of the controls can be analysed')

    def leave_out(self, gone: pd.Series, cause: str) -> None:
        """Drop the people for whom ``gone`` is true, and note the cause."""
        if gone.any():
            self.left_out[cause] = list(self.people.index[gone])
            self.people = self.people[~gone]


def draw_sample(cohort: Cohort, scans: Sequence[str], defaults: Sequence[str]) -> Sample:
    """Join ``scans`` to their group and covariates: those of ``--covariates``, or ``defaults``."""
    sample = Sample(pd.DataFrame(index=pd.Index(scans, name='scan')))
    asked = cohort.settings.covariates
    names = [name for name in map(column_name, asked or ()) if name != cohort.group_column]
    columns = {name: cohort.predictor(name) for name in names}
    if cohort.groups is None or cohort.groups.empty:
        return sample
    sample.people['group'] = cohort.groups.reindex(sample.people.index)
    sample.leave_out(sample.people['group'].isna(), f'there is no {cohort.group_column}')
    if asked is None:
        columns = _default_covariates(cohort, sample, defaults)
    for name, values in columns.items():
        if asked and (how := determined_by(sample.people['group'], values)):
            sample.warnings.append(
                f'The comparison of groups is adjusted for {name} as asked, but {how}. The '
                'adjusted differences are extrapolations, and may even have the wrong sign.'
            )
        if name not in RESERVED:
            sample.people = sample.people.join(values.rename(name))
            sample.leave_out(sample.people[name].isna(), f'there is no {name}')
    if not sample.is_continuous:
        sizes = sample.people['group'].map(sample.people['group'].value_counts())
        sample.leave_out(sizes < MIN_IN_GROUP, ALONE)
    sample.covariates = [
        name for name in columns if name in RESERVED or sample.people[name].nunique() > 1
    ]
    return sample


def _default_covariates(
    cohort: Cohort, sample: Sample, defaults: Sequence[str]
) -> dict[str, pd.Series]:
    groups, kept = sample.people['group'], {}
    if absent := [name for name in ('age', 'sex') if name not in cohort.traits.sources]:
        sample.warnings.append(
            f'The participant tables have no {" or ".join(absent)}, so the groups are compared '
            f'without adjusting for {"it" if len(absent) == 1 else "them"}. If a column holds '
            'one under another name, give it to --covariates.'
        )
    for name in defaults:
        is_group = cohort.group_column in (name, *cohort.traits.sources.get(name, ()))
        if name in absent or is_group:
            continue
        values = cohort.predictor(name).reindex(groups.index)
        if values.isna().all():
            continue
        if why := _too_rarely_known(groups, values) or determined_by(groups, values):
            sample.warnings.append(
                f'The comparison of groups is not adjusted for {name}, because {why}. To adjust '
                'for it all the same, give it to --covariates.'
            )
        else:
            kept[name] = values
    return kept


def _too_rarely_known(groups: pd.Series, values: pd.Series) -> str | None:
    if values.notna().mean() < MIN_SHARE_KNOWN:
        return f'only {values.count()} of {len(values)} people have it'
    if is_numeric_dtype(groups):
        return None
    counts = values.groupby(groups).agg(['count', 'size'])
    lost = counts.index[(counts['count'] < MIN_IN_GROUP) & (counts['size'] >= MIN_IN_GROUP)]
    return f'too few people in {listed(list(lost))} have it' if len(lost) else None
