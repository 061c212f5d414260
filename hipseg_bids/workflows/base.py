"""The graph for a set of participants."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from nipype.pipeline import engine as pe

from hipseg_bids.extras import get_extra
from hipseg_bids.inputs.sources import Source
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.interfaces.sinks import PublishSubject
from hipseg_bids.workflows.literate import LiterateWorkflow
from hipseg_bids.workflows.plan import Plan
from hipseg_bids.workflows.scan import init_scan_wf, workflow_name
from hipseg_bids.workflows.tools import add_tool_runs
from hipseg_bids.workflows.up_to_date import cache_dir


def crash_dir(settings: Settings) -> Path:
    """Give the folder for nipype's crash files, which hold local paths."""
    return cache_dir(settings) / 'crashes'


def init_hipseg_wf(
    *, subjects: Sequence[Sequence[Source]], plan: Plan, scratch: Path
) -> LiterateWorkflow:
    """Process the scans of each of ``subjects``; ``scratch`` is removed after the run."""
    settings = plan.settings
    workflow = LiterateWorkflow(name=cache_dir(settings).name, base_dir=str(settings.work_dir))
    workflow.config['execution'] |= {
        'crashdump_dir': str(crash_dir(settings)),
        'crashfile_format': 'txt',
        'create_report': False,
        'remove_unnecessary_outputs': False,
        'poll_sleep_duration': 0.2,
    }
    workflow.add_nodes(
        [init_subject_wf(sources=sources, plan=plan, scratch=scratch) for sources in subjects]
    )
    return workflow


def init_subject_wf(*, sources: Sequence[Source], plan: Plan, scratch: Path) -> LiterateWorkflow:
    """Run any outside tools, process each of a participant's scans, then write their page."""
    participant_id, settings = sources[0].participant_id, plan.settings
    workflow = LiterateWorkflow(name=workflow_name(participant_id))
    scan_wfs = {source: init_scan_wf(source=source, plan=plan) for source in sources}
    workflow.add_nodes(list(scan_wfs.values()))
    for (tool, source), run in add_tool_runs(workflow, sources, plan, scratch).items():
        if tool in plan.methods:
            workflow.connect(run, 'out_file', scan_wfs[source], f'segment_{tool}.run_file')
    has_page = (settings.output_dir / f'{participant_id}.html').exists()
    if (
        settings.reports
        or has_page
        or any(source.session_id for source in sources)
        or any(get_extra(name).person_table for name in plan.extras)
    ):
        fields = {f'scan{index}': scan_wf for index, scan_wf in enumerate(scan_wfs.values())}
        step = PublishSubject(list(fields), settings=settings, participant_id=participant_id)
        # Named by a scan, so that jobs on the person's other sessions have a node of their own.
        ds_subject = pe.Node(step, name=f'ds_subject_{workflow_name(sources[0].stem)}')
        workflow.connect([
            (scan_wf, ds_subject, [('ds_results.done', field)])
            for field, scan_wf in fields.items()
        ])  # fmt: skip
    return workflow
