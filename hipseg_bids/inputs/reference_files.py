"""Matching files of manual labels, however they are named, to the scans that they trace."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.inputs.label_tables import (
    LabelValues,
    read_label_table,
    side_named,
    structure_named,
    words,
)
from hipseg_bids.inputs.matching import SCAN_ENTITY, Matcher, space_of
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS

IMAGE = re.compile(r'[^.].*\.(nii|nii\.gz|mgz)', re.IGNORECASE)
NOT_LABELS = re.compile(r'_(T1w|T2w|FLAIR|probseg)\.|desc-parts|lesion', re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    """A scan's label files, by the side that each name claims, and what their values mean."""

    files: dict[str | None, Path]
    values: LabelValues
    origin: dict[str, Any]  # what the folder's description says of who made them, and how


def find_references(
    root: Path, sources: Sequence[Source], given: tuple[int, int] | None
) -> dict[Source, Reference]:
    """Find the labels of those scans that have any, refusing what is ambiguous."""
    values, origin = _label_values(root, given), _origin(root)
    matcher, candidates = Matcher(sources), defaultdict(list)
    for path in sorted(root.rglob('*')):
        if IMAGE.fullmatch(path.name) and not NOT_LABELS.search(path.name):
            scans = matcher.scans_for(path.relative_to(root))
            scans = [scan for scan in scans if space_of(path.name) in (None, space_of(scan.name))]
            if len(scans) > 1:
                raise DataError(
                    f'{path} could trace {" or ".join(scan.name for scan in scans)}; '
                    'name it after one of them'
                )
            for source in scans:
                candidates[source].append(path)
    if not candidates:
        raise MissingInputError(
            f'no label image in {root} belongs to a selected scan; the name or folder of each '
            f"must hold its participant's label, as in {sources[0].name}_dseg.nii.gz"
        )
    return {
        source: Reference(_files_by_side(paths, root, source), values, origin)
        for source, paths in candidates.items()
    }


def _origin(root: Path) -> dict[str, Any]:
    path = root / 'dataset_description.json'
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
        steps, authors = content.get('GeneratedBy', []), content.get('Authors', [])
        return {
            'Name': str(content.get('Name', root.name)),
            'Authors': [authors] if isinstance(authors, str) else list(map(str, authors)),
            'GeneratedBy': [str(step['Name']) for step in steps],
            'Description': ' '.join(str(step.get('Description', '')) for step in steps),
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f'{path} is not a BIDS description: {error!r}') from error


def _label_values(root: Path, given: tuple[int, int] | None) -> LabelValues:
    table = root / 'dseg.tsv'
    values = read_label_table(table) if table.exists() else {}
    if given:
        values = {
            key: indices
            for key, indices in values.items()
            if key[1] == AMYGDALA and set(indices).isdisjoint(given)
        }
        sides = (None, None) if given[0] == given[1] else ('L', 'R')
        values |= {(side, HIPPOCAMPUS): (value,) for side, value in zip(sides, given, strict=True)}
    elif table.exists() and HIPPOCAMPUS not in {structure for _, structure in values}:
        raise DataError(f'{table} names no hippocampus; give --reference-labels LEFT RIGHT')
    return values


def _files_by_side(paths: list[Path], root: Path, source: Source) -> dict[str | None, Path]:
    def description(path: Path) -> str:
        """Drop the scan's own labels, so that sub-r01 does not read as a right side."""
        text = SCAN_ENTITY.sub('', str(path.relative_to(root)))
        subject = re.escape(source.entities['sub'])
        return re.sub(rf'(?<![a-zA-Z0-9]){subject}(?![a-zA-Z0-9])', '', text, flags=re.IGNORECASE)

    paths = [path for path in paths if structure_named(description(path)) != AMYGDALA]
    paths = [path for path in paths if structure_named(description(path))] or paths
    paths = [path for path in paths if 'brain' not in words(path.name)] or paths
    sides = [side_named(description(path)) for path in paths]
    if len(set(sides)) < len(paths) or (None in sides and len(paths) > 1):
        listed = ', '.join(str(path.relative_to(root)) for path in paths)
        raise DataError(
            f'{source.name} has several label images: {listed}. Keep one, or one for each side '
            'with left and right in their names'
        )
    return dict(zip(sides, paths, strict=True))
