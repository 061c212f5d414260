"""``--retest``: each repeat scan registered to the person's first, and the Dice between them."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import msgspec
import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.extras.base import Extra, Product, Request
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.halfway import MIN_LIKENESS, register_heads
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import checksum, read_scan
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.sources import Source, natural_order
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, OK, SIDE_NAMES
from hipseg_bids.measures.metrics import label_dice
from hipseg_bids.measures.rows import Figure, Hemi, Method, Row, Status, Structure, means
from hipseg_bids.outputs.masks import by_region
from hipseg_bids.outputs.record import PackedLabels, Part, Record
from hipseg_bids.outputs.tables import KEY_MEANINGS, RowTable
from hipseg_bids.reports.page_section import PageSection

LOGGER = logging.getLogger(__name__)
MISMATCH = 'it does not match the first scan'


@dataclass(frozen=True, kw_only=True)
class RepeatRequest(Request):
    """A scan's place among repeats. Its one input is the first scan, unless it is the first."""

    kind: str
    first: str | None  # None if the scan has no repeat
    position: int


class Registration(Part):
    """How a scan lies relative to the first of its series."""

    kind: str  # which scans are repeats: session or run
    first: str | None = None
    position: int = 0
    status: str = OK
    first_sha256: str | None = msgspec.field(default=None, name='FirstSHA256')
    from_first: list[list[float]] | None = None  # between the two scans' world coordinates
    correlation: float | None = None


class RescanRow(Row, kw_only=True):
    """A row of ``rescans.tsv``."""

    scan_a: Annotated[str, means('The earlier scan of a pair of repeats.')]
    scan_b: Annotated[str, means('The later one.')]
    method: Method
    hemi: Hemi
    structure: Structure
    dice: Annotated[
        Figure,
        means("The overlap of the two scans' masks, on the grid of the person's first scan."),
    ] = None
    status: Status
    contrast: Annotated[str, means(KEY_MEANINGS['contrast'])]


@dataclass(frozen=True)
class Repeat:
    """One scan of a series. The first has no registration if it was run without ``--retest``."""

    record: Record
    registration: Registration | None

    @property
    def is_mismatched(self) -> bool:
        """Tell whether it may be of another person than the first scan is."""
        return bool(self.registration and self.registration.status.startswith(MISMATCH))


class Rescans(Extra[RepeatRequest, Registration]):
    name = 'rescans'
    title = 'the registration'
    content_type = Registration
    person_table = RowTable('rescans', RescanRow, keys=('participant_id',))
    figure_desc = 'registration'
    fails_the_run = False

    def plan(self, selection: Selection) -> dict[Source, RepeatRequest] | None:
        if (kind := selection.settings.retest) is None:
            return None
        from hipseg_bids.inputs.repeats import first_of_repeats  # only --retest pays for it

        order = selection.settings.session_order
        firsts, seen = first_of_repeats(selection.all_sessions, kind, order), Counter[Source]()
        LOGGER.info('Scans that are repeats by %s: %d.', kind, len(firsts))
        requests = dict.fromkeys(
            selection.sources, RepeatRequest(kind=kind, first=None, position=0)
        )
        for source, first in firsts.items():
            inputs = () if source == first else (first.path,)
            requests[source] = RepeatRequest(
                inputs=inputs, kind=kind, first=first.name, position=seen[first]
            )
            seen[first] += 1
        return requests

    def compute(self, scan: Scan, source: Source, request: RepeatRequest) -> Product[Registration]:
        """Register to the first scan's own file, so that no job waits for another."""
        found = Registration(request.kind, request.first, request.position)
        if not request.inputs:
            found.first_sha256, found.from_first = scan.sha256, np.eye(4).tolist()
            return Product(found)
        from hipseg_bids.reports.head_figures import draw_registration

        assert scan.location
        try:
            found.first_sha256, first = checksum(request.inputs[0]), read_scan(request.inputs[0])
            match = register_heads((first, read_scan(scan.path)), (locate(first), scan.location))
        except DataError as error:
            raise DataError(f'the first scan cannot be used: {error}') from error
        found.from_first, found.correlation = match.xfm.tolist(), match.likeness
        if match.likeness < MIN_LIKENESS:
            found.status = (
                f'{MISMATCH} (correlation {match.likeness:.2f}); '
                'it may be of another person, mirrored or badly degraded'
            )
        moved = Volume(first.data, match.xfm @ first.affine)
        return Product(found, figure=draw_registration(scan, moved))

    def failure(self, request: RepeatRequest, cause: str) -> Registration:
        return Registration(request.kind, request.first, request.position, cause)

    def warning(self, content: Registration) -> str | None:
        failed = content.first and content.status != OK
        return f'not registered, so it has no rescan Dice: {content.status}' if failed else None

    def section(self, content: Registration, figure: str | None) -> PageSection | None:
        if not (figure or self.warning(content)):
            return None
        return PageSection(
            f'Registration to {content.first}',
            warning=f'This scan was {self.warning(content)}.' if self.warning(content) else '',
            figure=figure,
            caption="The first scan's edges, in red, should follow this scan's. The correlation "
            f'of their detail is {content.correlation or 0:.2f}.',
        )

    def methods_text(self, content: Registration) -> tuple[str, tuple[str, ...]]:
        return (
            "Repeat scans were registered rigidly to each person's first, and their labels were "
            'carried over by nearest neighbour.'
        ), ()

    def variants(self, content: Registration) -> dict[str, str]:
        return {'kinds of repeat': content.kind}

    def person_rows(self, records: Sequence[Record]) -> list[RescanRow]:
        return [row for series in series_in(records) for row in _Series(series).rows()]

    def person_section(self, rows: Sequence[Row]) -> PageSection | None:
        return PageSection(
            'Hippocampus between repeat scans',
            headings=('Scans', 'Method', 'Side', 'Dice'),
            rows=[
                (f'{row.scan_a} and {row.scan_b}', row.method, SIDE_NAMES[row.hemi], row.dice)
                for row in rows
                if isinstance(row, RescanRow) and row.structure == HIPPOCAMPUS
            ],
            decimals=3,
        )


