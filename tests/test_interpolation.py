"""Our interpolation and demons against SciPy and a known deformation."""

import numpy as np
import pytest
from scipy import ndimage

from hipseg_bids.imaging import interpolation
from hipseg_bids.imaging.grids import Grid, Volume, pitch
from hipseg_bids.imaging.registration import register

DATA = np.random.default_rng(0).random((12, 20, 16), np.float32)


@pytest.mark.parametrize('zero_outside', [False, True])
@pytest.mark.parametrize('data', [DATA, DATA.T, DATA[::-1], DATA[:1], DATA > 0.5])
def test_resampling_equals_scipys(data, zero_outside):
    volume = Volume(data, Grid.centred(data.shape, 1.5).affine)
    grid = Grid.centred((30, 31, 32), 0.9).moved(pitch(25))
    found = interpolation.resample(volume, grid, zero_outside=zero_outside)
    expected = volume.sample(grid, fill=0 if zero_outside else None)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_filters_equal_scipys():
    blurred = ndimage.gaussian_filter(DATA, 1.3, mode='nearest')
    np.testing.assert_allclose(interpolation.smooth(DATA, 1.3), blurred, atol=1e-5)
    averaged = ndimage.uniform_filter(DATA, 7)
    np.testing.assert_allclose(interpolation.moving_mean(DATA, 7), averaged, atol=1e-5)


def test_resizing_averages_blocks_or_interpolates():
    blocks = DATA.reshape(3, 4, 5, 4, 4, 4).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(interpolation.resize(DATA, blocks.shape), blocks, atol=1e-5)
    zoomed = ndimage.zoom(DATA, 2, order=1, mode='nearest', grid_mode=True)
    np.testing.assert_allclose(interpolation.resize(DATA, zoomed.shape), zoomed, atol=1e-5)


def test_demons_recover_a_smooth_deformation():
    moving = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(40, 48, 36)), 2.5)
    moving /= moving.std()
    true = np.indices(moving.shape).astype(float)
    true += 2.5 * np.sin(true[[1, 2, 0]] / 14)
    found = register(ndimage.map_coordinates(moving, true, mode='nearest'), moving)
    assert np.linalg.norm(found - true, axis=0)[6:-6, 6:-6, 6:-6].mean() < 0.5


def test_demons_are_not_drawn_by_what_the_mask_leaves_out():
    moving = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(40, 48, 36)), 2.5)
    moving /= moving.std()
    fixed, mask = moving.copy(), np.ones(moving.shape, bool)
    fixed[:16], mask[:20] = -2, False
    moved = [
        np.abs(register(fixed, moving, each) - np.indices(mask.shape)) for each in (None, mask)
    ]
    assert moved[0].max() > 2
    assert moved[1].max() < 0.5
