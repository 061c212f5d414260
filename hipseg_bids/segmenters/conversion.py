"""From an outside tool's label images and volume files to our segmentation."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.displacement import find_displacement
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch, bounding_window, most_probable
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.inputs.reference_masks import Claim, whole_numbers
from hipseg_bids.labels import AMYGDALA, HEMIS, HIPPOCAMPUS, LABELS, SIDE_NAMES, Region
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.builtin.synth import SEGMENTER as SYNTH

FREESURFER_VALUES: LabelValues = {region: (value,) for region, value in LABELS.items()}


def from_masks(masks: Mapping[Claim, Volume], scan: Scan, name: str) -> Patch:
    """Check each mask's side and place, and put them on the scan's grid."""
    sided = {
        (hemi, structure): half
        for (side, structure), mask in masks.items()
        for hemi, half in placing.by_side(mask, side, scan, name).items()
    }
    if not any((hemi, HIPPOCAMPUS) in sided for hemi in HEMIS):
        raise DataError(f'{name} holds no hippocampus')
    _check_place(sided, scan, name)
    return placing.on_scan({LABELS[region]: mask for region, mask in sided.items()}, scan)


def expected_masks(scan: Scan) -> dict[Region, Volume]:
    """Give the masks that others are checked against: those of the network for any contrast."""
    labels = SYNTH.segment(scan).labels
    patches = {region: labels.select(value) for region, value in LABELS.items()}
    return {region: patch.as_volume(scan.grid) for region, patch in patches.items() if patch.count}


def _check_place(masks: Mapping[Region, Volume], scan: Scan, name: str) -> None:
    """Refuse hippocampi that are in the wrong place, but not those that are merely poor.

    They are compared with those of the built-in network that takes any contrast.
    """
    expected = expected_masks(scan)
    ours = {hemi: mask for (hemi, structure), mask in expected.items() if structure == HIPPOCAMPUS}
    theirs = {hemi: mask for (hemi, structure), mask in masks.items() if structure == HIPPOCAMPUS}
    # Part of a hippocampus has its centre far from that of the whole, and yet is in place.
    astray = {
        (hemi, HIPPOCAMPUS): mask
        for hemi, mask in theirs.items()
        if hemi not in ours or ours[hemi].sample(mask.grid, order=0)[mask.data].mean() < 0.5
    }
    placing.check_hippocampi(astray, scan, name)
    if found := find_displacement(theirs, ours):
        sides = ' and '.join(SIDE_NAMES[hemi] for hemi in found.sides)
        raise DataError(
            f'{name} does not lie on this scan: it is displaced by {found.distance_mm:.0f} mm on '
            f'the {sides}, so it is from another space or scan, or its header is wrong'
        )


def from_labels(
    path: Path, values: LabelValues, scan: Scan, to_scan_xfm: np.ndarray | None = None
) -> Patch:
    """Read one image that holds both sides."""
    return from_label_image(read_placed(path, scan, to_scan_xfm), values, scan, path.name)


def from_label_image(whole: Volume, values: LabelValues, scan: Scan, name: str) -> Patch:
    """Convert whole numbers in the scan's world space, which hold both sides."""
    wanted = np.concatenate(list(values.values()))
    # Ours span a narrow range, so two comparisons find the few voxels worth searching.
    near = (whole.data >= int(wanted.min())) & (whole.data <= int(wanted.max()))
    near[near] = np.isin(whole.data[near], wanted)
    labels = whole.cropped(bounding_window(near))
    masks = {claim: placing.select(labels, indices) for claim, indices in values.items()}
    patch = from_masks(masks, scan, name)
    placing.check_alignment(whole, scan, name)
    return patch


def read_placed(path: Path, scan: Scan, to_scan_xfm: np.ndarray | None = None) -> Volume:
    labels = whole_numbers(placing.in_scan_space(read_labels(path), scan), path.name)
    return labels if to_scan_xfm is None else Volume(labels.data, to_scan_xfm @ labels.affine)


def part_values(names: Mapping[int, str]) -> dict[Region, int]:
    """Number a tool's subdivisions from 101 on the left and from 201 on the right."""
    return {
        (hemi, name): start + index
        for hemi, start in zip(HEMIS, (101, 201), strict=True)
        for index, name in enumerate(names.values())
    }


def from_subdivisions(
    sides: Mapping[str, Volume],
    names: Mapping[int, str],
    wholes: Mapping[str, tuple[int, ...]],
    scan: Scan,
    name: str,
) -> Segmentation:
    """Read one image a side, whose values are ``names`` and join into ``wholes``."""
    masks: dict[Claim, Volume] = {
        (hemi, structure): placing.select(labels, values)
        for hemi, labels in sides.items()
        for structure, values in wholes.items()
    }
    whole, ours = from_masks(masks, scan, name), part_values(names)
    parts, sizes = [], {}
    for hemi, labels in sides.items():
        theirs = Patch.from_volume(labels, scan.grid, order=0)
        counts = dict(zip(*np.unique(labels.data, return_counts=True), strict=True))
        for value, part in names.items():
            sizes[hemi, part] = float(counts.get(value, 0) * labels.grid.voxel_mm3)
            parts.append((ours[hemi, part], theirs.select(value)))
    return Segmentation(whole, most_probable(dict(parts)), part_mm3=sizes)


def read_rows(path: Path, delimiter: str = ',') -> list[dict[str, str]]:
    """Read a tool's table of volumes; one that is absent has no rows, since masks suffice."""
    if not path.is_file():
        return []
    with path.open(newline='', encoding='utf-8-sig', errors='replace') as stream:
        rows = csv.DictReader(stream, delimiter=delimiter, skipinitialspace=True)
        return [{str(key).strip(): value for key, value in row.items()} for row in rows]


def number(row: Mapping[str, str], column: str, scale: float = 1.0) -> float | None:
    try:
        return scale * float(row[column])
    except (KeyError, TypeError, ValueError):
        return None


def volumes_in(row: Mapping[str, str], pattern: str, scale: float = 1.0) -> dict[Region, float]:
    """Pick the columns named by ``pattern``, such as ``{side} {structure}``, in any case."""
    lowered = {key.lower(): value for key, value in row.items()}
    volumes = {
        (hemi, structure): number(lowered, pattern.format(side=side, structure=structure), scale)
        for hemi, side in SIDE_NAMES.items()
        for structure in (HIPPOCAMPUS, AMYGDALA)
    }
    return {region: volume for region, volume in volumes.items() if volume is not None}
