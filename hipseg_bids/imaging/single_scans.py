"""Taking one scan from outside a data set: a file of any name, or an image in memory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.reading import Image, checked_affine, cleaned, explained
from hipseg_bids.imaging.scans import Scan, Unreadable, load_scan, located_scan
from hipseg_bids.imaging.writing import image_like

PLAIN_ENDINGS = ('.nii', '.nii.gz')  # which a data set may hold as they are
IMAGE_ENDINGS = (*PLAIN_ENDINGS, '.mgz', '.mgh', '.hdr', '.img')


def scan_of_file(path: Path, threads: int = 1) -> Scan | Unreadable:
    """Read and locate a NIfTI or MGZ file.

    Raises
    ------
    MissingInputError
        If there is no such file.
    DataError
        If it is of another format.
    """
    if not (path.exists() or path.is_symlink()):
        raise MissingInputError(f'{path} does not exist')
    if path.name.endswith(PLAIN_ENDINGS):
        return load_scan(path, threads)
    return scan_of_image(open_image(path), threads)


def with_head(scan: Scan | Unreadable) -> Scan:
    """Give a scan in which a head was found, or raise :class:`DataError` with the cause."""
    if isinstance(scan, Unreadable) or scan.problem:
        raise DataError(scan.problem)
    return scan


def contrast_of(scan: Scan) -> str:
    """Name the contrast as which a scan is segmented: T1w, unless it clearly is another."""
    return scan.contrast or 'T1w'


def open_image(path: Path) -> Any:
    """Open a file with nibabel, which reads its voxels only when they are used."""
    if not path.name.lower().endswith(IMAGE_ENDINGS):
        raise DataError(f'{path.name} is not a NIfTI or MGZ file; for DICOM, use hipseg-scan')
    with explained(path):
        return nb.load(path)


def scan_of_image(image: Any, threads: int = 1) -> Scan:
    """Locate a nibabel image, which is left as it is."""
    path, plain = _path_of(image), as_nifti(image)
    affine, notes = checked_affine(plain, path.name)
    stored = Image(plain.dataobj, affine, plain.header, tuple(notes))
    return located_scan(cleaned(stored), path, '', threads)


def as_nifti(image: Any) -> nb.Nifti1Image:
    """Give a NIfTI or MGH image as a NIfTI image in memory, without its header's free text.

    Its voxels are in the order of the stored values, whose scale means nothing to the methods.

    Raises
    ------
    DataError
        If it cannot be read, is not one volume, or does not say where left and right are.
    """
    path = _path_of(image)
    if not isinstance(image, nb.Nifti1Pair | nb.MGHImage):
        raise DataError(f'{path.name} is not NIfTI or MGZ, so left and right are unknown')
    with explained(path):
        checked_affine(image, path.name)
        data = _ordered_voxels(image.dataobj).reshape(image.shape[:3])
    data = np.asfortranarray(data, data.dtype.newbyteorder('='))
    if isinstance(image, nb.MGHImage):
        header = nb.Nifti1Image(data, image.affine).header
        header.set_xyzt_units('mm')
    else:  # nibabel brings a copy of the header up to date with the affine
        header = type(image)(data, image.affine, image.header).header
    return placed_image(data, header)


def placed_image(data: np.ndarray, source_header: Any) -> nb.Nifti1Image:
    """Give ``data`` as nibabel would load it, had it been saved under a scan's header."""
    image = image_like(data, source_header)
    return type(image)(data, image.header.get_best_affine(), image.header)


def _ordered_voxels(dataobj: Any) -> np.ndarray:
    if nb.is_proxy(dataobj) and dataobj.slope > 0:
        return np.asarray(dataobj.get_unscaled())
    return np.asarray(dataobj)


def _path_of(image: Any) -> Path:
    return Path(image.get_filename() or 'the image')
