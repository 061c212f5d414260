"""The group level, and what it tells the user."""

from __future__ import annotations

import gc
import logging

from hipseg_bids.group.study import analyse_study
from hipseg_bids.reports.review import REVIEW_PAGE
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)
COLLECT_EVERY = 50_000  # new objects; nearly all that this level makes are kept to the end


def run(settings: Settings) -> int:
    """Write the group tables and page, and give the exit code."""
    gc.set_threshold(COLLECT_EVERY)
    summary = analyse_study(settings)
    gc.freeze()  # or Python would search all of matplotlib for garbage as it exits
    for warning in summary.warnings:
        LOGGER.warning(warning)
    print(f'Scans gathered: {summary.scans}. Sides excluded: {summary.sides_excluded}.')
    print(f'Tables: {settings.output_dir / "group"}')
    if summary.page:
        print(f'Report: {summary.page}')
        print(f'Review: {summary.page.with_name(REVIEW_PAGE)}')
    return 0
