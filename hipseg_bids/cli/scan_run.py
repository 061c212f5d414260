"""Running both levels on one scan, and writing its page."""

from __future__ import annotations

import argparse
from dataclasses import replace

from hipseg_bids.cli.allocation import allotted_cpus, allotted_memory_gb
from hipseg_bids.cli.participant import process
from hipseg_bids.cli.starting import frozen_imports
from hipseg_bids.errors import UsageError
from hipseg_bids.extras.centiles import person_centiles
from hipseg_bids.inputs.sources import Source
from hipseg_bids.one_scan.intake import Intake, take_in
from hipseg_bids.one_scan.page import PAGE, write_page
from hipseg_bids.one_scan.staging import check_folder, stage
from hipseg_bids.one_scan.summary import Summary
from hipseg_bids.outputs.locks import claimed
from hipseg_bids.outputs.names import record_name
from hipseg_bids.outputs.record_files import read_record
from hipseg_bids.segmenters.launch.jobs import private_folder
from hipseg_bids.settings import DEFAULTS_BY_CONTRAST, Settings


def run(arguments: argparse.Namespace) -> int:
    """Do what ``hipseg-scan`` was asked, and give the exit code."""
    output_dir = arguments.out.resolve()
    if output_dir.is_relative_to(arguments.input.resolve()):
        raise UsageError(f'{output_dir} is inside the input, which is never written to')
    if output_dir.is_file():
        raise UsageError(f'{output_dir} is a file; give --out a folder')
    # All that holds a face or a header stays in this folder, which is removed however we end.
    with private_folder() as scratch:
        intake = take_in(arguments.input, scratch, arguments.series)
        intake = replace(intake, age=arguments.age or intake.age, sex=arguments.sex or intake.sex)
        source = stage(intake, scratch / 'bids')
        settings = Settings(
            bids_dir=source.root,
            output_dir=output_dir,
            work_dir=scratch / 'work',
            contrast=source.contrast,
            segmenters=DEFAULTS_BY_CONTRAST[source.contrast],
            nprocs=arguments.nprocs or allotted_cpus(),
            mem_gb=allotted_memory_gb(),
        )
        check_folder(settings, source, intake.scan.sha256)
        with claimed(output_dir, ['this output folder']):
            check_folder(settings, source, intake.scan.sha256)  # another run may have got in first
            # People name the folder after the patient, so the logs get to know only this link.
            (link := scratch / 'out').symlink_to(output_dir)
            code, summary = _run_both_levels(replace(settings, output_dir=link), source, intake)
            write_page(output_dir, summary)
    print(summary.as_text())
    print(f'Report: {output_dir / PAGE}')
    return code


def _run_both_levels(settings: Settings, source: Source, intake: Intake) -> tuple[int, Summary]:
    code, _ = process(settings)
    with frozen_imports():  # only now, so that the graph's workers are forked from a small process
        from hipseg_bids.group.study import analyse_study
    analyse_study(replace(settings, reports=False))
    record = read_record(settings.output_dir, settings.output_dir / record_name(source))
    (centiles,) = person_centiles(settings, [record])
    return code, Summary(record, centiles, intake.age, intake.sex, intake.origin)
