"""The graph for one scan."""

from __future__ import annotations

import hashlib
import re

from nipype.pipeline import engine as pe
from niworkflows.engine.workflows import LiterateWorkflow

from hipseg_bids.dataset.records import Record, previous_record
from hipseg_bids.dataset.reference_files import Reference
from hipseg_bids.dataset.sources import Source
from hipseg_bids.derivatives.masks import earlier_results
from hipseg_bids.derivatives.publishing import Publication
from hipseg_bids.interfaces.base import Node, stamp
from hipseg_bids.interfaces.results import Assess, Publish
from hipseg_bids.interfaces.segmenting import LoadReference, Locate, Segment
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.evidence import NETWORKS
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.boilerplate import describe

LOCATE_MEM_GB = 0.5


def init_scan_wf(
    *, source: Source, reference: Reference | None, settings: Settings, threads: int
) -> LiterateWorkflow:
    """Segment one scan with every method, then fuse, judge and write the results.

    Parameters
    ----------
    reference
        The scan's manual labels, if it has any.
    threads
        How many threads the locating step and each segmenter may use.
    """
    workflow = LiterateWorkflow(name=workflow_name(source.stem))
    methods = {name: _segment_node(name, threads) for name in _methods_to_run(settings)}
    if reference:
        step = LoadReference(reference=reference, stamp=stamp(*reference.files.values()))
        methods[MANUAL] = Node(step, name='load_reference', mem_gb=LOCATE_MEM_GB)
    redone = {*settings.segmenters, *({MANUAL} & set(methods))}
    record = previous_record(settings.output_dir, source)
    earlier = earlier_results(settings.output_dir, record, redone)

    step = Locate(path=source.path, stamp=stamp(source.path))
    locate = Node(step, name='locate', mem_gb=LOCATE_MEM_GB, n_procs=threads)
    assess = Node(_assess_step(list(methods), earlier, settings), name='assess')
    publication = _publication(workflow, source, earlier, MANUAL in methods, settings)
    ds_results = pe.Node(Publish(publication=publication), name='ds_results', mem_gb=0.3)

    workflow.connect([
        *((locate, node,       [('out_file', 'scan_file')]) for node in methods.values()),
        *((node,   assess,     [('out_file', f'{name}_file')]) for name, node in methods.items()),
        (locate,   assess,     [('out_file', 'scan_file')]),
        (locate,   ds_results, [('out_file', 'scan_file')]),
        (assess,   ds_results, [('out_file', 'assessment_file')]),
    ])  # fmt: skip
    return workflow


def workflow_name(label: str) -> str:
    """Make a name that nipype accepts and that no other label shares."""
    plain = re.sub(r'[^A-Za-z0-9_-]', '_', label)
    mark = '' if plain == label else '_' + hashlib.sha256(ascii(label).encode()).hexdigest()[:8]
    return f'{plain}{mark}_wf'


def _methods_to_run(settings: Settings) -> list[str]:
    """Add a network, whose mask is not published, if the flags would otherwise lack one."""
    if set(NETWORKS).intersection(settings.segmenters):
        return list(settings.segmenters)
    able = (name for name in NETWORKS if settings.contrast in get_segmenter(name).contrasts)
    return [*settings.segmenters, next(able)]


def _segment_node(name: str, threads: int) -> Node:
    segmenter = get_segmenter(name)
    step = Segment(method=name, version=segmenter.version)
    return Node(step, name=f'segment_{name}', mem_gb=segmenter.mem_gb, n_procs=threads)


def _assess_step(methods: list[str], earlier: Record, settings: Settings) -> Assess:
    return Assess(
        methods,
        segmenters=list(settings.segmenters),
        raters=list(settings.consensus_methods),
        threshold=settings.consensus_threshold,
        output_dir=settings.output_dir,
        earlier=earlier,
    )


def _publication(
    workflow: LiterateWorkflow, source: Source, earlier: Record, traced: bool, settings: Settings
) -> Publication:
    segmenters = {name: get_segmenter(name) for name in settings.segmenters}
    descriptions = {
        name: {'Description': each.description, 'Citations': list(each.citations)}
        for name, each in segmenters.items()
    } | {
        name: {key: entry[key] for key in ('Description', 'Citations')}
        for name, entry in earlier['Methods'].items()
        if name != MANUAL
    }
    citations = describe(workflow, descriptions, traced or MANUAL in earlier['Methods'], settings)
    return Publication(
        output_dir=settings.output_dir,
        source=source,
        settings={name: getattr(settings, name) for name in ('consensus_threshold', 'template')},
        descriptions=descriptions,
        methods_text=workflow.visit_desc(),
        citations=citations,
        figures=settings.reports,
    )
