"""The graph for a set of participants."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence

from nipype.pipeline import engine as pe
from niworkflows.engine.workflows import LiterateWorkflow

from hipseg_bids.dataset.reference_files import Reference
from hipseg_bids.dataset.sources import Source
from hipseg_bids.interfaces.results import SubjectPage
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.scan import init_scan_wf, workflow_name


def init_hipseg_wf(
    *,
    subjects: Sequence[Sequence[Source]],
    references: Mapping[Source, Reference],
    settings: Settings,
    threads: int,
) -> LiterateWorkflow:
    """Process the scans of each of ``subjects``."""
    # Data sets that share a work folder must not share a cache.
    dataset = hashlib.sha256(bytes(settings.bids_dir)).hexdigest()[:8]
    workflow = LiterateWorkflow(name=f'hipseg_{dataset}_wf', base_dir=str(settings.work_dir))
    workflow.config['execution'] |= {
        'crashdump_dir': str(settings.output_dir / 'logs'),
        'crashfile_format': 'txt',
        'create_report': False,
        'remove_unnecessary_outputs': False,
        'poll_sleep_duration': 0.2,
    }
    workflow.add_nodes(
        [
            init_subject_wf(
                sources=each, references=references, settings=settings, threads=threads
            )
            for each in subjects
        ]
    )
    return workflow


def init_subject_wf(
    *,
    sources: Sequence[Source],
    references: Mapping[Source, Reference],
    settings: Settings,
    threads: int,
) -> LiterateWorkflow:
    """Process each of one participant's scans on its own, then write their page."""
    participant_id = sources[0].participant_id
    workflow = LiterateWorkflow(name=workflow_name(participant_id))
    scan_wfs = {
        f'scan{index}': init_scan_wf(
            source=source, reference=references.get(source), settings=settings, threads=threads
        )
        for index, source in enumerate(sources)
    }
    workflow.add_nodes(list(scan_wfs.values()))
    if settings.reports:
        step = SubjectPage(
            list(scan_wfs), output_dir=settings.output_dir, participant_id=participant_id
        )
        ds_report_page = pe.Node(step, name='ds_report_page')
        workflow.connect([
            (scan_wf, ds_report_page, [('ds_results.written', field)])
            for field, scan_wf in scan_wfs.items()
        ])  # fmt: skip
    return workflow
