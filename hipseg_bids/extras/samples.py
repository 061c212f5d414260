"""``--sample``: the statistics of another map, such as FLAIR, PET or diffusion, in each mask."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.extras.base import Extra, Masks, Materials, Product, Request
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.maps import MapCrop, crop_map, find_offset
from hipseg_bids.imaging.placing import claims_standard_space, in_space_of
from hipseg_bids.imaging.reading import Image, count_volumes, read_map
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.map_files import MapFile, find_maps
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import EDITED, HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.samples import SampleRow, mean_asymmetry, sample_rows
from hipseg_bids.outputs.edits import edit_result
from hipseg_bids.outputs.masks import geometry_of
from hipseg_bids.outputs.names import figure_name
from hipseg_bids.outputs.record import Part, Record
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.privacy import without_paths
from hipseg_bids.reports.page_section import PageSection

LOGGER = logging.getLogger(__name__)
REACH_MM = 45  # the part of a map that is kept: this far from each hippocampus, along each axis
NOTABLE_OFFSET_MM = 2.0
OUT_OF_SIGHT = 'the mask is newer than the figures, and the map was not found; give --sample again'


@dataclass(frozen=True, kw_only=True)
class SampleRequest(Request):
    """One map of one scan."""

    file: MapFile


class Sampled(Part, kw_only=True):
    """What is known of one map of one scan."""

    file: str
    problem: str | None = None  # why the map as a whole gets no figures
    offset_mm: float | None = None  # of its anatomy from the scan's, if it shows enough to tell
    is_drawn: bool = False
    headline: str | None = None
    digests: dict[str, str]  # of the masks that the rows were measured in
    rows: list[SampleRow]

    @property
    def headline_rows(self) -> list[SampleRow]:
        return [row for row in self.rows if row.method == self.headline]

    def means(self, structure: str) -> dict[str, float | None]:
        """Give the means in the headline mask, by side."""
        return {row.hemi: row.mean for row in self.headline_rows if row.structure == structure}


class Samples(Extra[SampleRequest, Sampled]):
    name = 'samples'
    title = 'the map'
    content_type = Sampled
    tables = (RowTable('samples', SampleRow, contrast_after='file'),)
    figure_desc = 'map'
    follows_masks = True
    is_rounded = False  # a diffusivity would lose its digits

    def plan_items(self, selection: Selection) -> dict[str, dict[Source, SampleRequest]]:
        items, chosen = {}, set(selection.sources)
        for name, folder in selection.settings.samples:
            for label, files in find_maps(name, folder, selection.whole_study).items():
                if label in items:
                    raise UsageError(f'two maps would be called {label}; choose another NAME')
                items[label] = {
                    source: SampleRequest(inputs=(file.path,), file=file)
                    for source, file in files.items()
                    if source in chosen
                }
                LOGGER.info(
                    'Scans with the map %s: %d of %d.', label, len(items[label]), len(chosen)
                )
        return items

    def compute(self, scan: Scan, source: Source, request: SampleRequest) -> Product[Sampled]:
        """Check that the map lies on the scan. One that does not is a result, with a reason."""
        path = request.file.path
        content = Sampled(file=path.name, problem=request.file.problem, digests={}, rows=[])
        if not content.problem and (count := count_volumes(path)) > 1:
            content.problem = f'the map is a series of {count} volumes, and not one 3D volume'
        if content.problem:
            return Product(content)
        image = _read(path, scan.grid, scan.header)
        offset = find_offset(image, scan)
        content.offset_mm = round(offset.mm, 1) if offset else None
        if offset and offset.is_elsewhere:
            content.problem = (
                f'the map lies {offset.mm:.0f} mm from the anatomy of the scan; register it to '
                'the scan first'
            )
        elif not offset and claims_standard_space(image, scan):
            content.problem = (
                'its header says that the map is in a standard space, unlike the scan'
            )
        elif not offset and request.file.is_doubtful:
            content.problem = (
                "the map is not of the scan's session, and was not found to lie on it"
            )
        # Where a map lies far off, the place of the hippocampus could show the face.
        content.is_drawn = offset.is_near if offset else not content.problem
        centres = list(geometry_of(scan).centres.values())
        return Product(content, passed_on=_crop(image, centres))

    def failure(self, request: SampleRequest, cause: str) -> Sampled:
        file = request.file.path.name
        rows = [
            SampleRow(
                method='', hemi=hemi, structure=HIPPOCAMPUS, map=self.item, reason=cause, file=file
            )
            for hemi in HEMIS
        ]
        return Sampled(file=file, digests={}, rows=rows)

    def revise(self, content: Sampled | None, masks: Masks) -> Product[Sampled] | None:
        if content is None:
            return None
        record, materials = masks.record, masks.materials
        source = _Map(record, materials)
        revised = self._measured(content, record, masks.with_edit, source)
        if not (masks.draws and content.is_drawn):
            return Product(revised)
        figure = figure_name(masks.source, self.figure_desc)
        outlines = {(it.headline, it.digests.get(str(it.headline))) for it in (content, revised)}
        if len(outlines) == 1 and materials.is_intact(figure):
            return Product(revised, kept_files=[figure])
        if isinstance(crop := source.crop, str):
            return Product(revised)
        from hipseg_bids.reports.overlays import draw_on_map

        boxes = {hemi: crop.in_box(box.grid) for hemi, box in masks.scan.boxes.items()}
        return Product(revised, figure=draw_on_map(masks.scan, masks.headline, boxes, self.title))

    def catch_up(
        self, content: Sampled, record: Record, materials: Materials
    ) -> tuple[Sampled, str | None]:
        if content.digests == record.mask_digests():
            return content, None
        edit = edit_result(record)
        results = {EDITED: edit} if edit else {}
        return self._measured(content, record, results, _Map(record, materials)), None

    def _measured(
        self, content: Sampled, record: Record, results: Mapping[str, Result], source: _Map
    ) -> Sampled:
        """Keep the rows of the masks that are unchanged, and measure the other ``results``."""
        assert record.geometry
        rows, digests = [], {}
        for method, digest in record.mask_digests().items():
            if content.digests.get(method) == digest:
                rows += [row for row in content.rows if row.method == method]
                digests[method] = digest
            elif result := results.get(method):
                crop = content.problem or source.crop
                rows += sample_rows(result, record.geometry.grid, crop, self.item, content.file)
                if content.problem or not isinstance(crop, str):  # else it is tried again
                    digests[method] = digest
        return replace(content, headline=record.headline, digests=digests, rows=rows)

    def rows(self, content: Sampled) -> Sequence[list[SampleRow]]:
        return (content.rows,)

    def answer(self, content: Sampled) -> str | None:
        means = content.means(HIPPOCAMPUS)
        if None in (means.get('L'), means.get('R')):
            return None
        text = f'The mean of {self.item} is {means["L"]:.4g} in the left hippocampus and '
        text += f'{means["R"]:.4g} in the right'
        asymmetry = mean_asymmetry(means)
        return text + (
            '.' if asymmetry is None else f', an asymmetry of {100 * asymmetry:+.1f} %.'
        )

    def warning(self, content: Sampled) -> str | None:
        rows = [
            row for row in content.headline_rows if row.structure == HIPPOCAMPUS and row.reason
        ]
        if reasons := list(dict.fromkeys(str(row.reason) for row in rows)):
            sides = ' and '.join(row.hemi for row in rows)
            return f'{self.item} has no mean for {sides}: {"; ".join(reasons)}.'
        if content.offset_mm and content.offset_mm >= NOTABLE_OFFSET_MM:
            return (
                f'{self.item} seems to lie {content.offset_mm} mm off the scan; see the outline.'
            )
        return None

    def section(self, content: Sampled, figure: str | None) -> PageSection | None:
        if not content.headline:
            return None
        rows = []
        for structure in dict.fromkeys(row.structure for row in content.headline_rows):
            means = content.means(structure)
            sides = ['n/a' if means.get(hemi) is None else f'{means[hemi]:.4g}' for hemi in HEMIS]
            asymmetry = mean_asymmetry(means)
            rows.append((structure, *sides, asymmetry and 100 * asymmetry))
        alignment = (
            'The map shows too little anatomy for its alignment to be measured, so check it here.'
            if content.offset_mm is None
            else f'Its anatomy lies {content.offset_mm} mm from that of the scan.'
        )
        return PageSection(
            f'The map {self.item}',
            warning=self.warning(content) or '',
            figure=figure,
            caption=f'The outline of {content.headline} on {content.file}. {alignment}',
            headings=('Structure', 'Left mean', 'Right mean', 'Asymmetry (%)'),
            rows=[] if content.problem else rows,
            decimals=1,
            note=f'There are no figures: {content.problem}.'
            if content.problem
            else 'The asymmetry is left minus right, over their mean.',
        )

    def methods_text(self, content: Sampled) -> tuple[str, tuple[str, ...]]:
        return (
            'Other maps were measured on their own grids, with each voxel weighted by the share '
            'of it that the mask covers.'
        ), ()


class _Map:
    """A map that is read only if a mask needs it, and this run's step has not just done so."""

    def __init__(self, record: Record, materials: Materials) -> None:
        self._geometry, self._materials = record.geometry, materials

    @cached_property
    def crop(self) -> MapCrop | str:
        """Give the map round the hippocampi, or why it cannot be had."""
        geometry, materials = self._geometry, self._materials
        if materials.computed:
            return materials.computed.passed_on
        if not (geometry and materials.inputs):
            return OUT_OF_SIGHT
        try:
            image = _read(materials.inputs[0], geometry.grid, geometry.header)
        except DataError as error:
            return without_paths(str(error))
        return _crop(image, list(geometry.centres.values()))


def _read(path: Path, grid: Grid, header: Any) -> Image:
    image = read_map(path)
    return dataclasses.replace(image, affine=in_space_of(image, grid, header).affine)


def _crop(image: Image, centres: Sequence[Any]) -> MapCrop:
    corners = np.array(list(product((-REACH_MM, REACH_MM), repeat=3)))
    return crop_map(image, np.concatenate([corners + centre for centre in centres]))


EXTRA = Samples()
