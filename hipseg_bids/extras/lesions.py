"""``--lesion-masks``: each lesion's volume and side, and whether it reaches the hippocampus."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from hipseg_bids.extras.base import Extra, Masks, Product, Request
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.lesion_files import find_lesions
from hipseg_bids.inputs.lesion_masks import load_lesion
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import OK, SIDE_NAMES
from hipseg_bids.measures.lesions import LesionRow, lesion_row
from hipseg_bids.outputs.record import PackedLabels, Part
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.reports.page_section import PageSection

LOGGER = logging.getLogger(__name__)


class Lesion(Part):
    """A lesion's row, and its mask, so that the row can follow methods that are added later."""

    row: LesionRow
    mask: PackedLabels | None = None


class Lesions(Extra[Request, Lesion]):
    name = 'lesions'
    title = 'the lesion mask'
    content_type = Lesion
    tables = (RowTable('lesions', LesionRow, contrast_after='status'),)
    follows_masks = True

    def plan(self, selection: Selection) -> dict[Source, Request] | None:
        if (folder := selection.settings.lesion_masks) is None:
            return None
        found = find_lesions(folder, selection)
        LOGGER.info('Scans with a lesion mask: %d of %d.', len(found), len(selection.sources))
        return {source: Request(inputs=(path,)) for source, path in found.items()}

    def compute(self, scan: Scan, source: Source, request: Request) -> Product[Lesion]:
        mask = PackedLabels.of(load_lesion(request.inputs[0], scan))
        return Product(Lesion(LesionRow(status=OK), mask))

    def failure(self, request: Request, cause: str) -> Lesion:
        return Lesion(LesionRow(status=cause))

    def revise(self, content: Lesion | None, masks: Masks) -> Product[Lesion] | None:
        if content and content.mask:
            lesion, results = content.mask.unpacked().select(1), list(masks.results.values())
            content = Lesion(lesion_row(lesion, results, masks.scan), content.mask)
        return Product(content) if content else None

    def rows(self, content: Lesion) -> Sequence[list[LesionRow]]:
        return ([content.row],)

    def section(self, content: Lesion, figure: str | None) -> PageSection | None:
        if (row := content.row).lesion_mm3 is None:
            return None
        side = SIDE_NAMES.get(str(row.side), row.side)
        verb = 'involves' if row.involves_hippocampus else 'spares'
        note = f'Volume: {row.lesion_mm3 / 1000:.1f} ml. Side: {side}. It {verb} the hippocampus.'
        return PageSection('Lesion', note=note)


EXTRA = Lesions()
