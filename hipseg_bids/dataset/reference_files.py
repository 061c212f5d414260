"""Matching files of manual labels, however they are named, to the scans that they trace."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.dataset.label_tables import (
    LabelValues,
    read_label_table,
    side_named,
    structure_named,
    words,
)
from hipseg_bids.dataset.sources import Source
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS

IMAGE = re.compile(r'[^.].*\.(nii|nii\.gz|mgz)', re.IGNORECASE)
NOT_LABELS = re.compile(r'_(T1w|T2w|FLAIR|probseg)\.|desc-parts|lesion', re.IGNORECASE)
SCAN_ENTITY = re.compile(r'(?<![a-z0-9])(sub|ses|acq|ce|rec|run|echo)-([a-z0-9]+)', re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    """A scan's label files, by the side that each name claims, and what their values mean."""

    files: dict[str | None, Path]
    values: LabelValues


def find_references(
    root: Path, sources: Sequence[Source], given: tuple[int, int] | None
) -> dict[Source, Reference]:
    """Find the labels of those scans that have any, refusing what is ambiguous."""
    values = _label_values(root, given)
    by_subject = defaultdict(list)
    for source in sources:
        by_subject[source.entities['sub'].lower()].append(source)
    candidates = defaultdict(list)
    for path in sorted(root.rglob('*')):
        if IMAGE.fullmatch(path.name) and not NOT_LABELS.search(path.name):
            for source in _traced_scan(path.relative_to(root), by_subject):
                candidates[source].append(path)
    if not candidates:
        raise MissingInputError(
            f'no label image in {root} belongs to a selected scan; the name or folder of each '
            f"must hold its participant's label, as in {sources[0].name}_dseg.nii.gz"
        )
    return {
        source: Reference(_files_by_side(paths, root, source), values)
        for source, paths in candidates.items()
    }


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


def _traced_scan(path: Path, by_subject: dict[str, list[Source]]) -> list[Source]:
    """Give the one scan that ``path`` names, if any."""
    stated = {key.lower(): value.lower() for key, value in SCAN_ENTITY.findall(str(path))}
    loose = re.split(r'[^a-z0-9]+', SCAN_ENTITY.sub('', str(path)).lower())
    names = [stated.pop('sub')] if 'sub' in stated else _subjects_in(loose)
    subjects = [name for name in dict.fromkeys(names) if name in by_subject]
    if len(subjects) > 1:
        raise DataError(f'{path} could belong to any of {subjects}; put sub-<label> in its name')
    scans = [
        source
        for subject in subjects
        for source in by_subject[subject]
        if all(_same(source.entities.get(key), value) for key, value in stated.items())
    ]
    sessions = [word[3:] for word in loose if re.fullmatch(r'ses\d+', word)]
    if sessions:
        scans = [scan for scan in scans if _same(scan.entities.get('ses'), sessions[0])]
    if len(scans) > 1:
        others = [word for word in loose if word not in subjects]
        named = [scan for scan in scans if scan.entities.get('ses', '-').lower() in others]
        if len(named) != 1:
            raise DataError(
                f'{path} could trace {" or ".join(scan.name for scan in scans)}; '
                'put the session or run in its name'
            )
        return named
    return scans


def _subjects_in(loose: list[str]) -> list[str]:
    return [*loose, *(re.sub(r'^sub(ject|j)?', '', word) for word in loose)]


def _same(label: str | None, stated: str) -> bool:
    return label is not None and label.lower().lstrip('0') == stated.lstrip('0')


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
