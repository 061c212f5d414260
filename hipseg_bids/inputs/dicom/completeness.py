"""Telling that a series lacks a slice, which would make every volume wrong."""

from __future__ import annotations

import re

import numpy as np

from hipseg_bids.inputs.dicom.series import SAME_PLACE_MM, Series

MISSING_ABOVE, UNEVEN_ABOVE = 1.5, 0.15  # as shares of the usual distance between slices
SIEMENS_PROTOCOLS = ((0x0029, 0x1020), (0x0021, 0x1019))  # before and since software XA
SIEMENS_SLICES = re.compile(rb'sKSpace\.lImagesPerSlab\s*=\s*(\d+)')
PHILIPS_SLICES = (0x2001, 0x1018)


def flaw_of(series: Series) -> str | None:
    """Say what is wrong with the slices of a 3D series, or give None if they are all there."""
    gaps = series.gaps_mm
    usual = float(np.median(gaps))
    if gaps.min() < SAME_PLACE_MM:
        return 'two different slices lie in the same place'
    stated = _stated_step_mm(series)
    step = stated if usual > MISSING_ABOVE * stated > 0 else usual
    inside = int((np.round(gaps[gaps > MISSING_ABOVE * step] / step) - 1).sum())
    if missing := inside or _missing_at_the_ends(series):
        count = 'a slice is' if missing == 1 else f'{missing} slices are'
        return f'{count} missing {"from the middle" if inside else "at an end"}'
    if np.abs(gaps / usual - 1).max() > UNEVEN_ABOVE:
        return 'its slices are unevenly spaced'
    return None


def _stated_step_mm(series: Series) -> float:
    """Give the headers' distance between slices, which shows that every other one is missing."""
    spacing = abs(series.header.number('SpacingBetweenSlices'))
    if not (spacing or _is_acquired_in_3d(series)):
        return 0  # thickness alone says nothing of the gaps between 2D slices
    return max(spacing, series.header.number('SliceThickness'))


def _is_acquired_in_3d(series: Series) -> bool:
    header = series.header
    return header.text('MRAcquisitionType') == '3D' and 'ORIGINAL' in header.text('ImageType')


def _missing_at_the_ends(series: Series) -> int:
    """Compare the slices with the counts and numbers in the headers; positions cannot tell."""
    header, frames = series.header, sum(each.frame_count for each in series.images)
    counts = [(frames, header.number('NumberOfSeriesRelatedInstances'))]
    if 'ORIGINAL' in header.text('ImageType'):  # a reformat inherits its source's counts
        counts += [(frames, header.number('ImagesInAcquisition'))]
        counts += [(len(series.slices), _planned_slices(series))]
    # A multiple also counts the other echoes, or the phase, which may be stored elsewhere.
    missing = [int(stated) - found for found, stated in counts if stated % found]
    return max(0, *missing, _unused_numbers(series))


def _planned_slices(series: Series) -> int:
    header = series.header
    if 'philips' in header.text('Manufacturer').lower():
        count = header.value(PHILIPS_SLICES)
        return count if isinstance(count, int) else 0
    for tag in SIEMENS_PROTOCOLS if _is_acquired_in_3d(series) else ():
        if isinstance(text := header.value(tag), bytes) and (match := SIEMENS_SLICES.search(text)):
            return int(match[1])
    return 0


def _unused_numbers(series: Series) -> int:
    """Count the instance numbers that are skipped, unless the scanner does not count from one."""
    numbers = {int(each.number('InstanceNumber')) for each in series.images}
    unused = max(numbers) - len(numbers - {0})
    return unused if unused <= len(numbers) // 2 else 0
