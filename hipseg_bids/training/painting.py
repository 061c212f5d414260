"""Synthetic images: maps of tissue classes, painted with a random contrast."""

from __future__ import annotations

import torch
from torch import Tensor

from hipseg_bids.training.fields import chance, constant, smooth_noise, uniform
from hipseg_bids.training.painting_tables import T1_MEANS, T2_MEANS
from hipseg_bids.training.sources import Tissue

GREY = (Tissue.CEREBELLUM, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)


def draw_means(count: int, t2_share: float, random_share: float) -> Tensor:
    """Draw each class's brightness, shape (count, classes); the remaining share is T1-like."""
    kind = torch.rand(count, 1)
    means = torch.where(kind < t2_share, constant(*T2_MEANS), constant(*T1_MEANS))
    means = means * (1 + 0.07 * torch.randn_like(means)) + 0.02 * torch.randn_like(means)
    means[:, : Tissue.FLUID] *= 2 * torch.rand(count, Tissue.FLUID)
    means = torch.where(kind > 1 - random_share, torch.rand_like(means), means)
    # No real contrast tells these classes apart, so a network must not learn to rely on one.
    for tissue in GREY:
        means[:, tissue] = means[:, Tissue.CORTEX] + 0.025 * torch.randn(count)
    means[:, Tissue.VENTRICLE] = means[:, Tissue.FLUID] + 0.03 * torch.randn(count)
    means[:, Tissue.AIR] = 0
    return means.clamp(min=0)


def paint(tissues: Tensor, means: Tensor) -> Tensor:
    """Paint ``tissues`` (batch, 1, x, y, z), with texture inside each class."""
    count, shape = len(tissues), tissues.shape[2:]
    image = means.gather(1, tissues.flatten(1).long()).view(tissues.shape)
    texture = smooth_noise(count, shape, 2.5) + smooth_noise(count, shape, 6)
    return image * (1 + uniform(count, 0, 0.05) * texture * chance(count, 0.9))
