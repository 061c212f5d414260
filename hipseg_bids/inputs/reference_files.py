"""Matching files of manual labels, however they are named, to the scans that they trace."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.inputs.folders import files_under
from hipseg_bids.inputs.label_tables import (
    LabelTable,
    LabelValues,
    find_label_table,
    side_named,
    structure_named,
    words,
)
from hipseg_bids.inputs.matching import (
    SCAN_ENTITY,
    match_files,
    report_unused,
    space_of,
)
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS
from hipseg_bids.privacy import without_paths

IMAGE = re.compile(r'[^.].*\.(nii|nii\.gz|mgz|nrrd)', re.IGNORECASE)
NOT_LABELS = re.compile(r'_(T1w|T2w|FLAIR|probseg)\.|desc-parts|lesion', re.IGNORECASE)


class Origin(Struct, frozen=True, rename='pascal'):
    """What the description of a folder of manual labels says of who made them, and how."""

    name: str
    authors: tuple[str, ...] = ()
    generated_by: tuple[str, ...] = ()
    description: str = ''


@dataclass(frozen=True)
class Reference:
    """A scan's label files, by the side that each name claims, and what their values mean."""

    files: dict[str | None, Path]
    values: LabelValues
    origin: Origin
    given: bool = False  # whether the user gave the values, which then override a file's own


def find_references(
    root: Path,
    sources: Sequence[Source],
    given: tuple[int, int] | None,
    study: Sequence[Source] = (),
) -> dict[Source, Reference]:
    """Find the manual labels of each selected scan that has any, refusing what is ambiguous.

    Parameters
    ----------
    root
        The folder of labels. Those that match no scan of the study are named in a warning.
    sources
        The job's scans.
    given
        The values of the left and right hippocampus, if ``dseg.tsv`` is not to give them.
    study
        All of the study's scans, if the job has only some.
    """
    table = find_label_table(root)
    values, origin = _label_values(table, given), _origin(root)
    paths = [
        path
        for path in files_under(root)
        if IMAGE.fullmatch(path.name) and not NOT_LABELS.search(path.name)
    ]
    paths = table.described(paths) if table else paths
    matches = match_files(paths, root, study or sources, _in_its_space)
    if not matches.by_scan:
        raise MissingInputError(
            f'no label image in {root} belongs to a scan; the name or folder of each must hold '
            f"its participant's label, as in {sources[0].name}_dseg.nii.gz"
        )
    report_unused(matches.unmatched, root, 'match no scan')
    found = {}
    for source in (source for source in sources if source in matches.by_scan):
        for match in matches.by_scan[source]:
            if len(match.scans) > 1:
                names = ' or '.join(scan.name for scan in match.scans)
                raise DataError(f'{match.path} could trace {names}; name it after one of them')
        own = [match.path for match in matches.by_scan[source]]
        found[source] = Reference(_files_by_side(own, root, source), values, origin, bool(given))
    return found


def _in_its_space(path: Path, scan: Source) -> bool:
    return space_of(path.name) in (None, space_of(scan.name))


def _origin(root: Path) -> Origin:
    path = root / 'dataset_description.json'
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
        steps, authors = content.get('GeneratedBy', []), content.get('Authors', [])
        return Origin(
            name=without_paths(str(content.get('Name', root.name))),
            authors=(authors,) if isinstance(authors, str) else tuple(map(str, authors)),
            generated_by=tuple(without_paths(str(step['Name'])) for step in steps),
            description=without_paths(
                ' '.join(str(step.get('Description', '')) for step in steps)
            ),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f'{path} is not a BIDS description: {error!r}') from error


def _label_values(table: LabelTable | None, given: tuple[int, int] | None) -> LabelValues:
    values = table.values if table else {}
    if given:
        values = {
            key: indices
            for key, indices in values.items()
            if key[1] == AMYGDALA and set(indices).isdisjoint(given)
        }
        sides = (None, None) if given[0] == given[1] else ('L', 'R')
        values |= {(side, HIPPOCAMPUS): (value,) for side, value in zip(sides, given, strict=True)}
    elif table and HIPPOCAMPUS not in {structure for _, structure in values}:
        raise DataError(f'{table.path} names no hippocampus; give --reference-labels LEFT RIGHT')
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
