"""The nodes that run outside tools for one participant."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from niworkflows.engine.workflows import LiterateWorkflow

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.reading import checksum
from hipseg_bids.inputs.sources import Source
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.workflows.interfaces.base import Node
from hipseg_bids.workflows.interfaces.tool_runs import RunTool
from hipseg_bids.workflows.plan import Plan

Runs = dict[tuple[str, Source], Node]


def plain_name(source: Source) -> str:
    return re.sub(r'[^A-Za-z0-9_-]', '-', source.name)


def add_tool_runs(workflow: LiterateWorkflow, sources: Sequence[Source], plan: Plan) -> Runs:
    """Add a node for each tool and scan, or one for all scans if the tool spans sessions."""
    runs: Runs = {}
    for tool in (plan.prerequisites | plan.methods).values():
        if isinstance(tool, Tool):
            for scans in [sources] if tool.spans_sessions else [[each] for each in sources]:
                node = _add_run(workflow, tool, scans, runs, plan)
                runs |= {(tool.name, source): node for source in scans}
    return runs


def _add_run(
    workflow: LiterateWorkflow, tool: Tool, scans: Sequence[Source], runs: Runs, plan: Plan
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
    step = RunTool(
        {plain_name(source): field for source, field in awaited.items()},
        tool=tool,
        fingerprint=' '.join([tool.fingerprint, *(each.fingerprint for each in given.values())]),
        scans={plain_name(source): source.path for source in scans},
        checksums=[_checksum(source.path) for source in scans],
        given={name: _subject_folder(each.anchor) for name, each in given.items()},
        log=plan.settings.output_dir / first.participant_id / 'logs' / f'{label}_{tool.name}.log',
    )
    threads = min(tool.threads_taken(plan.threads), plan.settings.nprocs)
    name = re.sub(r'[^\w-]', '-', f'run_{tool.name}_{label}')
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
