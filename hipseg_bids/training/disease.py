"""Disease simulated in training crops: atrophy, wide temporal horns, resection and stroke."""

from __future__ import annotations

import torch
from torch import Tensor

from hipseg_bids.training import fields as f
from hipseg_bids.training.bank import (
    AMYGDALA,
    ANTERIOR,
    IMAGE,
    OUTLINE,
    OUTPUTS,
    TARGETS,
    WEIGHTS,
)


def shrink_with_surroundings(points: Tensor, probability: float) -> Tensor:
    """Bend sampling ``points`` so that the hippocampus thins and its neighbours close in."""
    count = len(points)
    radial = points * f.constant(1, 0, 1)
    reach = (-0.5 * (radial / f.constant(12, 1, 9)).square().sum(dim=-1, keepdim=True)).exp()
    return points + radial * reach * f.uniform(count, -0.12, 0.4) * f.chance(count, probability)


def atrophy(crops: Tensor, fluid: Tensor, *, worst: float = 0.8) -> Tensor:
    """Squeeze each cross-section of the hippocampus, and fill the gap with fluid."""
    count, shape = len(crops), tuple(crops.shape[2:])
    points = f.centred_points(shape)
    amygdala = crops[:, TARGETS][:, AMYGDALA : AMYGDALA + 1]
    organ = (crops[:, OUTLINE] + amygdala * f.chance(count, 0.4)).clamp(max=1)
    organ = f.soft_step(f.blur(organ, 0.5), f.uniform(count, 0.4, 0.6), 0.5)

    axis = f.weighted_mean(points.movedim(-1, 1), f.blur(organ, 2.0) + 1e-4, dim=(2, 4))
    # A shrinking hippocampus mostly stays on its floor, so the gap opens above and beside it.
    offset = torch.rand(count, 1, 1, 1, 3) * f.constant(12, 0, -7) + f.constant(-4, 0, -1)
    anchor = axis.movedim(1, -1) * f.constant(1, 0, 1) + offset * f.chance(count, 0.5)
    profile = 1 + 0.25 * f.smooth_noise(count, (1, shape[1], 1), 25).movedim(1, -1)
    severity = f.uniform(count, 0.05, worst) * profile
    lateral = f.uniform(count, 0.2, 0.7)
    shares = torch.cat([lateral, f.uniform(count, 0, 0.15), 1 - lateral], dim=-1)
    source = anchor + (points - anchor) * (severity * shares).exp()

    squeezed = f.sample(torch.cat([crops, organ], dim=1), source)
    remains = torch.minimum(squeezed[:, -1:], organ)
    changed = _fill(crops, organ, fluid)
    changed[:, IMAGE] += remains * (squeezed[:, IMAGE] - fluid)
    for channels in OUTLINE, TARGETS:
        # A product of two soft edges would put the target inside the edge that the image shows.
        moved = torch.minimum(remains, squeezed[:, channels]) + (crops[:, channels] - organ).relu()
        changed[:, channels] = torch.lerp(crops[:, channels], moved, _is_mask(channels))
    changed[:, WEIGHTS] = torch.lerp(changed[:, WEIGHTS], squeezed[:, WEIGHTS], remains)
    return changed


def recede(crops: Tensor, fluid: Tensor, *, noisy: bool = False) -> Tensor:
    """Turn a thin outer layer of the hippocampus into fluid, all round or on one side.

    The layer follows an outline that is not quite the target's, so that the network learns to
    give up what has become fluid, and no more. See :func:`stroke` for ``noisy``.
    """
    count, shape = len(crops), tuple(crops.shape[2:])
    points = f.centred_points(shape) + 0.5 * f.elastic(count, shape, 9)
    organ = f.sample(crops[:, OUTLINE], points + 0.4 * torch.randn(count, 1, 1, 1, 3))
    organ = (organ > f.uniform(count, 0.3, 0.6)).float()
    towards = (f.directions(count) + f.constant(0, -0.5, 1.2)) * f.uniform(count, 0, 1.4)
    depth = f.blur(organ, f.uniform(count, 1.1, 1.9))
    depth = f.sample(depth, f.centred_points(shape) + towards * f.chance(count, 0.6))
    depth = depth + f.uniform(count, 0, 0.06) * f.smooth_noise(count, shape, 2)
    layer = organ * (depth < f.uniform(count, 0.35, 0.72))
    layer = f.blur(layer, f.uniform(count, 0.35, 0.65))
    receded = _fill(crops, layer, _textured(fluid, layer) if noisy else fluid)
    for channels in OUTLINE, TARGETS:
        receded[:, channels] = torch.minimum(crops[:, channels], 1 - layer * _is_mask(channels))
    return receded


