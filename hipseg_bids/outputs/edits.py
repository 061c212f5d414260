"""Finding, protecting and measuring the masks that people correct in the output folder."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.files import write_bytes
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import checksum, read_labels
from hipseg_bids.inputs.edited_masks import read_edit
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import EDITED, MANUAL
from hipseg_bids.measures.edits import edited_quality, edited_result
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.scoring import volume_rows
from hipseg_bids.outputs.masks import mask_content, result_of
from hipseg_bids.outputs.names import contrast_desc, derivative_name, record_name
from hipseg_bids.outputs.record import Edit, MethodEntry, PackedLabels, Record, rounded
from hipseg_bids.outputs.transaction import known_checksums, move_aside

LOGGER = logging.getLogger(__name__)
EXTENSIONS = ('.nii.gz', '.nii', '.seg.nrrd', '.nrrd', '.mgz')


def secure_edits(output_dir: Path, record: Record) -> None:
    """Give a mask that was changed in place the name of an edit, and restore the method's own.

    If there are several edits, the one that was saved last counts and the others are moved aside.
    """
    changed = dict(_changed_in_place(output_dir, record))
    if not (paths := _by_age([*_saved_edits(output_dir, record.source), *changed])):
        return
    *older, newest = paths
    target = output_dir / derivative_name(record.source, 'dseg.nii.gz', seg=EDITED)
    for path in older:
        move_aside(output_dir, str(path.relative_to(output_dir)), 'is not the latest edit')
    if newest in changed:
        write_bytes(target, newest.read_bytes())
        LOGGER.warning('%s was changed in place, and is now %s.', newest.name, target.name)
    for path, entry in changed.items():
        if entry.labels and record.geometry:
            write_bytes(path, mask_content(entry.labels, record.geometry))
        else:
            path.unlink(missing_ok=True)
            LOGGER.warning('Run %s again to get its own mask back.', entry.title)


def measure_edit(output_dir: Path, record: Record, *, secured: bool = False) -> None:
    """Bring ``record.edit`` up to date with the output folder, which is only read.

    ``secured`` says that :func:`secure_edits` has run, so that no method's mask is an edit.
    """
    path = edit_file(output_dir, record, secured=secured)
    record.edit = _read(path, record) if path else None
    if (edit := record.current_edit) and record.geometry and (result := edit_result(record)):
        grid, icv = record.geometry.grid, record.tables.volumes[0].icv_mm3
        automatic = [result_of(entry) for name, entry in record.methods.items() if name != MANUAL]
        flags = edited_quality(result, automatic, record.tables.quality, grid)
        edit.volumes = list(map(rounded, volume_rows([result], None, grid, icv)))
        edit.quality = list(map(rounded, flags))


def edit_file(output_dir: Path, record: Record, *, secured: bool = False) -> Path | None:
    """Find the correction that was saved last; ``secured`` is as for :func:`measure_edit`."""
    changed = {} if secured else dict(_changed_in_place(output_dir, record))
    paths = _by_age([*_saved_edits(output_dir, record.source), *changed])
    return paths[-1] if paths else None


def edit_result(record: Record) -> Result | None:
    """Give the edit that counts for a scan, as the result of the method ``edited``."""
    if not (record.current_edit and record.geometry):
        return None
    labels, problem = record.current_edit.labels, record.current_edit.problem
    outcome = labels.unpacked() if labels else str(problem)
    return edited_result(
        outcome, record.geometry.grid, result_of(record.methods[record.best_method])
    )


def _read(path: Path, record: Record) -> Edit | None:
    if record.geometry is None:
        return record.edit  # it is measured once the scan can be read
    known, geometry, sha256 = record.edit, record.geometry, ''
    try:
        sha256 = checksum(path)
        if known and known.sha256 == sha256 and (known.labels or not record.current_edit):
            return known
        best = record.methods[record.best_method].labels
        guide = best.unpacked() if best else None
        labels = read_edit(path, geometry.grid, geometry.header, geometry.centres, guide)
    except DataError as error:
        if known and not sha256:  # a link whose content was dropped
            return known
        return Edit(sha256=sha256, scan_sha256=record.input.sha256, problem=str(error))
    return Edit(sha256=sha256, scan_sha256=record.input.sha256, labels=PackedLabels.of(labels))


def _saved_edits(output_dir: Path, source: Source) -> list[Path]:
    desc = contrast_desc(source.contrast)
    # The scan's whole name followed by seg-edited is what people type, whatever BIDS's order.
    typed = f'{source.name}_seg-{EDITED}' + (f'_desc-{desc}' if desc else '') + '_dseg'
    stems = {derivative_name(source, 'dseg', seg=EDITED), str(source.relative.with_name(typed))}
    paths = (f'{output_dir}/{stem}{extension}' for stem in stems for extension in EXTENSIONS)
    return [Path(path) for path in paths if os.path.lexists(path)]


def _changed_in_place(output_dir: Path, record: Record) -> Iterator[tuple[Path, MethodEntry]]:
    """Find the masks whose voxels differ from those that the app wrote."""
    known = known_checksums(output_dir, record.checksums, record_name(record.source))
    for entry in record.methods.values():
        if entry.mask_file is None or not (path := output_dir / entry.mask_file).is_file():
            continue
        with suppress(DataError):  # a damaged file is no edit, and is moved aside when rewritten
            if checksum(path) not in known[entry.mask_file] and _differs(path, entry, record):
                yield path, entry


def _differs(path: Path, entry: MethodEntry, record: Record) -> bool:
    image = read_labels(path)
    if not (entry.labels and record.geometry and image.data.shape == record.geometry.shape):
        return True
    return not Patch.around(image.data).equals(entry.labels.unpacked())


def _by_age(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.lstat().st_mtime_ns)
