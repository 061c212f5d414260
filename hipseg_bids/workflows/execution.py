"""Running the participant level's graphs, so that every scan ends with a record."""

from __future__ import annotations

import getpass
import logging
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

import yaml
from nipype.pipeline import plugins

from hipseg_bids.errors import UsageError
from hipseg_bids.files import write_text
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.locks import claimed
from hipseg_bids.privacy import without_paths
from hipseg_bids.segmenters.launch.jobs import private_folder
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.base import crash_dir, init_hipseg_wf
from hipseg_bids.workflows.plan import Plan
from hipseg_bids.workflows.plugin import PoolPlugin
from hipseg_bids.workflows.publishing import publish_failure, publish_subject
from hipseg_bids.workflows.recording import ScanJob
from hipseg_bids.workflows.up_to_date import cache_dir

LOGGER = logging.getLogger(__name__)
SUBJECTS_PER_PROCESSOR = 25  # in one graph, since nipype's costs grow faster than a graph does


class Follower(Protocol):
    """Whoever is told of a run's progress."""

    def scan_done(self, source: Source) -> None:
        """Hear that a scan's record has been written."""

    def person_done(self, participant_id: str) -> None:
        """Hear that all of a person's files have been written, with no breakage."""


def run_subjects(subjects: Sequence[list[Source]], plan: Plan, follower: Follower) -> bool:
    """Process each person's scans, and tell whether every node ran without breaking."""
    settings, unbroken = plan.settings, True
    size = SUBJECTS_PER_PROCESSOR * settings.nprocs
    for start in range(0, len(subjects), size):
        batch = subjects[start : start + size]
        names = [scan.stem for scans in batch for scan in scans]
        with claimed(settings.output_dir / 'logs', names), claimed(cache_dir(settings), names):
            unbroken &= _run_batch(batch, plan, follower)
    return unbroken


def _run_batch(subjects: Sequence[list[Source]], plan: Plan, follower: Follower) -> bool:
    with private_folder() if plan.prerequisites else nullcontext(Path()) as scratch:
        workflow = init_hipseg_wf(subjects=subjects, plan=plan, scratch=scratch)
        if not (unbroken := _run(workflow, plan, follower)):
            _share_crash_files(plan.settings)
    return unbroken


def _share_crash_files(settings: Settings) -> None:
    for path in crash_dir(settings).glob('crash-*.txt'):
        with suppress(OSError):  # the disk may be full
            text = without_paths(path.read_text(errors='replace'))
            name = f'crash-{time.strftime("%Y%m%d-%H%M%S")}-{secrets.token_hex(3)}.txt'
            write_text(settings.output_dir / 'logs' / name, text)
            path.unlink()


def _run(workflow: Any, plan: Plan, follower: Follower) -> bool:
    sinks = [node for node in workflow._get_all_nodes() if node.name.startswith('ds_')]
    unfinished = {
        node.inputs.job.source: node.inputs.job for node in sinks if node.name == 'ds_results'
    }
    remaining, causes = Counter(map(_person_of, sinks)), dict[str, str]()

    def follow(node: Any, status: str) -> None:
        if status == 'exception':
            cause = causes[node.fullname] = getattr(node, 'error', 'see the logs folder')
            LOGGER.error('%s broke: %s', node.fullname, cause)
        elif status == 'end' and node.name.startswith('ds_'):
            if node.name == 'ds_results':
                follower.scan_done(unfinished.pop(node.inputs.job.source).source)
            remaining[person := _person_of(node)] -= 1
            if not remaining[person]:
                follower.person_done(person)

    try:
        workflow.run(_plugin(plan.settings, follow))
    except RuntimeError:
        if not causes:  # nipype's own plugins raise at the end for nodes already reported
            raise
    for source, job in unfinished.items():
        own = (cause for name, cause in causes.items() if source.stem in name)
        _record_breakage(job, f'processing stopped: {next(own, "see the logs")}', plan)
        follower.scan_done(source)
    return not causes


def _person_of(sink: Any) -> str:
    return (sink.inputs.job.source if sink.name == 'ds_results' else sink.inputs).participant_id


def _record_breakage(job: ScanJob, cause: str, plan: Plan) -> None:
    settings, cause = plan.settings, without_paths(cause)
    publish_failure(job, [method.result(cause) for method in plan.methods.values()], cause)
    publish_subject(settings, job.source.participant_id)


def _plugin(settings: Settings, callback: Callable[[Any, str], None]) -> Any:
    plugin, arguments = PoolPlugin, {'n_procs': settings.nprocs, 'memory_gb': settings.mem_gb}
    if settings.plugin_file:
        plugin, given = read_plugin_file(settings.plugin_file)
        os.environ.setdefault('LOGNAME', getpass.getuser())  # nipype names its jobs by it
        arguments |= {'raise_insufficient': False} | given
    return plugin(plugin_args=arguments | {'status_callback': callback})


def read_plugin_file(path: Path) -> tuple[Any, dict[str, Any]]:
    """Read fMRIPrep's form of file: YAML with ``plugin`` and, if any, ``plugin_args``."""
    try:
        content = yaml.safe_load(path.read_bytes())
        name, arguments = str(content['plugin']), dict(content.get('plugin_args') or {})
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f'{path} must be YAML with a line such as "plugin: SLURM"') from error
    # The Graph plugins return once jobs are submitted, so no outcome could be reported.
    if name.endswith('Graph') or not hasattr(plugins, f'{name}Plugin'):
        raise UsageError(f'{name!r} is not a nipype plugin that waits for its jobs, as SLURM does')
    return getattr(plugins, f'{name}Plugin'), arguments
