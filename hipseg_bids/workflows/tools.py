"""The nodes that run outside tools for one participant."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.reading import checksum
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.names import log_name, plain_name
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.workflows.interfaces.base import Node
from hipseg_bids.workflows.interfaces.tool_runs import RunTool
from hipseg_bids.workflows.literate import LiterateWorkflow
from hipseg_bids.workflows.plan import Plan

Runs = dict[tuple[str, Source], Node]


def add_tool_runs(
    workflow: LiterateWorkflow, sources: Sequence[Source], plan: Plan, scratch: Path
) -> Runs:
    """Add a node for each tool and scan, or one for all scans if the tool spans sessions.

    Output that the cache may not keep waits in ``scratch`` for the tools that start from it.
    """
    runs: Runs = {}
    for tool in (plan.prerequisites | plan.methods).values():
        if isinstance(tool, Tool):
            for scans in [sources] if tool.spans_sessions else [[each] for each in sources]:
                node = _add_run(workflow, tool, scans, runs, plan, scratch)
                runs |= {(tool.name, source): node for source in scans}
    return runs


def _add_run(
    workflow: LiterateWorkflow,
    tool: Tool,
    scans: Sequence[Source],
    runs: Runs,
    plan: Plan,
    scratch: Path,
) -> Node:
    required = plan.prerequisites.get(tool.requires or '')
    awaited = {
        source: f'run{index}_file'
        for index, source in enumerate(scans)
        if isinstance(required, Tool)
    }
    given = {
        plain_name(source): required.for_source(source)
        for source in scans
        if isinstance(required, Imported)
    }
    first = scans[0]
    label = f'{plain_name(first)}_{first.contrast}'
    name = re.sub(r'[^\w-]', '-', f'run_{tool.name}_{label}')
    settings = plan.settings
    step = RunTool(
        {plain_name(source): field for source, field in awaited.items()},
        tool=tool,
        fingerprint=' '.join([tool.fingerprint, *(each.fingerprint for each in given.values())]),
        scans={plain_name(source): source.path for source in scans},
        checksums=[_checksum(source.path) for source in scans],
        given={name: _subject_folder(each.anchor) for name, each in given.items()},
        required=required if awaited else None,
        logs={
            each: settings.output_dir / f'{log_name(first, first.contrast)}_{each}.log'
            for each in filter(None, (tool.name, tool.requires))
        },
        keeps_output=not settings.work_dir.is_relative_to(settings.output_dir),
        scratch=scratch / name if tool.name in plan.prerequisites else None,
    )
    threads = min(tool.threads_taken(plan.threads), plan.settings.nprocs)
    node = Node(step, name=name, mem_gb=tool.mem_gb, n_procs=threads)
    workflow.add_nodes([node])
    for source, field in awaited.items():
        workflow.connect(runs[str(tool.requires), source], 'out_file', node, field)
    return node


def _subject_folder(anchor: Path | str) -> Path | str:
    return anchor.parents[1] if isinstance(anchor, Path) else anchor


def _checksum(path: Path) -> str:
    with suppress(DataError):
        return checksum(path)
    return 'unreadable'
