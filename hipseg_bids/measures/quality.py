"""A verdict on each side of a scan, without manual labels.

A small hippocampus is a finding, so size and asymmetry alone never give more than ``check``.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from hipseg_bids.data import dice_models

PASS, CHECK, FAIL = FLAGS = ('pass', 'check', 'fail')
Concern = tuple[str, str]  # a flag and its reason
OTHER = 'other'  # stands for any headline method that is not one of our networks

CHECK_BELOW_DICE, FAIL_BELOW_DICE = 0.77, 0.53
CHECK_BELOW_AGREEMENT = 0.6
CHECK_ABOVE_RESIDUAL_MM = 2.0
MISPLACED_SHARE = 0.8  # of the Dice that is left where all methods may share a wrong place
CHECK_ABOVE_OFFSET_MM = 8.0
CHECK_ABOVE_GHOST = 0.3
CHECK_ABOVE_SLICE_MM = 2.5
USUAL_VOLUME_MM3 = (1500, 5800)
FAIL_ABOVE_VOLUME_MM3 = 9000
CHECK_ABOVE_ASYMMETRY = 0.35
FINDING_ABOVE_ASYMMETRY = 0.18  # three times the SD of healthy people
FAIL_BELOW_COVERAGE = 0.9
FAIL_ABOVE_EDGE_MM2 = 40  # half a cross-section; a cut head can mislead the locator
AGREED_VOLUME_RATIO = 1.25


@dataclass(frozen=True)
class Evidence:
    """What is known of one side's headline mask."""

    headline: str
    network: str  # whose uncertainty is given: the headline, or else the network beside it
    uncertainty: float
    volume_mm3: float
    agreement: dict[str, float] = field(default_factory=dict)  # Dice with each other method
    volume_ratio: float = 1.0  # of the largest method's volume to the smallest's
    asymmetry: float = math.nan
    residual_mm: float = 0.0
    offset_mm: float = 0.0  # of the mask from where the locating step expected it
    slice_mm: float = 1.0
    coverage: float = 1.0  # the share of the expected hippocampus in the field of view
    edge_mm2: float = 0.0  # the area in which the mask meets the edge of the field of view
    noisy_air: bool = False
    scale_concerns: tuple[Concern, ...] = ()
    contrast: str | None = None  # what the image looks like, if that is clear
    enhanced: bool = False
    ghost: float = 0.0  # the brightness of a shifted copy of the head, as a share of the head's

    @property
    def median_agreement(self) -> float:
        return float(np.median(list(self.agreement.values()))) if self.agreement else math.nan


@dataclass(frozen=True)
class Verdict:
    flag: str
    reason: str
    predicted_dice: float = math.nan


def predictors(evidence: Evidence) -> tuple[str, list[float]]:
    """Name the model of Dice that suits ``evidence``, and give that model's inputs."""
    if evidence.headline == evidence.network:
        others: list[str] = [name for name in ('synth', 'atlas') if name in evidence.agreement]
        name = '+'.join([evidence.network, *others])
    else:
        others, name = [evidence.network], f'{OTHER}+{evidence.network}'
    disagreements = [1 - evidence.agreement.get(other, 0.0) for other in others]
    shares = [evidence.uncertainty, *disagreements]
    return name, [1.0, *shares, *(math.log(share + 0.01) for share in shares)]


def predict_dice(evidence: Evidence) -> float:
    name, inputs = predictors(evidence)
    share = MISPLACED_SHARE if evidence.residual_mm > CHECK_ABOVE_RESIDUAL_MM else 1
    return share * float(expit(np.dot(dice_models()[name], inputs)))


def asymmetry(left: float, right: float) -> float:
    """Give 2 (L - R) / (L + R), or NaN if either side is empty."""
    return 2 * (left - right) / (left + right) if left and right else math.nan


def finding(hemi: str, asymmetry: float) -> str | None:
    """Describe side ``hemi`` if it is much the smaller, which says nothing against its outline."""
    deficit = -asymmetry if hemi == 'L' else asymmetry
    if not deficit > FINDING_ABOVE_ASYMMETRY:
        return None
    smaller = 2 * deficit / (2 + deficit)
    return f'this side is {smaller:.0%} smaller than the other, which is rare in healthy people'


def wrong_contrast(contrast: str) -> str:
    """Say why a scan that is named as a T1w, but looks like ``contrast``, is not measured."""
    return (
        f'the image has the contrast of a {contrast}, not of a T1w; '
        f'name it as a {contrast} and use --contrast {contrast}'
    )


