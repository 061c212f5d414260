"""Running every analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.analyses import (
    change,
    comparing,
    describing,
    error_maps,
    evaluation,
    lesions,
    models,
    reliability,
    tissues,
    tracing,
)
from hipseg_bids.group.analyses.error_maps import Summaries
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.labels import CONSENSUS, MANUAL
from hipseg_bids.reports.blocks import Block, Section


def run_analyses(cohort: Cohort, errors: Summaries) -> list[Section]:
    analyses: dict[str, Callable[[], Iterator[Block]]] = {
        'Volumes': partial(describing.volumes, cohort),
        'Differences between groups': partial(models.mixed_model, cohort),
        'Formal evaluation': partial(evaluation.formal_evaluation, cohort),
        'Against the manual labels': partial(describing.scores, cohort, MANUAL),
        'Error maps': partial(error_maps.error_maps, errors),
        'Against the consensus': partial(describing.scores, cohort, CONSENSUS),
        'Ranking the methods': partial(comparing.ranks, cohort),
        'Concordance of volumes': partial(comparing.concordances, cohort),
        'Scaling maps': partial(comparing.scaling, cohort),
        'Lesions': partial(lesions.lesions, cohort),
        'Test-retest reliability': partial(reliability.reliability, cohort),
        'Change over time': partial(change.change, cohort),
        'Tissues': partial(tissues.tissues, cohort),
        'Scans to trace by hand': partial(tracing.sample, cohort),
        'Every scan': partial(describing.wide, cohort),
    }
    return [_section(title, analysis) for title, analysis in analyses.items()]


def _section(title: str, analysis: Callable[[], Iterator[Block]]) -> Section:
    blocks: list[Block] = []
    try:
        for block in analysis():
            blocks.append(block)
    except UndefinedError as error:
        return Section(title, blocks, str(error))
    return Section(title, blocks)
