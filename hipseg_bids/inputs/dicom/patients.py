"""What the headers say of the patient: that there is only one, and their age and sex."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.age_and_sex import DAYS_IN_YEAR, OLDEST, YEARS_PER_UNIT
from hipseg_bids.inputs.dicom.headers import Header

AGE = re.compile(r'(\d+(?:\.\d+)?) ?([dwmy]?)')
PLACEHOLDER_YEAR = 1901  # anonymisers write 1900 or 1901, or earlier, for a birth date


def check_one_patient(headers: Sequence[Header]) -> None:
    """Raise :class:`DataError` if the headers differ in anything that tells patients apart."""
    marks = {
        'IDs': {each.text('PatientID').casefold() for each in headers},
        'names': {' '.join(_name_parts(each)[:2]) for each in headers},
        'birth dates': {str(_date(each, 'PatientBirthDate') or '') for each in headers},
        'sexes': {sex_of(each) or '' for each in headers},
    }
    for what, values in marks.items():
        if (count := len(values - {''})) > 1:
            raise DataError(
                f'the DICOM files are of several patients: they have {count} different {what}. '
                "Give a folder that holds only one patient's study"
            )


def age_of(header: Header) -> float | None:
    """Give the age at the scan in years, from ``PatientAge`` or else from the birth date."""
    if match := AGE.fullmatch(header.text('PatientAge').lower()):
        years = float(match[1]) * YEARS_PER_UNIT[match[2] or 'y']
        if 0 < years <= OLDEST:
            return round(years, 2)
    return age_from_dates(header)


def age_from_dates(header: Header) -> float | None:
    """Give the years from birth to the scan, too coarsely for either date to give the other."""
    born = _date(header, 'PatientBirthDate')
    scanned = _date(header, 'StudyDate', 'SeriesDate', 'AcquisitionDate')
    years = round((scanned - born).days / DAYS_IN_YEAR, 1) if born and scanned else 0
    return years if 0 < years <= OLDEST else None


def sex_of(header: Header) -> str | None:
    """Give F or M, or None if the header says neither."""
    letter = header.text('PatientSex').upper()[:1]
    return letter if letter in ('F', 'M') else None


def without_identity(text: str, header: Header) -> str:
    """Make a header's free text fit for the terminal: printable, and without name, ID or date."""
    marks = [*_name_parts(header), header.text('PatientID')]
    patterns = [re.escape(mark) for mark in marks if len(mark) > 2]
    text = re.sub('|'.join([*patterns, r'\d{6,}']), '*', text, flags=re.IGNORECASE)
    return ''.join(filter(str.isprintable, text))


def _name_parts(header: Header) -> list[str]:
    return re.findall(r'[^\W_]+', header.text('PatientName').casefold())


def _date(header: Header, *keywords: str) -> date | None:
    for keyword in keywords:
        with suppress(ValueError):
            found = date.fromisoformat(header.text(keyword).replace('.', ''))
            if found.year > PLACEHOLDER_YEAR:
                return found
    return None
