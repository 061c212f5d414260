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
from hipseg_bids.training.bank import BRAIN, COVERED, IMAGE, TARGETS, WEIGHTS, Bank

Shape = tuple[int, ...]

STROKE_SHARE = 0.15
SLACK = 4  # views of one anatomy are shifted against each other by up to this many voxels
TIGHT_SHAPE = (32, 56, 24)  # still holds the hippocampus, at half the cost of a whole view


@dataclass(frozen=True)
class View:
    image: Tensor
    targets: Tensor
    weights: Tensor
    usable: Tensor
    twin: Tensor  # 1 where the two views are one scan, without and with a stroke
    start: list[int]


def draw_views(
    banks: dict[str, Bank],
    mix: dict[str, int],
    views: int,
    shape: Shape = VIEW_SHAPE,
    twin_share: float = 0.0,
    decline_share: float = 0.0,
) -> list[View]:
    """Draw ``mix[source]`` anatomies from each source, and scan each once or twice.

    The second view may follow a stroke (a twin) or a mild decline; see :class:`Recipe`.
    """
    roomy = tuple(size + SLACK for size in shape)
    drawn = [_draw_posed(banks, source, count, roomy) for source, count in mix.items()]
    crops, fluid = (torch.cat(parts) for parts in zip(*drawn, strict=True))
    sharp = f.constant(*(source != 'ixi' for source, count in mix.items() for _ in range(count)))
    crops = f.sometimes(0.4, disease.atrophy, crops, fluid)
    crops = f.sometimes(0.2, disease.widen_horn, crops, fluid)
    crops = f.sometimes(0.03, disease.resect, crops, fluid)
    later = f.sometimes(decline_share, partial(disease.atrophy, worst=0.4), crops.clone(), fluid)
    scans = [_scan(each, fluid, sharp.view(-1, 1, 1, 1, 1)) for each in (crops, later)[:views]]
    twins = f.choose(len(crops), twin_share)
    if len(twins):
        (first, first_usable), (second, second_usable) = scans
        second[twins] = disease.stroke(first[twins], fluid[twins], noisy=True)
        second_usable[twins] = first_usable[twins]
    twin = torch.zeros_like(fluid).index_fill(0, twins, 1)
    return [_view(*scan, twin) for scan in scans]


def standardise(image: Tensor, covered: Tensor) -> Tensor:
    """Do for a batch what :meth:`hipseg_bids.imaging.boxes.Box.standardised` does."""
    core = (..., *central_window(tuple(image.shape[2:]), CORE_SHAPE))
    centred = image - f.weighted_mean(image[core], covered[core])
    spread = f.weighted_mean(centred[core] ** 2, covered[core]).sqrt() + 1e-6
    return (centred / spread).clamp(-Z_LIMIT, Z_LIMIT) * covered


def _draw_posed(
    banks: dict[str, Bank], source: str, count: int, shape: Shape
) -> tuple[Tensor, Tensor]:
    crops, fluid = banks[source].draw(count)
    _limit_field_of_view(crops, banks['decathlon'])
    return f.sample(crops, _pose(count, shape)), fluid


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


def _scan(crops: Tensor, fluid: Tensor, sharp: Tensor) -> tuple[Tensor, Tensor]:
    crops = f.sometimes(STROKE_SHARE, disease.stroke, crops, fluid)
    image, usable = scanner.acquire(crops[:, IMAGE], sharp)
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
