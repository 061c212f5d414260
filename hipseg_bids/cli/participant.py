"""The participant level: check all that can be checked, then run."""

from __future__ import annotations

import logging
import secrets
import time
from dataclasses import asdict

from hipseg_bids.cli.progress import Progress
from hipseg_bids.files import write_json
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.inputs.discovery import find_scans, select_sources
from hipseg_bids.outputs.description import check_output_dir, write_description
from hipseg_bids.settings import Settings
from hipseg_bids.versions import environment
from hipseg_bids.workflows.execution import read_plugin_file, run_scans
from hipseg_bids.workflows.plan import Plan, make_plan

LOGGER = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    _check(settings)
    scans = find_scans(settings)
    sources = select_sources(scans, settings)
    plan = make_plan(settings, sources, scans)
    write_description(settings.output_dir, settings.bids_dir)
    name = f'{time.strftime("%Y%m%d-%H%M%S")}-{secrets.token_hex(3)}_settings.json'
    log = {'Settings': asdict(settings), 'Versions': environment()}
    write_json(settings.output_dir / 'logs' / name, log)

    _announce(plan, len(sources))
    for library in 'nipype.workflow', 'nipype.interface', 'nipype.utils':
        logging.getLogger(library).setLevel(logging.CRITICAL)  # breakages go to crash files
    progress = Progress(len(sources), settings)
    unbroken = run_scans(sources, plan, progress.scan_done)
    print(progress.summary())
    return 0 if unbroken and not progress.failed else 1


def _check(settings: Settings) -> None:
    template_path(settings.template)
    check_output_dir(settings.output_dir, settings.bids_dir)
    if settings.plugin_file:
        read_plugin_file(settings.plugin_file)


def _announce(plan: Plan, scans: int) -> None:
    settings = plan.settings
    LOGGER.info(
        'Segmenting %d %s with %s (processors: %d, memory: %.1f GiB).',
        *(scans, settings.contrast, ', '.join(plan.methods), settings.nprocs, settings.mem_gb),
    )
    if settings.reference:
        LOGGER.info('Manual labels were found for %d of them.', len(plan.references))
    if settings.retest:
        LOGGER.info('Scans that are repeats by %s: %d.', settings.retest, len(plan.firsts))
    for name, method in (plan.prerequisites | plan.methods).items():
        if method.mem_gb > settings.mem_gb:
            LOGGER.warning('%s needs about %g GiB, and may be killed.', name, method.mem_gb)
