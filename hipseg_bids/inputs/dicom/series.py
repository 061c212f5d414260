"""Sorting DICOM files into series, each of which is one stack of slices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hipseg_bids.inputs.dicom.headers import Header, frame_headers

MAX_FRAMES = 4096  # of one series; a longer one is not anatomy, and is slow to sort
MIN_SLICES = 10
ORIENTATION_TOLERANCE, SAME_PLACE_MM = 0.01, 0.01


@dataclass(frozen=True, eq=False)
class Series:
    """Parallel slices of one kind. Each echo of a DICOM series, and its phase, is one of these."""

    label: str  # its series number, with a further number if several share it
    slices: list[Header]  # without duplicates; empty if the images are not MR slices in space
    images: list[Header]  # the files of the whole DICOM series, without duplicates

    @cached_property
    def header(self) -> Header:
        """Give the whole header of its first slice."""
        first = (self.slices or self.images)[0]
        return next(iter(frame_headers(first.path)), first)

    @property
    def files(self) -> list[Header]:
        """Give one header for each file that holds its slices."""
        return list({each.path: each for each in self.slices}.values())

    @cached_property
    def gaps_mm(self) -> np.ndarray:
        """Give the distance from each slice to the next in space."""
        normal = np.cross(*np.reshape(_orientation(self.slices[0]), (2, 3)))
        return np.diff(np.sort(np.array(list(map(_position, self.slices))) @ normal))

    @property
    def voxel_mm(self) -> tuple[float, ...]:
        return (*self.header.numbers('PixelSpacing')[:2], float(np.median(self.gaps_mm)))

    @property
    def why_no_volume(self) -> str | None:
        """Say why the slices could not be one 3D image, even if none is missing."""
        if len(self.slices) < MIN_SLICES:
            return 'it is not one stack of MR slices'
        # A few slices that occur twice are a flaw of an image, not a second image.
        if np.median(self.gaps_mm) < SAME_PLACE_MM:
            return 'it holds several volumes'
        return None if len(self.voxel_mm) == 3 else 'its headers give no size of pixel'


def sort_into_series(headers: Sequence[Header]) -> list[Series]:
    """Give the series of some files, in the order of their studies and numbers."""
    keywords = ('StudyInstanceUID', 'SeriesInstanceUID', 'SeriesNumber')
    found = []
    for files in _grouped(headers, lambda each: each.text(*keywords)):
        images, number = _without_duplicates(files), f'{files[0].number("SeriesNumber"):.0f}'
        found += [Series(number, stack, images) for stack in _stacks(images) or [[]]]
    found.sort(key=_order)
    totals, seen = Counter(each.label for each in found), Counter[str]()
    for index, series in enumerate(found):
        seen[series.label] += 1
        if totals[series.label] > 1:
            found[index] = replace(series, label=f'{series.label}.{seen[series.label]}')
    return found


def study_time(series: Series) -> str:
    """Give a text by which studies sort from the earliest to the latest."""
    return series.header.text('StudyDate', 'StudyTime')


def _order(series: Series) -> tuple:
    """Sort by content alone, so that a label does not depend on the names of files."""
    header = series.header
    kind = header.text('SeriesInstanceUID', 'ImageType'), header.number('EchoTime')
    first = min((each.number('InstanceNumber') for each in series.slices), default=0)
    return study_time(series), int(series.label), *kind, first


def _grouped(headers: Iterable[Header], key: Callable[[Header], Hashable]) -> list[list[Header]]:
    groups = defaultdict(list)
    for header in headers:
        groups[key(header)].append(header)
    return list(groups.values())


def _without_duplicates(files: list[Header]) -> list[Header]:
    """Keep the largest copy of each image. Its UID is no guide, as anonymisers change it."""
    keywords = ('InstanceNumber', 'AcquisitionNumber', 'AcquisitionTime', 'ImagePositionPatient')
    copies = _grouped(files, lambda each: (each.text(*keywords), _kind(each)))
    return [max(each, key=lambda header: header.path.stat().st_size) for each in copies]


def _kind(header: Header) -> str:
    return header.text('ImageType', 'EchoTime', 'InversionTime', 'Rows', 'Columns')


def _stacks(images: list[Header]) -> list[list[Header]]:
    is_mr = images[0].text('Modality') in ('MR', '', 'OT')
    if not is_mr or sum(each.frame_count for each in images) > MAX_FRAMES:
        return []
    kinds = _grouped(images, _kind)
    stacks = (stack for files in kinds for stack in _parallel(_placed_slices(files)))
    return [stack for stack in stacks if len(stack) >= MIN_SLICES]


def _placed_slices(files: list[Header]) -> Iterator[Header]:
    for file in files:
        for frame in frame_headers(file.path) if file.frame_count > 1 else [file]:
            if len(_position(frame)) == 3 and len(_orientation(frame)) == 6:
                yield frame


def _parallel(slices: Iterable[Header]) -> list[list[Header]]:
    orientations, stacks = np.empty((0, 6)), list[list[Header]]()
    for header in slices:
        own = _orientation(header)
        alike = np.abs(orientations - own).max(axis=1) < ORIENTATION_TOLERANCE
        if alike.any():
            stacks[alike.argmax()].append(header)
        else:
            orientations = np.vstack([orientations, own])
            stacks.append([header])
    return stacks


def _position(header: Header) -> list[float]:
    return header.numbers('ImagePositionPatient')


def _orientation(header: Header) -> list[float]:
    return header.numbers('ImageOrientationPatient')
