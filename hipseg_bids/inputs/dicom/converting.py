"""Converting one series to NIfTI with dcm2niix."""

from __future__ import annotations

import math
import subprocess
from pathlib import Path

import dcm2niix
import nibabel as nb
from pydicom import dcmread, uid

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.dicom.headers import Header
from hipseg_bids.inputs.dicom.series import Series

# Ignore the user's file of defaults, write no sidecar, and neither compress nor comment.
FLAGS = ('-g', 'i', '-b', 'n', '-z', 'n', '-c', '', '-f', 'scan')
TIME_LIMIT_S = 600


def convert(series: Series, scratch: Path) -> Path:
    """Give the NIfTI file of a complete series, made in the new folder ``scratch``.

    Raises
    ------
    DataError
        Unless dcm2niix makes one image of all the slices. What it prints is not passed on, since
        that may quote the headers.
    """
    links = scratch / 'dicom'
    links.mkdir(parents=True)
    for number, file in enumerate(series.files):
        _place(file, links / f'{number:05}.dcm')
    failure = f'dcm2niix could not convert series {series.label}'
    try:
        command = [dcm2niix.bin, *FLAGS, '-o', '.', links.name]
        done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise DataError(f'{failure} in {TIME_LIMIT_S} s') from None
    made = list(scratch.glob('*.nii'))
    voxels = len(series.slices) * series.header.number('Rows') * series.header.number('Columns')
    if done.returncode or len(made) != 1 or math.prod(nb.load(made[0]).shape) != voxels:
        raise DataError(
            f'{failure} to one whole image: a file is damaged, or is compressed in a way that '
            'it cannot read. Export the series again, without compression'
        )
    return made[0]


def _place(file: Header, target: Path) -> None:
    """Link to a file or, as dcm2niix reads every usual compression but Deflate, inflate it."""
    if file.layers[-1].file_meta.get('TransferSyntaxUID') != uid.DeflatedExplicitVRLittleEndian:
        target.symlink_to(file.path.resolve())
        return
    dataset = dcmread(file.path, force=True)
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(target)
