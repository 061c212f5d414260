"""Everything that a participant run will do, settled and checked before any work starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import MissingInputError, UsageError
from hipseg_bids.extras.tissue.request import TissueRequest
from hipseg_bids.inputs.companions import first_of_repeats
from hipseg_bids.inputs.lesion_files import find_lesions
from hipseg_bids.inputs.reference_files import Reference, find_references
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.evidence import NETWORKS
from hipseg_bids.measures.lineage import unscored_methods
from hipseg_bids.segmenters import Configs, check_configs, check_name, get_segmenter
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.launch.config import ToolConfig, read_config
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.settings import Settings

MAX_THREADS = 8


@dataclass(frozen=True)
class Plan:
    settings: Settings
    methods: dict[str, Segmenter]  # those whose masks are published
    witness: dict[str, Segmenter]  # a network for the flags, if the methods have none
    prerequisites: dict[str, Segmenter]  # tools that others start from
    references: dict[Source, Reference]
    lesions: dict[Source, Path]
    tissue: TissueRequest | None
    firsts: dict[Source, Source]  # the first of each repeated scan's series
    threads: int


def make_plan(settings: Settings, sources: Sequence[Source], scans: Sequence[Source]) -> Plan:
    """Plan for ``sources``; ``scans`` also holds those of the sessions left to other jobs."""
    configs = read_config(settings.segmenter_config)
    check_configs(configs)
    methods = {name: get_segmenter(name, configs) for name in settings.segmenters}
    for name, folder in settings.derivatives:
        methods[check_name(name)] = Imported(name, folder, sources)
    required = (each.requires for each in methods.values() if isinstance(each, Tool))
    prerequisites = {
        name: methods.get(name) or get_segmenter(name, configs) for name in required if name
    }
    _check_methods(methods | prerequisites, settings)
    references = {}
    if settings.reference:
        references = find_references(settings.reference, sources, settings.reference_labels)
    lesions = find_lesions(settings.lesion_masks, sources) if settings.lesion_masks else {}
    shared = min(max(settings.nprocs // len(sources), 1), MAX_THREADS)
    threads = min(settings.omp_nthreads or shared, settings.nprocs)
    tissue = _tissue_request(settings, configs) if settings.tissue else None
    firsts = first_of_repeats(scans, settings.retest) if settings.retest else {}
    witness = _witness(settings)
    return Plan(
        settings, methods, witness, prerequisites, references, lesions, tissue, firsts, threads
    )


def _tissue_request(settings: Settings, configs: Configs) -> TissueRequest:
    from hipseg_bids.extras.tissue import atlases, spm12  # only --tissue pays for these

    arteries, nuclei = settings.artery_atlas, settings.nuclei_atlas
    if arteries:
        atlases.read_arteries(arteries)
    if nuclei:
        atlases.read_nuclei(nuclei)
    spm = None
    if settings.tissue_engine == spm12.NAME:
        spm = spm12.Spm12(configs.get(spm12.NAME, ToolConfig()))
    return TissueRequest((), settings.tissue_models == 'all', arteries, nuclei, spm)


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
    for name in settings.exclude_from_scoring:
        if not unscored_methods(described, [name]):
            raise UsageError(f'no chosen method is called, or was trained on, {name!r}')


def _witness(settings: Settings) -> dict[str, Segmenter]:
    if set(NETWORKS).intersection(settings.segmenters):
        return {}
    network = next(
        each for each in map(get_segmenter, NETWORKS) if settings.contrast in each.contrasts
    )
    return {network.name: network}
