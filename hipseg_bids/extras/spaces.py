"""``--output-spaces``: each mask in a template's space, and the transforms that carry it there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import msgspec
import nibabel as nb
import numpy as np
from msgspec.structs import replace

from hipseg_bids.extras.base import Extra, Masks, Materials, Product, Request
from hipseg_bids.extras.error_maps import background_files, background_name
from hipseg_bids.extras.tail import has_tail, three_parts
from hipseg_bids.files import json_bytes
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.warping import FADE_MM, Space, Warp, fit_warp, load_space
from hipseg_bids.imaging.writing import gzipped_patch, image_files
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.output_spaces import OutputSpace, find_spaces
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import EDITED, HEMIS, SIDE_NAMES, THREE_PARTS_DESC
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import PackedLabels, Part, Record
from hipseg_bids.reports.page_section import PageSection
from hipseg_bids.settings import DEFAULT_TEMPLATE

MIN_LIKENESS = 0.55  # real scans give 0.7 to 0.95, and a registration gone astray about 0.5
VALIDITY = (
    'The transform is deformable only within a box round each hippocampus, whose eight corners '
    f'in the template are in DeformableBoxes, in RAS mm. It fades over the outer {FADE_MM:g} '
    'mm of each box. Elsewhere it is affine, and does not align the rest of the brain closely.'
)
DEMONS = (
    "Thirion JP (1998). Image matching as a diffusion process: an analogy with Maxwell's demons. "
    'Med Image Anal 2:243-260.'
)


@dataclass(frozen=True, kw_only=True)
class SpaceRequest(Request):
    """One template and resolution."""

    space: OutputSpace


class StoredGrid(Part):
    """A grid in a template's space."""

    shape: tuple[int, ...]
    affine: list[list[float]]

    @classmethod
    def of(cls, grid: Grid) -> StoredGrid:
        return cls(grid.shape, grid.affine.tolist())

    @property
    def grid(self) -> Grid:
        return Grid(self.shape, np.array(self.affine))


class InSpace(Part, kw_only=True):
    """A scan's masks in one template, at one resolution."""

    space: str
    res: str
    grid: StoredGrid | None = None  # of its files
    shared_grid: StoredGrid | None = None  # of the group's maps, which differs for res-native
    likeness: dict[str, float]  # to the template after the registration, by side
    transforms: list[str]  # their files; the first carries images to the template
    files: dict[str, list[str]]  # by method
    digests: dict[str, str]  # of the masks that those were made from
    headline: PackedLabels | None = None  # on the shared grid
    headline_digest: str | None = None


class Spaces(Extra[SpaceRequest, InSpace]):
    name = 'spaces'
    title = 'the masks in'
    content_type = InSpace
    follows_masks = True

    def plan_items(self, selection: Selection) -> dict[str, dict[Source, SpaceRequest]]:
        items = {}
        for space in find_spaces(selection.settings.output_spaces):
            if space.label != DEFAULT_TEMPLATE:
                load_space(space.template)  # one that cannot serve stops the job at once
            request = SpaceRequest(space=space, also_reads=(space.template, space.grid_file))
            items[space.name] = dict.fromkeys(selection.sources, request)
        return items

    def compute(self, scan: Scan, source: Source, request: SpaceRequest) -> Product[InSpace]:
        wanted, space = request.space, load_space(request.space.template)
        warp, likeness = fit_warp(scan, space, source.contrast)
        files = _transform_files(source, wanted.label, space, warp, likeness)
        content = InSpace(
            space=wanted.label,
            res=wanted.res,
            grid=StoredGrid.of(wanted.grid_for(scan.grid)),
            shared_grid=StoredGrid.of(wanted.shared_grid()),
            likeness=likeness,
            transforms=list(files),
            files={},
            digests={},
        )
        shared = background_files(wanted.label, space)
        return Product(content, files, shared_files=shared, passed_on=warp)

    def failure(self, request: SpaceRequest, cause: str) -> InSpace:
        label, res = request.space.label, request.space.res
        return InSpace(space=label, res=res, likeness={}, transforms=[], files={}, digests={})

    def revise(self, content: InSpace | None, masks: Masks) -> Product[InSpace] | None:
        """Keep the files of the masks that are unchanged, and carry the others over."""
        if content is None:
            return None
        materials, digests = masks.materials, masks.record.mask_digests()
        kept = {
            method: names
            for method, names in content.files.items()
            if content.digests[method] == digests.get(method) and materials.is_intact(*names)
        }
        waiting = [name for name, it in masks.with_edit.items() if not (it.cause or name in kept)]
        made: dict[str, dict[str, bytes]] = {}
        if waiting and (warp := _warp(content, materials)):
            made = _mask_files(content, masks, waiting, warp)
        files = kept | {method: list(each) for method, each in made.items()}
        if not files and not (materials.computed or materials.is_intact(content.transforms[0])):
            return None  # the user has dropped this space, by deleting its files
        content = replace(content, files=files, digests={name: digests[name] for name in files})
        return Product(
            _with_headline(content, masks.record, materials),
            {name: data for each in made.values() for name, data in each.items()},
            kept_files=[*content.transforms, *(name for names in kept.values() for name in names)],
        )

    def catch_up(
        self, content: InSpace, record: Record, materials: Materials
    ) -> tuple[InSpace, str | None]:
        digests, has_side = record.mask_digests(), any(map(record.usable_mm3, HEMIS))
        followed = {record.headline} if has_side else set()
        followed |= {EDITED} & content.digests.keys()  # it may have been deleted
        is_behind = any(content.digests.get(name) != digests.get(name) for name in followed)
        notice = (
            f'The files in {self.item} do not show the mask as it is now. Run the participant '
            'level again, with --output-spaces.'
        )
        return _with_headline(content, record, materials), notice if is_behind else None

    def warning(self, content: InSpace) -> str | None:
        if poor := [
            SIDE_NAMES[hemi] for hemi, it in content.likeness.items() if it < MIN_LIKENESS
        ]:
            sides = ' and the '.join(poor)
            return f'The scan fits {content.space} poorly on the {sides}; check its masks there.'
        return None

    def section(self, content: InSpace, figure: str | None) -> PageSection | None:
        return PageSection(self.title, warning=text) if (text := self.warning(content)) else None

    def methods_text(self, content: InSpace) -> tuple[str, tuple[str, ...]]:
        return (
            f'The masks were carried to {content.space} by an affine transform and a demons '
            'registration round each hippocampus (Thirion 1998), with nearest-neighbour '
            'interpolation.'
        ), (DEMONS,)


