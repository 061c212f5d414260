"""Random boxes for the segmenting networks: one anatomy, seen in one or two scans."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import CORE_SHAPE, VIEW_SHAPE, Z_LIMIT, central_window
from hipseg_bids.training import disease, scanner
from hipseg_bids.training import fields as f
from hipseg_bids.training.bank import (
    AMYGDALA,
    BRAIN,
    COVERED,
    IMAGE,
    OUTLINE,
    TARGETS,
    WEIGHTS,
    Bank,
)
from hipseg_bids.training.recipes import Recipe

Shape = tuple[int, ...]

STROKE_SHARE = 0.15
SLACK = 4  # views of one anatomy are shifted against each other by up to this many voxels
ROOMY_SHAPE = tuple(size + SLACK for size in VIEW_SHAPE)
_TWIN_CHANGES = (partial(disease.stroke, noisy=True), partial(disease.recede, noisy=True))


@dataclass(frozen=True)
class View:
    image: Tensor
    targets: Tensor
    weights: Tensor
    usable: Tensor
    twin: Tensor  # 1 where the two views are one scan, before and after a stroke or a thin loss
    start: list[int]


def draw_views(banks: dict[str, Bank], recipe: Recipe) -> list[View]:
    """Draw the recipe's mix of anatomies, and scan each once or twice."""
    drawn = [_draw_posed(banks, source, recipe) for source in recipe.mix]
    crops, fluid = (torch.cat(parts) for parts in zip(*drawn, strict=True))
    sharp = f.constant(
        *(name != 'ixi' for name, count in recipe.mix.items() for _ in range(count))
    )
    sharp = sharp.view(-1, 1, 1, 1, 1)
    for share, change in (0.3, disease.atrophy), (0.2, disease.widen_horn), (0.03, disease.resect):
        crops = f.sometimes(share * recipe.disease, change, crops, fluid)
    if not recipe.paired:
        scans, usable = _scan(crops, fluid, sharp, recipe)
        scans = f.sometimes(
            recipe.decline_share, partial(disease.recede, noisy=True), scans, fluid
        )
        return [_view(scans, usable, torch.zeros_like(fluid))]

    later = crops.clone()
    for change in partial(disease.atrophy, worst=0.4), disease.recede:
        later = f.sometimes(recipe.decline_share / 2, change, later, fluid)
    first, first_usable = _scan(crops, fluid, sharp, recipe)
    second, second_usable = _scan(later, fluid, sharp, recipe)
    twins = f.choose(len(crops), recipe.twin_share)
    for chosen, change in zip((twins[::2], twins[1::2]), _TWIN_CHANGES, strict=True):
        if len(chosen):
            second[chosen] = change(first[chosen], fluid[chosen])
    second_usable[twins] = first_usable[twins]
    twin = torch.zeros_like(fluid).index_fill(0, twins, 1)
    return [_view(first, first_usable, twin), _view(second, second_usable, twin)]


def standardise(image: Tensor, covered: Tensor) -> Tensor:
    """Do for a batch what :meth:`hipseg_bids.imaging.boxes.Box.standardised` does."""
    core = (..., *central_window(tuple(image.shape[2:]), CORE_SHAPE))
    centred = image - f.weighted_mean(image[core], covered[core])
    spread = f.weighted_mean(centred[core] ** 2, covered[core]).sqrt() + 1e-6
    return (centred / spread).clamp(-Z_LIMIT, Z_LIMIT) * covered


def _draw_posed(banks: dict[str, Bank], source: str, recipe: Recipe) -> tuple[Tensor, Tensor]:
    crops, fluid = banks[source].draw(recipe.mix[source], recipe.contrasts)
    if 'decathlon' in banks:
        _limit_field_of_view(crops, banks['decathlon'])
    return f.sample(crops, _pose(len(crops), ROOMY_SHAPE)), fluid


def _limit_field_of_view(crops: Tensor, decathlon: Bank) -> None:
    """Cut some crops by a plane, and some as Decathlon's are, so that padding tells nothing."""
    count, shape = len(crops), tuple(crops.shape[2:])
    depth = f.along(f.centred_points(shape), f.directions(count))
    crops[:, COVERED] *= 1 - (depth > f.uniform(count, 0, 22)) * f.chance(count, 0.06)
    outlines = decathlon.crops[torch.randint(len(decathlon.crops), (count,)), COVERED]
    whole = crops[:, COVERED].amin(dim=f.SPACE, keepdim=True)
    crops[:, COVERED] *= 1 - (1 - outlines) * whole * f.chance(count, 0.25)


def _pose(count: int, shape: Shape) -> Tensor:
    rotation = f.rotations(torch.randn(count, 3) * math.radians(6))
    zoom = f.log_uniform(count, 0.88, 1.18).view(-1, 1) * (1 + 0.04 * torch.randn(count, 3))
    points = f.transform(
        f.centred_points(shape), zoom[:, :, None] * rotation, 1.7 * torch.randn(count, 3)
    )
    points = points + f.uniform(count, 0, 1.3) * f.elastic(count, shape, 14)
    return disease.shrink_with_surroundings(points, 0.3)


def _scan(crops: Tensor, fluid: Tensor, sharp: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    crops = f.sometimes(STROKE_SHARE * recipe.disease, disease.stroke, crops, fluid)
    organs = (crops[:, OUTLINE] + crops[:, TARGETS][:, AMYGDALA : AMYGDALA + 1]).clamp(max=1)
    image = f.sometimes(recipe.enhanced_share, scanner.enhance, crops[:, IMAGE], organs, fluid)
    image, usable = scanner.acquire(image, sharp)
    image = f.sometimes(0.06, scanner.fill_air, image, crops[:, BRAIN])
    crops[:, IMAGE] = f.sometimes(0.35, scanner.strip, image, crops[:, BRAIN])
    return crops, usable


def _view(crops: Tensor, usable: Tensor, twin: Tensor) -> View:
    start = torch.randint(SLACK + 1, (3,), device='cpu').tolist()
    crops = crops[(..., *window_at(start, tuple(size - SLACK for size in crops.shape[2:])))]
    count, covered = len(crops), (crops[:, COVERED] > 0.5).float()
    image = standardise(crops[:, IMAGE], covered)
    image = (image * f.normal(count, 0.1).exp() + f.normal(count, 0.12)) * covered
    targets, weights = crops[:, TARGETS].clamp(0, 1), crops[:, WEIGHTS] * covered
    return View(image, targets, weights, usable, twin, start)


def window_at(start: list[int], shape: Shape = VIEW_SHAPE) -> list[slice]:
    return [slice(first, first + size) for first, size in zip(start, shape, strict=True)]
