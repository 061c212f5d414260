"""Noise, bias and contrast, from a few thousand voxels spread through the brain."""

from __future__ import annotations

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.priors import CSF, GM, WM, stored
from hipseg_bids.imaging.regression import weighted_fit

# Round figures for a good 1 mm T1w, whose composite is therefore about 1.
TYPICAL = {'ncr': 0.05, 'cjv': 0.7, 'icr': 0.2, 'res_mm': 1.0}
ROUNDS, MIN_PROBES = 8, 500
NEIGHBOURS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]).astype(int)
NEAR_MM, MAD_TO_SD = 1.5, 1.4826


def image_quality(scan: Volume, std2anat_xfm: np.ndarray) -> dict[str, float]:
    """Give each measure and their composite, all of which rise as a scan gets worse."""
    measures = {'res_mm': float(np.sqrt(np.mean(scan.grid.spacing**2)))}
    _, priors, terms = brain_probes()
    voxels = probe_voxels(scan, std2anat_xfm)
    seen = ((voxels > 0) & (voxels < np.array(scan.data.shape) - 1)).all(axis=1)
    values = scan.data[tuple((voxels[seen, None] + NEIGHBOURS).T)].astype(float)
    if seen.sum() < MIN_PROBES or not (spread := np.ptp(np.percentile(values, [5, 95]))):
        return measures
    values = ((values - np.median(values)) / spread).clip(-3, 3)
    # Averaging keeps noise from deciding the class, but far neighbours are another tissue.
    near = np.abs(NEIGHBOURS) @ scan.grid.spacing < NEAR_MM
    weights, field = _classify(values[near].mean(axis=0), priors[:, seen], terms[seen])
    grey, white = (values[0][weights.argmax(axis=0) == tissue] for tissue in (GM, WM))
    if min(grey.size, white.size) < MIN_PROBES / 10:
        return measures
    contrast = abs(white.mean() - grey.mean())
    roughness = (values[0] - values[1:].mean(axis=0))[weights[WM] > 0.5] * np.sqrt(6 / 7)
    measures |= {
        'ncr': float(MAD_TO_SD * np.percentile(np.abs(roughness), 50) / contrast),
        'cjv': float((white.std() + grey.std()) / contrast),
        'icr': float(field.std() / contrast),
    }
    relative = np.array([measures[name] / typical for name, typical in TYPICAL.items()])
    return measures | {'composite': float(np.sqrt(np.mean(relative**2)))}


def probe_voxels(scan: Volume, std2anat_xfm: np.ndarray) -> np.ndarray:
    """Give each probe's nearest voxel in ``scan``, shape (n, 3); some may lie outside it."""
    std2voxel = np.linalg.solve(scan.affine, std2anat_xfm)
    return np.rint(apply_affine(std2voxel, brain_probes()[0])).astype(int)


@cache
def brain_probes() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the points, their tissue priors, and the terms of a quadratic field."""
    points, counts = stored('probes')[:, :3].astype(float), stored('probes')[:, 3:].T + 2.0
    factors = np.vstack([np.ones(len(points)), points.T / 60])
    terms = np.array([a * b for a, b in combinations_with_replacement(factors, 2)]).T
    return points, counts / counts.sum(axis=0), terms


def _classify(
    values: np.ndarray, priors: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit three Gaussians of one variance, and a field that adds to grey and white matter."""
    weights = priors = np.ascontiguousarray(priors)
    design = np.asfortranarray(np.column_stack([values, terms]))
    for _ in range(ROUNDS):
        trust = 1 - weights[CSF]
        design[:, 0] = weights[WM] / (trust + 1e-9)
        field = design[:, 1:] @ weighted_fit(design, values, trust)[1:]
        corrected = values - field
        means = weights @ corrected / weights.sum(axis=1)
        squares = (corrected - means[:, None]) ** 2
        variance = (weights * squares).sum(axis=0).mean() + 1e-9
        weights = priors * np.exp(np.maximum(-0.5 * squares / variance, -50))
        weights /= weights.sum(axis=0)
    return weights, field
