"""Measuring a person's later scans against their baseline, from the scans' own files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hipseg_bids import __version__
from hipseg_bids.change.pairs import Pair, basis_of
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import box_grid
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.halfway import MIN_LIKENESS, Alignment, align_halfway
from hipseg_bids.imaging.locating import Location, locate
from hipseg_bids.imaging.reading import checksum, read_scan
from hipseg_bids.inputs.protocols import protocol_differences
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, STRUCTURES
from hipseg_bids.measures.direct_change import SHAPE, cut_pair, deformation_between, shares_in_box
from hipseg_bids.outputs.record import Record, rounded
from hipseg_bids.reports.change_figures import AlignedSide

MAX_VOXEL_MM = 1.75
# Beyond these ratios between the two scans, a pair is flagged.
MAX_VOXEL_RATIO, MAX_CONTRAST_RATIO, MAX_SCALE_RATIO = 1.08, 1.2, 1.06


@dataclass
class VisitScan:
    """A scan's record, with its image read when that is first needed."""

    record: Record
    bids_dir: Path

    @property
    def path(self) -> Path:
        return self.bids_dir / self.record.input.name

    @cached_property
    def head(self) -> tuple[Volume, Location]:
        """Give the image and where the head lies in it, or raise :class:`DataError`."""
        name = self.record.scan.scan
        if not self.path.is_file():
            raise DataError(f'{name} is not in BIDS_DIR')
        try:
            if checksum(self.path) != self.record.input.sha256:
                raise DataError('it has changed since it was processed')
            image = read_scan(self.path)
            return image, locate(image)
        except DataError as error:
            raise DataError(f'{name} cannot be used: {error}') from error

    def mask(self, hemi: str, structure: str) -> Volume | None:
        """Give a structure's headline mask, if there is one."""
        record, labels = self.record, self.record.headline_labels
        if not (labels and record.geometry):
            return None
        mask = labels.unpacked().select(LABELS[hemi, structure])
        return mask.as_volume(record.geometry.grid) if mask.count else None


def measure_pair(first: VisitScan, later: VisitScan) -> tuple[Pair, list[AlignedSide]]:
    """Measure the change from the ``first`` scan to the ``later`` one.

    Returns
    -------
    Pair, list of AlignedSide
        The result, and what its figure shows. If a scan cannot be used, the result says why.
    """
    pair = Pair(
        baseline=first.record.scan.scan,
        scan=later.record.scan.scan,
        bases=(basis_of(first.record), basis_of(later.record)),
        app_version=__version__,
        protocol=protocol_differences(first.path, later.path),
    )
    try:
        images, places = (first.head[0], later.head[0]), (first.head[1], later.head[1])
        aligned = align_halfway(images, places)
    except DataError as error:
        pair.problem = str(error)
        return pair, []
    pair.likeness, pair.same_head = aligned.likeness, aligned.likeness >= MIN_LIKENESS
    if pair.same_head:
        pair.scale_percent = 100 * (aligned.scale - 1) if aligned.scale else None
        pair.coarse = any(image.grid.spacing.max() > MAX_VOXEL_MM for image in images)
        pair.differences = list(_differences(images, aligned))
    sides = []
    for hemi in HEMIS:
        box = box_grid(aligned.std2halfway_xfm, hemi, SHAPE)
        grids = [box.moved(pose) for pose in aligned.poses]
        boxes, shares = cut_pair(images, grids), {}
        for structure in STRUCTURES:
            masks = list(filter(None, (each.mask(hemi, structure) for each in (first, later))))
            if len(masks) == 2 and (found := shares_in_box(masks, grids)).any():
                shares[structure] = found
        if pair.same_head and shares:
            deformation = deformation_between(boxes)
            for structure, own in shares.items():
                pair.change_percent[f'{hemi} {structure}'] = 100 * (deformation.ratio(own) - 1)
        sides.append(AlignedSide(hemi, boxes, shares.get(HIPPOCAMPUS)))
    return rounded(pair), sides


def _differences(images: tuple[Volume, ...], aligned: Alignment) -> Iterator[str]:
    # A voxel's extent along each axis of the head, so that slices in another plane count too.
    first, later = (
        np.linalg.norm(np.linalg.solve(pose, image.affine)[:3, :3], axis=1)
        for image, pose in zip(images, aligned.poses, strict=True)
    )
    edges = [np.sort(image.grid.spacing) for image in images]
    if _exceeds(edges[0] / edges[1], MAX_VOXEL_RATIO) or _exceeds(first / later, 1.5):
        yield 'resolution'
    if _exceeds(aligned.contrast, MAX_CONTRAST_RATIO):
        yield 'contrast'
    if aligned.scale and _exceeds(aligned.scale, MAX_SCALE_RATIO):
        yield 'the size of the skull'


def _exceeds(ratios: np.ndarray | float, limit: float) -> bool:
    return bool(np.abs(np.log(ratios)).max() > np.log(limit))
