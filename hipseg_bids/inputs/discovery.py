"""Finding the scans to process, with pybids."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

from bids.layout import BIDSLayout, BIDSLayoutIndexer, Config, Query

from hipseg_bids.errors import DataError, MissingInputError, UsageError
from hipseg_bids.inputs.sources import Source
from hipseg_bids.settings import Settings

CONFIGS = ['bids', 'derivatives']  # ATLAS's scans are derivatives, with a space
FEW_PEOPLE = 8


def find_scans(settings: Settings) -> list[Source]:
    """List the chosen people's scans of the chosen contrast, in all their sessions."""
    root = settings.bids_dir
    filters = _read_filters(settings.bids_filter_file, settings.contrast)
    sources = [each for cohort in _cohorts(root) for each in _search(cohort, filters, settings)]
    sources.sort(key=lambda source: source.relative)
    return [source for source in sources if source.is_magnitude]


def select_sources(sources: list[Source], settings: Settings) -> list[Source]:
    """Keep the chosen sessions. Each file is its own unit of work."""
    if sessions := {f'ses-{label}' for label in settings.session_labels}:
        sources = [source for source in sources if source.session_id in sessions]
    _check_selection(sources, settings)
    return sources


def _cohorts(root: Path) -> list[str]:
    """List the folders that hold the participants: the root or, as in ATLAS, those below it."""
    with os.scandir(root) as entries:
        if any(entry.name.startswith('sub-') and entry.is_dir() for entry in entries):
            return ['']
    folders = {path.parent.name for path in root.glob('[!.]*/sub-*/')}
    return sorted(folders - {'derivatives', 'sourcedata'})


def _search(cohort: str, filters: dict[str, Any], settings: Settings) -> list[Source]:
    folder, labels = settings.bids_dir / cohort, settings.participant_labels
    if 0 < len(labels) <= FEW_PEOPLE:  # so that a large data set's other folders are not listed
        people = (folder / f'sub-{label}' for label in labels if '/' not in label)
        layouts = [_layout(each, '') for each in people if each.is_dir()]
    else:
        layouts = [_layout(folder, f'/sub-({"|".join(map(re.escape, labels)) or "[^/]+"})')]
    return [
        Source(settings.bids_dir, PurePosixPath(Path(path).relative_to(folder)), cohort)
        for layout in layouts
        for path in _query(layout, filters, settings.contrast)
    ]


def _query(layout: BIDSLayout, filters: dict[str, Any], contrast: str) -> list[str]:
    present = layout.get_entities(metadata=False)
    # pybids cannot filter on an entity that no file has, even to ask that it be absent.
    query = {
        key: value for key, value in filters.items() if key in present or value is not Query.NONE
    }
    query |= {'suffix': contrast, 'datatype': 'anat', 'extension': ['.nii', '.nii.gz']}
    return layout.get(return_type='filename', invalid_filters='allow', **query)


def _layout(root: Path, people: str) -> BIDSLayout:
    """Index only the anatomical folders below the pattern ``people``, and open no file."""
    wanted = rf'{people}(/ses-[^/]+)?(/anat(/sub-[^/]+)?)?$'
    ignore = re.compile(f'^(?!{wanted})/[^.]|/\\.[^/]')
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=[ignore])
    try:
        return BIDSLayout(root, validate=False, config=CONFIGS, indexer=indexer)
    except ValueError as error:
        raise DataError(f'cannot read {root} as a BIDS data set: {error}') from error


def _read_filters(path: Path | None, contrast: str) -> dict[str, Any]:
    """Read fMRIPrep's form of filter file, in which null means absent and "*" present."""
    if path is None:
        return {}
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f'cannot read the filter file {path}: {error}') from error
    sections = content if isinstance(content, dict) else {}
    filters = {key.lower(): value for key, value in sections.items()}.get(contrast.lower())
    if not isinstance(filters, dict):
        example = json.dumps({contrast.lower(): {'acquisition': 'mprage'}})
        raise UsageError(f'{path} has no section for {contrast}; it should look like {example}')
    known = sorted(key for name in CONFIGS for key in Config.load(name).entities)
    if unknown := [key for key in filters if key not in known]:
        raise UsageError(f'{path} filters on {unknown}, but the entities are {", ".join(known)}')
    return {key: _as_query(value) for key, value in filters.items()}


def _as_query(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_query(item) for item in value]
    return Query.NONE if value is None else Query.ANY if value == '*' else value


def _check_selection(sources: list[Source], settings: Settings) -> None:
    found = {key for source in sources for key in (source.participant_id, source.session_id)}
    asked = [f'sub-{label}' for label in settings.participant_labels]
    asked += [f'ses-{label}' for label in settings.session_labels]
    what = f'no {settings.contrast} scan in {settings.bids_dir}'
    what += ' passes the filter file' if settings.bids_filter_file else ''
    if missing := [key for key in asked if key not in found]:
        raise MissingInputError(f'{what} for {", ".join(map(repr, missing))}')
    if not sources:
        pattern = f'sub-*/[ses-*/]anat/sub-*_{settings.contrast}.nii[.gz]'
        raise MissingInputError(f'{what}; scans are looked for at {pattern}')
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            files = ' and '.join(str(each.relative) for each in sources if each.name == name)
            raise DataError(f'{files} would share their results; remove or rename one')
