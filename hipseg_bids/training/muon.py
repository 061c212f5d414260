"""The Muon optimiser (Jordan et al. 2024), for the filters of convolutions.

PyTorch's own takes only matrices, and computes in bfloat16, which is slow on many processors.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
STEP_RMS = 0.25  # as a share of the rate; about that of AdamW, so that one rate serves both
DAMPING = 1e-5  # directions below this share of the strongest one's power are mostly noise


class Muon(torch.optim.Optimizer):
    """Nesterov's momentum, with steps that are equally long in all of a layer's directions."""

    def __init__(self, filters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(filters, {'lr': 0.0, 'weight_decay': weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move the filters, whose gradients have been computed."""
        (group,) = self.param_groups
        for weights in group['params']:
            gradient = weights.grad.flatten(1)
            mean = self.state[weights].setdefault('mean', torch.zeros_like(gradient))
            mean.lerp_(gradient, 1 - MOMENTUM)
            direction = orthogonalise(gradient.lerp(mean, MOMENTUM))
            length = group['lr'] * STEP_RMS * max(direction.shape) ** 0.5
            weights.mul_(1 - group['lr'] * group['weight_decay'])
            weights.sub_(direction.view(weights.shape), alpha=length)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values of a matrix to 1, except for those that are nearly 0."""
    precise = matrix.double()
    powers, axes = torch.linalg.eigh(precise @ precise.T)
    gains = (powers + DAMPING * powers[-1] + 1e-30).rsqrt()
    return ((axes * gains) @ axes.T).to(matrix) @ matrix
