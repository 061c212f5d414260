"""Keeping thin fluid out of an outline."""

import numpy as np
import pytest

from hipseg_bids.measures.fluid import weighed_by_brightness


@pytest.mark.parametrize('scale', [0.4, 900])
def test_fluid_leaves_the_edge_but_a_dark_voxel_makes_no_hole(scale):
    probability = np.array([0, 0.3, 0.7, 0.7, 0.7, 0.99, 0.99, 0.99, 1], np.float32)
    t1w = scale * np.array([1, 1, 0.4, 0.8, 1.4, 1, 0.4, 1, 1], np.float32)
    weighed = weighed_by_brightness(t1w, probability)
    assert (weighed > 0.5).tolist() == [False] * 3 + [True] * 6
    assert weighed[t1w > 0.75 * scale] == pytest.approx(probability[t1w > 0.75 * scale], abs=0.02)


@pytest.mark.parametrize(('brightness', 'level'), [(0, 0.9), (1, 0.1)])
def test_a_blank_image_or_an_empty_mask_changes_nothing(brightness, level):
    probability = np.full(4, level)
    assert np.array_equal(weighed_by_brightness(np.full(4, brightness), probability), probability)