def judge(evidence: Evidence) -> Verdict:
    """Flag one side of a method's mask."""
    predicted = predict_dice(evidence)
    concerns = [
        *scan_concerns(evidence),
        *_outline_concerns(evidence, predicted),
        *_size_concerns(evidence.volume_mm3, evidence.asymmetry),
    ]
    reason = 'the outline is clear'
    if evidence.volume_ratio > AGREED_VOLUME_RATIO:
        reason += f", but the methods' volumes differ by up to {evidence.volume_ratio - 1:.0%}"
    elif evidence.agreement:
        reason += ' and the methods agree'
    return _verdict(concerns, reason, predicted)


def judge_edit(volume_mm3: float, asymmetry: float, concerns: Iterable[Concern]) -> Verdict:
    """Flag a side that a person corrected: the outline is trusted, but ``concerns`` remain."""
    remaining = [*concerns, *_size_concerns(volume_mm3, asymmetry)]
    return _verdict(remaining, 'a person corrected the outline', math.nan)


def _verdict(concerns: list[Concern], otherwise: str, predicted: float) -> Verdict:
    if not concerns:
        return Verdict(PASS, otherwise, predicted)
    concerns.sort(key=lambda concern: -FLAGS.index(concern[0]))
    return Verdict(concerns[0][0], '; '.join(reason for _, reason in concerns), predicted)


def scan_concerns(evidence: Evidence) -> Iterator[Concern]:
    """Give the concerns about the scan itself, which hold whoever draws the outline."""
    yield from evidence.scale_concerns
    if evidence.network == 'hipnet' and evidence.contrast not in (None, 'T1w'):
        yield FAIL, wrong_contrast(str(evidence.contrast))
    if evidence.coverage < FAIL_BELOW_COVERAGE or evidence.edge_mm2 > FAIL_ABOVE_EDGE_MM2:
        yield FAIL, 'part of the hippocampus lies outside the field of view'
    elif evidence.edge_mm2:
        yield CHECK, 'the mask touches the edge of the field of view'
    if evidence.enhanced:
        yield CHECK, 'the scan seems to follow gadolinium, which can lower the volume'
    if evidence.noisy_air:
        yield CHECK, 'the air is as bright as tissue, as in an MP2RAGE or a very noisy scan'
    if evidence.slice_mm > CHECK_ABOVE_SLICE_MM:
        yield CHECK, f'slices of {evidence.slice_mm:.1f} mm are too thick for an exact volume'


def _outline_concerns(evidence: Evidence, predicted: float) -> Iterator[Concern]:
    if evidence.residual_mm > CHECK_ABOVE_RESIDUAL_MM:
        yield CHECK, f'the head fits the template poorly ({evidence.residual_mm:.1f} mm)'
    if evidence.offset_mm > CHECK_ABOVE_OFFSET_MM:
        yield CHECK, f'the mask lies {evidence.offset_mm:.0f} mm from where it was expected'
    # The methods may all agree on the hippocampus of a ghost, so the predicted Dice can be high.
    if evidence.ghost > CHECK_ABOVE_GHOST:
        yield CHECK, 'the image has strong ghosts or stripes, or was resampled from thick slices'
    if predicted < FAIL_BELOW_DICE:
        yield FAIL, f'the outline is probably wrong (predicted Dice {predicted:.2f})'
    elif predicted < CHECK_BELOW_DICE:
        yield CHECK, f'the outline is uncertain (predicted Dice {predicted:.2f})'
    if evidence.median_agreement < CHECK_BELOW_AGREEMENT:
        yield CHECK, f'the other methods disagree (median Dice {evidence.median_agreement:.2f})'


def _size_concerns(volume_mm3: float, asymmetry: float) -> Iterator[Concern]:
    size = f'{volume_mm3 / 1000:.1f} ml'
    if volume_mm3 > FAIL_ABOVE_VOLUME_MM3:
        yield FAIL, f'the mask is too large for a hippocampus ({size})'
    elif volume_mm3 > USUAL_VOLUME_MM3[1]:
        yield CHECK, f'the mask is unusually large ({size})'
    elif volume_mm3 < USUAL_VOLUME_MM3[0]:
        yield CHECK, f'the mask is very small ({size}), which may be atrophy or surgery'
    if abs(asymmetry) > CHECK_ABOVE_ASYMMETRY:
        yield CHECK, f'the sides differ by {abs(asymmetry):.0%}, which may be disease'
