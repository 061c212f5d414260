"""A scan's tissue maps as files on its own grid."""

from __future__ import annotations

import numpy as np

from hipseg_bids.extras.tissue.fitting import Maps
from hipseg_bids.extras.tissue.rows import TissueTables
from hipseg_bids.extras.tissue.summaries import LEVELS
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.itk import resampled
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import gzipped, image_files, image_like
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import TISSUES
from hipseg_bids.outputs.names import derivative_name

SLOPE = np.nextafter(np.float32(1 / LEVELS), np.float32(0))  # so that no value reads as over 1


def tissue_files(
    source: Source, scan: Scan, tables: TissueTables, maps: Maps, *, all_models: bool
) -> dict[str, bytes]:
    """Give the default model's files, and each model's under its name if all were run."""
    files: dict[str, bytes] = {}
    t2w = f'{source.uri.rpartition("/")[0]}/{tables.models[0].t2w}'
    for index, (model, volumes) in enumerate(maps.items()):
        sources = [source.uri, t2w] if 'T2w' in model else [source.uri]
        sidecar = {'Sources': sources, 'Engine': tables.engine, 'Model': model}
        for tissue, volume in zip(TISSUES, volumes, strict=True):
            image = image_like(_on_scan(volume, scan), scan.header)
            image.header.set_slope_inter(SLOPE, 0)
            content = gzipped(image)
            for desc in [''] * (index == 0) + [model] * all_models:
                name = derivative_name(source, 'probseg.nii.gz', desc, label=tissue)
                files |= image_files(name, content, sidecar)
    return files


def _on_scan(volume: Volume, scan: Scan) -> np.ndarray:
    window = scan.grid.window_around(volume.grid.corners())
    exact = Volume(volume.data.astype(np.float32), volume.affine)
    values = resampled(exact, scan.grid.cropped(window)).data
    return Patch(np.rint(values, out=values).astype(np.uint8), window).whole(scan.grid.shape)
