"""Reading DICOM headers, whether a file holds one slice or, as enhanced DICOM does, many."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import Tag

# What is read of every file, of which a study may have thousands.
BRIEF_TAGS: list[int] = [
    Tag(keyword)
    for keyword in (
        *('PatientName', 'PatientID', 'PatientBirthDate', 'PatientSex', 'StudyInstanceUID'),
        *('SeriesInstanceUID', 'SeriesNumber', 'InstanceNumber', 'AcquisitionNumber'),
        *('AcquisitionTime', 'ImageType', 'EchoTime', 'InversionTime', 'Rows', 'Columns'),
        *('ImagePositionPatient', 'ImageOrientationPatient', 'NumberOfFrames', 'Modality'),
    )
]
LAST_BRIEF_TAG = max(BRIEF_TAGS)


@dataclass(frozen=True, eq=False)
class Header:
    """The attributes of a file, or of one of its frames. One that is malformed is absent."""

    path: Path
    layers: tuple[Dataset, ...]  # searched in turn

    def value(self, key: str | tuple[int, int]) -> Any:
        """Give an attribute by its keyword or tag, or None."""
        for layer in self.layers:
            with suppress(Exception):  # pydicom parses a value on first use
                if not (element := layer[key]).is_empty:
                    return element.value
        return None

    def text(self, *keywords: str) -> str:
        """Join the values of some attributes with blanks."""
        return ' '.join(str(each) for key in keywords for each in self._values(key)).strip()

    def numbers(self, keyword: str) -> list[float]:
        """Give an attribute's values, or none unless they are all finite numbers."""
        try:
            values = list(map(float, self._values(keyword)))
        except (TypeError, ValueError):
            return []
        return values if np.isfinite(values).all() else []

    def number(self, *keywords: str) -> float:
        """Give the first number among some attributes, or zero."""
        return next((value for key in keywords for value in self.numbers(key)), 0.0)

    @property
    def frame_count(self) -> int:
        return int(self.number('NumberOfFrames')) or 1

    def _values(self, keyword: str) -> list[Any]:
        value = self.value(keyword)
        if value is None:
            return []
        return list(value) if isinstance(value, MultiValue | list) else [value]


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back pydicom's warnings on values that break the standard, which quote the values."""
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', module='pydicom')
        yield


def brief_header(path: Path) -> Header | None:
    """Read ``BRIEF_TAGS``, or give None if the file is damaged or, as a DICOMDIR, no image."""
    with path.open('rb') as stream, suppress(Exception):  # pydicom's errors share no base
        dataset = read_partial(
            stream, lambda tag, *_: tag > LAST_BRIEF_TAG, force=True, specific_tags=BRIEF_TAGS
        )
        header = Header(path, (dataset,))
        return header if header.number('Rows') else None
    return None


def frame_headers(path: Path) -> list[Header]:
    """Read the whole header of each of a file's frames, or give none if it is damaged."""
    with suppress(Exception):
        dataset = dcmread(path, stop_before_pixels=True, force=True)
        shared = [*map(_macros, dataset.get('SharedFunctionalGroupsSequence') or ()), []][0]
        frames = dataset.get('PerFrameFunctionalGroupsSequence') or [Dataset()]
        return [Header(path, (*_macros(frame), *shared, dataset)) for frame in frames]
    return []


def _macros(group: Dataset) -> list[Dataset]:
    """Open a functional group, which keeps each few attributes in a sequence of their own."""
    public = (group[tag] for tag in group.keys() if not tag.is_private)  # noqa: SIM118
    return [each.value[0] for each in public if each.VR == 'SQ' and each.value]
