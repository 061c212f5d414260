import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.labels import HIPPOCAMPUS, OK
from hipseg_bids.measures.consensus import build_consensus
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.measures.scoring import metric_rows, rater_rows
from hipseg_bids.measures.staple import staple
from tests.helpers import blob, dice

GRID = Grid((50, 54, 46), np.eye(4))
WHOLE = tuple(slice(0, size) for size in GRID.shape)
LEFT = ('L', HIPPOCAMPUS)


def raters(seed, count):
    random = np.random.default_rng(seed)
    masks = (np.pad(blob(seed, level=random.uniform(-0.05, 0.08)), 12) for _ in range(count))
    return [np.roll(mask, random.integers(-1, 2, 3), (0, 1, 2)) for mask in masks]


def result(name, mask):
    outcome = mask if isinstance(mask, str) else Segmentation(Patch.around(17 * mask.astype('u1')))
    return Result.of(name, '1', outcome, (HIPPOCAMPUS,))


def itk_staple(masks):
    method = sitk.STAPLEImageFilter()
    image = method.Execute([sitk.GetImageFromArray(mask.astype('u1')) for mask in masks])
    return sitk.GetArrayFromImage(image), method


@given(st.integers(0, 10_000), st.integers(3, 7))
def test_it_equals_simpleitk(seed, count):
    masks = raters(seed, count)
    ours, (expected, method) = staple(list(map(Patch.around, masks)), WHOLE), itk_staple(masks)
    assert np.abs(ours.within(WHOLE) - expected).max() < 1e-4
    assert ours.sensitivity == pytest.approx(method.GetSensitivity(), abs=1e-4)
    assert ours.specificity == pytest.approx(method.GetSpecificity(), abs=1e-4)


@given(st.integers(0, 10_000), st.permutations(range(4)))
def test_the_order_of_raters_does_not_matter(seed, order):
    masks = list(map(Patch.around, raters(seed, 4)))
    one, other = staple(masks, WHOLE), staple([masks[index] for index in order], WHOLE)
    assert np.allclose(one.within(WHOLE), other.within(WHOLE))
    assert np.allclose(one.sensitivity[order], other.sensitivity)


def test_raters_who_agree_give_their_mask():
    mask = raters(0, 1)[0]
    estimate = staple([Patch.around(mask)] * 3, WHOLE)
    assert estimate.converged
    assert np.array_equal(estimate.within(WHOLE), mask)


def test_the_consensus_does_not_depend_on_the_field_of_view():
    results = [result(name, mask) for name, mask in zip('abc', raters(1, 3), strict=True)]
    small, large = (
        build_consensus(results, grid, 0.5).fusions[LEFT]
        for grid in (GRID, Grid((300,) * 3, np.eye(4)))
    )
    assert np.array_equal(small.probability.data, large.probability.data)


def test_a_higher_threshold_gives_a_smaller_mask():
    results = [result(name, mask) for name, mask in zip('abc', raters(2, 3), strict=True)]
    usual, strict = (
        build_consensus(results, GRID, level).result.mask(LEFT) for level in (0.5, 0.999)
    )
    assert 0 < strict.count < usual.count


@pytest.mark.parametrize('usable', [2, 3])
def test_empty_and_failed_raters_are_left_out_and_named(usable):
    results = [result(f'm{index}', mask) for index, mask in enumerate(raters(3, usable))]
    results += [result('empty', np.zeros(GRID.shape, bool)), result('broken', 'it crashed')]
    consensus = build_consensus(results, GRID, 0.5)
    statuses = {row.method: row.status for row in rater_rows(consensus) if row.hemi == 'L'}
    assert statuses['broken'] == 'left out: it crashed'
    assert statuses['empty'].startswith('left out')
    if usable == 3:
        assert consensus.result.status['L'] == OK
        assert consensus.fusions[LEFT].raters == ('m0', 'm1', 'm2')
    else:
        assert consensus.result.segmentation is None
        assert (
            'fewer than 3 raters, with no mask from empty, broken' in consensus.result.status['L']
        )


@pytest.mark.parametrize('count', [3, 4])
def test_leave_one_out_scores_need_four_raters(count):
    masks = raters(4, count)
    results = [result(f'm{index}', mask) for index, mask in enumerate(masks)]
    consensus = build_consensus(results, GRID, 0.5)
    rows = metric_rows([*results, consensus.result], consensus, GRID)
    row = next(row for row in rows if (row.method, row.reference) == ('m0', 'staple'))
    assert row.in_reference == 1
    if count == 3:
        assert row.loo_dice is None
    else:
        others = build_consensus(results[1:], GRID, 0.5).result.mask(LEFT).whole(GRID.shape)
        assert row.loo_dice == pytest.approx(dice(masks[0], others))
