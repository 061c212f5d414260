"""Random numbers, smoothing and warps for batches of volumes, shape (batch, channel, x, y, z).

Tensors are made on torch's default device. Random numbers have one value for each sample, in a
shape that broadcasts over a batch. Points have the shape (batch, x, y, z, 3).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, grid_sample, interpolate, max_pool3d

SPACE = (2, 3, 4)


def uniform(count: int, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(count, 1, 1, 1, 1)


def log_uniform(count: int, low: float, high: float) -> Tensor:
    return uniform(count, math.log(low), math.log(high)).exp()


def normal(count: int, sd: float) -> Tensor:
    return sd * torch.randn(count, 1, 1, 1, 1)


def chance(count: int, probability: float) -> Tensor:
    """Give 1 with ``probability``, otherwise 0."""
    return (uniform(count, 0, 1) < probability).float()


def choose(count: int, probability: float) -> Tensor:
    """Give the indices of a random share of the samples."""
    return torch.randperm(count)[: int((torch.rand(count, device='cpu') < probability).sum())]


def indices(chosen: Tensor) -> Tensor:
    """Give the places of the ``chosen`` samples, drawn on the CPU so that nothing waits."""
    return torch.tensor(chosen.nonzero()[:, 0].tolist(), dtype=torch.long)


def for_chosen(
    chosen: Tensor, change: Callable[..., Tensor], volumes: Tensor, *others: Tensor
) -> Tensor:
    """Apply ``change`` in place to the ``chosen`` samples, and spend nothing on the rest."""
    if len(chosen):
        volumes[chosen] = change(volumes[chosen], *(other[chosen] for other in others))
    return volumes


def sometimes(
    probability: float, change: Callable[..., Tensor], volumes: Tensor, *others: Tensor
) -> Tensor:
    return for_chosen(choose(len(volumes), probability), change, volumes, *others)


@cache
def constant(*values: float) -> Tensor:
    """Keep a vector on the device, since copying it there would stall every step."""
    return torch.tensor(values, dtype=torch.float32)


def smooth_noise(count: int, shape: Sequence[int], width: float, channels: int = 1) -> Tensor:
    """Make a random field that varies over about ``width`` voxels."""
    coarse = torch.randn(count, channels, *(round(size / width) + 2 for size in shape))
    return 1.5 * interpolate(coarse, size=tuple(shape), mode='trilinear', align_corners=True)


def blur(volumes: Tensor, sigma: Tensor | float) -> Tensor:
    """Smooth each sample with its own Gaussian, ``sigma`` in voxels."""
    width = (torch.ones(len(volumes), 1, 1, 1, 1) * sigma).view(-1, 1, 1).clamp(min=0.05)
    for axis, rule in enumerate(('bij,bcjyz->bciyz', 'bij,bcxjz->bcxiz', 'bij,bcxyj->bcxyi')):
        steps = torch.arange(volumes.shape[2 + axis])
        # The floor keeps out denormal numbers, which are very slow on a CPU.
        kernel = (-0.5 * ((steps[:, None] - steps) / width) ** 2).clamp(min=-20).softmax(dim=-1)
        volumes = torch.einsum(rule, kernel, volumes)
    return volumes


def dilate(masks: Tensor, voxels: int) -> Tensor:
    for _ in range(voxels):
        masks = max_pool3d(masks, 3, 1, 1)
    return masks


def soft_step(values: Tensor, level: Tensor | float, width: Tensor | float) -> Tensor:
    """Rise from 0 to 1 over ``width``, centred on ``level``."""
    return ((values - level) / width + 0.5).clamp(0, 1)


@cache
def centred_points(shape: tuple[int, ...]) -> Tensor:
    """Give each voxel's offset from the middle of ``shape``."""
    axes = [torch.arange(size) - (size - 1) / 2 for size in shape]
    return torch.stack(torch.meshgrid(*axes, indexing='ij'), dim=-1)[None]


def rotations(vectors: Tensor) -> Tensor:
    """Turn rotation vectors (batch, 3), in radians, into matrices."""
    angle = vectors.norm(dim=1).clamp(min=1e-6)[:, None, None]
    eye = torch.eye(3).expand(len(vectors), 3, 3)
    skew = torch.linalg.cross(eye, vectors[:, None].expand(-1, 3, 3)) / angle
    return eye + angle.sin() * skew + (1 - angle.cos()) * skew @ skew


def directions(count: int) -> Tensor:
    return torch.nn.functional.normalize(torch.randn(count, 1, 1, 1, 3), dim=-1)


def transform(points: Tensor, matrices: Tensor, shifts: Tensor) -> Tensor:
    columns = matrices[:, None, None, None].unbind(dim=-1)
    moved = shifts[:, None, None, None]
    for coordinate, column in zip(points.split(1, dim=-1), columns, strict=True):
        moved = moved.addcmul(coordinate, column)
    return moved


def along(points: Tensor, direction: Tensor) -> Tensor:
    """Give the distance of ``points`` in ``direction`` as a one-channel volume."""
    x, y, z = (points * direction).unbind(dim=-1)
    return (x + y + z)[:, None]


def elastic(count: int, shape: Sequence[int], width: float) -> Tensor:
    return smooth_noise(count, shape, width, channels=3).movedim(1, -1)


def sample(volumes: Tensor, points: Tensor, *, zero_outside: bool = False) -> Tensor:
    """Interpolate at ``points``, given in voxels from the middle of the volumes."""
    half = constant(*((size - 1) / 2 for size in volumes.shape[2:]))
    if volumes.is_cpu and volumes.shape[1] > 4 and not zero_outside:
        return torch.stack(list(map(_sample_all_channels, volumes, points + half)))
    padding = 'zeros' if zero_outside else 'border'
    return grid_sample(volumes, (points / half).flip(-1), padding_mode=padding, align_corners=True)


def _sample_all_channels(volume: Tensor, indices: Tensor) -> Tensor:
    """Sum each point's eight neighbours as rows of a table, which is faster on a CPU."""
    corners, weights = torch.zeros(1, 1), torch.ones(1, 1)
    for index, size in zip(indices.view(-1, 3).T.contiguous(), volume.shape[1:], strict=True):
        first = index.floor().clamp(0, size - 2)
        share = (index - first).clamp(0, 1)
        corners = torch.cat([corners * size + first, corners * size + (first + 1)])
        weights = torch.cat([weights * (1 - share), weights * share])
    values = embedding_bag(
        corners.int().T.contiguous(),
        volume.flatten(1).T.contiguous(),
        per_sample_weights=weights.T.contiguous(),
        mode='sum',
    )
    return values.T.contiguous().unflatten(1, indices.shape[:3])


def weighted_mean(values: Tensor, weights: Tensor, dim: Sequence[int] = SPACE) -> Tensor:
    total = (values * weights).sum(dim=tuple(dim), keepdim=True)
    return total / (weights.sum(dim=tuple(dim), keepdim=True) + 1e-6)
