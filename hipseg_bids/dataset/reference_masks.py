"""Manual labels as masks on their scan's grid, checked against its anatomy."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.dataset.label_tables import LabelValues
from hipseg_bids.dataset.reference_files import Reference
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch, bounding_window
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, SIDE_NAMES, Region

MAX_OFFSET_MM = 15.0  # from where the locating step puts the hippocampus
MAX_VOLUME_MM3 = 12_000
STRAY_SHARE = 0.02


def load_reference(reference: Reference, scan: Scan) -> dict[int, Patch]:
    """Give, for each of our label values, the share of each voxel that the tracing covers."""
    masks: dict[Region, Volume] = {}
    for file_side, path in reference.files.items():
        labels = _whole_numbers(path)
        for (side, structure), mask in _traced(labels, reference.values, file_side, path):
            for hemi, half in _sides(mask, side, scan, path).items():
                if (hemi, structure) in masks:
                    raise DataError(
                        f'{path.name} has two labels on the {SIDE_NAMES[hemi]}; '
                        'name them in dseg.tsv or give --reference-labels LEFT RIGHT'
                    )
                masks[hemi, structure] = half
                if structure == HIPPOCAMPUS:
                    _check_place(half, hemi, scan, path)
    if not any((hemi, HIPPOCAMPUS) in masks for hemi in HEMIS):
        raise DataError('the manual labels hold none of the values given for the hippocampus')
    return {LABELS[region]: Patch.from_volume(mask, scan.grid) for region, mask in masks.items()}


def _whole_numbers(path: Path) -> Volume:
    image = read_labels(path)
    labels = image.cropped(bounding_window(image.data))
    if not labels.data.size:
        raise DataError(f'{path.name} is empty')
    if labels.data.dtype.kind != 'f':
        return labels
    rounded = np.round(labels.data)
    is_mask = labels.data.max() < 1.5  # an interpolated mask, which rounding cuts at one half
    if not is_mask and np.abs(labels.data - rounded).max() > 0.1:
        raise DataError(f'{path.name} has fractional labels; resample it by nearest neighbour')
    return Volume(rounded.astype(np.int32), labels.affine)


def _traced(
    labels: Volume, values: LabelValues, file_side: str | None, path: Path
) -> Iterator[tuple[tuple[str | None, str], Volume]]:
    """Give each traced structure's mask, under the side that its value or its file claims."""
    masks = [(key, np.isin(labels.data, indices)) for key, indices in values.items()]
    masks = [(key, mask) for key, mask in masks if mask.any()]
    if not masks and (file_side or not values):
        present = np.unique(labels.data[labels.data != 0])
        if len(present) > (1 if file_side else 2):
            raise DataError(
                f'{path.name} has {len(present)} label values; name the hippocampus in dseg.tsv '
                'or give --reference-labels LEFT RIGHT'
            )
        masks = [((None, HIPPOCAMPUS), labels.data == value) for value in present]
    for (side, structure), mask in masks:
        # A file of one side often holds plain ones, whatever the table says of that value.
        claimed = file_side if file_side and len(masks) == 1 else side or file_side
        yield (claimed, structure), Volume(mask, labels.affine).cropped(bounding_window(mask))


def _sides(mask: Volume, claimed: str | None, scan: Scan, path: Path) -> dict[str, Volume]:
    if scan.location is None:
        if claimed is None:
            raise DataError(f'the sides of {path.name} cannot be told: {scan.problem}')
        return {claimed: mask}
    voxel2std = np.linalg.solve(scan.location.std2anat_xfm, mask.affine)
    left = np.zeros_like(mask.data)
    left[mask.data] = apply_affine(voxel2std, np.argwhere(mask.data))[:, 0] < 0
    halves = {'L': left, 'R': mask.data & ~left}
    found = [hemi for hemi in HEMIS if halves[hemi].sum() > STRAY_SHARE * mask.data.sum()]
    if claimed is None:
        return {hemi: Volume(halves[hemi], mask.affine) for hemi in found}
    if found != [claimed]:
        where = 'both sides' if len(found) == 2 else f'the {SIDE_NAMES[found[0]]}'
        raise DataError(
            f'the {SIDE_NAMES[claimed]} label of {path.name} lies on {where} of the head; '
            "check the label values and the file's orientation"
        )
    return {claimed: mask}


def _check_place(mask: Volume, hemi: str, scan: Scan, path: Path) -> None:
    label = f'the {SIDE_NAMES[hemi]} label of {path.name}'
    if (size := mask.data.sum() * mask.grid.voxel_mm3) > MAX_VOLUME_MM3:
        raise DataError(f'{label} is too large for a hippocampus, at {size / 1000:.0f} ml')
    if scan.location:
        expected = scan.boxes[hemi].grid.corners().mean(axis=0)
        if (offset := np.linalg.norm(mask.centre_of_mass() - expected)) > MAX_OFFSET_MM:
            raise DataError(
                f"{label} lies {offset:.0f} mm from the scan's hippocampus; it is another "
                'structure, or was traced in another space'
            )
