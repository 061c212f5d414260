"""The group level, which reads the output folder and nothing else."""

from __future__ import annotations

import logging

from hipseg_bids.dataset.description import check_output_dir
from hipseg_bids.dataset.records import read_records
from hipseg_bids.derivatives.error_maps import summarise_error_maps, write_mean_error_maps
from hipseg_bids.derivatives.group import mixed_settings, write_group_tables
from hipseg_bids.errors import MissingInputError
from hipseg_bids.reports.group import write_group_page
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    output_dir = settings.output_dir
    check_output_dir(output_dir)
    records = list(read_records(output_dir))
    if not records:
        raise MissingInputError(f'{output_dir} holds no results; run the participant level first')
    errors = summarise_error_maps(output_dir, records)
    write_mean_error_maps(output_dir, errors)
    tables = write_group_tables(output_dir, records, errors)
    for warning in (warnings := mixed_settings(records)):
        LOGGER.warning(warning)
    print(f'Gathered {len(records)} {"scan" if len(records) == 1 else "scans"}.')
    print(f'Tables: {output_dir / "group"}')
    if settings.reports:
        print(f'Report: {write_group_page(output_dir, records, tables, errors, warnings)}')
    else:
        (output_dir / 'group.html').unlink(missing_ok=True)  # it would contradict the tables
    return 0
