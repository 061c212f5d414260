"""The group level: from an output folder's records to its tables and page, all at once."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import msgspec
import pandas as pd

from hipseg_bids.errors import MissingInputError
from hipseg_bids.files import json_bytes
from hipseg_bids.group.analyses.error_maps import summarise_error_maps, write_mean_error_maps
from hipseg_bids.group.cohort import Cohort
from hipseg_bids.group.gathering import Gathered, gather
from hipseg_bids.group.person_pages import update_centiles
from hipseg_bids.group.review import Review
from hipseg_bids.group.sections import CHANGE, run_analyses, warnings_of
from hipseg_bids.group.standing import Standing
from hipseg_bids.group.tables import write_table
from hipseg_bids.inputs.exclusions import Exclusions, read_exclusions
from hipseg_bids.inputs.inventory import Missing
from hipseg_bids.measures.centiles import ScanCentiles
from hipseg_bids.outputs.belonging import check_output_dir
from hipseg_bids.outputs.keeping import Owner, owner_of
from hipseg_bids.outputs.locks import claimed
from hipseg_bids.outputs.names import scan_of_record
from hipseg_bids.outputs.record import ScanKeys
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.blocks import Files, Section, Table
from hipseg_bids.reports.group import FIGURES, PAGE, write_group_page
from hipseg_bids.reports.pages import DIRECT_CHANGE
from hipseg_bids.reports.review import REVIEW_PAGE, write_review_page
from hipseg_bids.reports.viewer_colours import COLOURS_FOLDER
from hipseg_bids.settings import Settings

MANIFEST = 'group/manifest.json'
REPORT = (PAGE, FIGURES, REVIEW_PAGE, COLOURS_FOLDER)


@dataclass(frozen=True)
class StudySummary:
    """What a group run found, for the terminal and the people's pages."""

    scans: int
    sides_excluded: int
    warnings: list[str]
    page: Path | None  # if it was written
    centiles: dict[ScanKeys, ScanCentiles]  # against the shipped norms


def analyse_study(settings: Settings) -> StudySummary:
    """Write the group tables and page. If that fails, nothing in the folder has changed.

    A page that exists is kept true even if no reports are asked for.
    """
    output_dir = settings.output_dir
    check_output_dir(settings)
    standing = Standing(settings)
    if not standing.paths:
        raise MissingInputError(
            f'{output_dir} holds no results yet; run the participant level first'
        )
    scans = set(map(scan_of_record, standing.paths))
    exclusions = read_exclusions(settings.exclude, scans)
    with claimed(output_dir / 'logs', ['the group level']):
        review = Review(output_dir, scans, exclusions)
        written = _read_manifest(output_dir)
        with Transaction(output_dir, written, MANIFEST) as files:
            summary = _analyse(settings, standing, review, files, written)
            shown = [] if summary.page else [name for name in written if name.startswith(REPORT)]
            current = {name: written[name] for name in shown} | files.checksums
            files.commit(json_bytes(current), written.keys() - current.keys())
        update_centiles(output_dir, summary.centiles)
    return summary


def _analyse(
    settings: Settings,
    standing: Standing,
    review: Review,
    files: Transaction,
    written: dict[str, str],
) -> StudySummary:
    gathered, exclusions = gather(standing, review, files), review.exclusions
    warnings = [*standing.warnings(), *review.warnings(), *gathered.mixed_settings()]
    if not gathered.scans:
        start = (
            f'{settings.output_dir} holds no results that count and are not excluded or rejected.'
        )
        raise MissingInputError('\n'.join([start, *warnings]))
    _write_lists(files, standing, exclusions)
    review.write_table(files)
    errors = summarise_error_maps(settings.output_dir, gathered.scans)
    write_mean_error_maps(files, errors)
    cohort = Cohort(gathered, settings, exclusions)
    sections = run_analyses(cohort, errors)
    for block in (block for each in sections for block in each.blocks):
        if isinstance(block, Table):
            write_table(files, block.name, block.frame, block.meanings)
        elif isinstance(block, Files):
            files.write(block.contents)
    warnings += warnings_of(cohort, sections)
    page = settings.output_dir / PAGE
    tables = {name for name in written if name.endswith('.tsv')}
    changed = files.changes_files or not tables <= files.checksums.keys()
    refresh = not settings.reports and changed and owner_of(page, ()) is Owner.APP
    if settings.reports or refresh:
        _write_pages(files, sections, cohort, standing, review, warnings)
    warnings += [f'The page {PAGE} went out of date, and was updated.'] * refresh
    shown = page if settings.reports or refresh else None
    return StudySummary(
        len(gathered.scans), len(exclusions.rows()), warnings, shown, cohort.centiles
    )


def _write_lists(files: Transaction, standing: Standing, exclusions: Exclusions) -> None:
    lists = {
        'exclusions': (exclusions.rows(), ['scan', 'hemi', 'reason']),
        'missing': (list(map(asdict, standing.missing)), [each.name for each in fields(Missing)]),
        'notices': (
            [
                msgspec.structs.asdict(each.keys) | {'notice': each.text}
                for each in standing.notices
            ],
            [*ScanKeys.__struct_fields__, 'notice'],
        ),
    }
    for name, (rows, columns) in lists.items():
        write_table(files, name, pd.DataFrame(rows, columns=columns))


def _write_pages(
    files: Transaction,
    sections: list[Section],
    cohort: Cohort,
    standing: Standing,
    review: Review,
    warnings: list[str],
) -> None:
    gathered: Gathered = cohort.gathered
    has_change = any(each.title == CHANGE and each.blocks for each in sections)
    write_group_page(
        files,
        sections,
        gathered.tables['quality'],
        cohort.contrast,
        cohort.settings.nprocs,
        texts=[*gathered.texts, *[DIRECT_CHANGE] * has_change],
        scans=gathered.scans,
        verdicts=[side.verdict for scan in review.scans for side in scan.sides],
        missing=standing.missing,
        failures=gathered.failures,
        exclusions=review.exclusions.rows(),
        warnings=warnings,
    )
    groups = cohort.groups_of([each.keys for each in review.scans])
    write_review_page(files, review.scans, groups, review.unused, cohort.settings.bids_dir)


def _read_manifest(output_dir: Path) -> dict[str, str]:
    """Give the checksum of each file that the last group run wrote."""
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads((output_dir / MANIFEST).read_bytes()))
    from hipseg_bids.outputs.version_1 import group_files

    return group_files(output_dir)
