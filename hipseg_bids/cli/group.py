"""The group level, and what it tells the user."""

from __future__ import annotations

import logging

from hipseg_bids.group.study import analyse_study
from hipseg_bids.reports.review import REVIEW_PAGE
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    """Write the group tables and page, and give the exit code."""
    summary = analyse_study(settings)
    for warning in summary.warnings:
        LOGGER.warning(warning)
    print(f'Scans gathered: {summary.scans}. Sides excluded: {summary.sides_excluded}.')
    print(f'Tables: {settings.output_dir / "group"}')
    if summary.page:
        print(f'Report: {summary.page}')
        print(f'Review: {summary.page.with_name(REVIEW_PAGE)}')
    return 0
