"""Gathering the scans' records into the group tables, one person in memory at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import pandas as pd

from hipseg_bids.extras.rescans import rescan_rows, series_in
from hipseg_bids.group.tables import table_writer
from hipseg_bids.inputs.exclusions import Exclusions
from hipseg_bids.labels import CONSENSUS, HIPPOCAMPUS, MANUAL, OK, STRUCTURES
from hipseg_bids.measures.rescans import MISMATCH
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.records import Record, failures, table_rows

KEYS = ['participant_id', 'scan', 'contrast', 'method', 'hemi', 'structure']
SCORES = ['dice', 'jaccard', 'volumetric_similarity', 'volume_difference']
SCORES += ['hd95_mm', 'average_hd_mm', 'assd_mm', 'loo_dice']
PAIR_SCORES = ['volumetric_similarity', 'dice', 'average_hd_mm', 'hd95_mm']
TISSUE_KEYS = [*KEYS[:3], 'inputs', 'gaussians']
COLUMNS = {
    'volumes': [*KEYS, 'volume_mm3', 'icv_mm3', 'status'],
    'metrics': [*KEYS, 'reference', 'status', *SCORES],
    'quality': ['participant_id', 'scan', 'contrast', 'hemi', 'flag', 'reason'],
    'lesions': [*KEYS[:3], 'lesion_mm3', 'side', 'involves_hippocampus', 'status'],
    'raters': [],
    'image_quality': [*KEYS[:3], 'composite'],
    'tissue': [*TISSUE_KEYS, 'default', 'status', 'gm_ml', 'wm_ml', 'csf_ml', 'tiv_ml'],
    'tissue_deciles': [*TISSUE_KEYS, 'tissue', 'decile', 'probability'],
    'tissue_arteries': [*TISSUE_KEYS, 'tissue', 'ratio'],
    'tissue_nuclei': [*TISSUE_KEYS, 'nucleus', 'step', 'ratio'],
}
REPEAT_COLUMNS = {
    'repeats': [*KEYS, 'occasion', 'volume_mm3', 'reported_mm3'],
    'rescans': ['participant_id', 'scan_a', 'scan_b', *KEYS[2:], 'dice'],
}
NUMBERS = {*SCORES, 'composite', 'probability', 'step', 'ratio'}
SHARED = ('MethodsText', 'Citations', 'Correlated')


@dataclass(frozen=True)
class ScanSummary:
    """What the analyses need to know of one scan, besides its rows."""

    participant_id: str
    session_id: str | None
    scan: str
    contrast: str
    headline: str  # the method whose mask the study uses for this scan
    retest: str | None  # which scans the run took for repeats: session, run or neither
    outlines: str | None  # the figure of its outlines, relative to the output folder
    sides: tuple[str, ...]  # those that are not excluded
    template: str
    error_maps: dict[str, str]


@dataclass
class Gathered:
    """What the analyses need of the records."""

    scans: list[ScanSummary] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: list[Row] = field(default_factory=list)
    texts: dict[str, Record] = field(default_factory=dict)  # the distinct methods texts
    methods: dict[str, Record] = field(default_factory=dict)
    seen: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def mixed_settings(self) -> list[str]:
        """Say in what ways the scans were not all processed alike."""
        return [
            f'The scans have different {what}: '
            + ', '.join(f'{value} ({count})' for value, count in counts.most_common())
            + '.'
            for what, counts in self.seen.items()
            if len(counts) > 1
        ]


def gather(output_dir: Path, records: Iterable[Record], exclusions: Exclusions) -> Gathered:
    """Write the tables that are the records' rows, less the excluded, and keep their essence."""
    result, pairs = Gathered(), _PairMeans()
    wanted = COLUMNS | REPEAT_COLUMNS
    kept = {name: _Columns(columns) for name, columns in wanted.items() if columns}
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(table_writer(output_dir, name))
            for name in [*COLUMNS, 'rescans']
        }
        for _, found in groupby(records, lambda record: record['Scan']['participant_id']):
            own = list(found)
            for record in own:
                if sides := exclusions.sides_kept(record['Scan']['scan']):
                    _note(result, record, sides)
                    for name in COLUMNS:
                        writers[name](rows := _rows(record, name, exclusions))
                        if name == 'metrics':
                            pairs.add(rows)
                        if name in kept:
                            kept[name].add(filter(_is_analysed, rows))
            writers['rescans'](rows := _rescans(output_dir, own, exclusions))
            _keep_longest_series(own, rows, exclusions, kept)
    result.tables = {name: columns.frame() for name, columns in kept.items()}
    result.tables['pairs'] = pairs.frame()
    return result


def _rows(record: Record, table: str, exclusions: Exclusions) -> list[Row]:
    sides = exclusions.sides_kept(record['Scan']['scan'])
    return [
        row for row in table_rows(record, table) if sides and row.get('hemi', sides[0]) in sides
    ]


def _rescans(output_dir: Path, records: list[Record], exclusions: Exclusions) -> list[Row]:
    sides = {each['Scan']['scan']: exclusions.sides_kept(each['Scan']['scan']) for each in records}
    return [
        row
        for row in rescan_rows(output_dir, records)
        if row['hemi'] in sides[row['scan_a']] and row['hemi'] in sides[row['scan_b']]
    ]


