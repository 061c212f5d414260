"""With manual labels: each method's false positives and negatives, in a template's space."""

from __future__ import annotations

from typing import Any

import nibabel as nb
import numpy as np

from hipseg_bids.extras.base import Extra, Masks, Product, Request
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.warping import Space, load_space
from hipseg_bids.imaging.writing import gzipped, image_files
from hipseg_bids.labels import MANUAL
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Part

LAYERS = ('false positive', 'false negative', 'reference')


class ErrorMapFiles(Part):
    """The template, and each method's map in it."""

    space: str
    files: dict[str, str]


class ErrorMaps(Extra[Request, ErrorMapFiles]):
    name = 'error_maps'
    title = 'the error maps'
    content_type = ErrorMapFiles
    follows_masks = True
    follows_inputs_of = MANUAL

    def revise(self, content: ErrorMapFiles | None, masks: Masks) -> Product[ErrorMapFiles] | None:
        if (manual := masks.results.get(MANUAL)) is None or manual.cause:
            return None
        from hipseg_bids.measures.error_maps import error_maps

        source, template = masks.source, masks.scoring.template
        space, background = load_space(template_path(template)), background_name(template)
        left_out = (MANUAL, *masks.unscored)
        scored = [result for name, result in masks.results.items() if name not in left_out]
        maps = error_maps(masks.scan, scored, manual, space, source.contrast)
        sidecar = {
            'Sources': [source.uri],
            'LabelMap': LAYERS,
            'SpatialReference': f'bids::{background}',
        }
        files: dict[str, bytes] = {}
        names, affine = {}, space.image.affine
        for method, layers in maps.items():
            names[method] = derivative_name(
                source, 'probseg.nii.gz', 'errors', space=template, seg=method, res=''
            )
            files |= files_in_space(names[method], layers, affine, sidecar)
        shared = background_files(template, space)
        return Product(ErrorMapFiles(template, names), files, shared_files=shared)

    def methods_text(self, content: ErrorMapFiles) -> tuple[str, tuple[str, ...]]:
        return f'Their errors were carried non-linearly to {content.space}.', ()


def background_name(space: str) -> str:
    """Name the output folder's copy of a template, cut to the grid of the error maps."""
    return f'spaces/space-{space}_T1w.nii.gz'


def background_files(name: str, space: Space) -> dict[str, bytes]:
    """Give the content of that copy of the template ``name``, and of its sidecar."""
    return files_in_space(
        background_name(name), space.image.data, space.image.affine, {'Space': name}
    )


def files_in_space(
    name: str, data: np.ndarray, affine: np.ndarray, sidecar: dict[str, Any]
) -> dict[str, bytes]:
    """Give the content of an image in a template's space, and of its sidecar, by name."""
    image = nb.Nifti1Image(data.astype(np.float32), affine)
    image.header.set_xyzt_units('mm', 'sec')
    return image_files(name, gzipped(image), sidecar)


EXTRA = ErrorMaps()
