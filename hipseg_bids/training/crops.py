"""Packed crops resampled to the bank's 1 mm grid."""

from __future__ import annotations

import numpy as np

from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.training.pack import BANK_SHAPE, Item
from hipseg_bids.training.painting_tables import T1_MEANS
from hipseg_bids.training.sources import Tissue

BANK_GRID = Grid(BANK_SHAPE, np.eye(4))


def _interpolate(item: Item, data: np.ndarray, order: int = 3) -> np.ndarray:
    return Volume(data.astype(np.float32), item.affine).sample(BANK_GRID, order, fill=None)


def _scaled_image(item: Item, hippocampus: np.ndarray) -> np.ndarray:
    image = _interpolate(item, item.image).clip(0)
    return image * T1_MEANS[Tissue.HIPPOCAMPUS] / np.median(image[hippocampus > 0.5])


def unpack_ixi(item: Item) -> tuple[np.ndarray, ...]:
    """Give the image, hippocampus, amygdala and tissue classes."""
    hippocampus, amygdala = (
        np.clip(2 * _interpolate(item, item.labels == tissue) - 0.5, 0, 1)
        for tissue in (Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
    )
    present = np.unique(item.labels)
    shares = [_interpolate(item, item.labels == tissue, order=1) for tissue in present]
    tissues = present[np.argmax(shares, axis=0)]
    tissues[amygdala > 0.5], tissues[hippocampus > 0.5] = Tissue.AMYGDALA, Tissue.HIPPOCAMPUS
    return _scaled_image(item, hippocampus), hippocampus, amygdala, tissues


def unpack_map(item: Item) -> tuple[np.ndarray, ...]:
    tissues = item.labels
    masks = (tissues == tissue for tissue in (Tissue.HIPPOCAMPUS, Tissue.AMYGDALA))
    return np.zeros(BANK_SHAPE), *masks, tissues


def unpack_decathlon(item: Item) -> tuple[np.ndarray, ...]:
    """Give the image, hippocampus, what is anterior, and what the crop covers."""
    hippocampus = _interpolate(item, item.labels > 0).clip(0, 1)
    # Head and body meet in a coronal plane, which is continued beyond the mask.
    anterior = np.zeros(item.labels.shape)
    anterior[:, (item.labels == 1).sum(axis=(0, 2)).nonzero()[0].min() :] = 1
    covered = Grid(item.image.shape, item.affine).covers(BANK_GRID)
    image = _scaled_image(item, hippocampus)
    return image, hippocampus * covered, _interpolate(item, anterior, order=1), covered