def _keep_longest_series(
    records: list[Record], rescans: list[Row], exclusions: Exclusions, kept: dict[str, _Columns]
) -> None:
    """Let each person count once in each contrast, however many series they have."""
    found = sorted(series_in(records), key=len, reverse=True)
    for contrast, series in {each[0]['Scan']['contrast']: each for each in found[::-1]}.items():
        for occasion, record in enumerate(series):
            # One that does not match the first may be of another person.
            mismatched = record['Retest'] and record['Retest']['Status'].startswith(MISMATCH)
            blank = dict.fromkeys(('volume_mm3', 'reported_mm3') if mismatched else ())
            rows = _rows(record, 'volumes', exclusions)
            kept['repeats'].add(row | blank | {'occasion': occasion} for row in rows)
        scans = {(record['Scan']['scan'], contrast) for record in series}
        kept['rescans'].add(row for row in rescans if (row['scan_a'], row['contrast']) in scans)


def _is_analysed(row: Row) -> bool:
    whole = row.get('structure', HIPPOCAMPUS) in STRUCTURES
    return whole and row.get('reference', MANUAL) in (MANUAL, CONSENSUS)


def _note(result: Gathered, record: Record, sides: tuple[str, ...]) -> None:
    result.scans.append(
        ScanSummary(
            **record['Scan'],
            headline=record['Headline'],
            retest=record['Settings']['retest'],
            outlines=record['Figures'].get('outlines'),
            sides=sides,
            template=record['Settings'].get('template'),
            error_maps=record['ErrorMaps'],
        )
    )
    result.texts.setdefault(record['MethodsText'], {key: record[key] for key in SHARED})
    for cause, methods in failures(record, record['Methods']).items():
        result.failures.append(record['Scan'] | {'cause': cause, 'methods': methods})
    seen, contrast = result.seen, record['Scan']['contrast']
    for method, entry in record['Methods'].items():
        if entry['Files']:
            result.methods[method] = entry
            seen[f'versions of {method}'][entry['Version']] += 1
    seen[f'headline methods for {contrast}'][record['Headline']] += 1
    if record['Tissue']:
        seen['tissue engines']['{Engine} {Version}'.format_map(record['Tissue'])] += 1
    if record['Settings']['retest']:
        seen['kinds of repeat'][record['Settings']['retest']] += 1
    if record['Retest'] and (status := record['Retest']['Status']) != OK:
        result.failures.append(record['Scan'] | {'cause': status, 'methods': ['registration']})
    if record['Raters']:
        seen[f'consensus raters for {contrast}'][' + '.join(sorted(record['Raters']))] += 1
        seen['consensus thresholds'][str(record['Settings']['consensus_threshold'])] += 1


class _Columns:
    """Rows on their way to a table, with each repeated text held once."""

    def __init__(self, names: list[str]) -> None:
        self.names, self._texts = names, dict[str, str]()
        self._rows: list[list] = []
        self._chunks: list[pd.DataFrame] = []

    def add(self, rows: Iterable[Row]) -> None:
        once = self._texts.setdefault
        for row in rows:
            cells = map(row.get, self.names)
            self._rows.append([once(each, each) if type(each) is str else each for each in cells])
        if len(self._rows) > 50_000:
            self._flush()

    def _flush(self) -> None:
        numbers = [
            name for name in self.names if name in NUMBERS or name.endswith(('_mm3', '_ml'))
        ]
        chunk = pd.DataFrame(self._rows, columns=self.names, dtype=object)
        self._chunks.append(chunk.astype(dict.fromkeys(numbers, float)))
        self._rows = []

    def frame(self) -> pd.DataFrame:
        self._flush()
        return pd.concat(self._chunks, ignore_index=True)


class _PairMeans:
    """The scores of each pair of methods: averaged within a person, then over people.

    A person's records come one after another, so only one person's are ever held.
    """

    def __init__(self) -> None:
        self._person = ''
        self._own: dict[tuple[str, ...], list[list[float]]] = defaultdict(list)
        self._totals: dict[tuple[str, ...], list[float]] = {}

    def add(self, rows: list[Row]) -> None:
        if rows and rows[0]['participant_id'] != self._person:
            self._close()
            self._person = rows[0]['participant_id']
        for row in rows:
            wanted = row['structure'] == HIPPOCAMPUS and row['reference'] != MANUAL
            if wanted and row.get('hd95_mm') is not None:
                key = (row['contrast'], row['method'], row['reference'])
                self._own[key].append([row[name] for name in PAIR_SCORES])

    def _close(self) -> None:
        for key, sides in self._own.items():
            means = [1, *(sum(column) / len(sides) for column in zip(*sides, strict=True))]
            totals = self._totals.get(key, [0.0] * len(means))
            self._totals[key] = [a + b for a, b in zip(totals, means, strict=True)]
        self._own.clear()

    def frame(self) -> pd.DataFrame:
        self._close()
        rows = (
            [*key, *(total / n for total in totals)] for key, (n, *totals) in self._totals.items()
        )
        return pd.DataFrame(rows, columns=['contrast', 'method', 'other', *PAIR_SCORES])
