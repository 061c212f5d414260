"""Synthetic contrasts: painted on maps of tissue classes, or over the tissues of a real T1w."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from hipseg_bids.training import fields as f
from hipseg_bids.training.painting_tables import FLAIR_MEANS, T1_MEANS, T2_MEANS
from hipseg_bids.training.sources import Tissue

T1W, T2W, FLAIR, RANDOM = range(4)
GREY = (Tissue.CEREBELLUM, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA)
GREY_LEVEL = T1_MEANS[Tissue.HIPPOCAMPUS]  # real crops are scaled to this


def draw_contrasts(count: int, shares: Sequence[float]) -> Tensor:
    """Choose ``T1W``, ``T2W``, ``FLAIR`` or ``RANDOM`` for each sample, with these ``shares``."""
    return (torch.rand(count, 1) > f.constant(*shares).cumsum(dim=0)[:-1]).sum(dim=1)


def draw_means(contrasts: Tensor) -> Tensor:
    """Draw each class's brightness, shape (samples, classes)."""
    count = len(contrasts)
    usual = f.constant(*T1_MEANS, *T2_MEANS, *FLAIR_MEANS).view(3, -1)[contrasts.clamp(max=FLAIR)]
    # Scanners differ most in how far white matter and fluid stand from grey matter.
    grey = usual[:, Tissue.CORTEX, None]
    means = usual.clone()
    for classes, spread in (
        (slice(Tissue.STRIATUM, None), 0.3),
        (slice(Tissue.FLUID, Tissue.CORTEX), 0.2),
    ):
        strength = (spread * torch.randn(count, 1).clamp(-2, 2)).exp()
        means[:, classes] = grey + (usual[:, classes] - grey) * strength
    means = means + 0.02 * torch.randn_like(means)
    means[:, : Tissue.FLUID] *= 2 * torch.rand(count, Tissue.FLUID)
    means = torch.where(contrasts[:, None] == RANDOM, torch.rand_like(means), means)
    # No real contrast tells these classes apart, so a network must not learn to rely on one.
    for tissue in GREY:
        means[:, tissue] = means[:, Tissue.CORTEX] + 0.025 * torch.randn(count)
    means[:, Tissue.VENTRICLE] = means[:, Tissue.FLUID] + 0.03 * torch.randn(count)
    means[:, Tissue.AIR] = 0
    return means.clamp(min=0)


def brightness(means: Tensor, tissue: Tissue) -> Tensor:
    """Give one class's brightness in a shape that broadcasts over a batch."""
    return means[:, tissue].view(-1, 1, 1, 1, 1)


def paint(tissues: Tensor, means: Tensor) -> Tensor:
    """Paint ``tissues`` (batch, 1, x, y, z), with texture inside each class."""
    count, shape = len(tissues), tissues.shape[2:]
    image = means.gather(1, tissues.flatten(1).long()).view(tissues.shape)
    texture = f.smooth_noise(count, shape, 2.5) + f.smooth_noise(count, shape, 6)
    return image * (1 + f.uniform(count, 0, 0.05) * texture * f.chance(count, 0.9))


def repaint(t1w: Tensor, means: Tensor) -> Tensor:
    """Read the shares of fluid and white matter from a T1w's brightness, and paint them anew.

    Unlike a label map, this keeps the fine anatomy in and round the hippocampus.
    """
    count = len(t1w)
    t1w = f.blur(t1w, f.uniform(count, 0, 0.6))
    bright = (t1w > GREY_LEVEL * 1.15).float()
    reach = (f.weighted_mean(t1w.clamp(max=1.3), bright) - GREY_LEVEL).clamp(min=0.1)
    white = ((t1w - GREY_LEVEL) / (reach * f.uniform(count, 0.8, 1.3))).clamp(-0.2, 1.3)
    fluid = f.soft_step(-t1w, -f.uniform(count, 0.33, 0.46), f.uniform(count, 0.2, 0.4))
    # Where fluid meets white matter, a T1w shows a sheet of false grey that other contrasts lack.
    near = [f.blur(share.clamp(0, 1), 0.9) for share in (fluid, white)]
    sheet = (f.uniform(count, 0, 14) * near[0] * near[1]).clamp(max=1)
    white = torch.lerp(white, torch.ones_like(white), sheet)
    fluid = torch.maximum(fluid, sheet * near[0])
    grey = brightness(means, Tissue.CORTEX)
    tissue = grey + white * (brightness(means, Tissue.WHITE) - grey)
    return torch.lerp(tissue, brightness(means, Tissue.VENTRICLE), fluid).relu()
