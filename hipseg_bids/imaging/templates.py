"""Standard spaces. Nothing here downloads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from hipseg_bids.errors import MissingInputError
from hipseg_bids.settings import DEFAULT_TEMPLATE

NILEARN_TEMPLATE = 'nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz'


@cache
def template_path(
    name: str = DEFAULT_TEMPLATE, cohort: str | None = None, res: str | None = None
) -> Path:
    """Find the T1w of a standard space.

    Parameters
    ----------
    name
        TemplateFlow's name for it. The default comes with nilearn; any other must already have
        been fetched into TemplateFlow's home.
    cohort, res
        The labels of one of its cohorts and resolutions. The default is the finest resolution.

    Raises
    ------
    MissingInputError
        If it is not there. The message says how to fetch it.
    """
    if name == DEFAULT_TEMPLATE:  # importing nilearn to ask it would take two seconds
        return Path(str(distribution('nilearn').locate_file(NILEARN_TEMPLATE)))
    query = {'suffix': 'T1w', 'desc': None, 'cohort': cohort, 'resolution': res}
    query = {key: value for key, value in query.items() if value or key != 'resolution'}
    try:
        return min(_fetched(name, query), key=lambda path: path.name)  # the finest resolution
    except (OSError, ValueError) as error:
        asked = ', '.join(f'{key}={value!r}' for key, value in query.items() if value)
        raise MissingInputError(
            f'the T1w of template {name}{f" at res-{res}" if res else ""} is not in '
            "TemplateFlow's home, and nothing is downloaded unasked. Set TEMPLATEFLOW_HOME, or "
            'fetch it where there is a network:\n'
            f'  python -c "from templateflow import api; api.get({name!r}, {asked})"'
        ) from error


def stay_offline() -> None:
    """Call this before TemplateFlow is imported, or DataLad could clone an empty home."""
    os.environ['TEMPLATEFLOW_USE_DATALAD'] = 'off'


def _fetched(name: str, query: Mapping[str, str | None]) -> list[Path]:
    stay_offline()
    from templateflow import api

    listed = api.ls(name, extension=['.nii.gz', '.nii'], **query)
    # TemplateFlow lays out an empty file for each one that it has not fetched.
    return [path for path in listed if path.is_file() and path.stat().st_size]
