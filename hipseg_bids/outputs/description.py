"""The files at the top of the output folder, which make it a BIDS derivative."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from hipseg_bids import __version__
from hipseg_bids.errors import UsageError
from hipseg_bids.files import short_digest, write_json, write_text
from hipseg_bids.labels import LABELS, PARTS_DESC, SIDE_NAMES, Region
from hipseg_bids.outputs.names import lookup_name
from hipseg_bids.outputs.record import FORMAT_VERSION, Part, Scoring
from hipseg_bids.outputs.record_files import check_format
from hipseg_bids.outputs.transaction import KEPT_FOLDER, move_aside

APP_NAME = 'hipseg_bids'
FILE_NAME = 'dataset_description.json'
NOT_BIDS = (
    *('*.html', '*_measures.json', '*_rescans.json', '*_change.json', '*.nrrd', '*.mgz'),
    *('*.surf.gii', 'figures', 'group', KEPT_FOLDER, 'logs', 'review.tsv', 'spaces'),
    '*_xfm.*',
)
CUSTOMARY_LINK = 'sourcedata/raw'


class Fingerprint(Part):
    """Digests of a data set's path and of its ``Name``, by which it is known again."""

    path: str
    name: str | None = None

    @classmethod
    def of(cls, bids_dir: Path) -> Fingerprint:
        """Take the fingerprint of the data set at ``bids_dir``."""
        name = ' '.join(str(_read_json(bids_dir / FILE_NAME).get('Name') or '').split())
        digest = short_digest(name.encode(errors='replace')) if name else None
        return cls(short_digest(bytes(bids_dir)), digest)


class Description(Part):
    """What the app itself needs of the output folder's description."""

    source_fingerprint: Fingerprint
    scoring: Scoring = msgspec.field(default_factory=Scoring)  # for scans that have no record yet


def read_description(output_dir: Path) -> Description | None:
    """Read the output folder's description, if it has one.

    Raises
    ------
    UsageError
        If it is another program's.
    DataError
        If a later release wrote it.
    """
    path = output_dir / FILE_NAME
    if not os.path.lexists(path):
        return None
    content = _read_json(path)
    try:
        if content['GeneratedBy'][0]['Name'] == APP_NAME:
            check_format(content['FormatVersion'], path)
            if content['FormatVersion'] == 1:
                return Description(Fingerprint.of(_linked_folder(content)))
            return msgspec.convert(content, Description)
    except (LookupError, TypeError, msgspec.ValidationError):
        pass
    raise UsageError(f'{output_dir} holds another data set; choose a folder of its own')


def write_description(output_dir: Path, bids_dir: Path, scoring: Scoring) -> None:
    """Write the top-level files, keeping whatever a person has added to them."""
    content = _read_json(output_dir / FILE_NAME)
    if content.get('FormatVersion') == 1:  # these held the data set's absolute path
        del content['SourceDatasets'], content['DatasetLinks']['raw']
    inside = output_dir.is_relative_to(bids_dir)
    link = os.path.relpath(bids_dir, output_dir) if inside else CUSTOMARY_LINK
    content = {'Name': 'Hippocampus segmentations', 'BIDSVersion': '1.10.0'} | content
    content |= {
        'DatasetType': 'derivative',
        'GeneratedBy': [
            {'Name': APP_NAME, 'Version': __version__},
            *content.get('GeneratedBy', [])[1:],
        ],
        'DatasetLinks': {'raw': link} | content.get('DatasetLinks', {}),
        'FormatVersion': FORMAT_VERSION,
    }
    content |= msgspec.to_builtins(Description(Fingerprint.of(bids_dir), scoring))
    write_json(output_dir / FILE_NAME, content)
    ignore = output_dir / '.bidsignore'
    lines = ignore.read_text().splitlines() if ignore.exists() else []
    write_text(ignore, '\n'.join([*lines, *(each for each in NOT_BIDS if each not in lines), '']))
    _write_lookup(output_dir, 'dseg.tsv', LABELS)


def write_parts_lookup(
    output_dir: Path, method: str, contrast: str, parts: Mapping[Region, int]
) -> None:
    """Write the table that names the values of a method's subdivisions."""
    _write_lookup(output_dir, lookup_name(method, contrast, PARTS_DESC), parts)


def lookup_content(labels: Mapping[Region, int]) -> str:
    """Give the text of the table that names some label values."""
    rows = [['index', 'name']] + [
        [str(value), f'{SIDE_NAMES[hemi].title()}-{structure[0].upper()}{structure[1:]}']
        for (hemi, structure), value in sorted(labels.items(), key=lambda item: item[1])
    ]
    return ''.join('\t'.join(row) + '\n' for row in rows)


def _write_lookup(output_dir: Path, name: str, labels: Mapping[Region, int]) -> None:
    content = lookup_content(labels)
    if (path := output_dir / name).is_file():
        # People add columns to these, such as colours.
        found = [line.split('\t')[:2] for line in path.read_text(errors='replace').splitlines()]
        if all(line.split('\t') in found for line in content.splitlines()[1:]):
            return
        move_aside(output_dir, name, 'does not name every label')
    write_text(path, content)


def _linked_folder(content: dict[str, Any]) -> Path:
    from urllib.parse import unquote, urlsplit

    return Path(unquote(urlsplit(content['DatasetLinks']['raw']).path))


def _read_json(path: Path) -> dict[str, Any]:
    """Give a description's content, or nothing if it is absent or is not a JSON object."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
