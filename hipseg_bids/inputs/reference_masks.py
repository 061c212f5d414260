"""Label images whose meaning a table or the user gives, as labels on their scan's grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import MAX_VOXELS, read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues, side_named, structure_named
from hipseg_bids.inputs.reference_files import Reference
from hipseg_bids.inputs.tracing_checks import check_not_mirrored, check_structure
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, SIDE_NAMES, Region

Claim = tuple[str | None, str]  # a side, if one is stated, and a structure


def load_reference(reference: Reference, scan: Scan, expected: Mapping[Region, Volume]) -> Patch:
    """Bring a scan's manual labels to its grid and to our label values.

    Parameters
    ----------
    reference
        The files, and what their values mean.
    scan
        A scan whose head was found.
    expected
        A network's masks of that scan, against which the files are checked.

    Raises
    ------
    DataError
        If the labels are ambiguous, mirrored, misplaced or of another structure.
    """
    masks: dict[Region, Volume] = {}
    for file_side, path in reference.files.items():
        image = placing.in_scan_space(read_labels(path), scan)
        labels = whole_numbers(image, path.name)
        if not labels.data.size:
            raise DataError(f'{path.name} is empty')
        named = [] if reference.given else _named_segments(path, image.affine)
        traced = named or list(_traced(labels, reference.values, file_side, path))
        hippocampi = [mask for (_, structure), mask in traced if structure == HIPPOCAMPUS]
        check_not_mirrored(hippocampi, image.grid, expected, path.name)
        for (side, structure), mask in traced:
            for hemi, half in placing.by_side(mask, side or file_side, scan, path.name).items():
                if (hemi, structure) in masks:
                    raise DataError(
                        f'{path.name} has two labels on the {SIDE_NAMES[hemi]}; '
                        'name them in dseg.tsv or give --reference-labels LEFT RIGHT'
                    )
                if structure == HIPPOCAMPUS:
                    check_structure(half, hemi, labels, expected, path.name)
                masks[hemi, structure] = half
        # A tracing on the scan's own grid must still count if the scan is too poor to confirm it.
        strict = not image.grid.matches(scan.grid)
        placing.check_hippocampi(masks, scan, path.name, strict=strict)
        if masks and strict:
            placing.check_alignment(labels, scan, path.name)
    if not any((hemi, HIPPOCAMPUS) in masks for hemi in HEMIS):
        raise DataError('the labels hold none of the values given for the hippocampus')
    return placing.on_scan({LABELS[region]: mask for region, mask in masks.items()}, scan)


def _named_segments(path: Path, affine: np.ndarray) -> list[tuple[Claim, Volume]]:
    """Give the structures that a Slicer file names itself, with their parts joined."""
    if path.suffix.lower() != '.nrrd':
        return []
    from hipseg_bids.imaging.nrrd import read_nrrd  # SimpleITK is slow to import

    layers, joined = read_nrrd(path, MAX_VOXELS), dict[Claim, np.ndarray]()
    for segment in layers.segments:
        if structure := structure_named(segment.name):
            claim = (side_named(segment.name), structure)
            joined[claim] = joined.get(claim, False) | layers.mask(segment)
    masks = [(claim, placing.cropped(Volume(data, affine))) for claim, data in joined.items()]
    return [(claim, mask) for claim, mask in masks if mask.data.size]


def whole_numbers(image: Volume, name: str) -> Volume:
    """Give the part of a label image that is not zero."""
    labels = placing.cropped(image)
    if labels.data.dtype.kind != 'f' or not labels.data.size:
        return labels
    rounded = np.round(labels.data)
    is_mask = labels.data.max() < 1.5  # an interpolated mask, which rounding cuts at one half
    if not is_mask and np.abs(labels.data - rounded).max() > 0.1:
        raise DataError(f'{name} has fractional labels; resample it by nearest neighbour')
    return Volume(rounded.astype(np.int32), labels.affine)


def _traced(
    labels: Volume, values: LabelValues, file_side: str | None, path: Path
) -> Iterator[tuple[Claim, Volume]]:
    """Give each traced structure's mask, under the side that its value or its file claims."""
    masks = [(key, placing.select(labels, indices)) for key, indices in values.items()]
    masks = [(key, mask) for key, mask in masks if mask.data.size]
    if not masks and (file_side or not values):
        present = np.unique(labels.data[labels.data != 0])
        if len(present) > (1 if file_side else 2):
            raise DataError(
                f'{path.name} has {len(present)} label values; name the hippocampus in dseg.tsv '
                'or give --reference-labels LEFT RIGHT'
            )
        masks = [((None, HIPPOCAMPUS), placing.select(labels, [value])) for value in present]
    for (side, structure), mask in masks:
        # A file of one side often holds plain ones, whatever the table says of that value.
        yield (file_side if file_side and len(masks) == 1 else side or file_side, structure), mask
