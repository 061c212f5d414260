"""Error maps in the output folder: one for each scan and method, and the cohort's means."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel as nb
import numpy as np

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.writing import write_image
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.error_maps import LAYERS, error_maps, load_space
from hipseg_bids.measures.results import Result


def write_error_maps(
    output_dir: Path, source: Source, scan: Scan, results: Sequence[Result], template: str
) -> dict[str, str]:
    """Write each method's map, if the scan has manual labels, and give their names."""
    by_name = {result.method: result for result in results}
    if (manual := by_name.pop(MANUAL, None)) is None:
        return {}
    space = load_space(template_path(template))
    background = background_name(template)
    if not (output_dir / background).exists():
        write_in_space(
            output_dir / background, space.image.data, space.image.affine, {'Space': template}
        )
    maps = error_maps(
        scan, list(by_name.values()), manual, space, inverted=source.contrast != 'T1w'
    )
    sidecar = {
        'Sources': [source.uri],
        'LabelMap': LAYERS,
        'SpatialReference': f'bids::{background}',
    }
    names = {}
    for method, layers in maps.items():
        name = source.derivative('probseg.nii.gz', 'errors', space=template, seg=method)
        write_in_space(output_dir / name, layers, space.image.affine, sidecar)
        names[method] = str(name)
    return names


def background_name(space: str) -> str:
    return f'spaces/space-{space}_T1w.nii.gz'


def write_in_space(
    path: Path, data: np.ndarray, affine: np.ndarray, sidecar: dict[str, Any]
) -> None:
    image = nb.Nifti1Image(data.astype(np.float32), affine)
    image.header.set_xyzt_units('mm', 'sec')
    write_image(path, image, sidecar)
