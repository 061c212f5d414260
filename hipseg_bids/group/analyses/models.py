"""Whether the difference between groups depends on the method."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hipseg_bids.errors import UndefinedError, listed
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.sample import draw_sample
from hipseg_bids.group.stats.comparisons import MIN_PEOPLE
from hipseg_bids.group.stats.group_model import MOST_TO_SHUFFLE, GroupModel
from hipseg_bids.group.stats.linear import PERMUTATIONS
from hipseg_bids.labels import MANUAL
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Alert, Block, Chart, Table

DEFAULT_COVARIATES = ('age', 'sex')
OWN_COLUMNS = ['participant_id', 'method', 'hemi', 'volume_mm3']


def groups_by_method(cohort: Cohort) -> Iterator[Block]:
    """Test the groups in every method's ``volume_mm3``, together and one method at a time."""
    rows, column = cohort.hippocampi, str(cohort.group_column)
    sample = draw_sample(cohort, rows['scan'].unique(), DEFAULT_COVARIATES)
    sample.check(cohort.reference)
    table = rows.set_index('scan')[OWN_COLUMNS].join(sample.people, how='inner')
    model = GroupModel(table, sample.covariates)
    several = len(model.volumes.columns) > 1
    if sample.is_continuous:
        slopes = model.regressions()
        if several:
            draw = partial(charts.estimates, slopes, f'mm³ for each unit of {column}')
            yield Chart('regressions', draw, 'Slopes with 95 % intervals.')
        caption = "Each method's regression, on each person's mean of both sides."
        yield Table('regressions', slopes, caption, headings={'estimate': 'Slope (mm³)'})
    if cohort.settings.mixed_model == 'paper':
        yield from _paper(table, sample.covariates, column, cohort.reference)
        return
    try:
        yield from _multivariate(model, column, cohort.settings.seed)
    except UndefinedError as error:
        if sample.is_continuous or not several:
            raise
        yield f'The methods were not tested together: {error}.'
    if not sample.is_continuous:
        yield from _contrasts(model.contrasts(cohort.reference))


def _multivariate(model: GroupModel, column: str, seed: int) -> Iterator[Block]:
    anova, people = model.anova(seed), len(model.complete)
    terms = _terms(model.covariates, model.methods)
    text = (
        f"Each person's mean of both sides was modelled as {terms}, where group is the column "
        f'"{column}", in the {people} people who have {listed(model.methods)}. The F tests are of '
        'type III.'
    )
    if len(model.methods) > 1:
        text += (
            " Those of method and group:method are multivariate (Pillai's trace), so they hold "
            'however the methods are correlated; the others are of the mean over the methods.'
        )
        if people <= MOST_TO_SHUFFLE:
            text += f' The p of group:method is from {PERMUTATIONS} permutations.'
    yield text
    if rare := [name for name in model.volumes if name not in model.methods]:
        yield _left_out(rare)
    if anova['p'].isna().any():
        yield 'There are too few people to test this many methods against each other.'
    anova['df_num'] = anova['df_num'].astype('Int64')
    yield Table('mixed_model', anova.assign(group_column=column, n=people), '', anova)


def _paper(
    table: pd.DataFrame, covariates: list[str], column: str, reference: str | None
) -> Iterator[Block]:
    from hipseg_bids.group.stats.paper_model import PaperModel  # its optimiser loads slowly

    usable = table.groupby('method')['participant_id'].nunique() >= MIN_PEOPLE
    if not is_numeric_dtype(table['group']):
        usable &= table.groupby('method')['group'].nunique() == table['group'].nunique()
    if not usable.any():
        raise UndefinedError('no method has volumes in every group')
    if not usable.all():
        yield _left_out(list(usable.index[~usable]))
    table = table[table['method'].map(usable)]
    model, people = PaperModel(table, covariates), table['participant_id'].nunique()
    terms = _terms(covariates, model.methods)
    yield (
        f'Hippocampal volume was modelled as {terms} + (1 | participant), where group is '
        f'the column "{column}", by REML on {len(table)} volumes from one scan of each of '
        f"{people} people. The F tests are of type III, with Satterthwaite's degrees of freedom. "
        f'The SD between people was {model.person_sd:.0f} mm³, and that of the residuals '
        f"{model.fit.residual_sd:.0f} mm³. This model takes all of a person's volumes for "
        'equally correlated, so its test of group:method rejects too often.'
    )
    anova = model.anova()
    yield Table('mixed_model', anova.assign(group_column=column, n=people), '', anova)
    if not model.continuous:
        yield from _contrasts(model.contrasts(reference))


def _left_out(methods: list[str]) -> Block:
    text = f'Left out of the test of group by method, with too few people: {listed(methods)}.'
    return text if methods == [MANUAL] else Alert(text)  # tracing only a sample is usual


def _terms(covariates: list[str], methods: list[str]) -> str:
    groups = 'group * method' if len(methods) > 1 else 'group'
    return 'volume ~ ' + ' + '.join([*covariates, groups])


def _contrasts(contrasts: pd.DataFrame) -> Iterator[Block]:
    named = contrasts.assign(series=contrasts['group_a'] + ' minus ' + contrasts['group_b'])
    draw = partial(charts.estimates, named, 'difference (mm³)')
    yield Chart('contrasts', draw, 'Differences between groups on one side, with 95 % intervals.')
    caption = "Holm's adjustment is over each method's comparisons."
    yield Table('contrasts', contrasts, caption, headings={'estimate': 'Difference (mm³)'})
