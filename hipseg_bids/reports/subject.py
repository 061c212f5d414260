"""A participant's page, from their records and figures in the output folder."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from markupsafe import Markup
from msgspec import Struct

from hipseg_bids.labels import CONSENSUS, EDITED, HIPPOCAMPUS, MANUAL
from hipseg_bids.measures.centiles import ScanCentiles
from hipseg_bids.measures.rows import MetricRow, RaterRow, VolumeRow
from hipseg_bids.outputs.record import PackedLabels, Record
from hipseg_bids.reports.centile_section import centile_section
from hipseg_bids.reports.page_section import ChangeSection, PageSection
from hipseg_bids.reports.pages import DIRECT_CHANGE, MethodsText, render_page
from hipseg_bids.reports.palette import colour
from hipseg_bids.reports.slices import Slices, relative_url

MAX_BYTES = 1_450_000
SCRIPTS = ('elements', 'masks', 'slices', 'viewer')


class _Outline(Struct, rename='camel'):
    method: str
    colour: str
    labels: PackedLabels
    is_rater: bool  # whether it counts towards the disagreement


class _Viewer(Struct):
    slices: Slices
    outlines: list[_Outline]  # the headline's first


@dataclass(frozen=True)
class _ScanView:
    """One scan's part of the page."""

    record: Record
    name: str
    viewer: _Viewer | None
    volumes: dict[tuple[str, str], dict[str, VolumeRow]]  # by structure and method, then side
    reference: str
    scores: list[MetricRow]
    raters: list[RaterRow]
    sections: Sequence[PageSection]


class _Files:
    """Puts files into the page while there is room, and refers to the rest where they lie."""

    def __init__(self, output_dir: Path, room: int) -> None:
        self._output_dir, self._room = output_dir, room

    def figure(self, name: str | None, title: str) -> Markup:
        if not (name and (path := self._output_dir / name).is_file()):
            return Markup()
        if self._takes(path.stat().st_size):
            return Markup(path.read_text('utf-8'))
        return Markup('<img src="{}" alt="{}">').format(relative_url(name), title)

    def picture_url(self, name: str) -> str:
        path = self._output_dir / name
        if path.is_file() and self._takes(path.stat().st_size * 4 // 3):
            return 'data:image/jpeg;base64,' + base64.b64encode(path.read_bytes()).decode()
        return relative_url(name)

    def _takes(self, size: int) -> bool:
        fits = size <= self._room
        self._room -= size * fits
        return fits


def subject_page(
    output_dir: Path,
    records: Sequence[Record],
    centiles: Sequence[ScanCentiles],
    changes: Sequence[ChangeSection],
    overall: Sequence[PageSection],
    sections: Sequence[Sequence[PageSection]],
) -> bytes:
    """Give the content of a person's page. It needs no other file, unless there are many scans.

    Parameters
    ----------
    output_dir
        Where the figures are.
    records
        All of that person's records.
    centiles
        Those of each scan.
    changes
        Their change over time, in each contrast that has several visits.
    overall
        What the extras show of the scans together.
    sections
        What they show of each scan.
    """

    def page(room: int) -> bytes:
        files = _Files(output_dir, room)
        return render_page(
            'subject.html',
            texts=[
                *(text for record in records for text in MethodsText.of(record)),
                *[DIRECT_CHANGE] * bool(changes),
            ],
            scripts=SCRIPTS,
            title=records[0].scan.participant_id,
            centiles=centile_section(centiles),
            changes=changes,
            overall=overall,
            scans=list(map(partial(_scan_view, files), records, sections)),
            figure=files.figure,
        )

    whole = page(MAX_BYTES)
    return whole if len(whole) <= MAX_BYTES else page(MAX_BYTES - len(page(0)))


def _scan_view(files: _Files, record: Record, sections: Sequence[PageSection]) -> _ScanView:
    volumes: dict[tuple[str, str], dict[str, VolumeRow]] = {}
    for row in sorted(record.volumes, key=lambda row: row.method != EDITED):
        volumes.setdefault((row.structure, row.method), {})[row.hemi] = row
    structures = list(dict.fromkeys(structure for structure, _ in volumes))
    reference = MANUAL if MANUAL in record.methods else CONSENSUS
    return _ScanView(
        record=record,
        name=f'{record.scan.scan}_{record.scan.contrast}',
        viewer=_viewer(files, record),
        volumes=dict(sorted(volumes.items(), key=lambda item: structures.index(item[0][0]))),
        reference=reference,
        scores=[
            row
            for row in record.tables.metrics
            if (row.reference, row.structure) == (reference, HIPPOCAMPUS)
        ],
        raters=[row for row in record.tables.raters if row.structure == HIPPOCAMPUS],
        sections=sections,
    )


def _viewer(files: _Files, record: Record) -> _Viewer | None:
    if not (name := record.figures.get('slices')):
        return None
    masks = {record.headline: record.headline_labels}
    masks |= {method: entry.labels for method, entry in record.methods.items()}
    outlines = [
        _Outline(method, colour(method), labels, method not in (CONSENSUS, MANUAL, EDITED))
        for method, labels in masks.items()
        if labels
    ]
    return _Viewer(Slices(files.picture_url(name), record.slice_affines), outlines)
