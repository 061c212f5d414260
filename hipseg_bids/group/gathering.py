"""Gathering the scans' records into the group tables, one person in memory at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TypeVar

import pandas as pd
from msgspec.structs import replace

from hipseg_bids.change.pairs import basis_of
from hipseg_bids.extras import all_extras, error_maps, extras_named, rescans, spaces
from hipseg_bids.extras.centiles import sizes_of
from hipseg_bids.extras.person_rows import person_rows
from hipseg_bids.group.frames import FrameBuilder, PairMeans
from hipseg_bids.group.review import Review
from hipseg_bids.group.standing import Standing
from hipseg_bids.group.tables import row_table_writer
from hipseg_bids.inputs.exclusions import Exclusions
from hipseg_bids.inputs.inventory import Missing
from hipseg_bids.inputs.matching import space_of
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.labels import CONSENSUS, HEMIS, MANUAL, STRUCTURES
from hipseg_bids.measures.centiles import Sizes
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs import tables
from hipseg_bids.outputs.names import record_name
from hipseg_bids.outputs.record import Record, ScanKeys
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.pages import MethodsText
from hipseg_bids.settings import CONTRASTS

KEYS = ('participant_id', 'scan', 'contrast')
REGION = ('method', 'hemi', 'structure')
SCORES = ['dice', 'jaccard', 'volumetric_similarity', 'volume_difference']
SCORES += ['hd95_mm', 'average_hd_mm', 'assd_mm', 'loo_dice']
VOLUMES = ('volume_mm3', 'reported_mm3')
# The analyses get every column of the other tables; these two are too large for that.
ANALYSED = {
    'metrics': (*REGION, 'reference', 'status', *SCORES),
    'volumes': (*REGION, *VOLUMES, 'icv_mm3', 'status'),
}
AnyRow = TypeVar('AnyRow', bound=Row)


@dataclass(frozen=True)
class ScanSummary:
    """What the analyses need to know of one scan, besides its rows."""

    participant_id: str
    session_id: str | None
    scan: str
    contrast: str
    sha256: str | None
    record: str  # its file, relative to the output folder
    basis: str  # what a pair of visits must have been measured on
    space: str | None  # the template that its name claims, or None if it is native
    headline: str  # the method whose mask the study uses for this scan; edited if there is an edit
    best_method: str  # the automatic method that would otherwise be the headline
    retest: str | None  # which scans the run took for repeats: session, run or neither
    outlines: str | None  # the figure of its outlines, relative to the output folder
    sides: tuple[str, ...]  # those that are not excluded
    error_maps: error_maps.ErrorMapFiles | None
    spaces: Sequence[spaces.InSpace]


@dataclass(frozen=True)
class Failure:
    """What has no result on a scan, for one cause."""

    keys: ScanKeys
    cause: str
    methods: list[str]


@dataclass
class Gathered:
    """What the analyses need of the records."""

    scans: list[ScanSummary] = field(default_factory=list)
    sizes: dict[ScanKeys, Sizes] = field(default_factory=dict)  # of excluded scans too
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)  # what BIDS_DIR has, but the tables lack
    failures: list[Failure] = field(default_factory=list)
    texts: dict[MethodsText, None] = field(default_factory=dict)  # the distinct ones, in order
    origin: Origin | None = None  # of the manual labels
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


def gather(standing: Standing, review: Review, files: Transaction) -> Gathered:
    """Write the tables that are the records' rows, and keep what the analyses need of them.

    Parameters
    ----------
    standing
        The results that count.
    review
        The user's verdicts, and the sides that they leave out of every table.
    files
        Takes the tables.
    """
    with ExitStack() as stack:
        gatherer = _Gatherer(files, stack, review.exclusions)
        for records in standing.people():
            review.apply(records)
            gatherer.add_person(records)
    result = gatherer.result
    result.tables = {name: builder.frame() for name, builder in gatherer.frames.items()}
    result.tables['pairs'] = gatherer.pairs.frame()
    result.missing = standing.missing
    return result


class _Gatherer:
    def __init__(self, files: Transaction, stack: ExitStack, exclusions: Exclusions) -> None:
        self.output_dir, self.exclusions = files.output_dir, exclusions
        self.result, self.pairs = Gathered(), PairMeans()
        extras = all_extras().values()
        by_scan = [*tables.CORE_TABLES, *(table for extra in extras for table in extra.tables)]
        by_person = [extra.person_table for extra in extras if extra.person_table]
        self.writers = {
            table.name: stack.enter_context(row_table_writer(files, table))
            for table in by_scan + by_person
        }
        self.frames = {table.name: _frame_builder(table, KEYS) for table in by_scan}
        self.frames |= {table.name: _frame_builder(table, KEYS[:1]) for table in by_person}
        self.frames['repeats'] = FrameBuilder((*KEYS, 'occasion'), (*REGION, *VOLUMES), VOLUMES)

    def add_person(self, records: list[Record]) -> None:
        for record in records:
            if sides := self.exclusions.sides_kept(record.scan.scan, record.scan.contrast):
                self._add_rows(record, sides)
                _note(self.result, record, sides)
            self.result.sizes[record.scan] = sizes_of(record).keeping(sides)
        longest = self._add_repeats(records)
        for extra in all_extras().values():
            if extra.person_table:
                rows = list(filter(self._is_kept, person_rows(self.output_dir, extra, records)))
                self.writers[extra.person_table.name](records[0].scan, rows)
                if extra is rescans.EXTRA:
                    rows = [row for row in rows if _first_of_pair(row) in longest]
                self.frames[extra.person_table.name].add((records[0].scan.participant_id,), rows)

    def _add_rows(self, record: Record, sides: tuple[str, ...]) -> None:
        keys, own = record.scan, record.tables
        volumes, metrics = _on(sides, record.volumes), _on(sides, own.metrics)
        found: dict[str, Sequence[Row]] = {'volumes': volumes, 'metrics': metrics}
        found |= {'quality': _on(sides, record.quality), 'raters': _on(sides, own.raters)}
        found['image_quality'] = own.image_quality
        for extra in extras_named(record.extras):
            if extra.tables and (content := extra.content_of(record)):
                for table, rows in zip(extra.tables, extra.rows(content), strict=True):
                    found[table.name] = [*found.get(table.name, ()), *_on(sides, rows)]
        for name, rows in found.items():
            self.writers[name](keys, rows)
        self.pairs.add(keys, metrics)
        found['volumes'] = [row for row in volumes if row.structure in STRUCTURES]
        found['metrics'] = [row for row in metrics if row.reference in (MANUAL, CONSENSUS)]
        for name, rows in found.items():
            self.frames[name].add((keys.participant_id, keys.scan, keys.contrast), rows)

    def _add_repeats(self, records: list[Record]) -> set[tuple[str, str]]:
        """Let each person count once in each contrast, with their longest series of repeats."""
        found = sorted(rescans.series_in(records), key=len, reverse=True)
        longest = {series[0].record.scan.contrast: series for series in found[::-1]}
        for series in longest.values():
            for occasion, repeat in enumerate(series):
                keys = repeat.record.scan
                sides = self.exclusions.sides_kept(keys.scan, keys.contrast)
                rows = _on(sides, repeat.record.tables.volumes)
                if repeat.is_mismatched:
                    rows = [replace(row, volume_mm3=None, reported_mm3=None) for row in rows]
                names = (keys.participant_id, keys.scan, keys.contrast, occasion)
                self.frames['repeats'].add(names, rows)
        return {
            (each.record.scan.scan, name) for name, series in longest.items() for each in series
        }

    def _is_kept(self, row: Row) -> bool:
        """Tell whether a row about several scans names no side that is excluded."""
        scans = (getattr(row, name) for name in row.__struct_fields__ if name.startswith('scan'))
        contrast = getattr(row, 'contrast', CONTRASTS[0])
        kept = (self.exclusions.sides_kept(scan, contrast) for scan in scans)
        return all(sides and getattr(row, 'hemi', sides[0]) in sides for sides in kept)


def _first_of_pair(row: Row) -> tuple[str, str]:
    assert isinstance(row, rescans.RescanRow)
    return row.scan_a, row.contrast


def _frame_builder(table: RowTable, keys: Sequence[str]) -> FrameBuilder:
    described = [name for name in table.row_type.__struct_fields__ if name in table.meanings]
    return FrameBuilder(keys, ANALYSED.get(table.name, described), table.figures)


def _on(sides: tuple[str, ...], rows: Sequence[AnyRow]) -> Sequence[AnyRow]:
    """Keep the rows of ``sides``, and those that have no side."""
    if sides == HEMIS:
        return rows
    return [row for row in rows if sides and getattr(row, 'hemi', sides[0]) in sides]


def _summary(record: Record, sides: tuple[str, ...]) -> ScanSummary:
    keys, repeat = record.scan, rescans.EXTRA.content_of(record)
    if maps := error_maps.EXTRA.content_of(record):
        maps.files = {key: name for key, name in maps.files.items() if key in record.methods}
    return ScanSummary(
        participant_id=keys.participant_id,
        session_id=keys.session_id,
        scan=keys.scan,
        contrast=keys.contrast,
        sha256=record.input.sha256,
        record=record_name(record.source),
        basis=basis_of(record),
        space=space_of(keys.scan),
        headline=record.headline,
        best_method=record.best_method,
        retest=repeat.kind if repeat else None,
        outlines=record.figures.get('outlines'),
        sides=sides,
        error_maps=maps,
        spaces=spaces.finished_in(record),
    )


def _note(result: Gathered, record: Record, sides: tuple[str, ...]) -> None:
    result.scans.append(_summary(record, sides))
    result.texts |= dict.fromkeys(MethodsText.of(record))
    result.failures += [Failure(record.scan, *each) for each in record.failures().items()]
    if (repeat := rescans.EXTRA.content_of(record)) and rescans.EXTRA.warning(repeat):
        result.failures.append(Failure(record.scan, repeat.status, [rescans.EXTRA.title]))
    contrast, scoring = record.scan.contrast, record.scoring
    choices = {f'headline methods for {contrast}': record.best_method}
    for method, entry in record.methods.items():
        if entry.finished:
            choices[f'versions of {method}'] = entry.version
            result.origin = entry.origin or result.origin
    for extra in extras_named(record.extras):
        if content := extra.content_of(record):
            choices |= extra.variants(content)
    if record.raters:
        choices[f'consensus raters for {contrast}'] = ' + '.join(sorted(record.raters))
        choices['consensus thresholds'] = str(scoring.consensus_threshold)
    if MANUAL in record.methods:
        choices['exclusions from scoring'] = (
            ' + '.join(sorted(scoring.exclude_from_scoring)) or 'none'
        )
    for what, choice in choices.items():
        result.seen[what][choice] += 1
