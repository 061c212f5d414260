"""Calibrate the volume that a method reports against the volume of its own mask.

A soft edge round a convex shape holds more than the mask does, by a share that depends on the
weights. The sum of partial volumes is the steadier measure, so it is scaled and not replaced.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hipseg_bids.files import write_json
from hipseg_bids.imaging.boxes import BOX_SHAPE, Box, central_window
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS
from hipseg_bids.segmenters.builtin.atlas import Atlas
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from hipseg_bids.segmenters.builtin.synth import Synth
from hipseg_bids.segmenters.in_boxes import BoxSegmenter, partial_volume, without_islands
from hipseg_bids.training import bank
from hipseg_bids.training.pack import BANK_SHAPE


def fit_volume_factors(work_dir: Path, out_dir: Path) -> None:
    """Calibrate the methods in ``out_dir`` on the validation crops of IXI and the Decathlon."""
    banks = bank.load_banks(work_dir, 'validation')
    window = (slice(bank.COVERED.stop), *central_window(BANK_SHAPE, BOX_SHAPE))
    crops = [
        crop[window].float().numpy() for name in ('ixi', 'decathlon') for crop in banks[name].crops
    ]
    boxes = [Box(image, np.eye(4), covered > 0.5) for image, covered in crops]
    write_volume_factors([kind(out_dir) for kind in (Hipnet, Synth, Atlas)], boxes)


def write_volume_factors(segmenters: Sequence[BoxSegmenter], boxes: Sequence[Box]) -> None:
    """Write the calibration file that ``segmenters`` share, from their masks in ``boxes``."""
    factors = {each.data_file: _factors(each, boxes) for each in segmenters}
    write_json(segmenters[0].calibration, factors)


def _factors(segmenter: BoxSegmenter, boxes: Sequence[Box]) -> dict[str, float]:
    sums = np.ones((2, 2))  # not zero, so that a trial's empty masks give a factor of 1
    for opinion in (segmenter.label_box(box).in_t1w(box) for box in boxes):
        found = map(without_islands, (opinion.hippocampus, opinion.amygdala))
        sums += [((each > 0.5).sum(), partial_volume(each).sum()) for each in found]
    ratios = (sums[:, 0] / sums[:, 1]).round(3).tolist()
    return dict(zip((HIPPOCAMPUS, AMYGDALA), ratios, strict=True))
