"""Writing NIfTI images."""

from __future__ import annotations

import io
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
from isal import igzip, isal_zlib

from hipseg_bids.files import json_bytes, sidecar_of, write_bytes
from hipseg_bids.imaging.patches import Patch

GZIP_START, LAST_BLOCK = b'\x1f\x8b\x08' + bytes(6) + b'\xff', b'\x03\x00'  # RFC 1952 and 1951
ALL_BITS = 0xFFFFFFFF  # CRC-32 inverts its register before and after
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


def gzipped_patch(
    patch: Patch, shape: tuple[int, ...], source_header: Any, slope: float = 1
) -> bytes:
    """Give the ``.nii.gz`` content of a patch on a scan's whole grid, as :func:`gzipped` would.

    Most planes of a mask are empty, so one such plane is compressed once and then repeated.
    """
    header = geometry_only(source_header)
    header.set_data_dtype(patch.data.dtype)
    header.set_data_shape(shape)
    header.set_slope_inter(slope, 0)
    start = io.BytesIO()
    header.write_to(start)
    planes = patch.window[2]
    slab = patch.within((slice(0, shape[0]), slice(0, shape[1]), planes)).T.tobytes()
    empty = bytes(shape[0] * shape[1] * patch.data.dtype.itemsize)
    pieces = [start.getvalue(), *[empty] * planes.start, slab, *[empty] * (shape[2] - planes.stop)]
    crc = _with_zeros(isal_zlib.crc32(pieces[0]), len(empty) * planes.start)
    crc = _with_zeros(isal_zlib.crc32(slab, crc), len(empty) * (shape[2] - planes.stop))
    packed_empty = _deflated(empty)
    packed = (packed_empty if piece is empty else _deflated(piece) for piece in pieces)
    ending = struct.pack('<II', crc, sum(map(len, pieces)) % 2**32)
    return b''.join([GZIP_START, *packed, LAST_BLOCK, ending])


def _with_zeros(crc: int, count: int) -> int:
    """Continue a CRC-32 over ``count`` zero bytes without reading them."""
    return isal_zlib.crc32_combine(crc ^ ALL_BITS, ALL_BITS, count)


def _deflated(content: bytes) -> bytes:
    """Compress into blocks that refer to nothing before them, and so can follow any others."""
    packer = isal_zlib.compressobj(1, wbits=-15)
    return packer.compress(content) + packer.flush(isal_zlib.Z_FULL_FLUSH)


def image_files(name: str, content: bytes, sidecar: Mapping[str, Any]) -> dict[str, bytes]:
    """Give the ``content`` of the image file ``name`` and that of its sidecar, by name."""
    if '_res-' in name:  # BIDS then requires this key
        sidecar = {'Resolution': 'That of the source scan.', **sidecar}
    return {name: content, str(sidecar_of(Path(name))): json_bytes(sidecar)}


def write_gzipped(path: Path, image: nb.Nifti1Image) -> None:
    """Write a ``.nii.gz`` file whole."""
    write_bytes(path, gzipped(image))


def write_image(path: Path, image: nb.Nifti1Image, sidecar: Mapping[str, Any]) -> None:
    """Write a ``.nii.gz`` file and its JSON sidecar."""
    for name, content in image_files(str(path), gzipped(image), sidecar).items():
        write_bytes(Path(name), content)
