"""Fit one network from the pack, and score it on the validation split."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import VIEW_SHAPE
from hipseg_bids.imaging.locator_grids import INPUT_GRID, TURNED
from hipseg_bids.training import bank, losses
from hipseg_bids.training import fields as f
from hipseg_bids.training.box_samples import View, stream_views
from hipseg_bids.training.calibration import calibrate
from hipseg_bids.training.export import write_onnx
from hipseg_bids.training.head_samples import HeadSampler
from hipseg_bids.training.loop import optimise, run_network, save
from hipseg_bids.training.pack import read_pack
from hipseg_bids.training.recipes import Recipe
from hipseg_bids.training.teaching import Teachers, relabel
from hipseg_bids.training.unet import UNet

SHIPPED = ('locator', 'hipnet', 'synth')
TAUGHT_BANKS = 'banks_taught.pt'
BACKGROUND_LOGIT = -3.0  # a new network begins by knowing that most of a box is background


def build_network(recipe: Recipe) -> UNet:
    if recipe.locates:
        return UNet(recipe.design, TURNED + 1)
    network = UNet(recipe.design, bank.OUTPUTS)
    assert network.last.bias is not None
    network.last.bias.data.fill_(BACKGROUND_LOGIT)
    return network


def load_network(name: str, recipes: Mapping[str, Recipe], work_dir: Path) -> UNet:
    network = build_network(recipes[name])
    network.load_state_dict(torch.load(work_dir / f'{name}.pt', torch.get_default_device()))
    return network.eval()


def fit(name: str, recipes: Mapping[str, Recipe], work_dir: Path) -> None:
    """Write ``<name>.pt`` beside the pack in ``work_dir``, on a GPU if there is one."""
    recipe, path = recipes[name], work_dir / f'{name}.pt'
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision('high')
    torch.manual_seed(recipe.seed)
    torch.set_default_device('cuda' if torch.cuda.is_available() else 'cpu')
    checkpoint = path.with_suffix('.checkpoint')
    try:
        network = (
            load_network(recipe.start, recipes, work_dir)
            if recipe.start
            else build_network(recipe)
        )
        if recipe.locates:
            sampler = HeadSampler(read_pack(work_dir / 'pack.npz', 'train'))
            optimise(
                network, partial(_locating_loss, network, sampler, recipe), recipe, checkpoint
            )
        else:
            if recipe.taught:
                teach = partial(_taught_banks, recipes, work_dir)
                banks = bank.kept_banks(work_dir / TAUGHT_BANKS, teach)
            else:
                banks = bank.load_banks(work_dir, 'train')
            batches = stream_views(banks, recipe)
            optimise(network, partial(box_loss, network, batches, recipe), recipe, checkpoint)
            if recipe.start:
                blend(network, load_network(recipe.start, recipes, work_dir), recipe.start_share)
            if not recipe.contrasts:  # the validation crops are not repainted
                calibrate(
                    network, bank.load_banks(work_dir, 'validation'), shipped=name in SHIPPED
                )
        if name in Teachers._fields:  # the labels of an earlier teacher are now out of date
            (work_dir / TAUGHT_BANKS).unlink(missing_ok=True)
        save(network.state_dict(), path)
        checkpoint.unlink(missing_ok=True)
    finally:
        torch.set_default_device(None)
        f.constant.cache_clear()
        f.centred_points.cache_clear()


@torch.no_grad()
def blend(network: UNet, other: UNet, share: float) -> None:
    """Move the weights of ``network`` by ``share`` of the way to those of ``other``, in place."""
    for ours, theirs in zip(network.parameters(), other.parameters(), strict=True):
        ours.lerp_(theirs, share)


def _taught_banks(recipes: Mapping[str, Recipe], work_dir: Path) -> dict[str, bank.Bank]:
    banks = bank.load_banks(work_dir, 'train')
    relabel(banks, Teachers(*(load_network(each, recipes, work_dir) for each in Teachers._fields)))
    return banks


def _locating_loss(network: UNet, sampler: HeadSampler, recipe: Recipe) -> Tensor:
    batch = sampler.draw(recipe.mix['head'])
    return losses.locating_loss(run_network(network, batch.image), batch)


def box_loss(network: UNet, batches: Iterator[list[View]], recipe: Recipe) -> Tensor:
    """Give the network's loss on the next batch of boxes."""
    views = next(batches)
    logits = run_network(network, torch.cat([view.image for view in views])).chunk(len(views))
    loss = torch.stack(list(map(losses.segmenting_loss, logits, views))).mean()
    if recipe.paired:
        loss = loss + losses.consistency_loss(list(logits), views, recipe.twin_volume_weight)
    return loss


def export(name: str, recipes: Mapping[str, Recipe], work_dir: Path, out_dir: Path) -> None:
    """Write a fitted network as ``<name>.onnx``."""
    locates = recipes[name].locates
    network, shape = (
        load_network(name, recipes, work_dir),
        INPUT_GRID.shape if locates else VIEW_SHAPE,
    )
    write_onnx(network, shape, out_dir / f'{name}.onnx', sigmoid=not locates)
