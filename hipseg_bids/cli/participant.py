"""The participant level: check all that can be checked, then run."""

from __future__ import annotations

import logging
import secrets
import time
from dataclasses import asdict
from itertools import groupby

import msgspec

from hipseg_bids.cli.progress import Progress
from hipseg_bids.cli.starting import frozen_imports
from hipseg_bids.files import write_json
from hipseg_bids.inputs.discovery import Selection, select_scans
from hipseg_bids.inputs.provenance import InputFolders
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.belonging import check_output_dir
from hipseg_bids.outputs.description import write_description
from hipseg_bids.outputs.names import record_name
from hipseg_bids.outputs.record import Scoring
from hipseg_bids.outputs.record_files import read_record
from hipseg_bids.privacy import shareable
from hipseg_bids.settings import Settings
from hipseg_bids.versions import environment
from hipseg_bids.workflows.plan import Plan, make_plan
from hipseg_bids.workflows.up_to_date import Marks

LOGGER = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    """Process the chosen scans, sum up, and give the exit code."""
    code, progress = process(settings)
    print(progress.summary())
    return code


def process(settings: Settings) -> tuple[int, Progress]:
    """Process the chosen scans, and give the exit code and the counts of what was done."""
    if settings.plugin_file:
        from hipseg_bids.workflows.execution import read_plugin_file

        read_plugin_file(settings.plugin_file)
    description = check_output_dir(settings)
    selection = select_scans(settings)
    plan = make_plan(selection, description.scoring if description else Scoring())
    write_description(settings.output_dir, settings.bids_dir, plan.scoring)
    InputFolders(settings).remember()
    name = f'{time.strftime("%Y%m%d-%H%M%S")}-{secrets.token_hex(3)}_settings.json'
    log = {'Settings': shareable(asdict(settings)), 'Versions': environment()}
    write_json(settings.output_dir / 'logs' / name, log)

    _announce(plan, selection)
    progress = Progress(len(selection.sources), plan)
    unbroken = _Run(plan, selection, progress).finish()
    return 0 if unbroken and not progress.failed else 1, progress


class _Run:
    """Passes over the people who need no work, and runs the graph for the rest."""

    def __init__(self, plan: Plan, selection: Selection, progress: Progress) -> None:
        by_person = groupby(selection.sources, lambda source: source.participant_id)
        self.subjects = {person: list(scans) for person, scans in by_person}
        self.plan, self.progress = plan, progress
        self.marks = Marks(plan, list(self.subjects.values()))

    def finish(self) -> bool:
        waiting = []
        for scans in self.subjects.values():
            records = self.marks.current_records(scans)
            for record in records or ():
                self.progress.report(record, skipped=True)
            waiting += [] if records else [scans]
        if not waiting:
            return True
        with frozen_imports():
            from hipseg_bids.workflows.execution import run_subjects
        for library in 'nipype.workflow', 'nipype.interface', 'nipype.utils':
            logging.getLogger(library).setLevel(logging.CRITICAL)  # breakages go to crash files
        return run_subjects(waiting, self.plan, self)

    def scan_done(self, source: Source) -> None:
        output_dir = self.plan.settings.output_dir
        self.progress.report(read_record(output_dir, output_dir / record_name(source)))

    def person_done(self, participant_id: str) -> None:
        self.marks.set(self.subjects[participant_id])


def _announce(plan: Plan, selection: Selection) -> None:
    settings, methods = plan.settings, ', '.join(plan.methods)
    for skipped in selection.skipped:
        LOGGER.warning('Skipping %s.', skipped)
    LOGGER.info(
        'Segmenting %d %s with %s (processors: %d, memory: %.1f GiB).',
        *(len(selection.sources), settings.contrast, methods, settings.nprocs, settings.mem_gb),
    )
    if settings.reference:
        LOGGER.info('Manual labels were found for %d of them.', len(plan.references))
    for name, value in msgspec.structs.asdict(plan.scoring).items():
        if value != getattr(Scoring(), name) and getattr(settings, name) is None:
            shown = ' '.join(value) if isinstance(value, tuple) else value
            LOGGER.info('From an earlier run: --%s %s', name.replace('_', '-'), shown)
    for name, method in (plan.prerequisites | plan.methods).items():
        if method.mem_gb > settings.mem_gb:
            LOGGER.warning('%s needs about %g GiB, and may be killed.', name, method.mem_gb)
