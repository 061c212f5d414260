"""Writing everything that belongs to one scan, ending with its record, and a person's page."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.extras import all_extras, extras_named
from hipseg_bids.extras.centiles import person_centiles
from hipseg_bids.extras.person_rows import person_rows, store_person_rows
from hipseg_bids.files import write_bytes
from hipseg_bids.imaging.scans import Scan, Unreadable
from hipseg_bids.measures.results import Result
from hipseg_bids.outputs import keeping
from hipseg_bids.outputs.description import write_parts_lookup
from hipseg_bids.outputs.edits import measure_edit, secure_edits
from hipseg_bids.outputs.masks import by_region
from hipseg_bids.outputs.names import record_name
from hipseg_bids.outputs.record import WHOLE_SCAN, Record
from hipseg_bids.outputs.record_files import earlier_record, encoded, until_settled
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.page_section import ChangeSection, PageSection
from hipseg_bids.settings import Settings
from hipseg_bids.workflows.recording import Attempts, Recorder, ScanJob

LOGGER = logging.getLogger(__name__)


def publish(job: ScanJob, scan: Scan | Unreadable, attempts: Attempts) -> None:
    """Bring a scan's files and record up to date, all at once or not at all.

    Raises
    ------
    DataError
        If a file that the app did not write is in the way.
    """
    output_dir, index = job.settings.output_dir, record_name(job.source)
    if earlier := earlier_record(output_dir, job.source):
        secure_edits(output_dir, earlier)
        measure_edit(output_dir, earlier, secured=True)
    readable = isinstance(scan, Scan)
    if earlier and scan.problem and keeping.stands_whole(earlier, scan.sha256, readable=readable):
        earlier.failed_attempts = {WHOLE_SCAN: scan.problem}
        write_bytes(output_dir / index, encoded(earlier))
        return
    made = Recorder(job, scan, attempts, earlier)
    record, written = made.record, earlier.checksums if earlier else {}
    with Transaction(output_dir, written, index) as transaction:
        transaction.write(made.files)
        checksums = written | transaction.checksums
        record.checksums = {
            name: checksums[name] for name in record.listed_files if name in checksums
        }
        _write_shared_files(output_dir, made)
        transaction.commit(encoded(record), keeping.outdated_files(written, record))


def publish_failure(job: ScanJob, results: Sequence[Result], cause: str) -> None:
    """Record that a scan's run broke off; ``results`` are its methods' failures."""
    publish(job, Unreadable(cause), Attempts(list(results)))


def _write_shared_files(output_dir: Path, made: Recorder) -> None:
    for name, entry in made.record.methods.items():
        if entry.parts:
            parts = by_region(entry.part_values)
            write_parts_lookup(output_dir, name, made.record.scan.contrast, parts)
    for name, content in made.shared_files.items():
        if not (output_dir / name).exists():
            write_bytes(output_dir / name, content)


def publish_subject(settings: Settings, participant_id: str) -> None:
    """Write what rests on all of a person's records.

    A page that exists is kept true even if no reports are asked for.
    """
    output_dir, page, name = settings.output_dir, settings.reports, f'{participant_id}.html'
    refresh = not page and keeping.owner_of(output_dir / name, ()) is keeping.Owner.APP
    for records in until_settled(output_dir, participant_id):
        sections = []
        for extra in all_extras().values():
            if rows := person_rows(output_dir, extra, records):
                store_person_rows(output_dir, extra, records, rows)
                sections.append(extra.person_section(rows))
        changes = _changes(settings, records, figures=page or refresh)
        if records and (page or refresh):
            overall = list(filter(None, sections))
            changed = _write_page(settings, name, records, changes, overall)
            if changed and refresh:
                LOGGER.info('The page %s went out of date, and was updated.', name)


def _changes(settings: Settings, records: list[Record], *, figures: bool) -> list[ChangeSection]:
    if len({record.scan.session_id for record in records}) < 2:
        return []
    from hipseg_bids.change.page import change_section  # a single visit does not pay for these
    from hipseg_bids.change.visits import update_pairs

    try:
        return list(map(change_section, update_pairs(settings, records, figures=figures)))
    except DataError as error:
        return [ChangeSection('Change over time', [f'Change was not measured: {error}.'], [])]


def _write_page(
    settings: Settings,
    name: str,
    records: list[Record],
    changes: list[ChangeSection],
    overall: list[PageSection],
) -> bool:
    from hipseg_bids.reports.subject import subject_page  # this loads jinja2

    output_dir, centiles = settings.output_dir, person_centiles(settings, records)
    sections = list(map(_sections, records))
    content = subject_page(output_dir, records, centiles, changes, overall, sections)
    with Transaction(output_dir, {}) as transaction:
        transaction.write({name: content})
        changed = transaction.changes_files
        try:
            transaction.commit()
        except DataError as error:
            LOGGER.warning('There is no page for this person: %s.', error)
    return changed


def _sections(record: Record) -> list[PageSection]:
    found = (
        extra.section(extra.content_of(record), record.extras[extra.name].figure)
        for extra in extras_named(record.extras)
    )
    return [section for section in found if section]
