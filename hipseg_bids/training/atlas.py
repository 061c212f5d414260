"""Label the template for the atlas segmenter, with the mean of IXI's labels warped onto it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hipseg_bids.imaging.boxes import BOX_SHAPE, Box, box2std_xfm, central_window, cut_box
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.interpolation import interpolate
from hipseg_bids.imaging.registration import local_contrast, register
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.training import sources
from hipseg_bids.training.crops import unpack_ixi
from hipseg_bids.training.pack import BANK_SHAPE, Item, read_pack

CROPS = 120
ZOOM = (1.10, 1.11, 1.16)  # the template is this much larger than the mean IXI head


def build_atlas(work_dir: Path, out_dir: Path) -> None:
    grid = Grid.centred(BOX_SHAPE, 1.0).moved(box2std_xfm('L') @ np.diag([*ZOOM, 1]))
    template = local_contrast(cut_box(sources.load(template_path()), grid))
    items = read_pack(work_dir / 'pack.npz', 'train')['ixi'][:CROPS]
    hippocampus, amygdala = np.mean([_labels_on(template, item) for item in items], axis=0)
    arrays = {'template': template, 'hippocampus': hippocampus, 'amygdala': amygdala}
    halved = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez_compressed(out_dir / 'atlas.npz', allow_pickle=False, **halved)


def _labels_on(template: np.ndarray, item: Item) -> list[np.ndarray]:
    window = central_window(BANK_SHAPE, BOX_SHAPE)
    image, hippocampus, amygdala, _ = (array[window] for array in unpack_ixi(item))
    box = Box(image.astype(np.float32), np.eye(4), np.ones(BOX_SHAPE, bool))
    indices = register(template, local_contrast(box))
    return [interpolate(mask, indices) for mask in (hippocampus, amygdala)]
