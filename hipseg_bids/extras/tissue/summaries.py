"""What is measured in tissue maps: bytes of shape (3, n), from 0 to 255, for GM, WM and CSF."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc

from hipseg_bids.extras.tissue.atlases import Nuclei
from hipseg_bids.extras.tissue.rows import ArteryRow, DecileRow, ModelRow, NucleusRow
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.labels import TISSUES

LEVELS = 255
DECILES = np.arange(1, 10)


def as_bytes(maps: np.ndarray) -> np.ndarray:
    """Round probabilities so that they still sum to at most one."""
    result, total, given = np.empty(maps.shape, np.uint8), np.zeros_like(maps[0]), 0
    for rounded, share in zip(result, maps, strict=True):
        total += share
        so_far = np.rint(total * LEVELS).clip(0, LEVELS).astype(np.uint8)
        rounded[:], given = so_far - given, so_far
    return result


def harrell_davis(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Estimate quantiles of whole numbers; equal values share one weight, so this is exact."""
    edges = np.append(0, np.bincount(values).cumsum()) / len(values)
    shape = (len(values) + 1) * quantiles[:, None]
    return np.diff(betainc(shape, len(values) + 1 - shape, edges)) @ np.arange(len(edges) - 1)


def decile_rows(model: ModelRow, maps: np.ndarray) -> Iterator[DecileRow]:
    """Estimate the deciles of each tissue's probabilities."""
    for tissue, values in zip(TISSUES, maps, strict=True):
        found = harrell_davis(values, DECILES / 10) / LEVELS
        for decile, value in zip(DECILES.tolist(), found.tolist(), strict=True):
            yield DecileRow(
                inputs=model.inputs,
                gaussians=model.gaussians,
                tissue=tissue,
                decile=decile,
                probability=value,
            )


def artery_rows(
    model: ModelRow, maps: np.ndarray, positions: np.ndarray, arteries: Volume
) -> Iterator[ArteryRow]:
    """Count each tissue in the arteries; ``positions`` (3, n) are in template millimetres."""
    inside = arteries.nearest(positions, fill=False)
    for tissue, values in zip(TISSUES, maps[:, inside] / LEVELS, strict=True):
        low, high = int((values < 0.1).sum()), int((values > 0.9).sum())
        ratio = low / high if high else None
        yield ArteryRow(
            inputs=model.inputs,
            gaussians=model.gaussians,
            tissue=tissue,
            low_voxels=low,
            high_voxels=high,
            ratio=ratio,
        )


def nucleus_rows(
    model: ModelRow, maps: np.ndarray, positions: np.ndarray, nuclei: Nuclei
) -> Iterator[NucleusRow]:
    """Sum each tissue over the voxels in each tenth of a nucleus's probability, from 0.1."""
    sums = np.zeros((4, len(nuclei.names) * 10))
    for layer in nuclei.layers:
        labels, shares = (Volume(each, nuclei.affine).nearest(positions, 0) for each in layer)
        kept = (labels > 0) & (shares >= 0.1)
        bins = labels[kept].astype(int) * 10 + np.minimum(shares[kept] * 10, 9).astype(int)
        sums += [np.bincount(bins, each, sums.shape[1]) for each in (None, *maps[:, kept])]
    for index in np.flatnonzero(sums[0]).tolist():
        voxels, grey, *others = sums[:, index].tolist()
        yield NucleusRow(
            inputs=model.inputs,
            gaussians=model.gaussians,
            nucleus=nuclei.names[index // 10],
            step=index % 10 / 10,
            voxels=int(voxels),
            ratio=grey / sum(others) if sum(others) else None,
        )