def finished_in(record: Record) -> list[InSpace]:
    """Give a scan's results in every template and resolution."""
    return [
        msgspec.json.decode(entry.content, type=InSpace)
        for name, entry in record.extras.items()
        if name.startswith(f'{Spaces.name}-') and entry.finished
    ]


def _warp(content: InSpace, materials: Materials) -> Warp | None:
    """Give this run's warp, or else the one that an earlier run wrote, if it is still so."""
    if materials.computed:
        return materials.computed.passed_on
    from hipseg_bids.imaging.transform_files import read_warp  # h5py is slow to import

    name = content.transforms[0]
    return read_warp(materials.output_dir / name) if materials.is_intact(name) else None


def _with_headline(content: InSpace, record: Record, materials: Materials) -> InSpace:
    """Bring the mask that the group's maps are made from up to date."""
    assert record.geometry
    assert content.shared_grid
    if (digest := record.mask_digests()[record.headline]) == content.headline_digest:
        return content
    if not ((labels := record.headline_labels) and (warp := _warp(content, materials))):
        return replace(content, headline=None, headline_digest=None)
    (carried,) = warp.carry([labels.unpacked()], record.geometry.grid, content.shared_grid.grid)
    return replace(content, headline=PackedLabels.of(carried), headline_digest=digest)


def _mask_files(
    content: InSpace, masks: Masks, methods: list[str], warp: Warp
) -> dict[str, dict[str, bytes]]:
    """Give the content of each method's images in the template, by method and name."""
    assert content.grid
    source, grid, images = masks.source, content.grid.grid, dict[tuple[str, str], Patch]()
    for method in methods:
        result = masks.with_edit[method]
        found = result.segmentation
        assert found
        images[method, ''] = found.labels
        images |= {(method, 'parts'): found.parts} if found.parts else {}
        images |= {(method, THREE_PARTS_DESC): three_parts(result)} if has_tail(result) else {}
    sidecar = {'Sources': [source.uri]} | space_fields(content.space, content.res, grid)
    files: dict[str, dict[str, bytes]] = {method: {} for method in methods}
    carried = warp.carry(list(images.values()), masks.scan.grid, grid)
    for (method, desc), patch in zip(images, carried, strict=True):
        entities = {'space': content.space, 'res': content.res, 'seg': method}
        name = derivative_name(source, 'dseg.nii.gz', desc + _origin(source), **entities)
        data = gzipped_patch(patch, grid.shape, space_header(grid))
        files[method] |= image_files(name, data, sidecar | {'Method': method})
    return files


def _origin(source: Source) -> str:
    """Name the space and resolution in a scan's own name, since the template's replace them."""
    own = ''.join(source.entities.get(key, '') for key in ('space', 'res'))
    return f'from{own}' if own else ''


def space_header(grid: Grid) -> nb.Nifti1Header:
    """Make the header of an image on a template's grid."""
    header = nb.Nifti1Header()
    header.set_data_shape(grid.shape)
    header.set_qform(grid.affine, 'aligned')
    header.set_sform(grid.affine, 'aligned')
    header.set_xyzt_units('mm', 'sec')
    return header


def space_fields(space: str, res: str, grid: Grid) -> dict[str, Any]:
    """Give what BIDS wants in the sidecar of an image in a template's space."""
    size = ' x '.join(f'{each:.4g}' for each in grid.spacing)
    reference = {'SpatialReference': f'bids::{background_name(space)}'}
    return reference | ({'Resolution': f'{size} mm'} if res else {})


def _transform_files(
    source: Source, label: str, space: Space, warp: Warp, likeness: dict[str, float]
) -> dict[str, bytes]:
    from hipseg_bids.imaging import transform_files  # h5py is slow to import

    corners = {hemi: box.grid.corners().round(1).tolist() for hemi, box in space.boxes.items()}
    sidecar = {
        'Sources': [source.uri],
        'Description': VALIDITY,
        'DeformableBoxes': corners,
        'CorrelationWithTemplate': {hemi: round(each, 2) for hemi, each in likeness.items()},
    }
    contents = {
        f'from-{source.contrast}_to-{label}': transform_files.to_template_content(warp),
        f'from-{label}_to-{source.contrast}': transform_files.to_scan_content(warp),
    }
    files: dict[str, bytes] = {}
    for direction, data in contents.items():
        stem = source.relative.with_name(f'{source.name}_{direction}_mode-image_xfm')
        files |= {f'{stem}.h5': data, f'{stem}.json': json_bytes(sidecar)}
    return files


EXTRA = Spaces()
