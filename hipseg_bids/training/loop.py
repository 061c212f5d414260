"""The optimisation loop, which resumes from its last checkpoint."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from hipseg_bids.training.recipes import Recipe

LOGGER = logging.getLogger(__name__)
WARM_UP_STEPS = 100
CHECKPOINT_STEPS = 500


def run_network(network: nn.Module, images: Tensor) -> Tensor:
    # A processor without these instructions imitates them, many times more slowly.
    native = images.is_cuda or torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(images.device.type, torch.bfloat16, enabled=native):
        return network(images.contiguous(memory_format=torch.channels_last_3d)).float()


def optimise(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    recipe: Recipe,
    checkpoint: Path | None = None,
) -> None:
    """Minimise ``next_loss`` with AdamW under cosine decay, carrying on from ``checkpoint``."""
    network.to(memory_format=torch.channels_last_3d).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    first = 0
    if checkpoint and checkpoint.exists():
        first, weights, moments = torch.load(checkpoint, torch.get_default_device())
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        torch.manual_seed(torch.initial_seed() + first)
    started, total = time.monotonic(), torch.zeros(())
    for step in range(first + 1, recipe.steps + 1):
        decay = (1 + math.cos(math.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]['lr'] = recipe.rate * min(step / WARM_UP_STEPS, 1) * decay
        loss = next_loss()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        total += loss.detach() / CHECKPOINT_STEPS
        if checkpoint and step % CHECKPOINT_STEPS == 0:
            seconds = time.monotonic() - started
            LOGGER.info('%s: step %d, loss %.4f, %.0f s', checkpoint.stem, step, total, seconds)
            total.zero_()
            save((step, network.state_dict(), optimiser.state_dict()), checkpoint)
    network.eval()


def save(state: object, path: Path) -> None:
    """Write ``state`` so that a stopped run never leaves half a file."""
    torch.save(state, path.with_suffix('.partial'))
    path.with_suffix('.partial').replace(path)
