"""Applying ``--bids-filter-file``, with pybids."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids.layout import BIDSLayout, BIDSLayoutIndexer, Config, Query

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.inputs.sources import Source

CONFIGS = ['bids', 'derivatives']  # ATLAS's scans are derivatives, with a space


def filtered(scans: Sequence[Source], filter_file: Path, contrast: str) -> list[Source]:
    """Keep the ``scans`` that pass the section of ``filter_file`` for their ``contrast``."""
    filters, passed = _read_filters(filter_file, contrast), set()
    for folder in {scan.root / scan.cohort for scan in scans}:
        people = '|'.join({re.escape(scan.participant_id) for scan in scans})
        passed.update(_query(_layout(folder, f'/({people})'), filters))
    return [scan for scan in scans if str(scan.path) in passed]


def _query(layout: BIDSLayout, filters: dict[str, Any]) -> list[str]:
    present = layout.get_entities(metadata=False)
    # pybids cannot filter on an entity that no file has, even to ask that it be absent.
    query = {
        key: value for key, value in filters.items() if key in present or value is not Query.NONE
    }
    for key in 'suffix', 'datatype', 'extension':  # the contrast has already settled these
        query.pop(key, None)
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


def _read_filters(path: Path, contrast: str) -> dict[str, Any]:
    """Read fMRIPrep's form of filter file, in which null means absent and "*" present."""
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
