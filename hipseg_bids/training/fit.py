"""Fit one network from the pack, and score it on the validation split."""

from __future__ import annotations

import logging
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import VIEW_SHAPE, central_window
from hipseg_bids.imaging.locator_grids import TURNED
from hipseg_bids.training import bank, losses
from hipseg_bids.training import fields as f
from hipseg_bids.training.box_samples import draw_views, standardise, window_at
from hipseg_bids.training.head_samples import HeadSampler
from hipseg_bids.training.loop import optimise, run_network
from hipseg_bids.training.pack import BANK_SHAPE, read_pack
from hipseg_bids.training.recipes import RECIPES
from hipseg_bids.training.unet import UNet

LOGGER = logging.getLogger(__name__)
# How much of each output's target stays the source's own label when teachers relabel it.
KEPT_SHARES = {'ixi': (1 / 3, 1 / 3, 0, 0, 0), 'decathlon': (0, 0, 1, 1, 0)}


def build_network(name: str) -> UNet:
    if name == 'locator':
        return UNet(RECIPES[name].widths, TURNED + 1, stride=2)
    return UNet(RECIPES[name].widths, bank.OUTPUTS)


def load_network(name: str, work_dir: Path) -> UNet:
    network = build_network(name)
    network.load_state_dict(torch.load(work_dir / f'{name}.pt', torch.get_default_device()))
    return network.eval()


def fit(name: str, work_dir: Path) -> None:
    """Write ``<name>.pt`` beside the pack in ``work_dir``, on a GPU if there is one."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision('high')
    torch.manual_seed(RECIPES[name].seed)
    torch.set_default_device('cuda' if torch.cuda.is_available() else 'cpu')
    try:
        (_fit_locator if name == 'locator' else _fit_segmenter)(name, work_dir)
    finally:
        torch.set_default_device(None)
        f.constant.cache_clear()
        f.centred_points.cache_clear()


def _fit_locator(name: str, work_dir: Path) -> None:
    network, sampler = build_network(name), HeadSampler(read_pack(work_dir / 'pack.npz', 'train'))

    def next_loss() -> Tensor:
        batch = sampler.draw(RECIPES[name].mix['head'])
        return losses.locating_loss(run_network(network, batch.image), batch)

    optimise(network, next_loss, RECIPES[name], work_dir / f'{name}.pt')


def _fit_segmenter(name: str, work_dir: Path) -> None:
    recipe, network = RECIPES[name], build_network(name)
    banks = bank.build_banks(read_pack(work_dir / 'pack.npz', 'train'))
    banks = {
        source: crops.with_contrasts(recipe.t2_share, recipe.random_share)
        for source, crops in banks.items()
    }
    if recipe.start_from:
        network = load_network(recipe.start_from, work_dir)
    if recipe.teachers:
        _relabel(banks, {teacher: load_network(teacher, work_dir) for teacher in recipe.teachers})

    if recipe.amygdala_from:
        _add_amygdala(banks['decathlon'], load_network(recipe.amygdala_from, work_dir))

    def next_loss() -> Tensor:
        views = draw_views(banks, recipe.mix, recipe.views)
        logits = run_network(network, torch.cat([view.image for view in views])).chunk(len(views))
        loss = torch.stack(list(map(losses.segmenting_loss, logits, views))).mean()
        return loss + losses.consistency_loss(list(logits), views) if len(views) > 1 else loss

    path = work_dir / f'{name}.pt'
    optimise(network, next_loss, recipe, path)
    _validate(name, network, bank.build_banks(read_pack(work_dir / 'pack.npz', 'validation')))
    torch.save(network.state_dict(), path)


@torch.no_grad()
def predict(network: UNet, crops: Tensor, shifts: tuple[int, ...] = (0,)) -> Tensor:
    """Average the probabilities over views shifted along each axis; zero beyond them."""
    total = torch.zeros(len(crops), bank.OUTPUTS, *BANK_SHAPE)
    seen = torch.zeros(BANK_SHAPE)
    middle = central_window(BANK_SHAPE, VIEW_SHAPE)
    for shift in product(shifts, repeat=3):
        start = [part.start + step for part, step in zip(middle, shift, strict=True)]
        window = (..., *window_at(start))
        view = crops[window].float()
        image = standardise(view[:, bank.IMAGE], view[:, bank.COVERED])
        total[window] += run_network(network, image).sigmoid()
        seen[window] += 1
    return total / seen.clamp(min=1)


def _relabel(banks: dict[str, bank.Bank], teachers: dict[str, UNet]) -> None:
    """Replace the real crops' targets by the teachers' mean, before any disease is simulated."""
    for source, kept in KEPT_SHARES.items():
        for crops in banks[source].crops.split(16):
            opinions = {name: predict(net, crops, (-2, 1)) for name, net in teachers.items()}
            targets = torch.stack(list(opinions.values())).mean(dim=0)
            informed = [opinions[name] for name in teachers if 'decathlon' in RECIPES[name].mix]
            targets[:, bank.ANTERIOR :] = torch.stack(informed).mean(dim=0)[:, bank.ANTERIOR :]
            targets.lerp_(crops[:, bank.TARGETS].float(), f.constant(*kept).view(-1, 1, 1, 1))
            crops[:, bank.TARGETS], crops[:, bank.WEIGHTS] = targets, 1
            crops[:, bank.OUTLINE] = outline = targets[:, [bank.HIPPOCAMPUS]]
            crops[:, bank.WEIGHTS][:, [bank.ANTERIOR]] = f.dilate(outline, 2).half()


def _add_amygdala(decathlon: bank.Bank, teacher: UNet) -> None:
    """Without this, a network finds no amygdala in any scan as sharp as the Decathlon's."""
    for crops in decathlon.crops.split(16):
        found = predict(teacher, crops)[:, [bank.AMYGDALA]] > 0.5
        bank.teach(
            crops, bank.AMYGDALA, (found & (crops[:, bank.OUTLINE] < 0.5)).half(), exact=False
        )


def _validate(name: str, network: UNet, banks: dict[str, bank.Bank]) -> None:
    """Log each output's Dice, after moving its bias to where that is best if the recipe asks."""
    offsets = [step / 20 for step in range(-10, 11)] if RECIPES[name].calibrated else [0.0]
    for source, output, what in (
        ('ixi', bank.HIPPOCAMPUS, 'hippocampus'),
        ('ixi', bank.AMYGDALA, 'amygdala'),
        ('decathlon', bank.DECATHLON, 'hippocampus'),
    ):
        crops = banks[source].crops
        logits = (predict(network, crops) * crops[:, bank.COVERED])[:, output].logit()
        true = crops[:, bank.TARGETS][:, output] > 0.5
        dice, offset = max((_mean_dice(logits > -each, true), each) for each in offsets)
        network.last.bias.data[output] += offset
        LOGGER.info('%s: %s on %s, Dice %.4f at offset %+.2f', name, what, source, dice, offset)


def _mean_dice(found: Tensor, true: Tensor) -> float:
    both, total = ((found & true).sum(dim=(1, 2, 3)), (found.int() + true).sum(dim=(1, 2, 3)))
    return float((2 * both / total).mean())
