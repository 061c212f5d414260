"""Writing NIfTI images."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
from isal import igzip

from hipseg_bids.files import sidecar_of, whole_file, write_json


def image_like(data: np.ndarray, source_header: Any) -> nb.Nifti1Image:
    """Put ``data`` under a scan's header, keeping both its forms but none of its free text."""
    header = source_header.copy()
    header.extensions.clear()
    header.set_data_dtype(data.dtype)
    header.set_intent('none')
    header['cal_min'] = header['cal_max'] = 0
    for field in {'descrip', 'aux_file', 'db_name'} & set(header.keys()):
        header[field] = b''
    image_class = nb.Nifti2Image if isinstance(header, nb.Nifti2Header) else nb.Nifti1Image
    return image_class(data, None, header)


def write_gzipped(path: Path, image: nb.Nifti1Image) -> None:
    with whole_file(path) as stream, igzip.IGzipFile('', 'wb', 1, stream, mtime=0) as packed:
        image.to_stream(packed)


def write_image(path: Path, image: nb.Nifti1Image, sidecar: Mapping[str, Any]) -> None:
    write_gzipped(path, image)
    write_json(sidecar_of(path), sidecar)
