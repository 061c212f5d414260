"""Listing a data set's scans, and the people and files from which none can be had."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from hipseg_bids.inputs.sources import T1W_SUFFIXES, Source

IMAGE = re.compile(r'[^.].*\.(nii|nii\.gz|mgz|img|nrrd)', re.IGNORECASE)
OTHER_SUFFIX = re.compile(r'(mask|seg|roi|map|rho|MP2RAGE|inplaneT[12])\.')
NEAR_WORDS = {'T1w': 't1|mprage|spgr', 'T2w': 't2(?!star)'}


@dataclass(frozen=True)
class Missing:
    """A scan that has no result, or a person who has no scan, and why."""

    participant_id: str
    session_id: str | None
    scan: str | None
    reason: str

    def __str__(self) -> str:
        return f'{self.scan or self.participant_id}: {self.reason}'


@dataclass
class Inventory:
    """The scans of one contrast, in the order of their paths, and what had to be passed over."""

    scans: list[Source] = field(default_factory=list)
    skipped: list[Missing] = field(default_factory=list)


def list_scans(root: Path, contrast: str, labels: Sequence[str] = ()) -> Inventory:
    """List a data set's scans by their names alone, without opening a file.

    Parameters
    ----------
    root
        The data set, whose people may lie in a folder for each cohort.
    contrast
        Such as ``T1w``, which also takes ``UNIT1``.
    labels
        The people to list, without ``sub-``; by default, everyone.
    """
    found = Inventory()
    for cohort, person in person_folders(root, labels):
        _add_person(found, root, cohort, person, contrast)
    found.scans.sort(key=lambda source: source.relative)
    return found


def person_folders(root: Path, labels: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Give the cohort (empty if there is none) and the ``sub-`` name of each person's folder."""
    for cohort in _cohorts(root):
        folder = root / cohort
        names = [f'sub-{label}' for label in labels if '/' not in label]
        for name in names if labels else _names_in(folder):
            if name.startswith('sub-') and (folder / name).is_dir():
                yield cohort, name


def _cohorts(root: Path) -> list[str]:
    """List the folders that hold the participants: the root or, as in ATLAS, those below it."""
    with os.scandir(root) as entries:
        if any(entry.name.startswith('sub-') and entry.is_dir() for entry in entries):
            return ['']
    folders = {path.parent.name for path in root.glob('[!.]*/sub-*/')}
    return sorted(folders - {'derivatives', 'sourcedata'})


def _add_person(found: Inventory, root: Path, cohort: str, person: str, contrast: str) -> None:
    home, counts = root / cohort / person, (len(found.scans), len(found.skipped))
    visits = ['', *(name for name in _names_in(home) if name.startswith('ses-'))]
    for visit in visits:
        names = _names_in(home / visit / 'anat')
        for name in filter(IMAGE.fullmatch, names):
            source = Source(root, PurePosixPath(person, visit, 'anat', name), cohort)
            if reason := _flaw(source, contrast, names):
                found.skipped.append(Missing(person, visit or None, source.stem, reason))
            elif _is_scan(name, contrast) and source.is_magnitude:
                found.scans.append(source)
    if counts == (len(found.scans), len(found.skipped)):
        found.skipped.append(Missing(person, None, None, _why_no_scan(home, contrast)))


def _flaw(source: Source, contrast: str, beside: list[str]) -> str | None:
    """Say why a file that is or resembles a scan of ``contrast`` cannot be taken for one."""
    name = source.relative.name
    if not _is_scan(name, contrast):
        if _resembles(name, contrast):
            return f'{name} was not used, as its name is not like sub-*_{contrast}.nii[.gz]'
        return None
    twins = {f'{source.name}_T1w.nii', f'{source.name}_T1w.nii.gz'}
    if source.stem.endswith('_UNIT1') and twins.intersection(beside):
        return f'{name} was not used, as the T1w of the same name stands for it'
    return source.misfiled


def _is_scan(name: str, contrast: str) -> bool:
    suffixes = '|'.join(T1W_SUFFIXES) if contrast == 'T1w' else contrast
    return bool(re.fullmatch(rf'sub-.*_({suffixes})\.nii(\.gz)?', name))


def _resembles(name: str, contrast: str) -> bool:
    # An entity's value, as in acq-t1 or space-T1w, says nothing of what the image is.
    words = NEAR_WORDS.get(contrast, contrast)
    near = re.search(rf'(^|[_. ])({words})|-{contrast}\.', name, re.IGNORECASE)
    return bool(near) and not OTHER_SUFFIX.search(name)


def _why_no_scan(home: Path, contrast: str) -> str:
    names = (path for path in sorted(home.rglob('*')) if IMAGE.fullmatch(path.name))
    for path in (path for path in names if _resembles(path.name, contrast)):
        if path.parent.name != 'anat' or not _is_scan(path.name, contrast):
            return f'{path.relative_to(home)} was not used, as it is not in [ses-*/]anat'
    return f'there is no {contrast} scan in the folder of this person'


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208, as names are all that is needed
    except (FileNotFoundError, NotADirectoryError):
        return []
