"""A classical segmenter: a labelled template registered deformably, refined by intensity."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from hipseg_bids.imaging.boxes import CORE_SHAPE, Box, central_window
from hipseg_bids.imaging.interpolation import interpolate, smooth
from hipseg_bids.imaging.patches import bounding_window, padded
from hipseg_bids.imaging.registration import local_contrast, register
from hipseg_bids.segmenters.in_boxes import BoxSegmenter, Opinion

REGION_SHAPE = (44, 68, 36)  # the part of the box that is registered
BINS = 48
PRIOR_BLUR_MM = 0.4  # allows for the registration's error
INTENSITY_WEIGHT = 0.9
LOG_ODDS = 0.8  # makes the mean volume that of the labels of the IXI validation scans
EVIDENCE_BLUR_MM = 0.6
POOL_BELOW, POOL_MM = 0.7, 5  # a share of grey matter's brightness, and the least thickness


class Atlas(BoxSegmenter):
    name = 'atlas'
    data_file = 'atlas.npz'
    trained_on = ('IXI',)
    descends_from = ('dlmuse',)
    description = (
        'atlas registered a probabilistically labelled ICBM 2009a template (Fonov et al. 2011) '
        'to each hippocampus with the demons algorithm (Thirion 1998), then refined the labels '
        "with the scan's own intensities."
    )
    citations = (
        'Fonov V et al. (2011). Unbiased average age-appropriate atlases for pediatric studies. '
        'NeuroImage 54:313-327.',
        "Thirion JP (1998). Image matching as a diffusion process: an analogy with Maxwell's "
        'demons. Med Image Anal 2:243-260.',
    )

    def label_box(self, box: Box, threads: int = 1) -> Opinion:
        template, *priors = _atlas(self.weights)
        window = central_window(box.data.shape, REGION_SHAPE)
        region = Box(box.data[window], box.grid.cropped(window).affine, box.covered[window])
        pools = _pools(region.data)
        tissue = local_contrast(replace(region, covered=region.covered & ~pools))
        indices = register(tissue, template[window], ~ndimage.maximum_filter(pools, 3))
        warped = [interpolate(prior[window], indices) * region.covered for prior in priors]
        return Opinion(region.affine, *refine(region.data, *warped))


@cache
def _atlas(path: Path) -> list[np.ndarray]:
    with np.load(path) as atlas:
        return [atlas[key].astype(np.float32) for key in ('template', 'hippocampus', 'amygdala')]


def _pools(t1w: np.ndarray) -> np.ndarray:
    """Find thick fluid, as in a stroke's cavity, which the template cannot match."""
    grey = np.median(t1w[central_window(t1w.shape, CORE_SHAPE)])
    return ndimage.grey_opening(smooth(t1w, 1.0) < POOL_BELOW * grey, POOL_MM)


def refine(image: np.ndarray, *priors: np.ndarray) -> list[np.ndarray]:
    """Weigh the priors by how much each voxel looks like their core, not their surroundings.

    The structures are all grey matter, so intensity moves their outer edge only.
    """
    window = padded(bounding_window(np.sum(priors, axis=0) > 0.02), 2, image.shape)
    parts = [smooth(prior[window], PRIOR_BLUR_MM) for prior in priors]
    grey = np.sum(parts, axis=0).clip(0, 0.995)
    results = [np.zeros_like(prior) for prior in priors]
    if (grey > 0.9).any():
        surroundings = (grey > 0.02) * (1 - grey) ** 2
        evidence = _log_likelihood_ratio(image[window], grey > 0.9, surroundings)
        odds = np.exp(LOG_ODDS + INTENSITY_WEIGHT * smooth(evidence, EVIDENCE_BLUR_MM))
        for result, part in zip(results, parts, strict=True):
            result[window] = (part * odds / (grey * odds + 1 - grey)).clip(0, 1)
    return results


def _log_likelihood_ratio(image: np.ndarray, core: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Compare a robust Gaussian for the core with a histogram of what lies round it."""
    low, middle, high = np.percentile(image[core], [25, 50, 75])
    scores = (image - middle) / ((high - low) / 1.349 + 1e-6)
    centres = np.linspace(-6, 6, BINS)
    bins = np.round((scores.clip(-6, 6) + 6) * ((BINS - 1) / 12)).astype(int)
    around = ndimage.gaussian_filter1d(np.bincount(bins.ravel(), outside.ravel(), BINS), 1.5)
    inside = np.exp(-0.5 * centres**2)
    ratio = np.log(inside / inside.sum() + 1e-4) - np.log(around / around.sum() + 1e-3)
    return ratio.clip(-4, 1.5).astype(np.float32)[bins]


SEGMENTER = Atlas()
