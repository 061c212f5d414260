"""Differences between scans, simulated in training crops: contrast, resolution and noise."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import PITCH_DEGREES
from hipseg_bids.training import fields as f

AXIAL = (0, -math.sin(math.radians(PITCH_DEGREES)), math.cos(math.radians(PITCH_DEGREES)))
THICKEST_USABLE_MM = 3.5


def acquire(image: Tensor, sharp: Tensor) -> tuple[Tensor, Tensor]:
    """Give one random scan of ``image``, and 1 for the samples that are of usable quality.

    ``sharp`` is 1 for sources at 1 mm, which may be blurred, and 0 for those at 2 mm, which
    may be sharpened. A few samples are ruined, so that the network learns when to be unsure.
    """
    count, shape = len(image), tuple(image.shape[2:])
    ruined = f.chance(count, 0.04)
    detail = image - f.blur(image, f.uniform(count, 0.8, 1.5))
    gain = f.uniform(count, 0, 1.6) * f.chance(count, 0.6) * (1 - 0.6 * sharp)
    image = _recontrast((image + gain * detail).relu())
    image = image * (f.uniform(count, 0, 0.12) * f.smooth_noise(count, shape, 35)).exp()

    sigma = f.uniform(count, 0.4, 1.1) * f.chance(count, 0.3) * (0.5 + 0.5 * sharp)
    image = f.blur(image, sigma + f.uniform(count, 0, 3) * ruined * f.chance(count, 0.5))
    noise = f.blur(torch.randn_like(image), f.uniform(count, 0.35, 0.8))
    level = f.log_uniform(count, 0.006, 0.08) + f.uniform(count, 0, 0.5) * ruined
    image = (image + level * noise / noise.std(dim=f.SPACE, keepdim=True)).abs()

    thick = f.choose(count, 0.16)
    thickness = 2 + 3 * f.uniform(count, 0, 1) ** 1.5 + f.uniform(count, 0, 5) * ruined
    thin = torch.ones_like(ruined).index_fill(0, thick, 0)
    image = f.for_chosen(thick, thick_slices, image, thickness)
    image = f.sometimes(0.22, large_voxels, image, sharp * thin)
    return image, (1 - ruined) * torch.maximum(thin, thickness < THICKEST_USABLE_MM)


def enhance(image: Tensor, organs: Tensor, fluid: Tensor) -> Tensor:
    """Light up vessels, choroid plexus and meninges round ``organs``, as gadolinium does.

    Grey matter takes up more than white matter does, which flattens their contrast. Where the
    ``fluid`` is bright, as in a T2w, flowing blood is dark instead.
    """
    count, shape = len(image), tuple(image.shape[2:])
    grey = f.weighted_mean(image, organs)
    image = image - f.uniform(count, 0, 0.6) * (image - grey).relu() * (fluid < 0.6)
    near_fluid = f.soft_step(-(image - fluid).abs(), -f.uniform(count, 0.2, 0.5), 0.25)
    # Two random surfaces cross in curves.
    distance = f.smooth_noise(count, shape, 11, channels=2).square().sum(dim=1, keepdim=True)
    vessels = (-(distance / f.uniform(count, 0.1, 0.3) ** 2).clamp(max=20)).exp()
    vessels = vessels * (near_fluid + f.uniform(count, 0, 0.5)).clamp(max=1)

    above = torch.rand(count, 1, 1, 1, 3) * f.constant(-5, -2, 2) + f.constant(1.5, 0, 1.5)
    roof = f.sample(f.blur(organs, 1.0), f.centred_points(shape) - above)
    patches = f.smooth_noise(count, shape, 7)
    plexus = roof * f.soft_step(patches, f.uniform(count, -0.8, 1.2), 1.5)
    meninges = near_fluid * f.soft_step(-patches, f.uniform(count, 0, 2.5), 1.5)

    amount = torch.maximum(vessels, plexus * f.uniform(count, 0.2, 1))
    amount = torch.maximum(amount, meninges * f.uniform(count, 0, 0.7))
    # The outline takes in a little of the plexus, and small veins run inside it.
    amount = amount * (1 - f.soft_step(organs, f.uniform(count, 0.35, 0.8), 0.4) * 0.9)
    return torch.lerp(image, f.log_uniform(count, 0.8, 2.8) * (fluid < 0.6), f.blur(amount, 0.5))


def strip(image: Tensor, brain: Tensor) -> Tensor:
    """Zero what is outside the brain, tightly or loosely."""
    count = len(image)
    kept = f.soft_step(f.blur(brain, f.uniform(count, 0.6, 2)), f.uniform(count, 0.15, 0.55), 0.2)
    return image * kept


def fill_air(image: Tensor, brain: Tensor) -> Tensor:
    """Put an MP2RAGE's full-range noise in the bone and air beside the brain."""
    air = (f.blur(brain, 1.5) < 0.15) * (f.blur(image, 1.0) < 0.35)
    return torch.lerp(image, f.blur(1.3 * torch.rand_like(image), 0.45), air.float())


def _recontrast(image: Tensor) -> Tensor:
    count = len(image)
    bend = ((image - f.uniform(count, 0.4, 0.9)) / 0.18).tanh() + 1
    image = image + f.uniform(count, -0.1, 0.15) * bend * f.chance(count, 0.6)
    return image.relu() ** f.normal(count, 0.25).exp()


def thick_slices(image: Tensor, thickness: Tensor) -> Tensor:
    """Average slabs, most often axial ones, then interpolate between them as a reader would."""
    count, points = len(image), f.centred_points(tuple(image.shape[2:]))
    normal = f.directions(count) + 4 * f.constant(*AXIAL) * f.chance(count, 0.6)
    normal = normal / normal.norm(dim=-1, keepdim=True)
    step = normal * thickness
    slab = sum(f.sample(image, points + part * step) for part in (-0.375, -0.125, 0.125, 0.375))
    phase = (f.along(points, normal) / thickness + f.uniform(count, 0, 1)) % 1
    below = points - phase.movedim(1, -1) * step
    slabs = torch.as_tensor(slab) / 4
    return torch.lerp(f.sample(slabs, below), f.sample(slabs, below + step), phase)


def large_voxels(image: Tensor, wanted: Tensor) -> Tensor:
    """Resample the ``wanted`` samples to a tilted grid of 1.6 to 2.2 mm, and back."""
    count, shape = len(image), tuple(image.shape[2:])
    spacing, turn = f.uniform(count, 1.6, 2.2).view(-1, 1, 1), f.rotations(torch.randn(count, 3))
    shift, side = torch.rand(count, 3), round(math.hypot(*shape) / 1.6)
    cells = f.transform(f.centred_points((side,) * 3), spacing * turn, shift)
    coarse = f.sample(f.blur(image, f.uniform(count, 0.2, 0.8)), cells)
    back = turn.transpose(1, 2) / spacing
    points = f.transform(f.centred_points(shape), back, -(back * shift[:, None]).sum(dim=-1))
    return torch.lerp(image, f.sample(coarse, points), wanted)
