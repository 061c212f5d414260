"""From what the user gave to one NIfTI file in which a head has been found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import MissingInputError, UsageError
from hipseg_bids.imaging.contrast import ENHANCED
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.single_scans import (
    IMAGE_ENDINGS,
    PLAIN_ENDINGS,
    as_nifti,
    open_image,
    scan_of_file,
    with_head,
)


@dataclass(frozen=True)
class Intake:
    """A usable scan, and what is known of it. Nothing here but the scan's path names anyone."""

    scan: Scan
    origin: str  # such as "DICOM series 5"
    follows_agent: bool = False  # whether its headers or name tell of a contrast agent
    age: float | None = None
    sex: str | None = None


def take_in(source: Path, scratch: Path, series: str | None = None) -> Intake:
    """Read and locate the scan in a file, folder or zip.

    Parameters
    ----------
    source
        What the user gave, which is only read.
    scratch
        An empty folder for what is unpacked or converted.
    series
        The label of the DICOM series to take, in place of the best T1w.
    """
    if not (source.exists() or source.is_symlink()):
        raise MissingInputError(f'{source} does not exist')
    if source.is_dir() or not source.name.lower().endswith(IMAGE_ENDINGS):
        from hipseg_bids.one_scan.choosing import take_dicom  # pydicom is slow to import

        return take_dicom(source, scratch, series)
    if series:
        raise UsageError(f'--series is for DICOM, and {source.name} is one image')
    path = source
    if not source.name.endswith(PLAIN_ENDINGS):
        as_nifti(open_image(source)).to_filename(path := scratch / 'scan.nii')
    named_enhanced = bool(ENHANCED.search(source.name))
    return Intake(with_head(scan_of_file(path)), 'an image file', named_enhanced)
