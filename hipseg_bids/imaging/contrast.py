"""Telling a T1w from a T2w or a FLAIR by the image, whatever its name says."""

from __future__ import annotations

import re

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.image_quality import MIN_PROBES, brain_probes
from hipseg_bids.imaging.priors import CSF, WM
from hipseg_bids.imaging.regression import weighted_fit

# White matter's rank of brightness less grey matter's is 0.15 to 0.65 in T1w, and -0.13 to -0.45
# in T2w and FLAIR.
T1W_ABOVE, OTHER_BELOW = 0.05, -0.06
DARK_SHARE = 0.4  # of the way from the median to the darkest voxels
# The BIDS name of a scan that follows a contrast agent.
ENHANCED = re.compile(
    r'_ce-(?!(no|non|none|pre|off|native|false|0)(gad|gd|contrast)?(_|$))'
    r'|_(acq|rec|desc)-(?![^_]*(pre|non?)(gad|gd|contrast))([^_]*(gad|gd|contrast)|ce(_|$))',
    re.IGNORECASE,
)


def read_contrast(scan: Volume, std2anat_xfm: np.ndarray) -> str | None:
    """Give ``'T1w'``, ``'T2w'`` or ``'FLAIR'``, or None if the image does not say clearly.

    The rank of brightness at points throughout the brain is regressed on the tissues that the
    template expects there, and on a smooth field. Only in a T1w is white matter brighter than
    grey, and only in a T2w is fluid.
    """
    points, priors, terms = brain_probes()
    points = apply_affine(std2anat_xfm, points)
    seen = scan.grid.contains(points)
    if seen.sum() < MIN_PROBES:
        return None
    voxels = np.rint(apply_affine(np.linalg.inv(scan.affine), points[seen])).astype(int)
    values = scan.data[tuple(np.minimum(voxels, np.array(scan.data.shape) - 1).T)].astype(float)
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) / len(values)
    design = np.column_stack([priors[WM], priors[CSF], terms])[seen]
    # Wide ventricles and cavities would pass for dark white matter.
    darkest, median = ordered[len(values) // 50], ordered[len(values) // 2]
    tissue = values >= median - DARK_SHARE * (median - darkest)
    white = weighted_fit(design, ranks, tissue)[0]
    if white > OTHER_BELOW:
        return 'T1w' if white > T1W_ABOVE else None
    return 'T2w' if weighted_fit(design, ranks, np.ones(len(ranks)))[1] > 0 else 'FLAIR'
