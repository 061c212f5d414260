"""The unified model on phantoms whose classes and bias are known."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage
from scipy.stats.mstats import hdquantiles

from hipseg_bids.extras.tissue.cleaning import follow_neighbours
from hipseg_bids.extras.tissue.deformation import Placing, normalised
from hipseg_bids.extras.tissue.maps import _on_scan
from hipseg_bids.extras.tissue.summaries import as_bytes, harrell_davis
from hipseg_bids.extras.tissue.unified import (
    OUTER_WEIGHTS,
    TYPICAL_WEIGHTS,
    WEIGHT_STIFFNESS,
    Channels,
    UnifiedModel,
)
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.priors import CSF, GM, PRIOR_GRID, WM, load_priors
from tests.helpers import dice

T1W, T2W = (0.65, 1.0, 0.25, 0.1, 0.8, 0.03), (0.6, 0.4, 1.2, 0.1, 0.3, 0.03)
X, Y, Z = np.moveaxis(PRIOR_GRID.points(), -1, 0) / 100
LOG_BIASES = [0.25 * X + 0.2 * Y * Z, 0.2 * Z - 0.3 * X**2]


@pytest.fixture(scope='module')
def classes():
    """A head that the priors find likely, with folds that they do not know."""
    logs = load_priors().logs
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=logs.shape), (1, 1, 1, 0))
    return (logs + 1.3 * noise / noise.std()).argmax(axis=-1)


def fit(classes, contrasts, misplacement=(0, 0, 0)):
    random = np.random.default_rng(1)
    data = [
        np.abs(np.take(means, classes) + random.normal(0, 0.04, classes.shape)) * np.exp(bias)
        for means, bias in zip(contrasts, LOG_BIASES, strict=False)
    ]
    channels = Channels(np.float32(data), np.zeros(classes.shape, bool), PRIOR_GRID.affine, False)
    return UnifiedModel(channels, load_priors(), from_matvec(np.eye(3), misplacement), 2)


def overlaps(model, classes):
    maps, _ = model.classify()
    return [dice(maps[tissue] > 0.5, classes == tissue) for tissue in (GM, WM, CSF)]


def test_classes_and_both_bias_fields_are_recovered_from_a_poor_start(classes):
    model = fit(classes, [T1W, T2W], misplacement=(3, -3, 2))
    assert min(overlaps(model, classes)) > 0.96
    gains = model.log_gain.between(model.placing.on_lattice([np.arange(n) for n in X.shape]))
    for gain, bias in zip(gains, LOG_BIASES, strict=True):
        assert (gain + bias)[classes <= WM].std() < 0.15 * bias[classes <= WM].std()


def test_classes_that_differ_only_in_the_t2w_need_it(classes):
    alike = (0.8, 0.8, *T1W[2:])
    assert min(overlaps(fit(classes, [alike, T2W]), classes)[:2]) > 0.96
    assert min(overlaps(fit(classes, [alike]), classes)[:2]) < 0.85


def test_a_head_with_little_fluid_and_poor_contrast_keeps_its_grey_matter():
    """As in a small child, the priors expect four times the fluid that there is."""
    weights = np.array([1.2, 0.9, 0.3, *OUTER_WEIGHTS])
    logs = load_priors().logs + np.log(weights)
    classes = (logs + np.random.default_rng(0).gumbel(size=logs.shape)).argmax(axis=-1)
    model = fit(classes, [(0.85, 1.0, 0.76, 0.3, 0.6, 0.03)])
    found = model.placing.weights[:3, 0]
    assert found / found[GM] == pytest.approx(weights[:3] / weights[GM], rel=0.15)
    volumes = model.classify()[0].sum(axis=(1, 2, 3))
    assert volumes[:2] == pytest.approx(np.bincount(classes.ravel())[:2], rel=0.03)


def test_a_small_change_of_amounts_is_damped_and_a_large_one_is_followed():
    placing = Placing(load_priors(), PRIOR_GRID, np.eye(4), TYPICAL_WEIGHTS + OUTER_WEIGHTS)

    def share_followed(factor):
        moved = deepcopy(placing)
        posterior = normalised(moved.expected * np.float32([1, 1, factor, 1, 1, 1])[:, None])
        for _ in range(30):
            moved.reweigh(posterior, WEIGHT_STIFFNESS)
        change = np.log(moved.weights / placing.weights)[:, 0]
        return (change[CSF] - change[GM]) / np.log(factor)

    assert 0.4 < share_followed(0.9) < 0.85
    assert share_followed(0.2) > 0.95


def test_neighbours_settle_a_doubtful_voxel_and_count_for_less_when_far():
    maps = np.zeros((3, 9, 9, 9), 'f4')
    maps[WM, 1:8, 1:8, 1:8] = 1
    maps[:, 4, 4, 4] = 0.4, 0.4, 0
    for mm in 1, 2:
        found = maps.copy()
        follow_neighbours(found, np.full(3, float(mm)))
        odds = np.array([0.4, 0.4 * np.exp(1 / mm**2), 0])
        assert found[:, 4, 4, 4] == pytest.approx(odds / (odds.sum() + 0.2), abs=1e-6)
        found[:, 4, 4, 4] = maps[:, 4, 4, 4]
        assert np.array_equal(found, maps)


@pytest.mark.parametrize('spacing', [(1, 1, 1), (0.5, 0.45, 1.2)])
def test_maps_return_to_a_turned_and_finer_grid_as_scipy_would_put_them(spacing):
    affine = from_matvec(euler2mat(0.2, 0.1, 0.3)[:, [2, 0, 1]] * [-1, 1, -1] * spacing, (5, 9, 2))
    scan = Volume(np.random.default_rng(0).integers(0, 256, (31, 24, 20)), affine)
    working = scan.canonical().shrunk(1.0).cropped(np.s_[2:9, 1:8, 3:9])
    found = _on_scan(working, scan.grid).whole(scan.grid.shape)
    assert np.abs(found - working.sample(scan.grid)).max() < 0.51


@given(st.lists(st.integers(0, 255), min_size=2, max_size=300))
def test_deciles_equal_scipys(values):
    deciles = np.arange(1, 10) / 10
    expected = hdquantiles(np.array(values, float), deciles).data
    assert harrell_davis(np.array(values), deciles) == pytest.approx(expected, abs=1e-6)


def test_rounded_probabilities_stay_close_and_sum_to_at_most_one():
    maps = np.random.default_rng(0).dirichlet([1, 1, 1], 5000).T.astype('f4')
    assert as_bytes(maps).sum(axis=0).max() == 255
    assert np.abs(as_bytes(maps) / 255 - maps).max() < 1.01 / 255
