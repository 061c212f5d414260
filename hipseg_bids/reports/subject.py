"""A participant's page, from their records and figures in the output folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from hipseg_bids.labels import CONSENSUS, EDITED, HIPPOCAMPUS, MANUAL
from hipseg_bids.measures.rows import MetricRow, RaterRow, VolumeRow
from hipseg_bids.outputs.record import Record
from hipseg_bids.reports.page_section import ChangeSection, PageSection
from hipseg_bids.reports.pages import DIRECT_CHANGE, MethodsText, render_page


@dataclass(frozen=True)
class _ScanView:
    """One scan's part of the page."""

    record: Record
    name: str
    outlined: list[str]  # the methods that have a mask
    volumes: list[
        tuple[tuple[str, str], dict[str, VolumeRow]]
    ]  # by structure and method, then side
    reference: str
    scores: list[MetricRow]
    raters: list[RaterRow]
    sections: Sequence[PageSection]


def subject_page(
    output_dir: Path,
    records: Sequence[Record],
    changes: Sequence[ChangeSection],
    overall: Sequence[PageSection],
    sections: Sequence[Sequence[PageSection]],
) -> bytes:
    """Give the content of a person's page.

    Parameters
    ----------
    output_dir
        Where the figures are.
    records
        All of that person's records.
    changes
        Their change over time, in each contrast that has several visits.
    overall
        What the extras show of the scans together.
    sections
        What they show of each scan.
    """

    def figure(name: str | None) -> Markup:
        path = output_dir / str(name)
        return Markup(path.read_text() if name and path.is_file() else '')

    return render_page(
        'subject.html',
        title=records[0].scan.participant_id,
        texts=[*map(MethodsText.of, records), *[DIRECT_CHANGE] * bool(changes)],
        changes=changes,
        overall=overall,
        scans=list(map(_scan_view, records, sections)),
        figure=figure,
    )


def _scan_view(record: Record, sections: Sequence[PageSection]) -> _ScanView:
    volumes: dict[tuple[str, str], dict[str, VolumeRow]] = {}
    for row in sorted(record.volumes, key=lambda row: row.method != EDITED):
        volumes.setdefault((row.structure, row.method), {})[row.hemi] = row
    structures = list(dict.fromkeys(structure for structure, _ in volumes))
    reference = MANUAL if MANUAL in record.methods else CONSENSUS
    edited = [EDITED] if record.current_edit and record.current_edit.labels else []
    return _ScanView(
        record=record,
        name=f'{record.scan.scan}_{record.scan.contrast}',
        outlined=[*edited, *(name for name, entry in record.methods.items() if entry.files)],
        volumes=sorted(volumes.items(), key=lambda item: structures.index(item[0][0])),
        reference=reference,
        scores=[
            row
            for row in record.tables.metrics
            if (row.reference, row.structure) == (reference, HIPPOCAMPUS)
        ],
        raters=[row for row in record.tables.raters if row.structure == HIPPOCAMPUS],
        sections=sections,
    )