EXTRA = Rescans()


def series_in(records: Sequence[Record]) -> list[list[Repeat]]:
    """Group one person's scans into series of repeats, each in order."""
    groups = defaultdict(list)
    for record in records:
        found = EXTRA.content_of(record)
        found = found if found and found.first else None
        first = found.first if found else record.scan.scan
        groups[record.scan.contrast, first].append(Repeat(record, found))

    def order(repeat: Repeat) -> tuple:
        position = repeat.registration.position if repeat.registration else 0
        return position, natural_order(repeat.record.scan.scan)

    found_series = (group for group in groups.values() if any(each.registration for each in group))
    return [sorted(group, key=order) for group in found_series]


class _Series:
    """Compares a series's masks, by nearest neighbour on the grid of the first that is used."""

    def __init__(self, repeats: list[Repeat]) -> None:
        self.repeats, first = repeats, repeats[0]
        known = first.registration
        self._first_sha256 = known.first_sha256 if known else first.record.input.sha256
        self._grid: Grid | None = None
        self._carried: dict[int, Patch] = {}

    def rows(self) -> Iterator[RescanRow]:
        for a, b in combinations(self.repeats, 2):
            for method in (name for name in a.record.methods if name in b.record.methods):
                yield from self._compare(a, b, method)

    def _compare(self, a: Repeat, b: Repeat, method: str) -> Iterator[RescanRow]:
        one, other = a.record.methods[method], b.record.methods[method]
        causes = {hemi: self._cause([a, b], method, hemi) for hemi in HEMIS}
        whole = {region: value for region, value in LABELS.items() if region[1] in one.structures}
        images = (
            (whole, one.labels, other.labels),
            (by_region(one.part_values), one.parts, other.parts),
        )
        for values, ours, theirs in images:
            if values and OK in causes.values():
                dice = label_dice(self._carry(a, ours), self._carry(b, theirs))
            for (hemi, structure), value in values.items():
                yield RescanRow(
                    scan_a=a.record.scan.scan,
                    scan_b=b.record.scan.scan,
                    method=method,
                    hemi=hemi,
                    structure=structure,
                    dice=float(dice[value]) if causes[hemi] == OK else None,
                    status=causes[hemi],
                    contrast=a.record.scan.contrast,
                )

    def _cause(self, pair: list[Repeat], method: str, hemi: str) -> str:
        for repeat in pair:
            found, name = repeat.registration, repeat.record.scan.scan
            if found and found.status != OK:
                return f'{name} was not registered: {found.status}'
            if found and found.first_sha256 != self._first_sha256:
                return f'the first scan has changed since {name} was registered; run both again'
            if (entry := repeat.record.methods[method]).status[hemi] != OK:
                return f'{name}: {entry.status[hemi]}'
            if entry.labels is None:
                return f'the mask of {name} is missing; run the participant level again for it'
        return OK

    def _carry(self, repeat: Repeat, labels: PackedLabels | None) -> Patch:
        if labels is None or repeat.record.geometry is None:
            return Patch.around(np.zeros((1, 1, 1), np.uint8))
        if id(labels) not in self._carried:
            grid, found = repeat.record.geometry.grid, repeat.registration
            to_first = np.linalg.inv(found.from_first if found and found.from_first else np.eye(4))
            self._grid = self._grid or grid.moved(to_first)
            moved = labels.unpacked().as_volume(grid.moved(to_first))
            self._carried[id(labels)] = Patch.from_volume(moved, self._grid, order=0)
        return self._carried[id(labels)]
