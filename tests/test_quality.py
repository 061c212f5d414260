from dataclasses import replace

import nibabel as nb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hipseg_bids
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.measures.quality import Evidence, asymmetry, finding, judge, predict_dice
from tests.helpers import HIPNET_ALONE, run_both, save, table

GOOD = Evidence('hipnet', 'hipnet', 0.06, 3600, {'synth': 0.9, 'atlas': 0.87}, asymmetry=0.02)


@pytest.mark.parametrize(
    ('change', 'flag', 'words'),
    [
        ({}, 'pass', 'agree'),
        ({'contrast': 'T2w'}, 'fail', '--contrast T2w'),
        ({'coverage': 0.6}, 'fail', 'field of view'),
        ({'edge_mm2': 5}, 'check', 'edge'),
        ({'edge_mm2': 90}, 'fail', 'field of view'),
        ({'residual_mm': 5}, 'check', 'template'),
        ({'offset_mm': 11}, 'check', 'expected'),
        ({'ghost': 0.4}, 'check', 'ghosts'),
        ({'slice_mm': 4}, 'check', 'too thick'),
        ({'volume_mm3': 900}, 'check', 'atrophy'),
        ({'volume_mm3': 12_000}, 'fail', 'too large'),
        ({'asymmetry': -0.5}, 'check', 'differ by 50%'),
        (
            {'uncertainty': 0.5, 'agreement': {'synth': 0.2, 'atlas': 0.2}},
            'fail',
            'probably wrong',
        ),
    ],
)
def test_each_concern_has_its_flag_and_reason(change, flag, words):
    verdict = judge(replace(GOOD, **change))
    assert verdict.flag == flag
    assert words in verdict.reason


def test_a_smaller_side_is_a_finding_and_not_a_doubt():
    uneven = asymmetry(2700, 3600)
    assert '25% smaller' in finding('L', uneven)
    assert finding('R', uneven) is finding('L', asymmetry(3300, 3600)) is None
    assert finding('L', asymmetry(0, 3600)) is None
    assert judge(replace(GOOD, asymmetry=uneven)).flag == 'pass'


@given(st.floats(0, 1), st.floats(0, 1), st.sets(st.sampled_from(['synth', 'atlas'])))
def test_more_doubt_never_raises_the_predicted_dice(doubt, agreement, others):
    better = replace(GOOD, uncertainty=doubt / 2, agreement=dict.fromkeys(others, agreement))
    worse = replace(GOOD, uncertainty=doubt, agreement=dict.fromkeys(others, agreement / 2))
    assert 0 <= predict_dice(worse) <= predict_dice(better) <= 1


def unusable_scans(brain):
    random = np.random.default_rng(0)
    yield 'noise', Volume(random.integers(0, 255, brain.data.shape, 'u1'), brain.affine)
    yield 'blank', Volume(np.zeros_like(brain.data), brain.affine)
    yield 'slab', brain.cropped(np.s_[0:160, 0:192, 90:150])
    yield 'halved', brain.cropped(np.s_[0:160, 92:192, 0:160])
    yield 'upsidedown', Volume(brain.data[:, :, ::-1], brain.affine)
    yield 'backtofront', Volume(brain.data[:, ::-1], brain.affine)
    yield 'swapped', Volume(brain.data.transpose(0, 2, 1), brain.affine)
    yield 'giant', Volume(brain.data, np.diag([2, 2, 2, 1]) @ brain.affine)
    yield 'scrambled', Volume(random.permutation(brain.data, axis=2), brain.affine)


@pytest.mark.parametrize('flags', [HIPNET_ALONE, ()], ids=['hipnet', 'default'])
def test_unusable_scans_never_pass_and_keep_their_rows(brain, tmp_path, flags):
    for label, volume in unusable_scans(brain):
        save(tmp_path / f'bids/sub-{label}/anat/sub-{label}_T1w.nii', volume)
    run_both(tmp_path / 'bids', tmp_path / 'out', *flags, code=1)
    quality = table(tmp_path / 'out', 'quality').set_index('scan')
    assert len(quality) == 18
    assert 'pass' not in set(quality['flag']), quality[['flag', 'reason']]
    assert quality.loc['sub-upsidedown', 'reason'].str.contains('orientation').all()
    assert quality.loc[['sub-slab', 'sub-halved'], 'reason'].str.contains('field of view').all()
    assert table(tmp_path / 'out', 'volumes').groupby('scan').size().nunique() == 1


def test_no_wrong_axis_order_of_a_real_head_is_located(data_dir):
    """A header that only swaps left and right cannot be told from the truth."""
    from itertools import permutations, product

    from hipseg_bids.errors import DataError
    from hipseg_bids.imaging.locating import locate

    image = nb.load(data_dir / 'aomic/sub-0002/anat/sub-0002_T1w.nii.gz')
    head = Volume(np.asanyarray(image.dataobj), image.affine).canonical().shrunk(4)
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        if (order, signs[1:]) != ((0, 1, 2), (1, 1)):
            data = head.data.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
            with pytest.raises(DataError):
                locate(Volume(data, head.affine))


def test_a_hippocampus_that_is_cut_in_half_fails_and_is_no_finding(data_dir):
    head = nb.as_closest_canonical(nb.load(data_dir / 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz'))
    middle = int(np.argwhere(hipseg_bids.segment(head).labels.dataobj == 17)[:, 0].mean())
    sides = hipseg_bids.segment(head.slicer[middle:]).quality.set_index('hemi')
    assert sides['flag']['L'] == 'fail'
    assert 'field of view' in sides['reason']['L']
    assert sides['finding'].isna().all()
