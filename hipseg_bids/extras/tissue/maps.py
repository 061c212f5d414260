"""A scan's tissue maps as files on its own grid."""

from __future__ import annotations

import numpy as np

from hipseg_bids.extras.tissue.fitting import Maps
from hipseg_bids.extras.tissue.rows import TissueTables
from hipseg_bids.extras.tissue.summaries import LEVELS
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import along_axes
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.writing import gzipped_patch, image_files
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
            patch = _on_scan(volume, scan.grid)
            content = gzipped_patch(patch, scan.grid.shape, scan.header, float(SLOPE))
            for desc in [''] * (index == 0) + [model] * all_models:
                name = derivative_name(source, 'probseg.nii.gz', desc, label=tissue)
                files |= image_files(name, content, sidecar)
    return files


def _on_scan(volume: Volume, grid: Grid) -> Patch:
    """Interpolate linearly, one axis at a time, on a ``grid`` with the same axes in any order."""
    window = grid.window_around(volume.grid.corners())
    target = grid.cropped(window)
    indices = np.linalg.solve(volume.affine, target.affine)
    # The last axis comes first, so that the result lies in memory as it will in the file.
    axes, matrices = np.abs(indices[:3, :3]).argmax(axis=0)[::-1], []
    for own, theirs in zip(axes, (2, 1, 0), strict=True):
        places = indices[own, theirs] * np.arange(target.shape[theirs]) + indices[own, 3]
        distances = np.abs(places[:, None] - np.arange(volume.data.shape[own]))
        matrices.append((1 - distances).clip(0).astype(np.float32))
    values = along_axes(volume.data.transpose(axes).astype(np.float32, order='C'), matrices)
    return Patch(np.rint(values, out=values).astype(np.uint8).T, window)
