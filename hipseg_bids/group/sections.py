"""Running every analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.analyses import (
    centiles,
    change,
    comparing,
    describing,
    error_maps,
    evaluation,
    headline,
    lesions,
    models,
    paired,
    people,
    rates,
    reliability,
    samples,
    shape,
    spaces,
    tissues,
    tracing,
)
from hipseg_bids.group.analyses.error_maps import Summaries
from hipseg_bids.group.analyses.own_models import own_models
from hipseg_bids.group.analyses.wide import every_scan, wide_table
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.follow_ups import follow_ups
from hipseg_bids.labels import CONSENSUS, MANUAL
from hipseg_bids.reports.blocks import Alert, Block, Section

HEADLINE = 'Hippocampal volume by group'
GROUPS_BY_METHOD = 'Differences between groups, by method'
CHANGE = 'Change over time'
TRACING = 'Scans to trace by hand'
Analysis = Callable[[], Iterator[Block]]


def run_analyses(cohort: Cohort, errors: Summaries) -> list[Section]:
    """Run every analysis, in the order of the page."""
    later = follow_ups(cohort)
    sample, wide = headline.headline_sample(cohort), wide_table(cohort, later)
    title = HEADLINE if cohort.group_column else 'Hippocampal volume'
    of_the_study: dict[str, Analysis] = {
        'Who was analysed': partial(people.people, cohort, sample),
        title: partial(headline.headline, cohort, sample),
        'Your models': partial(own_models, cohort, wide),
        'Centiles': partial(centiles.centiles, cohort),
        CHANGE: partial(change.change, cohort, later),
        'Yearly rates of change': partial(rates.rates, cohort, later),
        'Shape': partial(shape.shape, cohort, sample),
        'Lesions': partial(lesions.lesions, cohort),
        'Standard space': partial(spaces.group_maps, cohort),
        'Other maps': partial(samples.samples, cohort),
        'Tissues': partial(tissues.tissues, cohort),
        'Every scan': partial(every_scan, cohort, wide),
    }
    of_methods: dict[str, Analysis] = {
        'Paired tests between methods': partial(paired.paired_tests, cohort),
        'Volumes by method': partial(describing.volumes, cohort),
        GROUPS_BY_METHOD: partial(models.groups_by_method, cohort),
        'Formal evaluation': partial(evaluation.formal_evaluation, cohort),
        'Against the manual labels': partial(describing.scores, cohort, MANUAL),
        'Error maps': partial(error_maps.error_maps, errors),
        'Against the consensus': partial(describing.scores, cohort, CONSENSUS),
        'Ranking the methods': partial(comparing.ranks, cohort),
        'Concordance of volumes': partial(comparing.concordances, cohort),
        'Scaling maps': partial(comparing.scaling, cohort),
        'Test-retest reliability': partial(reliability.reliability, cohort),
        TRACING: partial(tracing.sample, cohort),
    }
    return [
        _section(title, analysis, is_of_methods=title in of_methods)
        for title, analysis in (of_the_study | of_methods).items()
    ]


def warnings_of(cohort: Cohort, sections: list[Section]) -> list[str]:
    """List what the user must hear of: every alert, and what they asked for and did not get."""
    blocks = (block for section in sections for block in section.blocks)
    warnings = cohort.traits.warnings + [each.text for each in blocks if isinstance(each, Alert)]
    asked = {
        HEADLINE: cohort.group_column,
        GROUPS_BY_METHOD: cohort.group_column,
        TRACING: cohort.settings.trace_sample,
    }
    causes = {each.needs: each.title for each in sections[::-1] if asked.get(each.title)}
    return warnings + [f'{title} was not run: {why}.' for why, title in causes.items() if why]


def _section(title: str, analysis: Analysis, *, is_of_methods: bool) -> Section:
    blocks: list[Block] = []
    try:
        for block in analysis():
            blocks.append(block)
    except UndefinedError as error:
        return Section(title, blocks, str(error), is_of_methods)
    return Section(title, blocks, None, is_of_methods)
