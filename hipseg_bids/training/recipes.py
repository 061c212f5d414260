"""Each network's size, data and length of training."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """``mix`` is the samples of each source in a batch; two ``views`` are held consistent."""

    widths: tuple[int, ...]
    steps: int
    seed: int
    mix: dict[str, int] = field(default_factory=dict)
    views: int = 1
    calibrated: bool = False  # whether each output's bias is then set on the validation split
    teachers: tuple[str, ...] = ()
    start_from: str | None = None
    t2_share: float = 0.0
    random_share: float = 0.0


WIDTHS = (16, 32, 48, 64)
CONTRASTS: dict[str, Any] = {'t2_share': 0.28, 'random_share': 0.2}

RECIPES = {
    'locator': Recipe((24, 48, 64, 96), steps=6000, seed=1),
    'teacher_all': Recipe(WIDTHS, steps=5000, seed=2, mix={'ixi': 2, 'decathlon': 1, 'map': 1}),
    'teacher_ixi': Recipe(WIDTHS, steps=3500, seed=3, mix={'ixi': 2}, views=2),
    'hipnet': Recipe(
        WIDTHS,
        steps=5500,
        seed=4,
        mix={'ixi': 2, 'decathlon': 2},
        views=2,
        teachers=('teacher_all', 'teacher_ixi'),
        start_from='teacher_all',
        calibrated=True,
    ),
    'synth_draft': Recipe(WIDTHS, steps=7000, seed=5, mix={'ixi_map': 2, 'map': 2}, **CONTRASTS),
    'synth': Recipe(
        WIDTHS,
        steps=2500,
        seed=6,
        mix={'ixi_map': 3, 'map': 1},
        start_from='synth_draft',
        **CONTRASTS,
    ),
}
