"""Choosing a DICOM study's 3D T1w: the headers put the series in order, and the image decides."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError, UsageError
from hipseg_bids.imaging.scans import Scan, Unreadable, load_scan
from hipseg_bids.imaging.single_scans import with_head
from hipseg_bids.inputs.dicom import patients, ranking
from hipseg_bids.inputs.dicom.completeness import flaw_of
from hipseg_bids.inputs.dicom.converting import convert
from hipseg_bids.inputs.dicom.files import dicom_files
from hipseg_bids.inputs.dicom.headers import brief_header, quietly
from hipseg_bids.inputs.dicom.series import Series, sort_into_series
from hipseg_bids.one_scan.intake import Intake

LOGGER = logging.getLogger(__name__)
MAX_TRIED = 5  # each takes a second
AGE_TOLERANCE_YEARS = 2


def take_dicom(source: Path, scratch: Path, label: str | None) -> Intake:
    """Convert the series ``label`` of a folder or zip, or else its best T1w, and say which.

    Raises
    ------
    DataError
        If there are several patients or no 3D T1w, or the series is incomplete or shows no head.
    """
    with quietly():
        headers = list(filter(None, map(brief_header, dicom_files(source, scratch / 'zip'))))
        if not headers:
            raise MissingInputError(
                f'{source} holds no DICOM image; give a NIfTI or MGZ file, or a zip, by its name'
            )
        patients.check_one_patient(headers)
        chooser = _Chooser(sort_into_series(headers), scratch)
        if label is None and len(chooser.series) > 1:
            series, scan = chooser.best_t1w()
        else:
            series, scan = chooser.named(label or chooser.series[0].label)
        chooser.announce(series)
        return Intake(
            scan,
            origin=f'DICOM series {series.label}',
            follows_agent=ranking.follows_agent(series),
            age=_age(series),
            sex=patients.sex_of(series.header),
        )


class _Chooser:
    def __init__(self, series: list[Series], scratch: Path) -> None:
        self.series, self._scratch = series, scratch
        self._studies = list(dict.fromkeys(map(_study, series)))
        self._seen: dict[Series, str] = {}  # what the image showed of each that was tried

    def named(self, label: str) -> tuple[Series, Scan]:
        found = [each for each in self.series if each.label == label]
        if not found:
            raise UsageError(f'there is no series {label}.{self._listing(self.series)}')
        return found[0], with_head(self._look_at(found[0]))

    def best_t1w(self) -> tuple[Series, Scan]:
        suited = [each for each in self.series if not ranking.why_unsuited(each)]
        enhanced = None  # a T1w that looks as if it follows gadolinium, though no header says so
        for series in ranking.ranked(suited)[:MAX_TRIED]:
            if flaw_of(series) and (enhanced or ranking.t1_evidence(series) < 0):
                continue
            if enhanced and (ranking.follows_agent(series) or ranking.t1_evidence(series) < 0):
                break
            scan = self._look_at(series)
            if cause := _why_no_t1w(series, scan):
                self._seen[series] = cause
            elif (scan := with_head(scan)).enhanced and not ranking.follows_agent(series):
                self._seen[series] = 'it looks as if it follows a contrast agent'
                enhanced = enhanced or (series, scan)
            else:
                return series, scan
        if enhanced:
            return enhanced
        raise DataError(f'no series is a usable 3D T1w.{self._listing(self.series)}')

    def announce(self, chosen: Series) -> None:
        studies = f' There are {len(self._studies)} studies, numbered from the earliest.'
        ending = studies * (len(self._studies) > 1) + self._listing(self._others(chosen))
        LOGGER.info('Using series %s.%s', self._describe(chosen), ending)

    def _look_at(self, series: Series) -> Scan | Unreadable:
        if cause := series.why_no_volume or flaw_of(series):
            raise DataError(
                f'series {self._describe(series)} cannot be used, because {cause}. Give the '
                f'folder or zip of a whole series.{self._listing(self._others(series))}'
            )
        return load_scan(convert(series, self._scratch / series.label))

    def _others(self, series: Series) -> list[Series]:
        return [each for each in self.series if each is not series]

    def _listing(self, listed: Sequence[Series]) -> str:
        lines = [f'\n  {self._describe(each)}: {self._remark(each)}' for each in listed]
        return ''.join(['\nWith --series, you can choose one of these:', *lines]) if lines else ''

    def _describe(self, series: Series) -> str:
        header = series.header
        name = header.text('SeriesDescription') or header.text('ProtocolName') or 'no description'
        facts = [patients.without_identity(name, header)]
        if not series.why_no_volume:
            size = ' x '.join(f'{edge:.2g}' for edge in series.voxel_mm)
            facts.append(f'{len(series.slices)} slices, {size} mm')
        if len(self._studies) > 1:
            facts.append(f'study {self._studies.index(_study(series)) + 1}')
        return f'{series.label} ({", ".join(facts)})'

    def _remark(self, series: Series) -> str:
        if cause := self._seen.get(series) or ranking.why_unsuited(series) or flaw_of(series):
            return cause
        if ranking.t1_evidence(series) <= 0:
            return 'its headers are not those of a T1w'
        kind = 'a reformatted T1w' if ranking.is_reformat(series) else 'another 3D T1w'
        return kind + ', after a contrast agent' * ranking.follows_agent(series)


def _study(series: Series) -> str:
    return series.header.text('StudyInstanceUID')


def _why_no_t1w(series: Series, scan: Scan | Unreadable) -> str | None:
    if isinstance(scan, Unreadable) or scan.problem:
        return scan.problem
    if scan.contrast == 'T1w' or (scan.contrast is None and ranking.t1_evidence(series) > 0):
        return None
    return f'it looks like a {scan.contrast}' if scan.contrast else 'its contrast is unclear'


def _age(series: Series) -> float | None:
    age, by_dates = patients.age_of(series.header), patients.age_from_dates(series.header)
    if age and by_dates and abs(age - by_dates) > AGE_TOLERANCE_YEARS:
        LOGGER.warning(
            'The headers give the age as %g, but their dates make it %g. Unless you give --age, '
            'the first is used.',
            *(age, by_dates),
        )
    return age
