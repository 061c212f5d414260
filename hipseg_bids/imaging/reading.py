"""Reading images as people bring them, or saying why one cannot be used."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.files import file_checksum
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.padding import without_label_padding, without_padding

MAX_VOXELS = 1024**3  # a whole head at 0.25 mm
VOXEL_LIMITS_MM = (0.05, 20.0)
FORM_TOLERANCE_MM = 0.1
CHUNK_BYTES = 2**18
MAX_DEFLATION = 1032  # the most bytes that one byte of a gzip file can stand for
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
READ_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    KeyError,  # a code in the header that nibabel does not know
    TypeError,  # a header that is cut short
    zlib.error,
    isal_zlib.error,
    ImageFileError,
    HeaderDataError,
    MGHError,
    WrapStructError,
)


@dataclass(frozen=True)
class Image(Volume):
    """A file's voxels, its header, and what had to be done to read it."""

    header: Any
    notes: tuple[str, ...]
    scaling: tuple[float, float] = (1.0, 0.0)  # the slope and intercept not yet applied


def read_scan(path: Path) -> Image:
    """Read a scan, all finite. Values keep their stored type, so only their order is meant."""
    return cleaned(read_map(path))


def cleaned(stored: Image) -> Image:
    """Make a scan's stored values finite and rising with brightness, and darken any padding."""
    data, notes, (slope, intercept) = stored.data, list(stored.notes), stored.scaling
    if slope < 0:
        data = -data.astype(np.float32)
    if data.dtype.kind == 'f':
        data = data.astype(np.float32, copy=False)
        if missing := _count_missing(data):
            data = _fill_missing(data)
            notes.append(
                f'{missing} voxels were not finite and were filled from their neighbours.'
            )
    data, padding = without_padding(data)
    if padding is not None:
        notes.append(f'The constant value {padding:g} round the head was taken for background.')
    return Image(data, stored.affine, stored.header, tuple(notes), (abs(slope), intercept))


def read_labels(path: Path) -> Image:
    """Read a label image with its true values; those that are not finite become zero."""
    if path.suffix.lower() == '.nrrd':
        return _read_nrrd(path)
    with explained(path):
        image, affine, notes = _open(path)
        data = _stored_voxels(path, image)
    if (image.dataobj.slope, image.dataobj.inter) != (1, 0):
        data = data * np.float32(image.dataobj.slope) + np.float32(image.dataobj.inter)
    if data.dtype.kind == 'f':
        data = np.nan_to_num(data, posinf=0, neginf=0)
    return Image(without_label_padding(data), affine, image.header, tuple(notes))


def read_map(path: Path) -> Image:
    """Read a map of any quantity. Its true values come from applying its ``scaling``."""
    with explained(path):
        image, affine, notes = _open(path)
        data = _stored_voxels(path, image)
    scaling = (float(image.dataobj.slope), float(image.dataobj.inter))
    return Image(data, affine, image.header, tuple(notes), scaling)


def read_grid(path: Path) -> Grid:
    """Read where an image's voxels lie, from its header."""
    with explained(path):
        image, affine, _ = _open(path)
    return Grid(tuple(map(int, image.shape[:3])), affine)


def count_volumes(path: Path) -> int:
    """Tell from its header how many 3D volumes an image holds."""
    with explained(path):
        return math.prod(_load_header(path).shape[3:])


def _read_nrrd(path: Path) -> Image:
    from hipseg_bids.imaging.nrrd import read_nrrd  # SimpleITK is slow to import

    with explained(path):
        layers = read_nrrd(path, MAX_VOXELS)
    data = layers.data.max(axis=-1)
    return Image(data, layers.affine, nb.Nifti1Header(), ())


