"""Each network's size, data and length of training."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from hipseg_bids.training.unet import Design


@dataclass(frozen=True)
class TwinChanges:
    """How often each change is the one between two twins, relative to the others."""

    stroke: float = 1
    gadolinium: float = 1
    stripping: float = 1
    thin_loss: float = 2
    resizing: float = 0  # a slight shrinking or swelling


@dataclass(frozen=True)
class Recipe:
    """How one network is fitted. ``mix`` gives the samples of each source in a batch."""

    design: Design
    mix: dict[str, int]
    steps: int
    seed: int
    rate: float = 0.015
    start: str | None = None  # the network whose weights this one begins with
    start_share: float = 0.0  # of the final weights, which are a blend with those of the start
    settling_share: float = 0.2  # of the steps: the last ones, which are normalised as a scan is
    taught: bool = False  # whether the teachers relabel the real crops first
    contrasts: tuple[float, ...] = ()  # shares of T1w, T2w, FLAIR and random, to repaint crops in
    disease: float = 1.0  # scales how often atrophy, resection and stroke are simulated
    enhanced_share: float = 0.2  # of the scans, which follow gadolinium
    paired: bool = False  # whether each anatomy is scanned twice, and the masks held consistent
    twin_share: float = 0.0  # of the pairs, which are one scan before and after a single change
    twin_changes: TwinChanges = field(default_factory=TwinChanges)
    twin_volume_weight: float = 0.0  # a further penalty on a twin's false change in volume
    decline_share: float = 0.0  # of the other pairs with atrophy, or of scans with a thin loss

    @property
    def locates(self) -> bool:
        return 'head' in self.mix

    def shortened(self, steps: int) -> Recipe:
        """Give a recipe that runs the same code in seconds, and learns nothing of use."""
        mix = dict.fromkeys(self.mix, 2 if self.locates else 1)
        design = replace(self.design, widths=(8,) * len(self.design.widths))
        return replace(self, design=design, mix=mix, steps=steps)


HIPNET = Design((16, 32, 48, 64))
HIPNET_DRAFT = Recipe(
    HIPNET,
    {'ixi': 2, 'decathlon': 2},
    steps=3000,
    seed=4,
    rate=0.01,
    start='teacher_all',
    taught=True,
    paired=True,
    twin_share=0.35,
    decline_share=0.7,
)
SYNTH_DRAFT = Recipe(
    Design((8, 16, 32, 64)),
    {'ixi': 1, 'decathlon': 1, 'ixi_map': 1},
    steps=6000,
    seed=5,
    taught=True,
    contrasts=(0.4, 0.26, 0.32, 0.02),
    disease=1.3,
    decline_share=0.4,
)

RECIPES = {
    'locator': Recipe(Design((24, 48, 64, 96), stride=2), {'head': 6}, steps=4000, seed=1),
    'teacher_all': Recipe(HIPNET, {'ixi': 2, 'decathlon': 2, 'map': 1}, steps=1600, seed=2),
    'teacher_ixi': Recipe(HIPNET, {'ixi': 4}, steps=2000, seed=3, disease=0.5, enhanced_share=0),
    'hipnet_draft': HIPNET_DRAFT,
    'hipnet': replace(
        HIPNET_DRAFT,
        steps=900,
        seed=7,
        rate=0.0015,
        start='hipnet_draft',
        start_share=0.5,
        settling_share=1,
        twin_share=0.55,
        twin_changes=TwinChanges(resizing=10 / 3),
        twin_volume_weight=7,
    ),
    'synth_draft': SYNTH_DRAFT,
    'synth': replace(
        SYNTH_DRAFT,
        steps=1200,
        seed=8,
        rate=0.002,
        start='synth_draft',
        settling_share=1,
        paired=True,
        twin_share=0.55,
        twin_changes=TwinChanges(stroke=3, gadolinium=0.5, resizing=3),
        twin_volume_weight=4,
        decline_share=0.7,
    ),
}
ADAPTING = Recipe(
    HIPNET,
    {'site': 2},
    steps=600,
    seed=6,
    rate=5e-4,
    disease=0.7,
    decline_share=0.15,
    enhanced_share=0.1,
)
