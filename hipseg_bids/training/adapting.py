"""Train ``hipnet`` further on a site's own tracings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import BOX_SHAPE, VIEW_SHAPE, Box, central_window
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS, LABELS
from hipseg_bids.training import bank
from hipseg_bids.training import fields as f
from hipseg_bids.training.box_samples import stream_views
from hipseg_bids.training.calibration import answers, shift_bias
from hipseg_bids.training.export import read_onnx, write_onnx
from hipseg_bids.training.fit import box_loss, build_network
from hipseg_bids.training.loop import optimise
from hipseg_bids.training.pack import BANK_SHAPE
from hipseg_bids.training.painting import GREY_LEVEL
from hipseg_bids.training.recipes import ADAPTING
from hipseg_bids.training.teaching import SHIFTS, predict
from hipseg_bids.training.unet import UNet


@dataclass(frozen=True)
class TracedSide:
    """One side's box, with the share of each voxel that was traced as each structure."""

    box: Box
    hippocampus: np.ndarray
    amygdala: np.ndarray


def traced_sides(scan: Scan, labels: Patch) -> list[TracedSide]:
    """Bring ``labels`` into the box of each side whose hippocampus they hold."""

    def in_box(value: int, box: Box) -> np.ndarray:
        return resample(labels.select(value).as_volume(scan.grid), box.grid, zero_outside=True)

    sides = (
        TracedSide(box, *(in_box(LABELS[hemi, name], box) for name in (HIPPOCAMPUS, AMYGDALA)))
        for hemi, box in scan.boxes.items()
    )
    return [side for side in sides if side.hippocampus.max() > 0.5]


def adapt(
    sides: Sequence[TracedSide],
    weights: Path,
    path: Path,
    steps: int,
    advance: Callable[[], object],
) -> None:
    """Train the network in ``weights`` on ``sides``, and write the result to ``path``.

    ``advance`` is called at each of the ``steps``. Disease is simulated as in the first training,
    without which the network would forget what atrophy looks like.
    """
    recipe = replace(ADAPTING, steps=steps)
    torch.manual_seed(recipe.seed)
    network = read_onnx(weights, build_network(recipe))
    crops = torch.cat([_crop(side, network) for side in sides])
    batches = stream_views({'site': bank.Bank(crops)}, recipe)

    def next_loss() -> Tensor:
        advance()
        return box_loss(network, batches, recipe)

    optimise(network, next_loss, recipe)
    found = answers(network, crops)
    for output in bank.HIPPOCAMPUS, bank.AMYGDALA:
        shift_bias(network, output, found[output].matching_offset())
    write_onnx(network, VIEW_SHAPE, path, sigmoid=True)


def _crop(side: TracedSide, network: UNet) -> Tensor:
    """Make a training crop, in which what was not traced keeps the network's own opinion."""
    margins = [(part.start, part.start) for part in central_window(BANK_SHAPE, BOX_SHAPE)]
    image = side.box.data * GREY_LEVEL / np.median(side.box.data[side.hippocampus > 0.5])
    arrays = image, side.box.covered, side.hippocampus, side.amygdala
    padded = np.array([np.pad(array, margins, 'edge') for array in arrays], np.float32)
    scaled, covered, hippocampus, amygdala = torch.tensor(padded)[:, None, None]
    crop = bank.new_crops(scaled, hippocampus.half(), bank.HIPPOCAMPUS)
    crop[:, bank.COVERED] = covered
    opinion = predict(network, crop, SHIFTS)
    if not amygdala.any():
        amygdala = opinion[:, [bank.AMYGDALA]] * (1 - hippocampus)
    bank.teach(crop, bank.AMYGDALA, amygdala.half(), exact=True)
    crop[:, bank.TARGETS][:, bank.ANTERIOR] = opinion[:, bank.ANTERIOR]
    crop[:, bank.WEIGHTS][:, [bank.ANTERIOR]] = f.dilate(hippocampus, 2).half()
    crop[:, bank.WEIGHTS][:, bank.DECATHLON :] = 0
    return crop
