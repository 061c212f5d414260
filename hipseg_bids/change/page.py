"""The part of a person's page that shows their change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from hipseg_bids.change.pairs import ERROR_PERCENT, Pair, is_discordant
from hipseg_bids.change.visits import Course
from hipseg_bids.inputs.timeline import HOW_TO_ORDER, MIN_YEARS
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, SIDE_NAMES
from hipseg_bids.outputs.record import Record
from hipseg_bids.reports.change_figures import Point, draw_course
from hipseg_bids.reports.page_section import ChangeSection, Flip

HEADINGS = (
    *('Visit', 'Side', 'Years', 'Direct change (%)', 'Each year (%)'),
    *('Difference of volumes (%)', 'Scale of the skull (%)'),
)


class _Change(NamedTuple):
    """One side's change in per cent: measured directly, and by subtracting two volumes."""

    direct: float | None = None
    subtracted: float | None = None


def change_section(course: Course) -> ChangeSection:
    """Plot and tabulate a person's hippocampal change, and say what speaks against it."""
    first, *later = course.records
    section = ChangeSection(
        title=f'Change over time ({first.scan.contrast})',
        warnings=[pair.mismatch for pair in course.pairs if pair.mismatch],
        flips=[
            Flip(pair.figure, str(first.scan.session_id), str(record.scan.session_id))
            for record, pair in zip(later, course.pairs, strict=True)
            if pair.figure
        ],
    )
    if not course.timeline.first_is_known:
        section.notes.append(f'It is not known which visit came first; {HOW_TO_ORDER}.')
        return section
    section.headings, section.answer = HEADINGS, _answer(first, later[-1], course.pairs[-1])
    for record, pair in zip(later, course.pairs, strict=True):
        years = course.timeline.years.get(record.scan.session_id)
        section.notes += _notes(first, record, pair)
        for hemi in HEMIS:
            direct, subtracted = _change(first, record, pair, hemi)
            rate = direct / years if direct is not None and years and years >= MIN_YEARS else None
            place = str(record.scan.session_id), SIDE_NAMES[hemi], years
            section.rows.append((*place, direct, rate, subtracted, pair.scale_percent))
    sides = {hemi: points for hemi in HEMIS if len(points := list(_points(course, hemi))) > 1}
    if sides:
        section.plot = draw_course(sides, ERROR_PERCENT, in_years=_is_timed(course))
    return section


def _answer(first: Record, last: Record, pair: Pair) -> str:
    """Say how much each side changed up to the last visit, and whether noise explains it."""
    sides = {SIDE_NAMES[hemi]: _change(first, last, pair, hemi).direct for hemi in HEMIS}
    known = {side: percent for side, percent in sides.items() if percent is not None}
    if not known:
        return ''
    changes = ' and '.join(
        f'{percent:+z.1f}\xa0% on the {side}' for side, percent in known.items()
    )
    beyond = [side for side, percent in known.items() if abs(percent) > ERROR_PERCENT]
    verdict = f'On the {" and ".join(beyond)}, that is more than' if beyond else 'That is within'
    return (
        f'From {first.scan.session_id} to {last.scan.session_id}, the hippocampus changed by '
        f'{changes}. {verdict} the {ERROR_PERCENT:g}\xa0% error of measurement between like scans.'
    )


def _change(first: Record, later: Record, pair: Pair, hemi: str) -> _Change:
    before, after = first.usable_mm3(hemi), later.usable_mm3(hemi)
    if not (before and after) or pair.mismatch:
        return _Change()
    return _Change(pair.change_percent.get(f'{hemi} {HIPPOCAMPUS}'), 100 * (after / before - 1))


def _notes(first: Record, later: Record, pair: Pair) -> Iterator[str]:
    session = later.scan.session_id
    if pair.problem:
        yield f'{session} was not measured directly, because {pair.problem}.'
    elif pair.caution and pair.same_head:
        yield f'{session}: {pair.caution}, which can look like change.'
    for hemi in HEMIS:
        direct, subtracted = _change(first, later, pair, hemi)
        if direct is not None and subtracted is not None and is_discordant(direct, subtracted):
            yield f'{session}, {SIDE_NAMES[hemi]}: the two measures disagree; look at both masks.'


def _is_timed(course: Course) -> bool:
    return len(course.timeline.years) == len(course.records)


def _points(course: Course, hemi: str) -> Iterator[Point]:
    first, *later = course.records
    if not (start := first.usable_mm3(hemi)):
        return
    yield Point(0, str(first.scan.session_id), start, start)
    for index, (record, pair) in enumerate(zip(later, course.pairs, strict=True), 1):
        session, direct = record.scan.session_id, _change(first, record, pair, hemi).direct
        if direct is not None and (own := record.usable_mm3(hemi)):
            time = course.timeline.years[session] if _is_timed(course) else index
            yield Point(time, str(session), start * (1 + direct / 100), own)
