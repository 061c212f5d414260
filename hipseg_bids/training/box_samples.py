"""Random boxes for the segmenting networks: one anatomy, seen in one or two scans."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import astuple, dataclass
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
from hipseg_bids.training.recipes import Recipe, TwinChanges

Shape = tuple[int, ...]

STROKE_SHARE = 0.15
SLACK = 4  # views of one anatomy are shifted against each other by up to this many voxels
ROOMY_SHAPE = tuple(size + SLACK for size in VIEW_SHAPE)
# Simulating a batch takes as long as learning from it, so recent ones are used again.
USES_PER_BATCH, BATCHES_KEPT = 3, 48


@dataclass(frozen=True)
class Batch:
    """Simulated scans of crops, with room for shifted views."""

    crops: Tensor
    usable: Tensor  # 1 where the quality is good enough to expect a steady volume
    twin: Tensor  # 1 where the pair is one scan, before and after a single change


@dataclass(frozen=True)
class View:
    """What a network sees of a :class:`Batch`, and what it should answer."""

    image: Tensor
    targets: Tensor
    weights: Tensor
    usable: Tensor
    twin: Tensor
    start: list[int]


def stream_views(banks: dict[str, Bank], recipe: Recipe) -> Iterator[list[View]]:
    """Give batches without end: one view of each anatomy, or two if the recipe pairs them."""
    recent: deque[list[Batch]] = deque(maxlen=BATCHES_KEPT)
    while True:
        recent.append(draw_batches(banks, recipe))
        for index in -1, *torch.randint(len(recent), (USES_PER_BATCH - 1,), device='cpu').tolist():
            yield [_view(batch) for batch in recent[index]]


def draw_batches(banks: dict[str, Bank], recipe: Recipe) -> list[Batch]:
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
        return [Batch(scans.half(), usable, torch.zeros_like(fluid))]

    later = crops.clone()
    first, first_usable = _scan(crops, fluid, sharp, recipe)
    second, second_usable = first.clone(), first_usable.clone()
    twin = torch.rand(len(crops), device='cpu') < recipe.twin_share
    if len(rescanned := f.indices(~twin)):
        later, own_fluid = later[rescanned], fluid[rescanned]
        decline = partial(disease.atrophy, worst=0.4)
        later = f.sometimes(recipe.decline_share, decline, later, own_fluid)
        second[rescanned], second_usable[rescanned] = _scan(
            later, own_fluid, sharp[rescanned], recipe
        )
    _change_twins(second, fluid, twin, recipe.twin_changes)
    is_twin = torch.zeros_like(fluid).index_fill(0, f.indices(twin), 1)
    return [
        Batch(first.half(), first_usable, is_twin),
        Batch(second.half(), second_usable, is_twin),
    ]


def _change_twins(scans: Tensor, fluid: Tensor, twin: Tensor, changes: TwinChanges) -> None:
    """Make one change in each scan that is a ``twin``."""
    shares = torch.tensor(astuple(changes), dtype=torch.float32, device='cpu')
    kinds = shares.multinomial(len(twin), replacement=True).where(twin, -1)
    chosen = {name: f.indices(kinds == kind) for kind, name in enumerate(vars(changes))}
    f.for_chosen(chosen['stroke'], partial(disease.stroke, noisy=True), scans, fluid)
    f.for_chosen(chosen['gadolinium'], _enhanced, scans, fluid)
    f.for_chosen(chosen['stripping'], _stripped, scans)
    f.for_chosen(chosen['thin_loss'], partial(disease.recede, noisy=True), scans, fluid)
    f.for_chosen(chosen['resizing'], disease.resize, scans)


def _enhanced(crops: Tensor, fluid: Tensor) -> Tensor:
    organs = (crops[:, OUTLINE] + crops[:, TARGETS][:, AMYGDALA : AMYGDALA + 1]).clamp(max=1)
    crops[:, IMAGE] = scanner.enhance(crops[:, IMAGE], organs, fluid)
    return crops


def _stripped(crops: Tensor) -> Tensor:
    crops[:, IMAGE] = scanner.strip(crops[:, IMAGE], crops[:, BRAIN])
    return crops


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
    crops = f.sometimes(recipe.enhanced_share, _enhanced, crops, fluid)
    image, usable = scanner.acquire(crops[:, IMAGE], sharp)
    crops[:, IMAGE] = f.sometimes(0.06, scanner.fill_air, image, crops[:, BRAIN])
    return f.sometimes(0.3, _stripped, crops), usable


def _view(batch: Batch) -> View:
    start = torch.randint(SLACK + 1, (3,), device='cpu').tolist()
    crops = batch.crops[(..., *window_at(start))].float()
    count, covered = len(crops), (crops[:, COVERED] > 0.5).float()
    image = standardise(crops[:, IMAGE], covered)
    image = (image * f.normal(count, 0.1).exp() + f.normal(count, 0.12)) * covered
    targets, weights = crops[:, TARGETS].clamp(0, 1), crops[:, WEIGHTS] * covered
    return View(image, targets, weights, batch.usable, batch.twin, start)


def window_at(start: list[int], shape: Shape = VIEW_SHAPE) -> list[slice]:
    return [slice(first, first + size) for first, size in zip(start, shape, strict=True)]
