"""Each network's size, data and length of training."""

from __future__ import annotations

from dataclasses import dataclass, field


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
    amygdala_from: str | None = None  # who labels it in the Decathlon, where it is not traced
    rate: float = 4e-3
    t2_share: float = 0.0
    random_share: float = 0.0


WIDTHS = (8, 24, 48, 64)

RECIPES = {
    'locator': Recipe((24, 48, 64, 96), steps=4000, seed=1, mix={'head': 6}),
    'teacher': Recipe(WIDTHS, steps=4500, seed=2, mix={'ixi': 3, 'decathlon': 1}),
    'hipnet_draft': Recipe(
        WIDTHS,
        steps=2200,
        seed=4,
        mix={'ixi': 2, 'decathlon': 1},
        views=2,
        teachers=('teacher',),
        start_from='teacher',
    ),
    'synth': Recipe(
        (8, 16, 32, 64),
        steps=3800,
        seed=5,
        mix={'ixi_map': 3, 'map': 1},
        t2_share=0.28,
        random_share=0.2,
    ),
    'hipnet': Recipe(
        WIDTHS,
        steps=750,
        seed=6,
        mix={'ixi': 2, 'decathlon': 1, 'map': 1},
        views=2,
        start_from='hipnet_draft',
        amygdala_from='synth',
        calibrated=True,
        rate=1.5e-3,
    ),
}
