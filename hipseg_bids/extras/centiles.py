"""Centiles: each scan's volumes against healthy people of the same age, sex and head size.

The record keeps only the head's size. Ages can change without the scan, so the centiles are
worked out whenever a page or table is written.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from hipseg_bids.data import DATA_DIR
from hipseg_bids.extras.base import Extra, Masks, Product, Request
from hipseg_bids.imaging.head_size import HeadSize
from hipseg_bids.inputs.demographics import Demographics, read_demographics
from hipseg_bids.inputs.matching import space_of
from hipseg_bids.inputs.typed_tables import read_typed_table
from hipseg_bids.labels import EDITED, HEMIS, OK, SIDE_NAMES
from hipseg_bids.measures.centiles import ScanCentiles, Sizes, score
from hipseg_bids.measures.evidence import NETWORKS
from hipseg_bids.measures.norms import Conditions, Norms
from hipseg_bids.measures.quality import CHECK, FAIL
from hipseg_bids.outputs.record import Part, Record, ScanKeys
from hipseg_bids.settings import Settings

EXCLUSIONS = 'group/exclusions.tsv'


class Head(Part):
    """The size of the head, as the scan's record keeps it."""

    size: HeadSize


class Centiles(Extra[Request, Head]):
    name = 'centiles'
    title = 'the head size'
    content_type = Head
    follows_masks = True

    def revise(self, content: Head | None, masks: Masks) -> Product[Head] | None:
        location = masks.scan.location
        return Product(Head(location.head_size)) if location else None


EXTRA = Centiles()


@cache
def shipped_norms() -> Norms:
    """Give the norms of the package."""
    return msgspec.json.decode((DATA_DIR / 'norms.json').read_bytes(), type=Norms)


def scan_centiles(name: str, sizes: Sizes, person: Demographics) -> ScanCentiles:
    """Set a scan's volumes against the shipped norms.

    Parameters
    ----------
    name
        What pages call the scan.
    sizes
        From :func:`sizes_of`.
    person
        The age and sex at that visit.
    """
    norms, head, conditions = shipped_norms(), sizes.head, None
    if person.age is not None:
        conditions = Conditions(person.age, person.sex, head.mm3, head.scaled, sizes.voxel_mm)
    centiles = score(norms, sizes, conditions or person.no_age)
    return ScanCentiles(name, norms, sizes, conditions, person.undated, centiles)


def study_centiles(
    settings: Settings, sizes: Mapping[ScanKeys, Sizes]
) -> dict[ScanKeys, ScanCentiles]:
    """Give the centiles of some scans, by the participant tables as they are now."""
    visits = {keys: (keys.participant_id, keys.session_id) for keys in sizes}
    people = read_demographics(settings.bids_dir, visits.values(), settings.session_order)
    return {
        keys: scan_centiles(f'{keys.scan}_{keys.contrast}', sizes[keys], people[visit])
        for keys, visit in visits.items()
    }


def person_centiles(settings: Settings, records: Sequence[Record]) -> list[ScanCentiles]:
    """Give the centiles of each record. The sides that the last group run left out get none."""
    excluded, sizes = _excluded_sides(settings.output_dir), {}
    for record in records:
        kept = [hemi for hemi in HEMIS if (record.scan.scan, hemi) not in excluded]
        sizes[record.scan] = sizes_of(record).keeping(kept)
    return list(study_centiles(settings, sizes).values())


def sizes_of(record: Record) -> Sizes:
    """Take what centiles need from a scan's record."""
    head = (EXTRA.content_of(record) or Head(HeadSize())).size
    # Only the networks are sure to have a figure of their own for every scan.
    column = 'reported_mm3' if record.best_method in NETWORKS else 'volume_mm3'
    rows = (row for row in record.volumes if row.method == record.headline and row.status == OK)
    unusable, unlike = {}, {}
    for side in record.quality:
        if side.flag == FAIL:
            unusable[side.hemi] = f'the {SIDE_NAMES[side.hemi]} side is flagged fail'
        elif space := space_of(record.scan.scan):
            unusable[side.hemi] = f"volumes in the space {space} are not the person's own"
        elif record.headline == EDITED:
            unlike[side.hemi] = 'the norms do not hold for a mask that a person corrected'
        elif side.scan_concerns:
            unlike[side.hemi] = f'the norms do not hold, as {side.scan_concerns[0][1]}'
    spacing = record.geometry.grid.spacing if record.geometry else np.ones(3)
    return Sizes(
        method=record.best_method,
        version=record.methods[record.best_method].version,
        volumes={(row.hemi, row.structure): getattr(row, column) or 0.0 for row in rows},
        head=head,
        voxel_mm=float(np.sqrt(np.mean(spacing**2))),
        unusable=unusable,
        unlike_norms=unlike,
        to_check=tuple(side.hemi for side in record.quality if side.flag == CHECK),
    )


def _excluded_sides(output_dir: Path) -> set[tuple[str | None, str | None]]:
    path = output_dir / EXCLUSIONS
    lines = read_typed_table(path, ['scan'])[1] if path.is_file() else []
    return {(line.cells.get('scan'), line.cells.get('hemi')) for line in lines}
