"""``--shape``: the area along the axis of each headline hippocampus, and its surface."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import nibabel as nb
import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.extras.base import Extra, Masks, Materials, Product, Request
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK, SIDE_NAMES
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Figure, RegionRow, Status, means
from hipseg_bids.outputs.edits import edit_result
from hipseg_bids.outputs.masks import result_of
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Part, Record
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.reports.page_section import PageSection

if TYPE_CHECKING:
    from hipseg_bids.measures.surfaces import Surface

POSITIONS = np.linspace(0, 1, 41).round(3)  # from the front to the back
OLD_SURFACES = (
    'The surfaces show an earlier mask; run the participant level again to renew them. '
    'group/shape.tsv is up to date.'
)


class ShapeRow(RegionRow, kw_only=True):
    """A row of ``shape.tsv``."""

    position: Annotated[
        Figure, means("The share of the axis's length, from 0 at the front to 1 at the back.")
    ] = None
    area_mm2: Annotated[Figure, means('The area at right angles to the axis.')] = None
    length_mm: Annotated[
        Figure,
        means(
            'The length of the curved axis. Times the trapezoidal integral of area_mm2 over '
            'position, it is volume_mm3.'
        ),
    ] = None
    status: Status


class Side(Part):
    """One hippocampus's areas at ``POSITIONS``, or the cause of there being none."""

    status: str
    length_mm: float | None = None
    areas_mm2: tuple[float, ...] = ()


class Profiles(Part):
    """Both sides of the headline mask, with what is needed to measure a later edit."""

    sides: dict[str, Side]
    forwards: tuple[float, ...] = ()  # in world space, from the tail towards the head
    method: str = ''  # none if no head was found in the scan
    digest: str = ''  # of the mask that was measured


class Shape(Extra[Request, Profiles]):
    name = 'shape'
    title = 'the shape'
    content_type = Profiles
    tables = (RowTable('shape', ShapeRow, contrast_after='status'),)
    figure_desc = 'shape'
    follows_masks = True

    def plan(self, selection: Selection) -> dict[Source, Request] | None:
        return dict.fromkeys(selection.sources, Request()) if selection.settings.shape else None

    def compute(self, scan: Scan, source: Source, request: Request) -> Product[Profiles]:
        return Product(Profiles({}, tuple(scan.boxes['L'].affine[:3, 1])))

    def failure(self, request: Request, cause: str) -> Profiles:
        return Profiles(dict.fromkeys(HEMIS, Side(cause)))

    def revise(self, content: Profiles | None, masks: Masks) -> Product[Profiles] | None:
        if content is None:
            return None
        from hipseg_bids.measures.surfaces import surface_of
        from hipseg_bids.reports.profile_chart import draw_profiles

        method, files, curves = masks.headline.method, {}, {}
        content = _measured(content, masks.headline, masks.record)
        for hemi, side in content.sides.items():
            if side.length_mm:
                mask = masks.headline.mask((hemi, HIPPOCAMPUS)).as_volume(masks.scan.grid)
                name = derivative_name(
                    masks.source, f'{HIPPOCAMPUS}.surf.gii', hemi=hemi, seg=method
                )
                files[name] = gifti_content(surface_of(mask), hemi)
                curves[hemi] = POSITIONS * side.length_mm, np.array(side.areas_mm2)
        return Product(content, files, draw_profiles(curves) if curves else None)

    def catch_up(
        self, content: Profiles, record: Record, materials: Materials
    ) -> tuple[Profiles, str | None]:
        if content.digest == record.mask_digests()[record.headline]:
            return content, None
        headline = edit_result(record) or result_of(record.methods[record.best_method])
        return _measured(content, headline, record), OLD_SURFACES

    def rows(self, content: Profiles) -> Sequence[list[ShapeRow]]:
        return (list(_rows(content)),)

    def section(self, content: Profiles, figure: str | None) -> PageSection | None:
        sides = {SIDE_NAMES[hemi]: side for hemi, side in content.sides.items()}
        return PageSection(
            'Shape',
            warning=' '.join(
                f'The {name} side has no shape: {side.status}.'
                for name, side in sides.items()
                if side.status != OK
            ),
            figure=figure,
            caption='The area of each hippocampus at right angles to its own curved axis, in the '
            f'mask of the method {content.method}.',
        )

    def methods_text(self, content: Profiles) -> tuple[str, tuple[str, ...]]:
        return (
            f'The cross-sectional area of each hippocampus was measured at {len(POSITIONS)} '
            'positions along a parabola that was fitted through its mask.'
        ), ()


def gifti_content(surface: Surface, hemi: str) -> bytes:
    """Give the content of the GIFTI file of a hippocampus's surface in the scan's world space."""
    world = nb.nifti1.xform_codes.code['scanner']
    described = {
        'AnatomicalStructurePrimary': f'Hippocampus{SIDE_NAMES[hemi].title()}',
        'GeometricType': 'Anatomical',
    }
    points = nb.gifti.GiftiDataArray(
        surface.points.astype(np.float32),
        'pointset',
        coordsys=nb.gifti.GiftiCoordSystem(world, world),
        meta=described,
    )
    triangles = nb.gifti.GiftiDataArray(
        surface.triangles.astype(np.int32), 'triangle', meta={'TopologicalType': 'Closed'}
    )
    return nb.GiftiImage(darrays=[points, triangles]).to_bytes()


def _measured(content: Profiles, headline: Result, record: Record) -> Profiles:
    assert record.geometry
    grid, forwards = record.geometry.grid, np.array(content.forwards)
    sides = {hemi: _side(headline, hemi, grid, forwards) for hemi in HEMIS}
    digest = record.mask_digests()[headline.method]
    return Profiles(sides, content.forwards, headline.method, digest)


def _side(result: Result, hemi: str, grid: Grid, forwards: np.ndarray) -> Side:
    from hipseg_bids.measures.shape import area_profile

    if result.status[hemi] != OK:
        return Side(result.status[hemi])
    mask = result.mask((hemi, HIPPOCAMPUS)).as_volume(grid)
    try:
        length, areas = area_profile(mask, forwards, len(POSITIONS))
    except DataError as error:
        return Side(str(error))
    return Side(OK, round(length, 3), tuple(areas.round(3).tolist()))


def _rows(content: Profiles) -> Iterator[ShapeRow]:
    for hemi, side in content.sides.items():
        places: list[tuple[Figure, Figure]] = [(None, None)]
        if side.areas_mm2:
            places = list(zip(POSITIONS.tolist(), side.areas_mm2, strict=True))
        for position, area in places:
            yield ShapeRow(
                method=content.method,
                hemi=hemi,
                structure=HIPPOCAMPUS,
                position=position,
                area_mm2=area,
                length_mm=side.length_mm,
                status=side.status,
            )


EXTRA = Shape()
