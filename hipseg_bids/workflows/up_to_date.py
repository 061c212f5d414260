"""Telling that a person needs no work, without building a graph or importing nipype.

When a person's scans finish without a failure, a mark in the work folder records the state of
everything that the results depend on, and of the results themselves.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hipseg_bids.files import short_digest, sidecar_of, write_text
from hipseg_bids.inputs.provenance import InputFolders
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import CONSENSUS
from hipseg_bids.outputs.keeping import why_outdated
from hipseg_bids.outputs.record import Record
from hipseg_bids.outputs.record_files import earlier_record
from hipseg_bids.segmenters.imported import Imported
from hipseg_bids.settings import Settings
from hipseg_bids.versions import package_digest, stamp
from hipseg_bids.workflows.plan import Plan


def cache_dir(settings: Settings) -> Path:
    """Give a data set's own part of the work folder, which several may share."""
    dataset = hashlib.sha256(bytes(settings.bids_dir)).hexdigest()[:8]
    return settings.work_dir / f'hipseg_{dataset}_wf'


class Marks:
    """The marks of one job. Make it before any input is read."""

    def __init__(self, plan: Plan, subjects: Sequence[Sequence[Source]]) -> None:
        self._settings, self._folders = plan.settings, InputFolders(plan.settings)
        # Neither the choice of scans nor the resources change a result.
        decisive = replace(
            plan.settings,
            participant_labels=(),
            session_labels=(),
            nprocs=1,
            omp_nthreads=None,
            mem_gb=1,
        )
        shared = [package_digest(), repr(decisive)]
        self._asked = {
            scans[0]: ascii([*shared, *(each for scan in scans for each in _inputs(plan, scan))])
            for scans in subjects
        }

    def current_records(self, scans: Sequence[Source]) -> list[Record] | None:
        """Give the records of one person's ``scans``, if a run would change nothing of theirs."""
        with suppress(OSError):
            if self._path(scans).read_text() == self._state(scans):
                records = [earlier_record(self._settings.output_dir, scan) for scan in scans]
                settled = [record for record in records if record and self._is_settled(record)]
                return settled if len(settled) == len(scans) else None
        return None

    def set(self, scans: Sequence[Source]) -> None:
        """Mark one person's ``scans``, whose files have just been written."""
        with suppress(OSError):  # without the mark, the next run only takes longer
            write_text(self._path(scans), self._state(scans))

    def _is_settled(self, record: Record) -> bool:
        """Tell whether there is neither a failure to try again nor a result to set aside."""
        failed = any(not entry.finished for entry in record.entries if entry.title != CONSENSUS)
        outdated = any(why_outdated(entry, self._folders) for entry in record.entries)
        return not (failed or outdated or record.failed_attempts)

    def _path(self, scans: Sequence[Source]) -> Path:
        return cache_dir(self._settings) / 'done' / scans[0].stem

    def _state(self, scans: Sequence[Source]) -> str:
        output_dir, person = self._settings.output_dir, scans[0].participant_id
        inner = (Path(at, name) for at, _, names in os.walk(output_dir / person) for name in names)
        paths = [*sorted(inner), output_dir / f'{person}.html']
        return short_digest(f'{self._asked[scans[0]]} {len(paths)} {stamp(*paths)}'.encode())


def _inputs(plan: Plan, source: Source) -> Iterator[object]:
    yield source, stamp(source.path)
    # The ages, the order of the visits and their protocols come from these.
    tables = [source.root / 'participants.tsv']
    if source.session_id:
        folders = source.path.parents[1:3]
        tables += sorted(path for folder in folders for path in folder.glob('*.tsv'))
        yield stamp(source.root / 'sessions.json', sidecar_of(source.path))
    yield stamp(*tables, *(table.with_suffix('.json') for table in tables))
    for method in (plan.prerequisites | plan.methods).values():
        yield (method.for_source(source) if isinstance(method, Imported) else method).fingerprint
    if reference := plan.references.get(source):
        yield reference, stamp(*reference.files.values())
    for requests in plan.extras.values():
        if request := requests.get(source):
            yield request, stamp(*request.inputs, *request.also_reads)
