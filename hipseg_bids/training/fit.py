"""Fit one network from the pack, and score it on the validation split."""

from __future__ import annotations

import logging
from pathlib import Path

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import VIEW_SHAPE
from hipseg_bids.imaging.locator_grids import TURNED
from hipseg_bids.training import bank, losses
from hipseg_bids.training import fields as f
from hipseg_bids.training.box_samples import TIGHT_SHAPE, draw_views
from hipseg_bids.training.head_samples import HeadSampler
from hipseg_bids.training.loop import optimise, run_network
from hipseg_bids.training.pack import read_pack
from hipseg_bids.training.recipes import RECIPES
from hipseg_bids.training.teaching import predict, relabel
from hipseg_bids.training.unet import UNet

LOGGER = logging.getLogger(__name__)


def build_network(name: str) -> UNet:
    if 'head' in RECIPES[name].mix:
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
        (_fit_locator if 'head' in RECIPES[name].mix else _fit_segmenter)(name, work_dir)
    finally:
        torch.set_default_device(None)
        f.constant.cache_clear()
        f.centred_points.cache_clear()


def _starting_network(name: str, work_dir: Path) -> UNet:
    earlier = RECIPES[name].start_from
    return load_network(earlier, work_dir) if earlier else build_network(name)


def _fit_locator(name: str, work_dir: Path) -> None:
    network = _starting_network(name, work_dir)
    sampler = HeadSampler(read_pack(work_dir / 'pack.npz', 'train'))

    def next_loss(_step: int) -> Tensor:
        batch = sampler.draw(RECIPES[name].mix['head'])
        return losses.locating_loss(run_network(network, batch.image), batch)

    optimise(network, next_loss, RECIPES[name], work_dir / f'{name}.pt')


def _fit_segmenter(name: str, work_dir: Path) -> None:
    recipe, network = RECIPES[name], _starting_network(name, work_dir)
    banks = bank.build_banks(read_pack(work_dir / 'pack.npz', 'train'))
    banks = {
        source: crops.with_contrasts(recipe.t2_share, recipe.random_share)
        for source, crops in banks.items()
    }
    if recipe.teachers:
        relabel(banks, [load_network(teacher, work_dir) for teacher in recipe.teachers])

    def next_loss(step: int) -> Tensor:
        shape = TIGHT_SHAPE if step <= recipe.tight_share * recipe.steps else VIEW_SHAPE
        views = draw_views(
            banks, recipe.mix, recipe.views, shape, recipe.twin_share, recipe.decline_share
        )
        logits = run_network(network, torch.cat([view.image for view in views])).chunk(len(views))
        loss = torch.stack(list(map(losses.segmenting_loss, logits, views))).mean()
        return loss + losses.consistency_loss(list(logits), views) if len(views) > 1 else loss

    path = work_dir / f'{name}.pt'
    optimise(network, next_loss, recipe, path)
    _validate(name, network, bank.build_banks(read_pack(work_dir / 'pack.npz', 'validation')))
    torch.save(network.state_dict(), path)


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
