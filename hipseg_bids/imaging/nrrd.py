"""Reading NRRD label images, such as the ``.seg.nrrd`` files of 3D Slicer."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec

from hipseg_bids.errors import DataError

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


@dataclass(frozen=True)
class Segment:
    """One of a file's named segments. Those that overlap lie in different layers."""

    name: str
    value: int
    layer: int


@dataclass(frozen=True)
class Layers:
    """A file's voxels, shape (x, y, z, layer), with the segments that it names."""

    data: np.ndarray
    affine: np.ndarray
    segments: list[Segment]

    def mask(self, segment: Segment) -> np.ndarray:
        """Give the voxels of one segment."""
        return self.data[..., min(segment.layer, self.data.shape[-1] - 1)] == segment.value


def read_nrrd(path: Path, max_voxels: int) -> Layers:
    """Read a 3D label image of one or several layers, in RAS millimetres."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO('NrrdImageIO')
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size = np.prod([*reader.GetSize(), reader.GetNumberOfComponents()], dtype=float)
        if reader.GetDimension() != 3 or size > max_voxels:
            raise DataError(f'{path.name} must be a 3D image of at most {max_voxels:,} values')
        if not reader.HasMetaDataKey('NRRD_space'):
            raise DataError(f'{path.name} names no space, so left and right are unknown')
        image = reader.Execute()
    except RuntimeError as error:
        raise DataError(f'cannot read {path.name} as NRRD') from error
    data = sitk.GetArrayFromImage(image)
    data = data.reshape(*data.shape[:3], -1).transpose(2, 1, 0, 3)
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return Layers(data, LPS_TO_RAS @ from_matvec(axes, image.GetOrigin()), _segments(fields))


def _segments(fields: dict[str, str]) -> list[Segment]:
    numbers = [match[1] for key in fields if (match := re.fullmatch(r'Segment(\d+)_Name', key))]
    # Before Slicer 4.11 each segment had a layer of its own, in which it was 1.
    return [
        Segment(
            fields[f'Segment{number}_Name'],
            int(fields.get(f'Segment{number}_LabelValue', 1)),
            int(fields.get(f'Segment{number}_Layer', number)),
        )
        for number in numbers
    ]
