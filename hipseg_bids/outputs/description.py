"""The files at the top of the output folder, which make it a BIDS derivative."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from hipseg_bids import __version__
from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.files import write_json, write_text
from hipseg_bids.inputs.sources import contrast_desc
from hipseg_bids.labels import LABELS, SIDE_NAMES, Region
from hipseg_bids.outputs.tsv import write_tsv

APP_NAME = 'hipseg_bids'
FORMAT_VERSION = 1
NOT_BIDS = ('*.html', '*_measures.json', '*_rescans.json', 'figures', 'group', 'logs', 'spaces')


def check_format(content: Mapping[str, Any], path: Path) -> None:
    if (version := content.get('FormatVersion')) != FORMAT_VERSION:
        raise DataError(
            f'{path} has format version {version}, but this release reads version '
            f'{FORMAT_VERSION}; upgrade {APP_NAME}'
        )


def check_output_dir(output_dir: Path, bids_dir: Path | None = None) -> None:
    """Refuse a folder that holds another data set, or the results of one besides ``bids_dir``."""
    path = output_dir / 'dataset_description.json'
    if not path.exists():
        return
    try:
        content = json.loads(path.read_bytes())
        ours = content['GeneratedBy'][0]['Name'] == APP_NAME
    except (ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise UsageError(f'{output_dir} holds another data set; choose a folder of its own')
    check_format(content, path)
    # A data set that has moved, or that a container mounts elsewhere, is no longer at that path.
    earlier = Path(unquote(urlsplit(content['DatasetLinks']['raw']).path))
    if bids_dir and earlier.is_dir() and not earlier.samefile(bids_dir):
        raise UsageError(f'{output_dir} holds the results of {earlier}; choose another folder')


def write_description(output_dir: Path, bids_dir: Path) -> None:
    description = {
        'Name': 'Hippocampus segmentations',
        'BIDSVersion': '1.10.0',
        'DatasetType': 'derivative',
        'GeneratedBy': [{'Name': APP_NAME, 'Version': __version__}],
        'SourceDatasets': [{'URL': bids_dir.as_uri()}],
        'DatasetLinks': {'raw': bids_dir.as_uri()},
        'FormatVersion': FORMAT_VERSION,
    }
    write_json(output_dir / 'dataset_description.json', description)
    write_text(output_dir / '.bidsignore', '\n'.join(NOT_BIDS) + '\n')
    _write_lookup(output_dir / 'dseg.tsv', LABELS)


def write_parts_lookup(
    output_dir: Path, method: str, contrast: str, parts: Mapping[Region, int]
) -> None:
    desc = contrast_desc(contrast, 'parts')
    _write_lookup(output_dir / f'seg-{method}_desc-{desc}_dseg.tsv', parts)


def _write_lookup(path: Path, labels: Mapping[Region, int]) -> None:
    rows = [
        {
            'index': value,
            'name': f'{SIDE_NAMES[hemi].title()}-{structure[0].upper()}{structure[1:]}',
        }
        for (hemi, structure), value in sorted(labels.items(), key=lambda item: item[1])
    ]
    write_tsv(path, ('index', 'name'), rows)
