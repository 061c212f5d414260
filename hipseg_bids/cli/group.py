"""The group level, which reads the output folder and nothing else."""

from __future__ import annotations

import logging

from hipseg_bids.errors import MissingInputError
from hipseg_bids.group.analyses.error_maps import summarise_error_maps, write_mean_error_maps
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.gathering import gather
from hipseg_bids.group.sections import run_analyses
from hipseg_bids.group.tables import ANALYSIS_TABLES, remove_tables, write_table
from hipseg_bids.inputs.exclusions import read_exclusions
from hipseg_bids.outputs.description import check_output_dir
from hipseg_bids.outputs.records import read_record, record_paths, scan_of
from hipseg_bids.reports.group import remove_group_page, write_group_page
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    output_dir = settings.output_dir
    check_output_dir(output_dir)
    paths = record_paths(output_dir)
    scans = set(map(scan_of, paths))
    exclusions = read_exclusions(settings.exclude, scans)
    if not any(map(exclusions.sides_kept, scans)):
        cause = 'that are not excluded' if scans else 'yet; run the participant level first'
        raise MissingInputError(f'{output_dir} holds no results {cause}')
    gathered = gather(output_dir, map(read_record, paths), exclusions)
    # Whatever happens next, nothing of an earlier run may stand beside the new tables.
    remove_group_page(output_dir)
    remove_tables(output_dir, ANALYSIS_TABLES)
    write_table(output_dir, 'exclusions', exclusions.rows())
    errors = summarise_error_maps(output_dir, gathered.scans)
    write_mean_error_maps(output_dir, errors)
    cohort = Cohort(gathered, settings)
    sections = run_analyses(cohort, errors)

    warnings = gathered.mixed_settings()
    asked = {
        'Differences between groups': cohort.group_column,
        'Scans to trace by hand': settings.trace_sample,
    }
    warnings += [
        f'{each.title} was not run: {each.needs}.'
        for each in sections
        if each.needs and asked.get(each.title)
    ]
    for warning in warnings:
        LOGGER.warning(warning)
    print(f'Scans gathered: {len(gathered.scans)}. Sides excluded: {len(exclusions.reasons)}.')
    print(f'Tables: {output_dir / "group"}')
    if settings.reports:
        page = write_group_page(
            output_dir,
            sections,
            gathered.tables['quality'],
            records=list(gathered.texts.values()),
            scans=len(gathered.scans),
            people=len(cohort.first_scans),
            contrast=cohort.contrast,
            failures=gathered.failures,
            exclusions=exclusions.rows(),
            warnings=warnings,
        )
        print(f'Report: {page}')
    return 0
