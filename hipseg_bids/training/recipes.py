"""Each network's size, data and length of training."""

from __future__ import annotations

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Recipe:
    """``mix`` is the samples of each source in a batch; two ``views`` are held consistent."""

    widths: tuple[int, ...]
    steps: int
    seed: int
    mix: dict[str, int] = field(default_factory=dict)
    views: int = 1
    tight_share: float = 0.0  # of the steps, which come first and see less round the hippocampus
    twin_share: float = 0.0  # of the anatomies, whose second view is the first with a stroke
    decline_share: float = 0.0  # of the others, which shrink a little before their second view
    calibrated: bool = False  # whether each output's bias is then set on the validation split
    teachers: tuple[str, ...] = ()
    start_from: str | None = None
    rate: float = 4e-3
    t2_share: float = 0.0
    random_share: float = 0.0


LOCATOR_WIDTHS = (24, 48, 64, 96)
WIDTHS = (16, 32, 48, 64)

RECIPES = {
    'locator_draft': Recipe(LOCATOR_WIDTHS, steps=4000, seed=1, mix={'head': 6}),
    'locator': Recipe(
        LOCATOR_WIDTHS, steps=2500, seed=7, mix={'head': 6}, start_from='locator_draft', rate=2e-3
    ),
    'teacher_all': Recipe(
        WIDTHS, steps=3200, seed=2, mix={'ixi': 2, 'decathlon': 2, 'map': 1}, tight_share=0.88
    ),
    'teacher_ixi': Recipe(
        (8, 24, 48, 64), steps=4000, seed=3, mix={'ixi': 2}, views=2, tight_share=0.88
    ),
    'synth': Recipe(
        (8, 16, 32, 64),
        steps=3800,
        seed=5,
        mix={'ixi_map': 3, 'map': 1},
        t2_share=0.28,
        random_share=0.2,
    ),
    'hipnet_draft': Recipe(
        WIDTHS,
        steps=5600,
        seed=4,
        mix={'ixi': 2, 'decathlon': 2},
        views=2,
        tight_share=0.65,
        twin_share=0.5,
        calibrated=True,
        teachers=('teacher_all', 'teacher_ixi'),
        start_from='teacher_all',
        rate=3e-3,
    ),
}
RECIPES['hipnet'] = replace(
    RECIPES['hipnet_draft'],
    steps=750,
    seed=6,
    tight_share=0.0,
    twin_share=0.35,
    decline_share=0.6,
    start_from='hipnet_draft',
    rate=7e-4,
)
