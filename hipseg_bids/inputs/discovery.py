"""Choosing the scans that a job processes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.inputs.inventory import Missing, list_scans
from hipseg_bids.inputs.sources import Source
from hipseg_bids.settings import Settings


@dataclass(frozen=True)
class Selection:
    """The scans of one job. Each file is its own unit of work."""

    settings: Settings
    sources: list[Source]  # those to process
    all_sessions: list[
        Source
    ]  # those too, and their people's sessions that are left to other jobs
    skipped: list[Missing]

    @cached_property
    def whole_study(self) -> list[Source]:
        """List every scan of the contrast, so that files match alike in every job."""
        return list_scans(self.settings.bids_dir, self.settings.contrast).scans


def select_scans(settings: Settings) -> Selection:
    """Find the scans of the chosen people, sessions and contrast that pass the filter file.

    Raises
    ------
    MissingInputError
        If there are none, or a chosen person or session has none.
    DataError
        If two files would share their results.
    """
    found = list_scans(settings.bids_dir, settings.contrast, settings.participant_labels)
    scans = found.scans
    if settings.bids_filter_file:
        from hipseg_bids.inputs.filters import filtered  # pybids is slow to import

        scans = filtered(scans, settings.bids_filter_file, settings.contrast)
    sessions = {f'ses-{label}' for label in settings.session_labels}
    sources = [source for source in scans if source.session_id in sessions or not sessions]
    _check_selection(sources, found.skipped, settings)
    return Selection(settings, sources, scans, found.skipped)


def _check_selection(sources: list[Source], skipped: list[Missing], settings: Settings) -> None:
    found = {key for source in sources for key in (source.participant_id, source.session_id)}
    asked = [f'sub-{label}' for label in settings.participant_labels]
    asked += [f'ses-{label}' for label in settings.session_labels]
    what = f'no {settings.contrast} scan in {settings.bids_dir}'
    what += ' passes the filter file' if settings.bids_filter_file else ''
    causes = ''.join(f'\n  {each}' for each in skipped[:10] if each.scan)
    if missing := [key for key in asked if key not in found]:
        raise MissingInputError(f'{what} for {", ".join(map(repr, missing))}{causes}')
    if not sources:
        pattern = f'sub-*/[ses-*/]anat/sub-*_{settings.contrast}.nii[.gz]'
        raise MissingInputError(f'{what}; scans are looked for at {pattern}{causes}')
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            files = ' and '.join(str(each.relative) for each in sources if each.name == name)
            raise DataError(f'{files} would share their results; remove or rename one')
