"""Set the biases of a fitted network's outputs, which decide how large its masks are."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from hipseg_bids.training import bank
from hipseg_bids.training import fields as f
from hipseg_bids.training.teaching import predict
from hipseg_bids.training.unet import UNet

LOGGER = logging.getLogger(__name__)
OFFSETS = [step / 50 for step in range(-50, 51)]


class Answer(NamedTuple):
    """One output's log odds in some crops, and the true masks; both are (crops, 1, x, y, z)."""

    logits: Tensor
    true: Tensor

    def excess(self, offset: float) -> int:
        """Give by how many voxels the masks exceed the true ones, once ``offset`` is added."""
        return int((self.logits > -offset).sum() - self.true.sum())

    def dice(self, offset: float) -> float:
        """Give the masks' mean Dice, once ``offset`` is added."""
        found = self.logits > -offset
        both, total = found & self.true, found.int() + self.true
        return float((2 * both.sum(dim=f.SPACE) / total.sum(dim=f.SPACE)).nanmean())

    def matching_offset(self) -> float:
        """Give the offset that makes the masks as large as the true ones."""
        return min(OFFSETS, key=lambda offset: abs(self.excess(offset)))


def answers(network: UNet, crops: Tensor) -> list[Answer]:
    """Run ``network`` on the crops of a bank, and give an answer for each of its outputs."""
    logits = torch.cat([predict(network, part) for part in crops.split(4)]).logit()
    logits = logits.where(crops[:, bank.COVERED] > 0.5, -torch.inf)
    return list(map(Answer, logits.split(1, dim=1), (crops[:, bank.TARGETS] > 0.5).split(1, 1)))


def shift_bias(network: UNet, output: int, offset: float) -> None:
    """Add ``offset`` to the log odds of ``output``, in place."""
    assert network.last.bias is not None
    network.last.bias.data[output] += offset


def calibrate(network: UNet, banks: Mapping[str, bank.Bank], *, shipped: bool) -> None:
    """Give the hippocampus its true volume in each source's protocol, in place.

    Parameters
    ----------
    network
        A segmenting network for T1w.
    banks
        The validation split.
    shipped
        Whether users get this network. Its one mask must then suit both sources, so it is set
        midway between them, and the amygdala's is set for the best Dice on IXI.
    """
    ixi, decathlon = (answers(network, banks[source].crops) for source in ('ixi', 'decathlon'))
    offsets = {
        bank.HIPPOCAMPUS: ixi[bank.HIPPOCAMPUS].matching_offset(),
        bank.DECATHLON: decathlon[bank.DECATHLON].matching_offset(),
    }
    if shipped:
        offsets[bank.HIPPOCAMPUS] += decathlon[bank.HIPPOCAMPUS].matching_offset()
        offsets[bank.HIPPOCAMPUS] /= 2
        offsets[bank.AMYGDALA] = max(OFFSETS, key=ixi[bank.AMYGDALA].dice)
    for output, offset in offsets.items():
        shift_bias(network, output, offset)
    LOGGER.info(
        'Dice is %.4f on IXI and %.4f on the Decathlon.',
        ixi[bank.HIPPOCAMPUS].dice(offsets[bank.HIPPOCAMPUS]),
        decathlon[bank.DECATHLON].dice(offsets[bank.DECATHLON]),
    )
