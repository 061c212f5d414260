"""The tail, cut from the body wherever a method divides the hippocampus into head and body.

The method's own ``body`` keeps the tail. Two further parts and a further image are added.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.extras.base import Extra, Masks, Product, Request
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import gzipped_patch, image_files
from hipseg_bids.labels import BODY, BODY_WITHOUT_TAIL, HEAD, HEMIS, TAIL, THREE_PARTS_DESC, Region
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.tail import Plane, tail_plane
from hipseg_bids.outputs.description import lookup_content
from hipseg_bids.outputs.names import derivative_name, lookup_name
from hipseg_bids.outputs.record import Part

# No value has two meanings: 102 and 202 remain the body with its tail.
ADDED = {
    ('L', BODY_WITHOUT_TAIL): 103,
    ('L', TAIL): 104,
    ('R', BODY_WITHOUT_TAIL): 203,
    ('R', TAIL): 204,
}
DEKEYZER = (
    'Dekeyzer S et al. (2017). "Unforgettable" - a pictorial essay on anatomy and pathology of '
    'the hippocampus. Insights Imaging 8:199-212.'
)


class Boundary(Part):
    """The plane at which the tail begins, in the scan's world millimetres."""

    point: tuple[float, ...]
    forwards: tuple[float, ...]


class Tail(Extra[Request, Boundary]):
    name = 'tail'
    title = 'the tail'
    content_type = Boundary
    follows_masks = True

    def subdivide(self, result: Result, scan: Scan | None) -> Result:
        if not all((hemi, BODY) in result.parts for hemi in HEMIS):
            return result
        result = replace(result, parts=result.parts | ADDED)
        if not (scan and result.segmentation and result.cause is None):
            return result
        try:
            plane = _plane_of(scan)
        except DataError as error:
            return replace(result, added=dict.fromkeys(ADDED, str(error)))
        added: dict[Region, Patch | str] = {}
        reported = dict(result.segmentation.reported_mm3)
        for hemi in HEMIS:
            body = result.mask((hemi, BODY))
            depths = plane.depths(body, scan.grid)
            added[hemi, BODY] = body  # which need then not be selected again
            added[hemi, BODY_WITHOUT_TAIL] = Patch(body.data & (depths <= 0), body.window)
            added[hemi, TAIL] = Patch(body.data & (depths > 0), body.window)
            if (whole := reported.get((hemi, BODY))) is not None:
                tail = whole * plane.share_behind(depths[body.data], scan.grid)
                reported |= {(hemi, BODY_WITHOUT_TAIL): whole - tail, (hemi, TAIL): tail}
        segmentation = replace(result.segmentation, reported_mm3=reported)
        return replace(result, segmentation=segmentation, added=added)

    def revise(self, content: Boundary | None, masks: Masks) -> Product[Boundary] | None:
        source, scan = masks.source, masks.scan
        divided = list(filter(has_tail, masks.results.values()))
        if not divided:
            return None
        plane = _plane_of(scan)
        boundary = Boundary(tuple(plane.point.round(2)), tuple(plane.forwards.round(4)))
        files: dict[str, bytes] = {}
        lookups = {}
        for result in divided:
            image = gzipped_patch(three_parts(result), scan.grid.shape, scan.header)
            sidecar = {
                'Sources': [source.uri],
                'Method': result.method,
                'MethodVersion': result.version,
                'TailPlanePoint': boundary.point,
                'TailPlaneNormal': boundary.forwards,
            }
            name = derivative_name(source, 'dseg.nii.gz', THREE_PARTS_DESC, seg=result.method)
            files |= image_files(name, image, sidecar)
            table = lookup_name(result.method, source.contrast, THREE_PARTS_DESC)
            lookups[table] = lookup_content(_values(result)).encode()
        return Product(boundary, files, shared_files=lookups)

    def methods_text(self, content: Boundary) -> tuple[str, tuple[str, ...]]:
        return (
            'The tail was the part of the body behind the midbrain (Dekeyzer et al. 2017), cut '
            "across the hippocampus's long axis at the back of the colliculi."
        ), (DEKEYZER,)


@lru_cache(maxsize=1)  # both steps of one scan ask for it
def _plane_of(scan: Scan) -> Plane:
    assert scan.location
    return tail_plane(scan.boxes, scan.location.std2anat_xfm)


def has_tail(result: Result) -> bool:
    """Tell whether a result was divided into three parts."""
    return isinstance(result.added.get((HEMIS[0], TAIL)), Patch)


def _values(result: Result) -> dict[Region, int]:
    return {(hemi, HEAD): result.parts[hemi, HEAD] for hemi in HEMIS} | ADDED


def three_parts(result: Result) -> Patch:
    """Give the head, body and tail of such a result as one label image."""
    parts = {value: result.mask(region) for region, value in _values(result).items()}
    window = common_window(parts.values())
    layers = (Patch(part.data * np.uint8(value), part.window) for value, part in parts.items())
    return Patch(reduce(np.add, (layer.within(window) for layer in layers)), window)


EXTRA = Tail()
