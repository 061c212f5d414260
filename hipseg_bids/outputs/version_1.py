"""Opening what releases 0.1.0 and 0.2.0 wrote, which is format version 1.

That format kept neither checksums of its files nor copies of its masks, so both are recovered
from the files themselves.
"""

from __future__ import annotations

import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import nibabel as nb
import numpy as np
from isal import igzip

from hipseg_bids.errors import DataError
from hipseg_bids.files import sidecar_of
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import READ_ERRORS, Image, read_labels
from hipseg_bids.imaging.writing import geometry_only
from hipseg_bids.inputs.provenance import RAW, InputFile
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.labels import CONSENSUS, EDITED, HEMIS, HIPPOCAMPUS, LABELS, MANUAL, OK
from hipseg_bids.measures.lineage import MethodDescription
from hipseg_bids.measures.rows import ScanTables
from hipseg_bids.outputs.keeping import UNRECORDED, drop_unlisted_rows
from hipseg_bids.outputs.record import (
    FORMAT_VERSION,
    ExtraEntry,
    Geometry,
    MethodEntry,
    PackedLabels,
    Record,
    ScanKeys,
    Scoring,
)
from hipseg_bids.privacy import without_paths

Json = dict[str, Any]
GROUP_TABLES = """
    best_methods change concordance contrasts errors evaluation exclusions image_quality
    lesion_correlations lesion_sides lesions metrics mixed_model quality ranks raters regressions
    reliability reliability_streams rescan_correlations rescans scaling scaling_residuals
    score_summary_manual score_summary_staple success tissue tissue_arteries tissue_cluster_members
    tissue_cluster_models tissue_clusters tissue_deciles tissue_effects tissue_joint_changes
    tissue_nuclei tissue_nuclei_curves tissue_shifts tissue_summary tissue_tests trace_sample
    volume_agreement volume_summary volumes wide
""".split()  # noqa: SIM905
EXTRA_FIGURES = ('tissue', 'registration')
GROUP_PATTERNS = ('group/figures/hipseg_*', 'group/space-*_seg-*errors_probseg.*')


def migrate_record(output_dir: Path, content: bytes) -> Record:
    """Turn a record of version 1 into one of the current version, without writing anything."""
    try:
        record = _record(output_dir, json.loads(content))
    except (LookupError, TypeError, AttributeError) as error:
        raise msgspec.DecodeError(repr(error)) from error
    # An imported method could then be called edited; its file is now read as the edit.
    if record.best_method != EDITED and EDITED in record.methods:
        del record.methods[EDITED]
        drop_unlisted_rows(record)
    record.checksums = dict.fromkeys(record.listed_files, UNRECORDED)
    return record


def group_files(output_dir: Path) -> dict[str, str]:
    """List what a group level of version 1 left, with a stand-in for each checksum."""
    if not (output_dir / 'group/volumes.json').exists():
        return {}
    sidecars = [output_dir / f'group/{name}.json' for name in GROUP_TABLES]
    paths = [
        each for path in sidecars if path.exists() for each in (path, path.with_suffix('.tsv'))
    ]
    paths += [path for pattern in GROUP_PATTERNS for path in output_dir.glob(pattern)]
    return {str(path.relative_to(output_dir)): UNRECORDED for path in paths}


def looks_untouched(path: Path) -> bool:
    """Tell, as far as the file itself shows, whether it is as version 1 wrote it."""
    with suppress(*READ_ERRORS):
        if path.suffix == '.gz':  # no editor compresses exactly as the app does
            content, again = path.read_bytes(), io.BytesIO()
            image = nb.load(path)
            stored = type(image)(image.dataobj.get_unscaled(), None, image.header)
            stored.header.set_slope_inter(image.dataobj.slope, image.dataobj.inter)
            with igzip.IGzipFile('', 'wb', 1, again, mtime=0) as packed:
                stored.to_stream(packed)
            return again.getvalue() == content
        if path.suffix == '.tsv':
            with path.open('rb') as stream:
                columns = stream.readline().decode().removesuffix('\n').split('\t')
            return columns == list(json.loads(sidecar_of(path).read_bytes()))
        return True
    return False


def _record(output_dir: Path, old: Json) -> Record:
    # When the scan was out of reach, the earlier results were listed apart.
    last, settings = old['Held'] or old, old['Settings']
    methods = {
        name: _method(name, entry) for name, entry in (old['Methods'] | last['Methods']).items()
    }
    segmenters = {name for name, entry in methods.items() if entry.description}
    chosen = old['Raters'] and set(old['Raters']) != segmenters - set(settings['unscored'])
    record = Record(
        format_version=FORMAT_VERSION,
        scan=ScanKeys(**old['Scan']),
        input=InputFile(RAW, old['Source'].removeprefix('bids:raw:'), last['SHA256']),
        app_version=old['AppVersion'],
        scoring=Scoring(
            settings['consensus_threshold'],
            tuple(old['Raters']) if chosen else (),
            tuple(settings['unscored']),
            settings['template'],
        ),
        best_method=old['Headline'],
        raters=old['Raters'],
        correlated=old['Correlated'],
        notes=old['Notes'],
        methods_text=without_paths(old['MethodsText']),
        citations=old['Citations'],
        methods=methods,
        extras=_extras(old),
        figures={kind: name for kind, name in old['Figures'].items() if kind not in EXTRA_FIGURES},
        tables=msgspec.convert(old['Tables'], ScanTables),
    )
    for name, entry in last['Methods'].items():
        _recover_masks(output_dir, record, methods[name], entry['Files'])
    return record


