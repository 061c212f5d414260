"""A scan's tissue maps, and their entry in its record."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hipseg_bids.extras.tissue.request import TissueResult
from hipseg_bids.extras.tissue.summaries import LEVELS
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.rigid import resampled
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import image_like, write_image
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import TISSUES
from hipseg_bids.outputs.records import Record

SLOPE = np.nextafter(np.float32(1 / LEVELS), np.float32(0))  # so that no value reads as over 1


def write_tissue_maps(
    output_dir: Path, source: Source, scan: Scan, result: TissueResult
) -> list[str]:
    """Write the default model's maps, and each model's under its name if all were run."""
    written = []
    for index, (model, maps) in enumerate(result.maps.items()):
        sources = [source.uri]
        sources += [f'{source.uri.rpartition("/")[0]}/{result.t2w}'] * ('T2w' in model)
        sidecar: Record = {'Sources': sources, 'Engine': result.engine, 'Model': model}
        for tissue, volume in zip(TISSUES, maps, strict=True):
            image = image_like(_on_scan(volume, scan), scan.header)
            image.header.set_slope_inter(SLOPE, 0)
            for desc in [''] * (index == 0) + [model] * result.all_models:
                name = source.derivative('probseg.nii.gz', desc, label=tissue)
                write_image(output_dir / name, image, sidecar)
                written.append(str(name))
    return written


def _on_scan(volume: Volume, scan: Scan) -> np.ndarray:
    window = scan.grid.window_around(volume.grid.corners())
    exact = Volume(volume.data.astype(np.float32), volume.affine)
    values = resampled(exact, scan.grid.cropped(window)).data
    return Patch(np.rint(values, out=values).astype(np.uint8), window).whole(scan.grid.shape)