def resize(crops: Tensor) -> Tensor:
    """Move the hippocampus's surface in or out by about 0.2 mm, and what touches it too.

    Both ways are drawn, so that the blur of resampling tells the network nothing.
    """
    inwards = torch.stack(torch.gradient(f.blur(crops[:, OUTLINE], 1.5)[:, 0], dim=(1, 2, 3)), -1)
    steps = inwards * f.normal(len(crops), 0.8)
    return f.sample(crops, f.centred_points(tuple(crops.shape[2:])) + steps)


def widen_horn(crops: Tensor, fluid: Tensor) -> Tensor:
    """Open a space of fluid above and beside the hippocampus."""
    count, shape = len(crops), tuple(crops.shape[2:])
    outline = crops[:, OUTLINE]
    away = torch.rand(count, 1, 1, 1, 3) * f.constant(-7, 3, 3) + f.constant(-1, 0, 1)
    horn = f.sample(f.blur(outline, 2.0), f.centred_points(shape) - away)
    horn = horn * (1 + 0.3 * f.smooth_noise(count, shape, 14))
    horn = f.soft_step(horn, f.uniform(count, 0.12, 0.45), 0.1)
    spared = f.soft_step(f.blur(outline, 0.8), f.uniform(count, 0.2, 0.45), 0.3)
    spared = torch.maximum(spared, crops[:, TARGETS][:, AMYGDALA : AMYGDALA + 1])
    return _fill(crops, horn * (1 - spared), fluid)


def resect(crops: Tensor, fluid: Tensor) -> Tensor:
    """Remove a ball of tissue, mostly from the front, as surgery for epilepsy does."""
    count, shape = len(crops), tuple(crops.shape[2:])
    centre = torch.randn(count, 1, 1, 1, 3) * f.constant(8, 14, 5) + f.constant(-6, 26, 0)
    distance = (f.centred_points(shape) - centre).norm(dim=-1)[:, None]
    distance = distance + 1.5 * f.smooth_noise(count, shape, 10)
    ball = 1 - f.soft_step(distance, f.uniform(count, 10, 40), 1.5)
    return _fill(crops, ball, fluid)


def stroke(crops: Tensor, fluid: Tensor, *, noisy: bool = False) -> Tensor:
    """Open a cavity that stops a few millimetres short of the hippocampus.

    It must be ``noisy`` if the crops have been through the scanner already.
    """
    count, shape = len(crops), tuple(crops.shape[2:])
    towards = f.directions(count) + f.constant(-0.6, 0, 0.3)
    depth = f.along(f.centred_points(shape), towards) + 3 * f.smooth_noise(count, shape, 14)
    cavity = f.soft_step(depth, f.uniform(count, -30, 10), 1.5)
    nearness = (f.blur(crops[:, OUTLINE], 2.5) + 1e-6).log()
    cavity = cavity * (1 - f.soft_step(nearness, f.uniform(count, -5, -1.8), 0.7))
    content = fluid * f.uniform(count, 0, 1.4) + f.uniform(count, 0, 0.5) * f.chance(count, 0.2)
    return _fill(crops, cavity, _textured(content, cavity) if noisy else content)


def _textured(brightness: Tensor, like: Tensor) -> Tensor:
    return (brightness + f.uniform(len(like), 0, 0.08) * torch.randn_like(like)).abs()


def _fill(crops: Tensor, region: Tensor, brightness: Tensor) -> Tensor:
    filled = crops.clone()
    filled[:, IMAGE] = torch.lerp(crops[:, IMAGE], brightness, region)
    for channels in OUTLINE, TARGETS:
        filled[:, channels] *= 1 - region * _is_mask(channels)
    # Fluid is background in every protocol.
    filled[:, WEIGHTS] = torch.maximum(crops[:, WEIGHTS], region * _is_mask(TARGETS))
    return filled


def _is_mask(channels: slice) -> Tensor:
    """Tell the channels that outline tissue from the one that only divides it."""
    flags = [1] if channels == OUTLINE else [output != ANTERIOR for output in range(OUTPUTS)]
    return f.constant(*flags).view(1, -1, 1, 1, 1)
