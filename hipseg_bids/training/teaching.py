"""Targets for a student network: its teachers' mean, corrected by the sources' own labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hipseg_bids.imaging.boxes import VIEW_SHAPE, central_window
from hipseg_bids.training import bank
from hipseg_bids.training import fields as f
from hipseg_bids.training.box_samples import standardise, window_at
from hipseg_bids.training.loop import run_network
from hipseg_bids.training.pack import BANK_SHAPE
from hipseg_bids.training.unet import UNet

SHIFTS = ((-2, -2, -2), (1, 1, -2), (1, -2, 1), (-2, 1, 1))
IXI_LABEL_SHARE, IXI_TEACHER_SHARE = 1 / 3, 0.5
IXI_BLUR_MM = 0.9  # makes a 1 mm scan as soft as those from which teachers learn the protocol
EXPERT_DETAIL_SHARE = 0.7


class Teachers(NamedTuple):
    """The networks that label a student's crops. The fields are named as their recipes."""

    teacher_all: UNet  # knows every protocol
    teacher_ixi: UNet  # knows only the published outputs


@torch.no_grad()
def predict(
    network: UNet, crops: Tensor, shifts: Sequence[tuple[int, ...]] = ((0, 0, 0),)
) -> Tensor:
    """Average the probabilities over shifted views; they are zero beyond them."""
    total = torch.zeros(len(crops), bank.OUTPUTS, *BANK_SHAPE)
    seen = torch.zeros(BANK_SHAPE)
    middle = central_window(BANK_SHAPE, VIEW_SHAPE)
    for shift in shifts:
        start = [part.start + step for part, step in zip(middle, shift, strict=True)]
        window = (..., *window_at(start))
        view = crops[window].float()
        image = standardise(view[:, bank.IMAGE], view[:, bank.COVERED])
        total[window] += run_network(network, image).sigmoid()
        seen[window] += 1
    return total / seen.clamp(min=1)


def relabel(banks: dict[str, bank.Bank], teachers: Teachers) -> None:
    """Give every real crop a target for every output."""
    for crops in banks['ixi'].crops.split(16):
        targets = _opinion(teachers, crops)
        own = crops[:, bank.TARGETS][:, : bank.ANTERIOR].float()
        targets[:, : bank.ANTERIOR].lerp_(own, IXI_LABEL_SHARE)
        _set_targets(crops, targets)
    for crops in banks['decathlon'].crops.split(16):
        soft = crops[:, : bank.COVERED.stop].float()
        soft[:, bank.IMAGE] = f.blur(soft[:, bank.IMAGE], IXI_BLUR_MM)
        _set_targets(crops, with_expert_detail(_opinion(teachers, soft), crops[:, bank.TARGETS]))
        # The crops cut through the amygdala, so teachers are unsure of its edge.
        bank.teach(crops, bank.AMYGDALA, crops[:, bank.TARGETS][:, [bank.AMYGDALA]], exact=False)


def with_expert_detail(opinion: Tensor, traced: Tensor) -> Tensor:
    """Move the published outline as far as the expert's departs from what teachers expected.

    No scan is both sharp and traced in the published protocol. What a soft image hides of the
    Decathlon's outline, it mostly hides of that one too.
    """
    targets, theirs = opinion.clone(), [bank.ANTERIOR, bank.DECATHLON]
    surprise = f.blur(traced[:, [bank.DECATHLON]].float(), 0.7) - opinion[:, [bank.DECATHLON]]
    targets[:, [bank.HIPPOCAMPUS]] += EXPERT_DETAIL_SHARE * surprise
    targets[:, theirs] = traced[:, theirs].float()
    return targets.clamp(0, 1)


def _opinion(teachers: Teachers, crops: Tensor) -> Tensor:
    opinion, published = predict(teachers.teacher_all, crops, SHIFTS), slice(bank.ANTERIOR)
    second = predict(teachers.teacher_ixi, crops, SHIFTS)
    opinion[:, published] = torch.lerp(
        opinion[:, published], second[:, published], IXI_TEACHER_SHARE
    )
    return opinion


def _set_targets(crops: Tensor, targets: Tensor) -> None:
    crops[:, bank.TARGETS], crops[:, bank.WEIGHTS] = targets, 1
    crops[:, bank.OUTLINE] = outline = targets[:, [bank.HIPPOCAMPUS]]
    crops[:, bank.WEIGHTS][:, [bank.ANTERIOR]] = f.dilate(outline, 2).half()
