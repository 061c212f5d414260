"""Doubts about a scan's scale, which would make every volume wrong though the mask is right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes

from hipseg_bids.imaging.locating import Location
from hipseg_bids.measures.quality import CHECK, FAIL, Concern

VOLUME_TOLERANCE, EDGE_TOLERANCE = 0.01, 0.02
# From a newborn's to above the largest adult's, and the templates', which are near 2,000.
POSSIBLE_CRANIUM_ML = (350, 2200)
# Below this lie only infants, whom no model here has seen.
USUAL_CRANIUM_ML = 850


def scale_concerns(header: Any, location: Location) -> Iterator[Concern]:
    """Give a flag and its reason for each sign that the header's voxel size is wrong."""
    if header['sform_code'] and header['qform_code']:
        sform, qform = header.get_sform(), header.get_qform()
        sizes = [abs(np.linalg.det(form[:3, :3])) for form in (sform, qform)]
        stretch = np.abs(voxel_sizes(sform) / voxel_sizes(qform) - 1).max()
        if abs(sizes[0] / sizes[1] - 1) > VOLUME_TOLERANCE or stretch > EDGE_TOLERANCE:
            yield (
                FAIL,
                (
                    f"the header's sform gives a voxel {sizes[0]:.3g} mm³ and its qform "
                    f'{sizes[1]:.3g} mm³, with edges {stretch:.0%} apart; correct the wrong one'
                ),
            )
    if location.whole_cranium:
        size = location.cranium_mm3 / 1000
        advice = f'({size:.0f} ml); check the voxel size in the header'
        if not POSSIBLE_CRANIUM_ML[0] < size < POSSIBLE_CRANIUM_ML[1]:
            yield FAIL, f'no human cranium has this size {advice}'
        elif size < USUAL_CRANIUM_ML:
            yield CHECK, f"the cranium is as small as an infant's {advice}"
