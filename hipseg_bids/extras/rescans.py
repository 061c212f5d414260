"""The Dice between a person's repeat scans, from the masks and transforms in the output folder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.inputs.sources import natural_order
from hipseg_bids.labels import HEMIS, LABELS, OK, Region
from hipseg_bids.measures.rescans import Registration, label_dice
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs import records as stored
from hipseg_bids.outputs.masks import by_region
from hipseg_bids.outputs.records import Record

Series = list[Record]


def entry_of(registration: Registration) -> Record:
    xfm = registration.first2anat_xfm
    return {
        'Kind': registration.repeat.kind,
        'First': registration.repeat.first,
        'FirstSHA256': registration.first_sha256,
        'FromFirst': None if xfm is None else xfm.tolist(),
        'Correlation': registration.correlation,
        'Status': registration.status,
    }


def series_in(records: Sequence[Record]) -> list[Series]:
    """Group one person's repeats, in order. The first may have been run without --retest."""
    groups = defaultdict(list)
    for record in records:
        keys, entry = record['Scan'], record['Retest']
        groups[keys['contrast'], entry['First'] if entry else keys['scan']].append(record)
    return [
        sorted(group, key=lambda record: natural_order(record['Scan']['scan']))
        for group in groups.values()
        if any(record['Retest'] for record in group)
    ]


def rescan_rows(output_dir: Path, records: Sequence[Record]) -> list[Row]:
    """Give one person's rows: those that were stored, unless a scan's results have changed."""
    if not (found := series_in(records)):
        return []
    rows = stored.read_rescans(output_dir, records)
    if rows is None:
        rows = [row for series in found for row in _measure(output_dir, series)]
    return rows


def _measure(output_dir: Path, series: Series) -> Iterator[Row]:
    carrier = _Carrier(output_dir, series)
    for a, b in combinations(series, 2):
        keys = {key: a['Scan'][key] for key in ('participant_id', 'contrast')}
        keys |= {'scan_a': a['Scan']['scan'], 'scan_b': b['Scan']['scan']}
        for method in (name for name in a['Methods'] if name in b['Methods']):
            for role, regions in _regions(a['Methods'][method]).items():
                causes = {hemi: carrier.cause([a, b], method, hemi) for hemi in HEMIS}
                if OK in causes.values():
                    dice = label_dice(*(carrier.carried(each, method, role) for each in (a, b)))
                for (hemi, structure), value in regions.items():
                    row = {'method': method, 'hemi': hemi, 'structure': structure}
                    row['dice'] = float(dice[value]) if causes[hemi] == OK else None
                    yield keys | row | {'status': causes[hemi]}


def _regions(entry: Record) -> dict[str, dict[Region, int]]:
    whole = {region: value for region, value in LABELS.items() if region[1] in entry['Structures']}
    parts = by_region(entry['Parts'])
    return {'labels': whole, 'parts': parts} if parts else {'labels': whole}


class _Carrier:
    """Brings label images, by nearest neighbour, to the grid of the first that is asked for."""

    def __init__(self, output_dir: Path, series: Series) -> None:
        self.output_dir, self._patches = output_dir, dict[str, Patch]()
        self._grid: Grid | None = None
        entry = series[0]['Retest']
        self._first_sha256 = entry['FirstSHA256'] if entry else series[0]['SHA256']

    def cause(self, pair: Series, method: str, hemi: str) -> str:
        for record in pair:
            entry, name = record['Retest'], record['Scan']['scan']
            if entry and entry['Status'] != OK:
                return f'{name} was not registered: {entry["Status"]}'
            if entry and entry['FirstSHA256'] != self._first_sha256:
                return f'the first scan has changed since {name} was registered; run both again'
            if (status := record['Methods'][method]['Status'][hemi]) != OK:
                return f'{name}: {status}'
        return OK

    def carried(self, record: Record, method: str, role: str) -> Patch:
        name = record['Methods'][method]['Files'].get(role)
        if name is None:
            return Patch.around(np.zeros((1, 1, 1), np.uint8))
        if name not in self._patches:
            if not (self.output_dir / name).exists():
                raise DataError(f'{name} is missing; run the participant level again for it')
            image = read_labels(self.output_dir / name)
            from_first = record['Retest']['FromFirst'] if record['Retest'] else np.eye(4)
            moved = Volume(image.data, np.linalg.solve(from_first, image.affine))
            self._grid = self._grid or moved.grid
            self._patches[name] = Patch.from_volume(moved, self._grid, order=0)
        return self._patches[name]
