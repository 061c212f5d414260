"""The optimisation loop, which resumes from its last checkpoint."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from hipseg_bids.training.muon import Muon
from hipseg_bids.training.recipes import Recipe

LOGGER = logging.getLogger(__name__)
WARM_UP_STEPS = 40
CHECKPOINT_STEPS = 100
WEIGHT_DECAY = 0.05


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
    """Minimise ``next_loss`` at a rate that falls to 0, carrying on from ``checkpoint``."""
    network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimisers, first = _build_optimisers(network), 0
    parts: list[nn.Module | Optimizer] = [network, *optimisers]
    if checkpoint and checkpoint.exists():
        first, states = torch.load(checkpoint, torch.get_default_device())
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        torch.manual_seed(torch.initial_seed() + first)
    started, total = time.monotonic(), torch.zeros(())
    for step in range(first + 1, recipe.steps + 1):
        left = 1 - (step - 1) / recipe.steps
        network.train(left > recipe.settling_share)  # a few samples give noisy statistics
        loss = next_loss()
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]['lr'] = recipe.rate * min(step / WARM_UP_STEPS, left)
            optimiser.step()
        total += loss.detach() / CHECKPOINT_STEPS
        if checkpoint and step % CHECKPOINT_STEPS == 0:
            seconds = time.monotonic() - started
            LOGGER.info('%s: step %d, loss %.4f, %.0f s', checkpoint.stem, step, total, seconds)
            total.zero_()
            save((step, [part.state_dict() for part in parts]), checkpoint)
    network.eval()


def _build_optimisers(network: nn.Module) -> list[Optimizer]:
    """Give the hidden layers' filters to Muon, and the other weights to AdamW."""
    filters = [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv3d)]
    others = [each for each in network.parameters() if each not in set(filters)]
    return [Muon(filters, WEIGHT_DECAY), AdamW(others, weight_decay=0.0, fused=True)]


def save(state: object, path: Path) -> None:
    """Write ``state`` so that a stopped run never leaves half a file."""
    torch.save(state, path.with_suffix('.partial'))
    path.with_suffix('.partial').replace(path)