def checksum(path: Path) -> str:
    """Give the SHA-256 of a file, or raise :class:`DataError` if it cannot be read."""
    with explained(path):
        return file_checksum(path)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn any failure to read ``path`` into a message."""
    if path.is_symlink() and not path.exists():
        raise DataError(f'{path.name} is a link to a missing file; with DataLad, run datalad get')
    try:
        yield
    except MemoryError as error:
        raise DataError(f'there is not enough memory to read {path.name}') from error
    except READ_ERRORS as error:
        cause = ' '.join(str(error).replace(str(path), path.name).split())
        raise DataError(f'cannot read {path.name}: {cause}') from error


def _open(path: Path) -> tuple[Any, np.ndarray, list[str]]:
    image = _load_header(path)
    return image, *checked_affine(image, path.name)


def checked_affine(image: Any, name: str) -> tuple[np.ndarray, list[str]]:
    """Give :func:`world_affine`, or refuse an image that is not one volume of a usable size."""
    shape, size = image.shape, ' x '.join(map(str, image.shape))
    if len(shape) < 3 or min(shape[:3]) < 2 or any(extra != 1 for extra in shape[3:]):
        raise DataError(f'{name} is {size} voxels, but must be one 3D volume')
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise DataError(f'{name} is {size} voxels; the limit is {MAX_VOXELS:,} in all')
    if image.get_data_dtype().kind not in 'iuf':
        raise DataError(f'{name} holds colours or complex numbers, not magnitudes')
    affine, notes = world_affine(image, name)
    widths = np.linalg.svd(np.nan_to_num(affine[:3, :3]), compute_uv=False)
    low, high = VOXEL_LIMITS_MM
    if not np.isfinite(affine).all() or widths.min() < low or widths.max() > high:
        raise DataError(f'the header of {name} gives voxels outside {low} to {high:g} mm')
    return affine, notes


def _load_header(path: Path) -> Any:
    if path.suffix != '.mgz':
        return nb.load(path)
    with igzip.open(path) as stream:  # its header ends after the voxels, so speed matters here too
        return nb.MGHImage.from_stream(stream)


def world_affine(image: Any, name: str) -> tuple[np.ndarray, list[str]]:
    """Take the sform, or else the qform, in millimetres."""
    if isinstance(image, nb.MGHImage):
        return image.affine, []
    header = image.header
    if not header['sform_code'] and not header['qform_code']:
        raise DataError(f'{name} has neither sform nor qform, so left and right are unknown')
    notes = []
    if header['sform_code'] and header['qform_code']:
        sform, qform = (Grid(image.shape[:3], form) for form in (image.affine, image.get_qform()))
        if np.linalg.det(sform.affine) * np.linalg.det(qform.affine) < 0:
            raise DataError(f'the sform and qform of {name} disagree about left and right')
        if not sform.matches(qform, FORM_TOLERANCE_MM):
            gap = np.abs(sform.corners() - qform.corners()).max()
            notes.append(f'The sform was used; the qform differs from it by up to {gap:.1f} mm.')
    # Some converters name a unit yet store millimetres, which shows in the voxel size.
    unit = MM_PER_UNIT.get(int(header['xyzt_units']) % 8, 1.0)
    if VOXEL_LIMITS_MM[0] <= np.linalg.norm(image.affine[:3, 0]) <= VOXEL_LIMITS_MM[1]:
        unit = 1.0
    return np.diag([unit, unit, unit, 1]) @ image.affine, notes


def _stored_voxels(path: Path, image: Any) -> np.ndarray:
    """Read with ISA-L, which inflates three times as fast as the zlib that nibabel uses."""
    proxy, is_packed = image.dataobj, path.suffix in ('.gz', '.mgz')
    size = math.prod(map(int, image.shape)) * proxy.dtype.itemsize
    too_few = EOFError('it holds fewer voxels than its header says')
    if proxy.offset + size > path.stat().st_size * (MAX_DEFLATION if is_packed else 1):
        raise too_few
    raw = np.empty(size, np.uint8)  # the system gives it memory only as it is filled
    with (igzip.open if is_packed else open)(path, 'rb') as stream:
        stream.seek(proxy.offset)
        # gzip reads into a copy first, and a small one stays in the processor's cache.
        pieces = (raw[start : start + CHUNK_BYTES].data for start in range(0, size, CHUNK_BYTES))
        if sum(map(stream.readinto, pieces)) < size:
            raise too_few
        stream.read(CHUNK_BYTES)  # gzip checks its checksum only on reaching the end
    data = raw.view(proxy.dtype).reshape(image.shape[2::-1])
    if not data.dtype.isnative:
        data = data.byteswap(inplace=True).view(data.dtype.newbyteorder())
    return data.T


def _count_missing(data: np.ndarray) -> int:
    return sum(plane.size - np.count_nonzero(np.isfinite(plane)) for plane in data.T)


def _fill_missing(data: np.ndarray) -> np.ndarray:
    """Give scattered holes their neighbours' mean, and wide ones the lowest value."""
    known = np.isfinite(data)
    lowest = data[known].min() if known.any() else np.float32(0)
    total = ndimage.uniform_filter(np.where(known, data, 0), 3)
    share = ndimage.uniform_filter(known, 3, output=np.float32)
    return np.where(known, data, np.where(share > 0.5, total / share.clip(0.5), lowest))
