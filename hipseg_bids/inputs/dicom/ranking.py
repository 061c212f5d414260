"""Judging by its headers how well a series suits us. The image itself has the last word."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from hipseg_bids.inputs.dicom.completeness import flaw_of
from hipseg_bids.inputs.dicom.series import Series, study_time

MAX_VOXEL_MM, FINE_VOXEL_MM = 2.5, 1.35
LOCALISER = re.compile(r'scout|locali[sz]er|survey|calibration|3.?pl(ane)?.?loc')
NOT_MAGNITUDE = {'P', 'PHASE', 'R', 'I', 'IMAGINARY'}
REFORMAT = {'DERIVED', 'SECONDARY'}
T1_NAME = re.compile(r't1(?!\d)|mp.?2?.?rage|spgr|bravo|tfe|tfl')
# A letter beside one of these makes it another word, but an underscore or a digit does not.
WORD = r'(?<![a-z])({})(?![a-z])'
OTHER_NAME = re.compile(r'(?<![a-z])t2|^(?!.*t1).*flair|' + WORD.format('pd|dir'))
# The image of one of these may pass for a T1w's, but the methods are not made for it.
OTHER_KIND = re.compile(r'dwi|dti|diff|swi|swan|bold|angio|perf|' + WORD.format('tof|mr[av]|asl'))
T1_BY_PRODUCT = re.compile(r'fgatir|wmn|subtr|t1.?(map|images)|' + WORD.format('mip|inv.?[12]'))
ENHANCED_NAME = re.compile(
    r'\+ ?c(?![a-z])|gado|gadav|dotarem|contrast|post.?(gad|gd|con|km)|'
    + WORD.format(r'post(?!.?op)|gad|gd|km|ce|c ?\+')
)
PLAIN_NAME = re.compile(
    r'(?<![a-z])(pre|non?|w/?o|without|sans|ohne|sin|senza|zonder).?(gad|gd|con|km|ce)|nativ|'
    + WORD.format('pre(?!.?op)')
)
NO_AGENT = ('', 'no', 'none', 'n', '0', 'n/a', 'nil')
MAX_T1_ECHO_MS, MAX_SPOILED_REPETITION_MS = 10, 50


def why_unsuited(series: Series) -> str | None:
    """Say why a series is not chosen unless the user asks for it, whatever its contrast."""
    if cause := series.why_no_volume:
        return cause
    names = _names(series)
    if LOCALISER.search(names + series.header.text('ImageType').lower()):
        return 'it is a localiser'
    if T1_BY_PRODUCT.search(names) or (OTHER_KIND.search(names) and not T1_NAME.search(names)):
        return 'it is named as another kind of image'
    if NOT_MAGNITUDE & _image_type(series):
        return 'it is not a magnitude image'
    return 'its slices are thick' if max(series.voxel_mm) > MAX_VOXEL_MM else None


def ranked(candidates: Sequence[Series]) -> list[Series]:
    """Put 3D series in order, the best first."""
    return sorted(candidates, key=_merit, reverse=True)


def _merit(series: Series) -> tuple:
    image_type = _image_type(series)
    return (
        t1_evidence(series) > 0,
        not follows_agent(series),
        max(series.voxel_mm) <= FINE_VOXEL_MM,
        study_time(series),
        not is_reformat(series),
        t1_evidence(series),
        not flaw_of(series),
        -round(math.prod(series.voxel_mm), 1),
        'MEAN' in image_type,  # of a multi-echo MPRAGE's echoes
        not {'DIS2D', 'DIS3D'}.isdisjoint(image_type),  # corrected for the gradients' distortion
        'NORM' in image_type,
        series.header.number('SeriesNumber'),  # a scan is repeated when the first one was poor
        -series.header.number('EchoTime'),
    )


def t1_evidence(series: Series) -> int:
    """Give 2 if a series is named as a T1w, 1 if it is timed as one, and -1 if it is another."""
    header, names = series.header, _names(series)
    if OTHER_NAME.search(names):
        return -1
    if T1_NAME.search(names):
        return 2
    if not (echo := header.number('EchoTime', 'EffectiveEchoTime')):
        return 0
    prepared = header.number('InversionTime', 'InversionTimes') > 0
    spoiled = header.number('RepetitionTime') < MAX_SPOILED_REPETITION_MS
    return (
        -1 if echo > 3 * MAX_T1_ECHO_MS else int(echo < MAX_T1_ECHO_MS and (prepared or spoiled))
    )


def follows_agent(series: Series) -> bool:
    """Tell whether the headers say that a contrast agent was given before this series."""
    header, names = series.header, _names(series)
    if PLAIN_NAME.search(names):
        return False
    given = header.text('ContrastBolusAgent').lower() not in NO_AGENT
    return bool(given or header.value('ContrastBolusAgentSequence') or ENHANCED_NAME.search(names))


def is_reformat(series: Series) -> bool:
    """Tell whether a series was computed from another."""
    return bool(REFORMAT & _image_type(series))


def _names(series: Series) -> str:
    # Some makers give the name of the whole examination as the protocol's.
    return (series.header.text('SeriesDescription') or series.header.text('ProtocolName')).lower()


def _image_type(series: Series) -> set[str]:
    return set(series.header.text('ImageType', 'ComplexImageComponent').upper().split())
