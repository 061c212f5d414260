"""Build the mean T1w against which head size is measured, from IXI."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.head_size import HeadTemplate
from hipseg_bids.imaging.locator_grids import COARSE_MM
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.training import sources

GRID = Grid.centred((46, 54, 46), COARSE_MM).moved(from_matvec(np.eye(3), (0, -18, 6)))
POINTS = 6000
INSIDE_SHARE = 0.95  # of the heads; points nearer the skull change when it is stripped
MIN_SD = 0.03  # of the brain's brightness
ROUNDS = 2


@dataclass(frozen=True)
class Head:
    """A T1w and its cranium's mask, both averaged in blocks, and the locator's affine."""

    coarse: Volume
    cranium: Volume
    std2anat_xfm: np.ndarray


def build_head_template(heads: Sequence[Head]) -> HeadTemplate:
    """Average the heads and register them to that mean in turn, then set its volume by theirs."""
    xfms = [head.std2anat_xfm for head in heads]
    for _ in range(ROUNDS):
        template = _average(heads, xfms)
        xfms = [_fit(template, head.coarse, head.std2anat_xfm) for head in heads]
    mni_xfm = _fit(template, sources.load(template_path()).shrunk(COARSE_MM), np.eye(4))
    sizes = [
        head.cranium.data.sum() * head.cranium.grid.voxel_mm3 / np.linalg.det(xfm)
        for head, xfm in zip(heads, xfms, strict=True)
    ]
    return replace(template, mm3=float(np.median(sizes)), mni_xfm=mni_xfm)


def _fit(template: HeadTemplate, coarse: Volume, std2anat_xfm: np.ndarray) -> np.ndarray:
    if (xfm := template.register(coarse, std2anat_xfm)) is None:
        raise DataError('a head does not match the mean of the heads')
    return xfm


def _average(heads: Sequence[Head], xfms: Sequence[np.ndarray]) -> HeadTemplate:
    """Keep the points whose edges are the strongest for how much people differ there."""
    placed = list(zip(heads, map(GRID.moved, xfms), strict=True))
    inside = np.mean([head.cranium.sample(grid) for head, grid in placed], axis=0) > INSIDE_SHARE
    images = np.array([head.coarse.sample(grid) for head, grid in placed])
    images /= images[:, inside].mean(axis=1)[:, None, None, None]
    mean, sd = images.mean(axis=0), np.maximum(images.std(axis=0), MIN_SD)
    gradient = np.stack(np.gradient(mean, COARSE_MM), axis=-1)
    worth = np.linalg.norm(gradient, axis=-1) / sd * inside
    chosen = worth >= np.sort(worth, axis=None)[-POINTS]
    arrays = GRID.points()[chosen], mean[chosen], sd[chosen], gradient[chosen]
    return HeadTemplate(*arrays, mm3=0.0, mni_xfm=np.eye(4))
