"""Differences between scanners, simulated in training crops: contrast, resolution and noise."""

from __future__ import annotations

import torch
from torch import Tensor

from hipseg_bids.training import fields as f


def acquire(image: Tensor, sharp: Tensor) -> tuple[Tensor, Tensor]:
    """Give one random scan of ``image``, and 1 for the samples that are of usable quality.

    ``sharp`` is 1 for sources at 1 mm, which may be blurred, and 0 for those at 2 mm, which
    may be sharpened. A few samples are ruined, so that the network learns when to be unsure.
    """
    count, shape = len(image), tuple(image.shape[2:])
    ruined, thick = f.chance(count, 0.04), f.choose(count, 0.12)
    detail = image - f.blur(image, f.uniform(count, 0.8, 1.5))
    gain = f.uniform(count, 0, 1.6) * f.chance(count, 0.6) * (1 - 0.6 * sharp)
    image = _recontrast((image + gain * detail).relu())
    image = image * (f.uniform(count, 0, 0.12) * f.smooth_noise(count, shape, 35)).exp()

    sigma = f.uniform(count, 0.4, 1.1) * f.chance(count, 0.4) * (0.5 + 0.5 * sharp)
    image = f.blur(image, sigma + f.uniform(count, 0, 3) * ruined * f.chance(count, 0.5))
    thickness = f.uniform(count, 2, 5) + f.uniform(count, 0, 5) * ruined
    image = f.for_chosen(thick, thick_slices, image, thickness)

    noise = f.blur(torch.randn_like(image), f.uniform(count, 0.35, 0.8))
    level = f.log_uniform(count, 0.006, 0.09) + f.uniform(count, 0, 0.5) * ruined
    image = image + level * noise / noise.std(dim=f.SPACE, keepdim=True)
    return image.abs(), (1 - ruined).index_fill(0, thick, 0)


def strip(image: Tensor, brain: Tensor) -> Tensor:
    """Zero what is outside the brain, tightly or loosely."""
    count = len(image)
    kept = f.soft_step(f.blur(brain, f.uniform(count, 0.6, 2)), f.uniform(count, 0.15, 0.55), 0.2)
    return image * kept


def _recontrast(image: Tensor) -> Tensor:
    count = len(image)
    bend = ((image - f.uniform(count, 0.4, 0.9)) / 0.18).tanh() + 1
    image = image + f.uniform(count, -0.06, 0.15) * bend * f.chance(count, 0.6)
    return image.relu() ** f.normal(count, 0.25).exp()


def thick_slices(image: Tensor, thickness: Tensor) -> Tensor:
    """Average slabs in a random direction, then interpolate between them as a reader would."""
    points, normal = f.centred_points(tuple(image.shape[2:])), f.directions(len(image))
    step = normal * thickness
    slab = sum(f.sample(image, points + part * step) for part in (-0.375, -0.125, 0.125, 0.375))
    phase = (f.along(points, normal) / thickness + f.uniform(len(image), 0, 1)) % 1
    below = points - phase.movedim(1, -1) * step
    slabs = torch.as_tensor(slab) / 4
    return torch.lerp(f.sample(slabs, below), f.sample(slabs, below + step), phase)
