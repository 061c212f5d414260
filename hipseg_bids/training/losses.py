"""What the networks minimise."""

from __future__ import annotations

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from hipseg_bids.imaging.locator_grids import COORDINATES, CRANIUM, TURNED
from hipseg_bids.training import fields as f
from hipseg_bids.training.bank import HIPPOCAMPUS
from hipseg_bids.training.box_samples import View
from hipseg_bids.training.head_samples import HeadBatch

OUTPUT_WEIGHTS = (1.0, 0.7, 0.1, 0.6, 0.1)
VOLUME_WEIGHT, TWIN_WEIGHT = 0.8, 1.5
EVERYTHING = (0, 1, 2, 3, 4)


def locating_loss(output: Tensor, batch: HeadBatch) -> Tensor:
    misplaced = smooth_l1_loss(
        output[:, COORDINATES], batch.coordinates, reduction='none', beta=0.02
    )
    cranium, turned = output[:, CRANIUM : CRANIUM + 1], output[:, TURNED : TURNED + 1]
    outline = _cross_entropy(cranium, batch.cranium) * batch.cranium_weight
    true_size = batch.cranium.sum(dim=f.SPACE, keepdim=True)
    size = (cranium.sigmoid().sum(dim=f.SPACE, keepdim=True) - true_size).abs() / (true_size + 300)
    turning = _cross_entropy(turned, batch.turned.expand_as(turned))
    return (
        f.weighted_mean(misplaced, batch.cranium * (1 - batch.turned), EVERYTHING).sum()
        + 4 * outline.mean()
        + 0.3 * (size * batch.cranium_weight).mean()
        + 0.2 * f.weighted_mean(turning, batch.cranium, EVERYTHING).sum()
    )


def segmenting_loss(logits: Tensor, view: View) -> Tensor:
    """Add cross-entropy and a soft Dice whose optimum is the target even where that is soft."""
    entropy = (_cross_entropy(logits, view.targets) * view.weights).mean(dim=f.SPACE)
    guess = logits.sigmoid()
    error = ((guess - view.targets) ** 2 * view.weights).sum(dim=f.SPACE)
    size = ((guess**2 + view.targets**2) * view.weights).sum(dim=f.SPACE)
    return ((8 * entropy + error / (size + 100)) * f.constant(*OUTPUT_WEIGHTS)).mean(dim=0).sum()


def consistency_loss(logits: list[Tensor], views: list[View], twin_volume_weight: float) -> Tensor:
    """Penalise changes in outline and volume between two scans, other than the true ones."""
    one, other = views
    first, second = _overlap(logits[0], one, other), _overlap(logits[1], other, one)
    first, second = first.sigmoid(), second.sigmoid()
    before, after = _overlap(one.targets, one, other), _overlap(other.targets, other, one)
    covered = _overlap(one.weights, one, other)
    size = ((first + second) * covered).sum(dim=f.SPACE, keepdim=True) / 2 + 100
    difference = (first - second - before + after) * covered
    outline = (difference**2).sum(dim=f.SPACE, keepdim=True) / size
    # Volumes are counted nearly as masks are, or blur would change them unpunished.
    counted = _inside(first) - _inside(second) - _inside(before) + _inside(after)
    volume = (counted * covered).sum(dim=f.SPACE, keepdim=True).abs() / size
    # A square would hardly notice the tenth of a millimetre by which a stroke moves an edge.
    moved = difference.abs().sum(dim=f.SPACE, keepdim=True) / size * one.twin
    volume = volume * (VOLUME_WEIGHT + twin_volume_weight * one.twin)
    return ((outline + volume + TWIN_WEIGHT * moved) * one.usable * other.usable).mean()


def _inside(probability: Tensor) -> Tensor:
    return f.soft_step(probability, 0.5, 0.5)


def _overlap(volumes: Tensor, view: View, other: View) -> Tensor:
    shifts = [theirs - ours for ours, theirs in zip(view.start, other.start, strict=True)]
    window = [slice(shift, None) if shift >= 0 else slice(shift) for shift in shifts]
    return volumes[(slice(None), slice(HIPPOCAMPUS, HIPPOCAMPUS + 1), *window)]


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets.clamp(0, 1), reduction='none')