def _method(name: str, old: Json) -> MethodEntry:
    entry = MethodEntry(
        title=name,
        finished=OK in old['Status'].values(),
        files=_with_sidecars(list(old['Files'].values())),
        version=old['Version'],
        status={hemi: without_paths(text) for hemi, text in old['Status'].items()},
        structures=tuple(old['Structures']),
        part_values=old['Parts'],
        reported_mm3={key: value for key, value in old['Reported'].items() if value is not None},
        part_mm3=old['PartVolumes'],
        reported_icv_mm3=old['ReportedICV'],
        doubt=old['Doubt'],
    )
    if name == MANUAL:
        entry.origin = msgspec.convert(old['Origin'], Origin)
    elif name != CONSENSUS:
        lists = (tuple(old[key]) for key in ('Citations', 'TrainedOn', 'DescendsFrom'))
        entry.description = MethodDescription(without_paths(old['Description']), *lists)
    return entry


def _recover_masks(output_dir: Path, record: Record, entry: MethodEntry, files: Json) -> None:
    """Copy a method's masks into its entry, unless they are gone or have been edited."""
    with suppress(KeyError, DataError):
        image = read_labels(output_dir / files['labels'])
        labels = Patch.around(image.data)
        parts = (
            Patch.around(read_labels(output_dir / files['parts']).data)
            if 'parts' in files
            else None
        )
        untouched = _agrees(record, entry.title, labels, parts, image.grid.voxel_mm3)
        if untouched:
            entry.labels = PackedLabels.of(labels)
            entry.parts = None if parts is None else PackedLabels.of(parts)
        if record.geometry is None or (untouched and entry.title == record.best_method):
            record.geometry = _geometry(image, labels)


def _agrees(record: Record, method: str, labels: Patch, parts: Patch | None, voxel: float) -> bool:
    """Tell whether a mask still has the recorded volumes."""
    for row in record.tables.volumes:
        value = LABELS.get((row.hemi, row.structure))
        if row.method != method or value is None or row.volume_mm3 is None:
            continue
        if labels.select(value).count != round(row.volume_mm3 / voxel):
            return False
    if method != 'hipnet' or parts is None:
        return True
    # hipnet's head and body tile its hippocampus exactly, which shows an edit of any size.
    whole = np.isin(labels.data, [LABELS[hemi, HIPPOCAMPUS] for hemi in HEMIS])
    return Patch(whole, labels.window).equals(Patch(parts.data > 0, parts.window))


def _geometry(image: Image, labels: Patch) -> Geometry:
    masks = {hemi: labels.select(LABELS[hemi, HIPPOCAMPUS]) for hemi in HEMIS}
    centres = {}
    if all(mask.count for mask in masks.values()):
        centres = {
            hemi: tuple(mask.as_volume(image.grid).centre_of_mass().round(1).tolist())
            for hemi, mask in masks.items()
        }
    header = geometry_only(image.header).binaryblock
    return Geometry(image.data.shape, image.affine.tolist(), header, centres)


def _extras(old: Json) -> dict[str, ExtraEntry]:
    tables, extras = old['Tables'], {}
    if tissue := old['Tissue']:
        content = {'Engine': tissue['Engine'], 'Version': tissue['Version']}
        content['Models'] = tables['tissue']
        content |= {
            key.title(): tables[f'tissue_{key}'] for key in ('deciles', 'arteries', 'nuclei')
        }
        status, figure = tables['tissue'][0]['status'], old['Figures'].get('tissue')
        extras['tissue'] = _extra('the tissue model', content, status, tissue['Files'], figure)
    if kind := old['Settings']['retest']:
        content = old['Retest'] or {'Kind': kind}
        figure = old['Figures'].get('registration')
        extras['rescans'] = _extra('the registration', content, OK, [], figure)
        extras['rescans'].finished = not old['Retest'] or content['FromFirst'] is not None
    for row in tables['lesions']:
        extras['lesions'] = _extra('the lesion mask', {'Row': row}, row['status'], [], None)
    if maps := old['ErrorMaps']:
        content = {'Space': old['Settings']['template'], 'Files': maps}
        extras['error_maps'] = _extra('the error maps', content, OK, list(maps.values()), None)
    return extras


def _extra(
    title: str, content: Json, status: str, images: list[str], figure: str | None
) -> ExtraEntry:
    return ExtraEntry(
        title=title,
        finished=status == OK,
        files=_with_sidecars(images) + ([figure] if figure else []),
        content=msgspec.Raw(msgspec.json.encode(content)),
        cause=None if status == OK else without_paths(status),
        figure=figure,
    )


def _with_sidecars(images: list[str]) -> list[str]:
    return [name for image in images for name in (image, str(sidecar_of(Path(image))))]
