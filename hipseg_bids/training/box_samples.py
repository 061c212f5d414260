"""Random boxes for the segmenting networks: one anatomy, seen in one or two scans."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import CORE_SHAPE, VIEW_SHAPE, Z_LIMIT, central_window
from hipseg_bids.training import disease, scanner
from hipseg_bids.training import fields as f
from hipseg_bids.training.bank import BRAIN, COVERED, IMAGE, TARGETS, WEIGHTS, Bank

STROKE_SHARE = 0.25
SLACK = 4  # views of one anatomy are shifted against each other by up to this many voxels
ANATOMY_SHAPE = tuple(size + SLACK for size in VIEW_SHAPE)


@dataclass(frozen=True)
class View:
    image: Tensor
    targets: Tensor
    weights: Tensor
    usable: Tensor
    start: list[int]


def draw_views(banks: dict[str, Bank], mix: dict[str, int], views: int) -> list[View]:
    """Draw ``mix[source]`` anatomies from each source, and scan each ``views`` times."""
    decathlon = banks['decathlon'] if 'decathlon' in mix else None
    drawn = [_draw_posed(banks[source], count, decathlon) for source, count in mix.items()]
    crops, fluid = (torch.cat(parts) for parts in zip(*drawn, strict=True))
    sharp = f.constant(*(source != 'ixi' for source, count in mix.items() for _ in range(count)))
    crops = f.sometimes(0.4, disease.atrophy, crops, fluid)
    crops = f.sometimes(0.2, disease.widen_horn, crops, fluid)
    crops = f.sometimes(0.03, disease.resect, crops, fluid)
    return [_scan(crops, fluid, sharp.view(-1, 1, 1, 1, 1)) for _ in range(views)]


def standardise(image: Tensor, covered: Tensor) -> Tensor:
    """Do for a batch what :meth:`hipseg_bids.imaging.boxes.Box.standardised` does."""
    core = (..., *central_window(tuple(image.shape[2:]), CORE_SHAPE))
    centred = image - f.weighted_mean(image[core], covered[core])
    spread = f.weighted_mean(centred[core] ** 2, covered[core]).sqrt() + 1e-6
    return (centred / spread).clamp(-Z_LIMIT, Z_LIMIT) * covered


def _draw_posed(bank: Bank, count: int, decathlon: Bank | None) -> tuple[Tensor, Tensor]:
    crops, fluid = bank.draw(count)
    _limit_field_of_view(crops, decathlon)
    return f.sample(crops, _pose(count)), fluid


def _limit_field_of_view(crops: Tensor, decathlon: Bank | None) -> None:
    """Cut some crops by a plane, and some as Decathlon's are, so that padding tells nothing."""
    count, shape = len(crops), tuple(crops.shape[2:])
    depth = f.along(f.centred_points(shape), f.directions(count))
    crops[:, COVERED] *= 1 - (depth > f.uniform(count, 0, 22)) * f.chance(count, 0.06)
    if decathlon is not None:
        outlines = decathlon.crops[torch.randint(len(decathlon.crops), (count,)), COVERED]
        whole = crops[:, COVERED].amin(dim=f.SPACE, keepdim=True)
        crops[:, COVERED] *= 1 - (1 - outlines) * whole * f.chance(count, 0.25)


def _pose(count: int) -> Tensor:
    rotation = f.rotations(torch.randn(count, 3) * math.radians(6))
    zoom = f.log_uniform(count, 0.88, 1.18).view(-1, 1) * (1 + 0.04 * torch.randn(count, 3))
    points = f.transform(
        f.centred_points(ANATOMY_SHAPE), zoom[:, :, None] * rotation, 1.7 * torch.randn(count, 3)
    )
    points = points + f.uniform(count, 0, 1.3) * f.elastic(count, ANATOMY_SHAPE, 14)
    return disease.shrink_with_surroundings(points, 0.3)


def _scan(crops: Tensor, fluid: Tensor, sharp: Tensor) -> View:
    start = torch.randint(SLACK + 1, (3,), device='cpu').tolist()
    crops = f.sometimes(
        STROKE_SHARE, disease.stroke, crops[(..., *window_at(start))].clone(), fluid
    )
    count, covered = len(crops), (crops[:, COVERED] > 0.5).float()
    image, usable = scanner.acquire(crops[:, IMAGE], sharp)
    image = standardise(f.sometimes(0.35, scanner.strip, image, crops[:, BRAIN]), covered)
    image = (image * f.normal(count, 0.1).exp() + f.normal(count, 0.12)) * covered
    return View(image, crops[:, TARGETS].clamp(0, 1), crops[:, WEIGHTS] * covered, usable, start)


def window_at(start: list[int]) -> list[slice]:
    return [slice(first, first + size) for first, size in zip(start, VIEW_SHAPE, strict=True)]
