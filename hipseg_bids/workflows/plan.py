"""Everything that a participant run will do, settled and checked before any work starts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from hipseg_bids.errors import MissingInputError, UsageError
from hipseg_bids.extras import all_extras
from hipseg_bids.extras.base import Request
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.reference_files import Reference, find_references
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.evidence import NETWORKS
from hipseg_bids.measures.lineage import unscored_methods
from hipseg_bids.outputs.keeping import lasting_scoring
from hipseg_bids.outputs.record import Scoring
from hipseg_bids.segmenters import check_configs, check_name, get_segmenter
from hipseg_bids.segmenters.adapted import load_adapted
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.launch.config import read_config
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.settings import Settings

MAX_THREADS = 8


@dataclass(frozen=True)
class Plan:
    """The methods and extras of one job, and what each needs for each scan."""

    settings: Settings
    scoring: Scoring  # for a scan that has no record yet
    methods: dict[str, Segmenter]  # those whose masks are published
    fallback: Segmenter | None  # a network for the flags, if the methods have none
    prerequisites: dict[str, Segmenter]  # tools that others start from
    references: dict[Source, Reference]
    extras: dict[str, Mapping[Source, Request]]  # those that were asked for
    threads: int


def make_plan(selection: Selection, scoring: Scoring) -> Plan:
    """Plan a job, or raise the error that would stop it.

    Parameters
    ----------
    selection
        The job's scans and settings.
    scoring
        The output folder's settings for scoring, from earlier runs.
    """
    settings = selection.settings
    configs = read_config(settings.segmenter_config)
    check_configs(configs)
    methods = {name: get_segmenter(name, configs) for name in settings.segmenters}
    for name, folder in settings.adapted:
        methods[check_name(name)] = load_adapted(name, folder)
    for name, folder in settings.derivatives:
        methods[check_name(name)] = Imported(name, folder, selection.whole_study)
    required = (each.requires for each in methods.values() if isinstance(each, Tool))
    prerequisites = {
        name: methods.get(name) or get_segmenter(name, configs) for name in required if name
    }
    _check_methods(methods | prerequisites, settings)
    scoring, references = lasting_scoring(scoring, settings), {}
    if settings.reference:
        references = find_references(
            settings.reference, selection.sources, settings.reference_labels, selection.whole_study
        )
    if settings.reference or settings.template:
        template_path(scoring.template)
    planned = {name: extra.plan(selection) for name, extra in all_extras().items()}
    for extra in all_extras().values():
        items = extra.plan_items(selection).items()
        planned |= {extra.for_item(item).name: requests for item, requests in items}
    shared = min(max(settings.nprocs // len(selection.sources), 1), MAX_THREADS)
    return Plan(
        settings=settings,
        scoring=scoring,
        methods=methods,
        fallback=_fallback_network(settings),
        prerequisites=prerequisites,
        references=references,
        extras={name: requests for name, requests in planned.items() if requests is not None},
        threads=min(settings.omp_nthreads or shared, settings.nprocs),
    )


def _check_methods(methods: dict[str, Segmenter], settings: Settings) -> None:
    problems = []
    for name, method in methods.items():
        if settings.contrast not in method.contrasts:
            raise UsageError(f'{name} does not take {settings.contrast} scans')
        try:
            method.check()
        except MissingInputError as error:
            problems.append(f'{name} cannot run here: {error}')
    if problems:
        raise MissingInputError('\n'.join([*problems, 'See --list-segmenters.']))
    described = {name: method.describe() for name, method in methods.items()}
    for name in settings.exclude_from_scoring or ():
        if not unscored_methods(described, [name]):
            raise UsageError(f'no chosen method is called, or was trained on, {name!r}')


def _fallback_network(settings: Settings) -> Segmenter | None:
    if set(NETWORKS).intersection(settings.segmenters):
        return None
    return next(
        each for each in map(get_segmenter, NETWORKS) if settings.contrast in each.contrasts
    )
