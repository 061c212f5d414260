"""Results made elsewhere, read by the same code as a tool's own run. They are never written."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.folders import files_under
from hipseg_bids.inputs.label_tables import find_label_table
from hipseg_bids.inputs.matching import match_files, space_of
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import HIPPOCAMPUS, PARTS_DESC, STRUCTURES, THREE_PARTS_DESC
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import external, get_segmenter, module_names
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.conversion import from_labels
from hipseg_bids.segmenters.freesurfer_files import LONG, longitudinal_among
from hipseg_bids.segmenters.layouts import entity, list_images
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.versions import stamp

UNKNOWN_VERSION = 'imported'


class BidsLabels:
    """Any BIDS derivative whose ``dseg.tsv`` names the hippocampus."""

    def __init__(self, root: Path, name: str, contrast: str) -> None:
        self.lookup = find_label_table(root, name)
        self.table = self.lookup.path if self.lookup else None
        self.values = self.lookup.values if self.lookup else {}
        self.name, self.contrast, self.version = name, contrast, None
        with suppress(OSError, ValueError, LookupError, TypeError):
            description = json.loads((root / 'dataset_description.json').read_bytes())
            self.version = str(description['GeneratedBy'][0]['Version'])

    def outputs_in(self, folder: Path) -> list[Path]:
        if HIPPOCAMPUS not in {structure for _, structure in self.values}:
            return []
        found = [
            path
            for person in sorted(folder.glob('sub-*'))
            for path in files_under(person)
            if path.match('sub-*_dseg.nii*')
            and not (entity(path, 'desc') or '').endswith((PARTS_DESC, THREE_PARTS_DESC))
            and not (self.contrast == 'T1w' and entity(path, 'desc') in ('T2w', 'FLAIR'))
        ]
        named = [
            path for path in found if self.name in (entity(path, 'seg'), entity(path, 'desc'))
        ]
        own = [path for path in named or found if entity(path, 'desc') == self.contrast]
        return own or named or (self.lookup.described(found) if self.lookup else found)

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        return Segmentation(from_labels(anchor, self.values, scan), version=self.version)


class Imported(Segmenter):
    """A folder of results; :meth:`for_source` gives the one that belongs to a scan."""

    version = UNKNOWN_VERSION
    contrasts = ('T1w', 'T2w', 'FLAIR')

    def __init__(self, name: str, root: Path, sources: Sequence[Source]) -> None:
        self.name, self.root = name, root
        self.reader, paths = _recognise(name, root, sources[0].contrast)
        self.description = f'{name} was read from results made earlier.'
        tool = (
            self.reader if isinstance(self.reader, Tool) else next(iter(_named_tools(name)), None)
        )
        if isinstance(self.reader, Tool):
            paths = _one_stream(self.reader.preferred(paths, sources[0].contrast), name, root)
        if tool:
            self.description += f' {tool.description}'
            self.citations, self.trained_on = tool.citations, tool.trained_on
            self.descends_from = (tool.name, *tool.ancestors(paths))
        if isinstance(self.reader, Tool):
            self.structures, self.parts = self.reader.structures, dict(self.reader.parts)
        else:
            present = {structure for _, structure in self.reader.values}
            self.structures = tuple(each for each in STRUCTURES if each in present)
        self._found = _by_scan(paths, root, sources)
        self.anchor: Path | str = ''

    def for_source(self, source: Source) -> Imported:
        own = copy(self)
        own.anchor = self._found.get(source, f'{self.root.name} holds no result for this scan')
        own._found = {}
        return own

    @property
    def fingerprint(self) -> str:
        if isinstance(self.anchor, str):
            return self.anchor
        folder = self.anchor.parent
        beside = [*folder.iterdir(), *folder.glob('../stats/*'), *folder.glob('transforms/*.lta')]
        if len(beside) > 500:  # one folder for a whole cohort, which changes as that grows
            beside = [self.anchor, folder]
        table = [self.reader.table] if isinstance(self.reader, BidsLabels) else []
        return f'{self.anchor} {stamp(*sorted(beside), *filter(None, table))}'

    def segment(self, scan: Scan, threads: int = 1) -> Segmentation:
        if isinstance(self.anchor, str):
            raise DataError(self.anchor)
        return self.reader.read(self.anchor, scan)


def _tools() -> list[Tool]:
    tools = map(get_segmenter, module_names(external))
    return [tool for tool in tools if isinstance(tool, Tool)]


def _named_tools(name: str) -> list[Tool]:
    """List the tools with which ``name`` begins, as freesurfer7 does, longest name first."""
    named = (tool for tool in _tools() if name.lower().startswith(tool.name))
    return sorted(named, key=lambda tool: -len(tool.name))


def _recognise(name: str, root: Path, contrast: str) -> tuple[Tool | BidsLabels, list[Path]]:
    """Take the layout that the name suggests, else BIDS, else the only tool's that is there."""
    readers: list[Tool | BidsLabels] = [*_named_tools(name)[:1], BidsLabels(root, name, contrast)]
    for reader in readers:
        if paths := reader.outputs_in(root):
            return reader, paths
    others = [] if len(readers) > 1 else [tool for tool in _tools() if not tool.requires]
    found = [(tool, paths) for tool in others if (paths := tool.outputs_in(root))]
    if len(found) == 1:
        return found[0]
    if found:
        names = ' or '.join(tool.name for tool, _ in found)
        raise DataError(f'{root} holds the results of several tools; begin NAME with {names}')
    own = (
        f'{readers[0].anchor}, nor '
        if isinstance(readers[0], Tool)
        else "known tool's files, nor "
    )
    raise MissingInputError(
        f'{root} holds no {own}BIDS label images with a dseg.tsv that names the hippocampus. '
        f'It holds {list_images(root) or "no images"}.'
    )


def _one_stream(paths: list[Path], name: str, root: Path) -> list[Path]:
    """Never mix cross-sectional and longitudinal results: take these if named or all there is."""
    subjects = {path: path.parents[1] for path in paths if path.parent.name == 'mri'}
    time_points = longitudinal_among(set(subjects.values()))
    # FastSurfer can give a time point a second name, by a link, for FreeSurfer's scripts.
    aliases = {
        each
        for each in time_points
        if LONG in each.name
        and (plain := each.with_name(each.name.partition(LONG)[0])) in time_points
        and plain.samefile(each)
    }
    distinct = time_points - aliases
    longitudinal = [path for path in paths if subjects.get(path) in distinct]
    if subjects and name.lower().endswith('long'):
        if not longitudinal:
            raise MissingInputError(f'{root} holds no longitudinal results, which {name} asks for')
        return longitudinal
    return [path for path in paths if subjects.get(path) not in time_points] or longitudinal


def _by_scan(paths: list[Path], root: Path, sources: Sequence[Source]) -> dict[Source, Path | str]:
    """Give each scan its file or, where that is ambiguous, the reason."""

    def fits(path: Path, scan: Source) -> bool:
        # HippUnfold's spaces are crops of the scan's own.
        return space_of(path.name) in (None, 'cropT1w', 'cropT2w', space_of(scan.name))

    found: dict[Source, Path | str] = {}
    for source, matches in match_files(paths, root, sources, fits).by_scan.items():
        own = [match.path for match in matches if len(match.scans) == 1]
        listed = ', '.join(str(path.relative_to(root)) for path in own or [matches[0].path])
        if len(own) == 1:
            found[source] = own[0]
        else:
            found[source] = (
                f'{listed} could {"each be this scan" if own else "be any of several scans"}'
            )
    return found
