"""The graph for one scan."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from nipype.pipeline import engine as pe

from hipseg_bids.extras import get_extra
from hipseg_bids.extras.base import Request
from hipseg_bids.inputs.provenance import InputFolders, stamp_digest
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import MANUAL
from hipseg_bids.outputs.names import plain_name
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.versions import stamp
from hipseg_bids.workflows.boilerplate import opening
from hipseg_bids.workflows.interfaces.base import Node
from hipseg_bids.workflows.interfaces.extras import ComputeExtra
from hipseg_bids.workflows.interfaces.segmenting import LoadReference, Locate, Segment
from hipseg_bids.workflows.interfaces.sinks import Publish
from hipseg_bids.workflows.literate import LiterateWorkflow
from hipseg_bids.workflows.plan import Plan
from hipseg_bids.workflows.recording import ScanJob

READING_MEM_GB = 0.5


def init_scan_wf(*, source: Source, plan: Plan) -> LiterateWorkflow:
    """Get every method's and extra's result on one scan, then fuse, judge and write them.

    Inputs
    ------
    segment_<tool>.run_file
        The run of each outside tool.
    """
    workflow = LiterateWorkflow(name=workflow_name(source.stem))
    workflow.__desc__ = opening(source.contrast)
    methods = {
        name: _segment_node(each, source, plan.threads) for name, each in plan.methods.items()
    }
    if reference := plan.references.get(source):
        step = LoadReference(reference=reference, stamp=stamp(*reference.files.values()))
        methods[MANUAL] = Node(step, name='load_reference', mem_gb=READING_MEM_GB)
    extras = {
        name: _extra_node(name, source, requests[source])
        for name, requests in plan.extras.items()
        if source in requests
    }
    steps = {f'result_{name}': node for name, node in methods.items()}
    steps |= {f'extra_{name}': node for name, node in extras.items()}
    if plan.fallback:
        steps['fallback_file'] = _segment_node(plan.fallback, source, plan.threads)

    job = _scan_job(source, plan, workflow.visit_desc())
    # An extra draws its figure in its cached step, whether or not this run writes pages.
    step = Locate(path=source.path, stamp=job.stamp, drawn=plan.settings.reports or bool(extras))
    locate = Node(step, name='locate', mem_gb=READING_MEM_GB, n_procs=plan.threads)
    step = Publish(list(methods), list(extras), job=job)
    ds_results = pe.Node(step, name='ds_results', mem_gb=0.3)

    workflow.connect([
        *((locate, node,       [('out_file', 'scan_file')]) for node in steps.values()),
        *((node,   ds_results, [('out_file', field)]) for field, node in steps.items()),
        (locate,   ds_results, [('out_file', 'scan_file')]),
    ])  # fmt: skip
    return workflow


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


def _extra_node(name: str, source: Source, request: Request) -> Node:
    state = stamp(*request.inputs, *request.also_reads)
    step = ComputeExtra(extra=name, source=source, request=request, stamp=state)
    return Node(step, name=f'extra_{name}', mem_gb=request.mem_gb)


def _scan_job(source: Source, plan: Plan, first_text: str) -> ScanJob:
    # None stands for a result that was asked for, but for which this scan has no input.
    paths: dict[str, tuple[Path, ...] | None] = {}
    reference = plan.references.get(source)
    if plan.settings.reference:
        paths[MANUAL] = tuple(reference.files.values()) if reference else None
    for name, method in plan.methods.items():
        if isinstance(method, Imported):
            anchor = method.for_source(source).anchor
            paths[name] = (anchor,) if isinstance(anchor, Path) else None
    for name, requests in plan.extras.items():
        paths[get_extra(name).title] = requests[source].inputs if source in requests else None
    folders = InputFolders(plan.settings)
    return ScanJob(
        settings=plan.settings,
        source=source,
        stamp=stamp_digest(source.path),
        scoring=plan.scoring,
        opening=first_text,
        descriptions={name: method.describe() for name, method in plan.methods.items()},
        origin=reference.origin if reference else None,
        inputs={title: folders.describe(files) for title, files in paths.items() if files},
        withdrawn=frozenset(title for title, files in paths.items() if files is None),
    )
