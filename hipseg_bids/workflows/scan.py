"""The graph for one scan."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nipype.pipeline import engine as pe
from niworkflows.engine.workflows import LiterateWorkflow

from hipseg_bids.files import sidecar_of
from hipseg_bids.inputs.companions import t2ws_beside
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.lineage import unscored_methods
from hipseg_bids.measures.rescans import Repeat
from hipseg_bids.outputs.masks import earlier_results
from hipseg_bids.outputs.records import Record, previous_record
from hipseg_bids.segmenters.base import DESCRIPTION_KEYS, Segmenter
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.versions import stamp
from hipseg_bids.workflows.boilerplate import Extras, describe
from hipseg_bids.workflows.interfaces.base import Node
from hipseg_bids.workflows.interfaces.publishing import Assess, Publish
from hipseg_bids.workflows.interfaces.segmenting import LoadLesion, LoadReference, Locate, Segment
from hipseg_bids.workflows.interfaces.whole_head import RegisterRepeat, SegmentTissues
from hipseg_bids.workflows.plan import Plan
from hipseg_bids.workflows.publishing import Publication
from hipseg_bids.workflows.tools import plain_name

READING_MEM_GB, TISSUE_MEM_GB = 0.5, 1.0


def init_scan_wf(*, source: Source, plan: Plan) -> LiterateWorkflow:
    """Get every method's result on one scan, then fuse, judge and write them.

    Inputs
    ------
    segment_<tool>.run_file
        The run of each outside tool.
    """
    workflow, settings = LiterateWorkflow(name=workflow_name(source.stem)), plan.settings
    methods = {
        name: _segment_node(method, source, plan.threads)
        for name, method in (plan.methods | plan.witness).items()
    }
    if reference := plan.references.get(source):
        step = LoadReference(reference=reference, stamp=stamp(*reference.files.values()))
        methods[MANUAL] = Node(step, name='load_reference', mem_gb=READING_MEM_GB)
    redone = {*plan.methods, *({MANUAL} & set(methods))}
    record = previous_record(settings.output_dir, source)
    earlier = earlier_results(settings.output_dir, record, redone)
    publication = _publication(workflow, source, earlier, _extras(record, plan), plan)

    step = Locate(path=source.path, stamp=stamp(source.path))
    locate = Node(step, name='locate', mem_gb=READING_MEM_GB, n_procs=plan.threads)
    assess = Node(_assess_step(list(methods), earlier, publication, plan), name='assess')
    ds_results = pe.Node(Publish(publication=publication), name='ds_results', mem_gb=0.3)

    workflow.connect([
        *((locate, node,       [('out_file', 'scan_file')]) for node in methods.values()),
        *((node,   assess,     [('out_file', f'result_{key}')]) for key, node in methods.items()),
        (locate,   assess,     [('out_file', 'scan_file')]),
        (locate,   ds_results, [('out_file', 'scan_file')]),
        (assess,   ds_results, [('out_file', 'assessment_file')]),
    ])  # fmt: skip
    for field, node in _optional_nodes(source, plan):
        workflow.connect([
            (locate, node,   [('out_file', 'scan_file')]),
            (node,   assess, [('out_file', field)]),
        ])  # fmt: skip
    return workflow


def _optional_nodes(source: Source, plan: Plan) -> Iterator[tuple[str, Node]]:
    if lesion := plan.lesions.get(source):
        yield 'lesion_file', Node(LoadLesion(path=lesion, stamp=stamp(lesion)), name='load_lesion')
    if plan.tissue:
        logs = plan.settings.output_dir / source.participant_id / 'logs'
        log_stem = logs / f'{plain_name(source)}_{plan.tissue.engine}'
        request = replace(plan.tissue, t2ws=t2ws_beside(source), log_stem=log_stem)
        atlases = [path for path in (request.arteries, request.nuclei) if path]
        files = [*request.t2ws, *atlases, *map(sidecar_of, atlases)]
        step = SegmentTissues(request=request, stamp=stamp(*files))
        mem_gb = TISSUE_MEM_GB + (request.spm.mem_gb if request.spm else 0)
        yield 'tissue_file', Node(step, name='segment_tissues', mem_gb=mem_gb)
    if first := plan.firsts.get(source):
        repeat = Repeat(
            str(plan.settings.retest), first.name, None if first == source else first.path
        )
        step = RegisterRepeat(repeat=repeat, stamp=stamp(first.path))
        yield 'registration_file', Node(step, name='register_repeat', mem_gb=READING_MEM_GB)


def workflow_name(label: str) -> str:
    """Make a name that nipype accepts and that no other label shares."""
    plain = re.sub(r'[^A-Za-z0-9_-]', '_', label)
    mark = '' if plain == label else '_' + hashlib.sha256(ascii(label).encode()).hexdigest()[:8]
    return f'{plain}{mark}_wf'


def _segment_node(method: Segmenter, source: Source, threads: int) -> Node:
    if isinstance(method, Imported):
        method = method.for_source(source)
    step = Segment(segmenter=method, fingerprint=method.fingerprint, subject=plain_name(source))
    if isinstance(method, Imported | Tool):  # it only reads
        return Node(step, name=f'segment_{method.name}', mem_gb=READING_MEM_GB)
    return Node(step, name=f'segment_{method.name}', mem_gb=method.mem_gb, n_procs=threads)


def _assess_step(
    nodes: list[str], earlier: Record, publication: Publication, plan: Plan
) -> Assess:
    return Assess(
        nodes,
        segmenters=list(plan.methods),
        raters=list(plan.settings.consensus_methods),
        threshold=plan.settings.consensus_threshold,
        unscored=publication.settings['unscored'],
        output_dir=plan.settings.output_dir,
        earlier=earlier,
    )


def _extras(record: Record | None, plan: Plan) -> Extras:
    """Say what the methods text must cover, which includes what earlier runs left."""
    tissue, retest = (record['Tissue'], record['Settings']['retest']) if record else (None, None)
    engine = plan.tissue.engine if plan.tissue else tissue['Engine'] if tissue else None
    return Extras(engine, plan.settings.retest or retest)


def _publication(
    workflow: LiterateWorkflow, source: Source, earlier: Record, extras: Extras, plan: Plan
) -> Publication:
    settings = plan.settings
    descriptions: dict[str, Any] = {name: each.describe() for name, each in plan.methods.items()}
    for name, entry in earlier['Methods'].items():
        if name != MANUAL:
            descriptions[name] = {key: entry[key] for key in DESCRIPTION_KEYS}
    unscored = unscored_methods(descriptions, settings.exclude_from_scoring)
    reference = plan.references.get(source)
    origin = reference.origin if reference else earlier['Methods'].get(MANUAL, {}).get('Origin')
    citations = describe(workflow, descriptions, unscored, bool(origin), extras, settings)
    descriptions |= {MANUAL: {'Origin': origin}} if origin else {}
    return Publication(
        output_dir=settings.output_dir,
        source=source,
        settings={
            'consensus_threshold': settings.consensus_threshold,
            'template': settings.template,
            'unscored': unscored,
            'retest': extras.retest,
        },
        descriptions=descriptions,
        methods_text=workflow.visit_desc(),
        citations=citations,
        figures=settings.reports,
    )
