"""Writing NIfTI images."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
from isal import igzip

from hipseg_bids.files import json_bytes, sidecar_of, write_bytes

GEOMETRY_FIELDS = (
    *('dim', 'pixdim', 'xyzt_units', 'dim_info', 'qform_code', 'sform_code'),
    *('quatern_b', 'quatern_c', 'quatern_d', 'qoffset_x', 'qoffset_y', 'qoffset_z'),
    *('srow_x', 'srow_y', 'srow_z'),
)


def geometry_only(header: Any) -> nb.Nifti1Header:
    """Copy what places a NIfTI image's voxels, and none of the text that may name a person."""
    clean = nb.Nifti2Header() if isinstance(header, nb.Nifti2Header) else nb.Nifti1Header()
    for field in GEOMETRY_FIELDS:
        clean[field] = header[field]
    return clean


def image_like(data: np.ndarray, source_header: Any) -> nb.Nifti1Image:
    """Put ``data`` under a scan's header, keeping both its forms but none of its free text."""
    header = geometry_only(source_header)
    header.set_data_dtype(data.dtype)
    image_class = nb.Nifti2Image if isinstance(header, nb.Nifti2Header) else nb.Nifti1Image
    return image_class(data, None, header)


def gzipped(image: nb.Nifti1Image) -> bytes:
    """Give the content of an image's ``.nii.gz`` file, which is the same every time."""
    stream = io.BytesIO()
    with igzip.IGzipFile('', 'wb', 1, stream, mtime=0) as packed:
        image.to_stream(packed)
    return stream.getvalue()


def image_files(name: str, image: nb.Nifti1Image, sidecar: Mapping[str, Any]) -> dict[str, bytes]:
    """Give the content of the image file ``name`` and of its JSON sidecar, each by its name."""
    if '_res-' in name:  # BIDS then requires this key
        sidecar = {**sidecar, 'Resolution': 'That of the source scan.'}
    return {name: gzipped(image), str(sidecar_of(Path(name))): json_bytes(sidecar)}


def write_gzipped(path: Path, image: nb.Nifti1Image) -> None:
    """Write a ``.nii.gz`` file whole."""
    write_bytes(path, gzipped(image))


def write_image(path: Path, image: nb.Nifti1Image, sidecar: Mapping[str, Any]) -> None:
    """Write a ``.nii.gz`` file and its JSON sidecar."""
    for name, content in image_files(str(path), image, sidecar).items():
        write_bytes(Path(name), content)
