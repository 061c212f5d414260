"""Writing everything that belongs to one scan, ending with its record."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hipseg_bids import __version__
from hipseg_bids.extras import rescans
from hipseg_bids.extras.tissue.request import TABLES as TISSUE_TABLES
from hipseg_bids.files import remove_partials, sidecar_of, write_text
from hipseg_bids.imaging.scans import Scan, Unreadable
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import MANUAL, OK
from hipseg_bids.measures.assessment import Assessment
from hipseg_bids.measures.consensus import MIN_RATERS
from hipseg_bids.measures.lineage import correlated_raters
from hipseg_bids.outputs import records
from hipseg_bids.outputs.masks import Entry, entry_of, write_result
from hipseg_bids.outputs.records import Record


@dataclass(frozen=True)
class Publication:
    """Where one scan's results go, and what is said of how they were made."""

    output_dir: Path
    source: Source
    settings: dict[str, Any]
    descriptions: dict[str, Entry]  # each segmenter's sentence, citations and lineage
    methods_text: str
    citations: tuple[str, ...]
    figures: bool


def is_published(publication: Publication, assessment: Assessment) -> bool:
    """Tell whether the output folder already holds exactly this, whole."""
    record = records.previous_record(publication.output_dir, publication.source)
    return bool(
        record
        and record['Token'] == assessment.token
        and record['Settings'] == publication.settings
        and ('head' in record['Figures'] or not publication.figures)
        and all(path.exists() for path in _paths(publication.output_dir, record))
    )


def publish(publication: Publication, scan: Scan | Unreadable, assessment: Assessment) -> None:
    output_dir, source = publication.output_dir, publication.source
    previous = records.previous_record(output_dir, source)
    record = _record(publication, scan, assessment)
    if isinstance(scan, Scan):
        _write_files(publication, scan, assessment, record)
    elif previous and scan.sha256 is None:
        # The scan is out of reach, not known to have changed, so earlier masks are not removed.
        record['Held'] = records.last_results(previous)
    if previous and scan.sha256 in (None, records.last_results(previous)['SHA256']):
        _keep_extras(previous, record)
    records.write_record(output_dir, source, record)
    (output_dir / f'{source.participant_id}.html').unlink(missing_ok=True)  # it shows old figures
    remove_partials([records.record_path(output_dir, source), *_paths(output_dir, record)])
    if previous:
        for outdated in _paths(output_dir, previous) - _paths(output_dir, record):
            outdated.unlink(missing_ok=True)


def publish_subject(output_dir: Path, participant_id: str, *, page: bool) -> None:
    for own in records.until_settled(output_dir, participant_id):
        if rows := rescans.rescan_rows(output_dir, own):
            records.write_rescans(output_dir, own, rows)
        if page:
            from hipseg_bids.reports.subject import write_subject_page  # this loads jinja2

            write_subject_page(output_dir, own, rows)


def _keep_extras(previous: Record, record: Record) -> None:
    """Keep what an earlier run measured on the same scan, and this one was not asked for."""
    tables = record['Tables']
    if not tables['lesions']:
        tables['lesions'] = [row for row in previous['Tables']['lesions'] if row['status'] == OK]
    out_of_reach = record['Held'] is not None
    if (
        previous['Tissue']
        and previous['Tissue']['Files']
        and (out_of_reach or not record['Tissue'])
    ):
        record['Tissue'] = previous['Tissue']
        tables |= {name: previous['Tables'][name] for name in TISSUE_TABLES}
        _keep_figure('tissue', previous, record)
    if not record['Retest'] and record['Settings']['retest'] == previous['Settings']['retest']:
        record['Retest'] = previous['Retest']
        _keep_figure('registration', previous, record)


def _keep_figure(name: str, previous: Record, record: Record) -> None:
    if name in previous['Figures']:
        record['Figures'][name] = previous['Figures'][name]


def _record(publication: Publication, scan: Scan | Unreadable, assessment: Assessment) -> Record:
    tissue, registration = assessment.tissue, assessment.registration
    notes = _notes(scan) if isinstance(scan, Scan) else []
    if assessment.consensus is None:
        notes.append(f'There is no consensus, because STAPLE needs {MIN_RATERS} raters.')
    return {
        'Scan': publication.source.keys,
        'Source': publication.source.uri,
        'SHA256': scan.sha256,
        'AppVersion': __version__,
        'Settings': publication.settings,
        'Token': assessment.token,
        'Headline': assessment.headline,
        'Raters': list(assessment.raters),
        'Correlated': correlated_raters(
            {name: publication.descriptions[name] for name in assessment.raters}
        ),
        'Notes': notes,
        'Methods': {
            result.method: entry_of(result, {}) | publication.descriptions.get(result.method, {})
            for result in assessment.results
        },
        'Tissue': tissue and {'Engine': tissue.engine, 'Version': tissue.version, 'Files': []},
        'Retest': registration and rescans.entry_of(registration),
        'Held': None,
        'ErrorMaps': {},
        'Figures': {},
        'MethodsText': publication.methods_text,
        'Citations': publication.citations,
        'Tables': assessment.tables | (tissue.tables if tissue else {}),
    }


def _notes(scan: Scan) -> list[str]:
    notes = list(scan.notes)
    if scan.location and scan.location.stripped:
        notes.append(
            'The scan is skull-stripped, so it has no intracranial volume, and outside tools '
            'that expect a whole head may do worse.'
        )
    elif scan.location and not scan.location.whole_cranium:
        notes.append('The scan does not cover the cranium, so it has no intracranial volume.')
    return notes


def _write_files(
    publication: Publication, scan: Scan, assessment: Assessment, record: Record
) -> None:
    output_dir, source = publication.output_dir, publication.source
    for result in assessment.results:
        files = write_result(output_dir, source, scan, result, assessment.consensus)
        record['Methods'][result.method]['Files'] = files
    # These imports are slow, and a plain run needs none of them.
    if tissue := assessment.tissue:
        from hipseg_bids.extras.tissue.maps import write_tissue_maps

        record['Tissue']['Files'] = write_tissue_maps(output_dir, source, scan, tissue)
    if MANUAL in record['Methods']:
        from hipseg_bids.extras.error_maps import write_error_maps

        template = publication.settings['template']
        scored = [
            each
            for each in assessment.results
            if each.method not in publication.settings['unscored']
        ]
        record['ErrorMaps'] = write_error_maps(output_dir, source, scan, scored, template)
    if publication.figures:
        for name, svg in _figures(scan, assessment).items():
            write_text(output_dir / source.figure(name), svg)
            record['Figures'][name] = str(source.figure(name))


def _figures(scan: Scan, assessment: Assessment) -> dict[str, str]:
    from hipseg_bids.reports import head_figures, overlays

    figures = overlays.draw_scan(scan, assessment.results, assessment.headline)
    if assessment.tissue and assessment.tissue.maps:
        default = next(iter(assessment.tissue.maps.values()))
        figures['tissue'] = head_figures.draw_tissues(scan, default)
    if assessment.registration and (planes := assessment.registration.planes):
        figures['registration'] = head_figures.draw_registration(scan, planes)
    return figures


def _paths(output_dir: Path, record: Record) -> set[Path]:
    """List a record's files with their sidecars, and nothing outside the output folder."""
    files = {output_dir / name for name in records.listed_files(record)}
    files = {path for path in files if path.parent.resolve().is_relative_to(output_dir.resolve())}
    return files | {sidecar_of(path) for path in files if path.suffix == '.gz'}
