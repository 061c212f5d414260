"""Bringing a person's pairs up to date at the participant level."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hipseg_bids import __version__
from hipseg_bids.change.measuring import VisitScan, measure_pair
from hipseg_bids.change.pairs import Pair, PersonPairs, basis_of, pairs_name, read_pairs
from hipseg_bids.errors import DataError
from hipseg_bids.extras import rescans
from hipseg_bids.files import sidecar_of
from hipseg_bids.inputs.matching import space_of
from hipseg_bids.inputs.participants import read_participants
from hipseg_bids.inputs.protocols import protocol_differences
from hipseg_bids.inputs.provenance import InputFolders, State
from hipseg_bids.inputs.timeline import (
    Preference,
    Timeline,
    in_order_of_preference,
    is_enhanced,
    read_timelines,
)
from hipseg_bids.measures.quality import CHECK, FAIL
from hipseg_bids.outputs.names import figure_name
from hipseg_bids.outputs.record import FORMAT_VERSION, Record
from hipseg_bids.outputs.record_files import encoded
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.change_figures import draw_aligned
from hipseg_bids.settings import Settings

LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Course:
    """One person's visits in one contrast: the best scan of each, and the pairs with the first."""

    records: list[Record]
    timeline: Timeline
    pairs: list[Pair]


def update_pairs(settings: Settings, records: Sequence[Record], *, figures: bool) -> list[Course]:
    """Measure each later visit against the first, unless that was done before, and store it.

    Parameters
    ----------
    settings
        The run's settings.
    records
        All of one person's records, from this job or any other.
    figures
        Whether the aligned scans are drawn.
    """
    output_dir, person = settings.output_dir, records[0].scan.participant_id
    stored, index = read_pairs(output_dir, person), pairs_name(person)
    with Transaction(output_dir, stored.checksums, index) as files:
        courses = [
            Course(visits, timeline, list(_pairs(settings, visits, stored, files, figures)))
            for visits, timeline in _best_scans(settings, records)
        ]
        pairs = [pair for course in courses for pair in course.pairs]
        known = stored.checksums | files.checksums
        checksums = {pair.figure: known[pair.figure] for pair in pairs if pair.figure}
        if pairs or stored.pairs:
            content = encoded(PersonPairs(FORMAT_VERSION, pairs, checksums))
            files.commit(content, stored.checksums.keys() - checksums.keys())
    for sentence in filter(None, (pair.mismatch for pair in pairs)):
        LOGGER.warning(sentence)
    return courses


def _pairs(
    settings: Settings, visits: list[Record], stored: PersonPairs, files: Transaction, drawn: bool
) -> Iterator[Pair]:
    first = VisitScan(visits[0], settings.bids_dir)
    for record in visits[1:]:
        later, names = (
            VisitScan(record, settings.bids_dir),
            (visits[0].scan.scan, record.scan.scan),
        )
        known = stored.find(names, (basis_of(visits[0]), basis_of(record)))
        known = known if known and not known.problem else None
        has_figure = known and known.figure and (settings.output_dir / known.figure).is_file()
        if known and known.app_version == __version__ and (has_figure or not drawn):
            yield replace(known, protocol=protocol_differences(first.path, later.path))
            continue
        pair, sides = measure_pair(first, later)
        if sides and drawn:
            pair.figure = figure_name(record.source, 'change')
            labels = (str(each.scan.session_id) for each in (visits[0], record))
            files.write({pair.figure: draw_aligned(sides, *labels).encode()})
        yield known if known and pair.problem else pair


def _best_scans(
    settings: Settings, records: Sequence[Record]
) -> Iterator[tuple[list[Record], Timeline]]:
    """Give each contrast's best scan of every visit, in order, unless sessions are repeats."""
    folders = InputFolders(settings)
    contrasts: dict[str, dict[str | None, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        repeat = rescans.EXTRA.content_of(record)
        if repeat and repeat.kind == 'session':
            return
        if folders.state(record.input) not in (State.GONE, State.CHANGED):
            contrasts[record.scan.contrast][record.scan.session_id].append(record)
    for sessions in (each for each in contrasts.values() if len(each) > 1):
        timeline = _timeline(settings, records[0].scan.participant_id, list(sessions))
        yield [_best(settings.bids_dir, sessions[each]) for each in timeline.sessions], timeline


def _timeline(settings: Settings, person: str, sessions: list[str | None]) -> Timeline:
    root, visits = settings.bids_dir, [(person, session) for session in sessions]
    try:
        people = read_participants(root, visits)
        return read_timelines(root, people, visits, settings.session_order)[0][person]
    except DataError as error:  # a faulty table must not cost the masks and the page
        LOGGER.warning('The order of the visits of %s is not known: %s.', person, error)
        return Timeline(tuple(sessions), first_is_known=False, order_is_known=False, years={})


def _best(bids_dir: Path, records: list[Record]) -> Record:
    by_name, preferences = {record.scan.scan: record for record in records}, {}
    for name, record in by_name.items():
        flags = [side.flag for side in record.quality]
        preferences[name] = Preference(
            is_set_aside=bool(space_of(name)),
            has_no_usable_side=set(flags) <= {FAIL},
            is_enhanced=is_enhanced(name, sidecar_of(bids_dir / record.input.name)),
            unusable_sides=flags.count(FAIL),
            sides_to_check=flags.count(CHECK),
            is_unedited=not record.current_edit,
        )
    return by_name[in_order_of_preference(preferences)[0]]
