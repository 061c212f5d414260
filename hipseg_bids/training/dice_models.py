"""Fit the regressions that predict a mask's Dice, on degraded IXI validation scans.

The degradations are noise, blur, thick slices, changed contrast, a misplaced box, ghosts, stripes
and lost or shifted slices. The benchmark of the flags has faults of the last three kinds too, but
makes them with other code, in whole scans of other people.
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
CLEAN_SHARE, ARTEFACT_SHARE = 0.2, 0.55
# The networks learnt IXI's automatic labels, and agree less with a person's tracing: hipnet's Dice
# is 0.907 on the IXI validation scans, and 0.865 on the Decathlon.
TRACING_FACTOR = 0.955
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
    if f.chance(1, ARTEFACT_SHARE):
        artefact = _ARTEFACTS[int(torch.randint(len(_ARTEFACTS), ()))]
        return artefact(image, float(torch.rand(())))
    curve = (image - f.uniform(1, 0.3, 0.9)).abs()
    image = torch.lerp(image, curve, f.uniform(1, 0, 1) * f.chance(1, 0.2))
    image = f.blur(image, f.uniform(1, 0, 4) * f.chance(1, 0.35))
    image = f.sometimes(0.35, scanner.thick_slices, image, f.uniform(1, 2, 14))
    noise = f.blur(torch.randn_like(image), f.uniform(1, 0.3, 2) * f.chance(1, 0.6))
    return (image + f.log_uniform(1, 0.015, 0.6) * noise / noise.std()).abs()


def _ghosts(image: Tensor, severity: float) -> Tensor:
    shifts = torch.randint(-20, 21, (2, 3)).tolist()
    return image + 1.8 * severity * sum(image.roll(shift, f.SPACE) for shift in shifts)


def _stripes(image: Tensor, severity: float) -> Tensor:
    waves = (f.along(f.centred_points(BOX_SHAPE), f.directions(2)) * f.uniform(2, 0.3, 1.2)).sin()
    return (image + 0.4 * severity * waves.sum(dim=0)).abs()


def _slices() -> Tensor:
    """Number the voxels by the slice of a random direction that they lie in."""
    depth = f.along(f.centred_points(BOX_SHAPE), f.directions(1))
    return (depth - depth.min()).long()


def _lost_slices(image: Tensor, severity: float) -> Tensor:
    slices = _slices()
    kept = torch.rand(int(slices.max()) + 1) > 0.7 * severity
    return f.blur(image * kept[slices], 0.4)


def _shifted_slices(image: Tensor, severity: float) -> Tensor:
    slices = _slices()[:, 0]
    shifts = 5 * severity * torch.randn(int(slices.max()) + 1, 3)
    return f.blur(f.sample(image, f.centred_points(BOX_SHAPE) + shifts[slices]), 0.4)


def _dark_patches(image: Tensor, severity: float) -> Tensor:
    return image * f.soft_step(f.smooth_noise(1, BOX_SHAPE, 14), 1.5 * severity - 1.5, 0.6)


_ARTEFACTS = (_ghosts, _ghosts, _stripes, _lost_slices, _shifted_slices, _dark_patches)


def _examples(
    segmenters: Sequence[BoxSegmenter], box: Box, truth: Patch
) -> Iterator[tuple[Evidence, float]]:
    """Give what the flags would see, and the true Dice, for every choice of segmenters."""
    masks, doubts = {}, {}
    for segmenter in segmenters:
        name, opinion = segmenter.name, segmenter.label_box(box).in_t1w(box)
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
            TRACING_FACTOR * dice(mask, truth),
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
