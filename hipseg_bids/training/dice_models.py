"""Fit the regressions that predict a mask's Dice, on degraded IXI validation scans.

The degradations here are noise, blur, thick slices, changed contrast and a misplaced box.
The benchmark of the flags uses none of them.
"""

from __future__ import annotations

import json
import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import least_squares
from scipy.special import expit
from torch import Tensor

from hipseg_bids.imaging.boxes import BOX_SHAPE, Box
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.measures.evidence import NETWORKS, choose_headline
from hipseg_bids.measures.metrics import dice
from hipseg_bids.measures.quality import CHECK_BELOW_DICE, Evidence, predictors
from hipseg_bids.segmenters.builtin.atlas import Atlas
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from hipseg_bids.segmenters.builtin.synth import Synth
from hipseg_bids.segmenters.in_boxes import BoxSegmenter, doubt, without_islands
from hipseg_bids.settings import DEFAULT_SEGMENTERS
from hipseg_bids.training import bank, disease, scanner
from hipseg_bids.training import fields as f

LOGGER = logging.getLogger(__name__)
SAMPLES = 600
CLEAN_SHARE = 0.2
RIDGE = 0.02


def fit_dice_models(work_dir: Path, out_dir: Path, samples: int = SAMPLES) -> None:
    """Write the regressions for the networks and atlas in ``out_dir``."""
    torch.manual_seed(6)
    crops = bank.load_banks(work_dir, 'validation')['ixi']
    segmenters = [kind(out_dir) for kind in (Hipnet, Synth, Atlas)]
    examples = defaultdict(list)
    for _ in range(samples):
        for evidence, true_dice in _examples(segmenters, *_degraded(crops)):
            name, inputs = predictors(evidence)
            examples[name].append([*inputs, true_dice])
    models = {name: _regress(name, np.array(rows)) for name, rows in sorted(examples.items())}
    (out_dir / 'dice_models.json').write_text(json.dumps(models, indent=2) + '\n')


def _degraded(crops: bank.Bank) -> tuple[Box, Patch]:
    crop, fluid = crops.draw(1)
    clean = bool(f.chance(1, CLEAN_SHARE))
    misplacement = 1.0 if clean else 1 + f.uniform(1, 0, 4).item() * f.chance(1, 0.25).item()
    turn = f.rotations(torch.randn(1, 3) * math.radians(3) * misplacement)
    points = f.transform(f.centred_points(BOX_SHAPE), turn, torch.randn(1, 3) * misplacement)
    crop = f.sometimes(0.3, disease.atrophy, f.sample(crop, points), fluid)
    image = crop[:, bank.IMAGE] if clean else _spoil(crop[:, bank.IMAGE])
    box = Box(image[0, 0].numpy(), np.eye(4), np.ones(BOX_SHAPE, bool))
    return box, Patch.around(crop[:, bank.OUTLINE][0, 0].numpy() > 0.5)


def _spoil(image: Tensor) -> Tensor:
    curve = (image - f.uniform(1, 0.3, 0.9)).abs()
    image = torch.lerp(image, curve, f.uniform(1, 0, 1) * f.chance(1, 0.2))
    image = f.blur(image, f.uniform(1, 0, 4) * f.chance(1, 0.35))
    image = f.sometimes(0.35, scanner.thick_slices, image, f.uniform(1, 2, 14))
    noise = f.blur(torch.randn_like(image), f.uniform(1, 0.3, 2) * f.chance(1, 0.6))
    return (image + f.log_uniform(1, 0.015, 0.6) * noise / noise.std()).abs()


def _examples(
    segmenters: Sequence[BoxSegmenter], box: Box, truth: Patch
) -> Iterator[tuple[Evidence, float]]:
    """Give what the flags would see, and the true Dice, for every choice of segmenters."""
    masks, doubts = {}, {}
    for segmenter in segmenters:
        name, opinion = segmenter.name, segmenter.label_box(box)
        probability = without_islands(opinion.hippocampus)
        masks[name] = Patch.around(Volume(probability, opinion.affine).sample(box.grid) > 0.5)
        doubts[name] = doubt(opinion.hippocampus)
    choices = [each for size in (1, 2, 3) for each in combinations(DEFAULT_SEGMENTERS, size)]
    cases = [(choose_headline(each), choose_headline(each), each) for each in choices]
    cases = [case for case in cases if case[0] in NETWORKS]
    # Each method in turn stands for a headline that has only a network beside it.
    cases += [(a, b, (a, b)) for a in DEFAULT_SEGMENTERS for b in NETWORKS if a != b]
    for headline, network, methods in (case for case in cases if masks[case[0]].count):
        mask = masks[headline]
        agreement = {name: dice(mask, masks[name]) for name in methods if name != headline}
        yield (
            Evidence(headline, network, doubts[network], mask.count, agreement),
            dice(mask, truth),
        )


def _regress(name: str, rows: np.ndarray) -> list[float]:
    """Fit a logistic curve in which more doubt or disagreement can only lower the Dice."""
    inputs, true_dice = rows[:, :-1], rows[:, -1]
    upper = np.zeros(inputs.shape[1])
    upper[0] = np.inf

    def residuals(weights: np.ndarray) -> np.ndarray:
        return np.concatenate([expit(inputs @ weights) - true_dice, RIDGE * weights[1:]])

    weights = least_squares(residuals, np.full(len(upper), -0.1), bounds=(-np.inf, upper)).x
    predicted, poor = expit(inputs @ weights), true_dice < 0.7
    LOGGER.info(
        '%s: mean error %.3f; %d of %d masks under 0.7 would be flagged',
        *(name, np.abs(predicted - true_dice).mean()),
        *((predicted[poor] < CHECK_BELOW_DICE).sum(), poor.sum()),
    )
    return weights.round(4).tolist()
