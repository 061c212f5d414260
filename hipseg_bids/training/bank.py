"""Training crops on one 1 mm grid, each with a target and a weight for every network output.

The sources trace the hippocampus differently, so each has its own output. Every output is
also taught on the other sources, except in the band where protocols differ. Without that, a
network learns to tell the sources apart and fails on new scans.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hipseg_bids.training import fields as f
from hipseg_bids.training.crops import unpack_decathlon, unpack_ixi, unpack_map
from hipseg_bids.training.loop import save
from hipseg_bids.training.pack import BANK_SHAPE, Item, read_pack
from hipseg_bids.training.painting import brightness, draw_contrasts, draw_means, paint, repaint
from hipseg_bids.training.sources import Tissue

# Network outputs; the last two are the hippocampus in the other sources' protocols.
HIPPOCAMPUS, AMYGDALA, ANTERIOR, DECATHLON, FREESURFER = range(5)
OUTPUTS = 5
PROTOCOLS = (HIPPOCAMPUS, DECATHLON, FREESURFER)

# Channels of a crop. OUTLINE is the hippocampus in its source's own protocol.
IMAGE, COVERED, BRAIN, OUTLINE = (slice(index, index + 1) for index in range(4))
TARGETS, WEIGHTS = slice(4, 4 + OUTPUTS), slice(4 + OUTPUTS, 4 + 2 * OUTPUTS)


@dataclass(frozen=True)
class Bank:
    """The crops of one source. With ``tissues``, images are painted afresh at every draw."""

    crops: Tensor
    tissues: Tensor | None = None

    def draw(self, count: int, contrasts: Sequence[float] = ()) -> tuple[Tensor, Tensor]:
        """Give random crops and the brightness of fluid in each.

        With ``contrasts``, the shares of T1w, T2w, FLAIR and random contrast, real images are
        repainted too. Without, they stay as they are, and label maps are painted as a T1w.
        """
        chosen = torch.randint(len(self.crops), (count,))
        crops = self.crops[chosen].float()
        if self.tissues is None and not contrasts:
            return crops, f.uniform(count, 0.05, 0.38)
        means = draw_means(draw_contrasts(count, contrasts or (1, 0, 0, 0)))
        if self.tissues is None:
            # Bone and air are as dark as fluid in a T1w, but stay dark in every contrast.
            near_brain = f.soft_step(f.blur(crops[:, BRAIN], 2.5), f.uniform(count, 0, 0.2), 0.1)
            repainted = repaint(crops[:, IMAGE], means)
            crops[:, IMAGE] = torch.lerp(crops[:, IMAGE] / 2, repainted, near_brain)
        else:
            image = _add_roof(paint(self.tissues[chosen], means), crops, means)
            crops[:, IMAGE] = f.blur(image, f.uniform(count, 0.3, 0.7))
        return crops, brightness(means, Tissue.VENTRICLE)


def _add_roof(image: Tensor, crops: Tensor, means: Tensor) -> Tensor:
    """Paint the thin sheets of alveus and fluid on the hippocampus, which label maps lack."""
    count, outline = len(crops), crops[:, OUTLINE]
    below, above = outline.roll(-1, dims=-1), outline.roll(1, dims=-1)
    for sheet, tissue in (
        ((above - outline).relu(), Tissue.WHITE),
        ((above - below).relu(), Tissue.VENTRICLE),
    ):
        patchy = 1 + 0.6 * f.smooth_noise(count, BANK_SHAPE, 8)
        amount = (sheet * patchy * f.uniform(count, -0.1, 0.7)).clamp(0, 1)
        image = torch.lerp(image, brightness(means, tissue), amount)
    return image


def load_banks(work_dir: Path, split: str) -> dict[str, Bank]:
    """Give a split's banks, which are built from the pack once and then kept in ``work_dir``."""
    pack = work_dir / 'pack.npz'
    return kept_banks(work_dir / f'banks_{split}.pt', lambda: _build_banks(read_pack(pack, split)))


def kept_banks(path: Path, build: Callable[[], dict[str, Bank]]) -> dict[str, Bank]:
    """Read the banks in ``path``, after writing those of ``build`` there if it is missing."""
    if not path.exists():
        save({source: (bank.crops, bank.tissues) for source, bank in build().items()}, path)
    stored = torch.load(path, torch.get_default_device())
    return {source: Bank(*tensors) for source, tensors in stored.items()}


def _build_banks(items: dict[str, list[Item]]) -> dict[str, Bank]:
    """Resample a split of the pack. ``ixi_map`` is IXI's label maps without their images."""
    banks = {}
    with ThreadPoolExecutor() as pool:
        for kind, unpack in ('ixi', unpack_ixi), ('map', unpack_map):
            if kind in items:
                images, hippocampi, amygdalae, maps = _stack(list(pool.map(unpack, items[kind])))
                own = HIPPOCAMPUS if kind == 'ixi' else FREESURFER
                crops = new_crops(images, hippocampi, own)
                teach(crops, AMYGDALA, amygdalae, exact=kind == 'ixi')
                crops[:, BRAIN] = maps > Tissue.FLUID
                banks[kind] = Bank(crops, None if kind == 'ixi' else maps)
                if kind == 'ixi':
                    banks['ixi_map'] = Bank(crops, maps)
        banks['decathlon'] = _decathlon_bank(list(pool.map(unpack_decathlon, items['decathlon'])))
    return banks


def _decathlon_bank(unpacked: list[tuple[np.ndarray, ...]]) -> Bank:
    images, hippocampi, anterior, covered = _stack(unpacked)
    crops = new_crops(images, hippocampi, DECATHLON)
    crops[:, COVERED] = covered
    # The crops have no brain mask, but the dark cisterns medial to the hippocampus are outside.
    medial = f.centred_points(BANK_SHAPE)[..., 0] > 8
    crops[:, BRAIN] = ~(medial & (f.blur(images.float(), 1.0) < 0.42) & (hippocampi < 0.1))
    crops[:, TARGETS][:, [ANTERIOR]] = anterior
    crops[:, WEIGHTS][:, [ANTERIOR]] = f.dilate(hippocampi.float(), 2).half()
    return Bank(crops)


def _stack(unpacked: list[tuple[np.ndarray, ...]]) -> list[Tensor]:
    columns = zip(*unpacked, strict=True)
    return [torch.tensor(np.array(column, np.float16))[:, None] for column in columns]


def new_crops(images: Tensor, hippocampi: Tensor, own: int) -> Tensor:
    """Make crops whose hippocampi are traced in the protocol of output ``own``."""
    crops = torch.zeros(len(images), WEIGHTS.stop, *BANK_SHAPE, dtype=torch.float16)
    crops[:, IMAGE], crops[:, OUTLINE] = images, hippocampi
    crops[:, COVERED] = crops[:, BRAIN] = 1
    for output in PROTOCOLS:
        teach(crops, output, hippocampi, exact=output == own)
    return crops


def teach(crops: Tensor, output: int, masks: Tensor, *, exact: bool) -> None:
    """Set an output's target; unless it is ``exact``, its edge is left out."""
    weights = torch.ones_like(masks)
    if not exact:
        inside = (masks > 0.5).float()
        weights = (2 - f.dilate(inside, 2) - f.dilate(1 - inside, 1)).half()
    crops[:, TARGETS][:, [output]], crops[:, WEIGHTS][:, [output]] = masks, weights
