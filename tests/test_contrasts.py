"""Other contrasts than a plain T1w, and heads that earlier processing has changed."""

import shutil

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import common, invariance
from benchmarks.simulations import flooded
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.measures.evidence import quality_rows
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from tests.helpers import HIPNET_ALONE, dice, run_both, table, voxels

CS07 = 'ms/sub-cs07/ses-1/anat/sub-cs07_ses-1'


@pytest.mark.parametrize('folder', ['ms', 'ms-gadolinium', 'stroke', 'icbm', 'aomic'])
def test_the_contrast_is_read_from_the_image(data_dir, folder):
    paths = list(data_dir.glob(f'{folder}/sub-*/**/anat/*.nii.gz'))
    named = [path.name.removesuffix('.nii.gz').rpartition('_')[2] for path in paths]
    assert paths
    assert [load_scan(path).contrast for path in paths] == named


def test_a_flair_fails_as_a_t1w_and_is_measured_as_a_flair(data_dir, tmp_path):
    for name, contrast in ('1_T1w', 'T1w'), ('2_T1w', 'FLAIR'), ('1_FLAIR', 'FLAIR'):
        path = tmp_path / f'bids/sub-{name[0]}/anat/sub-{name}.nii.gz'
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(data_dir / f'{CS07}_{contrast}.nii.gz', path)
    run_both(tmp_path / 'bids', tmp_path / 'out', *HIPNET_ALONE, code=1)
    misnamed = table(tmp_path / 'out', 'quality').query('scan == "sub-2"')
    assert set(misnamed['flag']) == {'fail'}
    assert misnamed['reason'].str.contains('--contrast FLAIR').all()
    assert not list(tmp_path.glob('out/sub-2/anat/*hipnet*.nii.gz'))

    run_both(tmp_path / 'bids', tmp_path / 'out', '--contrast', 'FLAIR')
    t1w, flair = (
        voxels(tmp_path / f'out/sub-1/anat/sub-1_seg-{ending}_dseg.nii.gz')
        for ending in ('hipnet', 'synth_desc-FLAIR')
    )
    assert min(dice(t1w == value, flair == value) for value in (17, 53)) > 0.86


def test_gadolinium_never_passes_whatever_the_name(data_dir, tmp_path):
    enhanced = next(data_dir.glob('ms-gadolinium/sub-*/*/anat/*.nii.gz'))
    plain = data_dir / f'{CS07}_T1w.nii.gz'
    for name, source, expected in (
        ('sub-1_T1w', enhanced, 'check'),
        ('sub-1_ce-gad_T1w', plain, 'check'),
        ('sub-1_acq-postgad_T1w', plain, 'check'),
        ('sub-1_ce-none_T1w', plain, 'pass'),
    ):
        scan, hipnet = load_scan(shutil.copy(source, tmp_path / f'{name}.nii.gz')), Hipnet()
        for row in quality_rows([hipnet.result(hipnet.segment(scan))], 'hipnet', scan):
            assert (row.flag, 'gadolinium' in row.reason) == (expected, expected == 'check')


def test_gadolinium_hardly_moves_the_outline(data_dir):
    paths = (data_dir / f'{CS07}_T1w.nii.gz', next(data_dir.glob('ms-gad*/sub-*/*/anat/*.nii.gz')))
    plain, enhanced = (invariance.segment(common.load(path)) for path in paths)
    found = invariance.differences(enhanced, plain)
    assert found['dice'] > 0.91
    assert abs(found['volume']) < 5


def test_stripping_to_the_brain_leaves_the_volume(data_dir):
    head = next(invariance.aomic_heads(data_dir))
    whole, stripped = map(invariance.segment, (head.scan, head.masked(head.brain)))
    assert abs(invariance.differences(stripped, whole)['volume']) < 1


def test_a_resection_cavity_is_not_counted_as_hippocampus(data_dir):
    scan = next(iter(common.oasis(data_dir, people=1)))
    intact = invariance.segment(scan.image).labels == 17
    forward = np.indices(intact.shape, sparse=True)
    forward = sum(a * b for a, b in zip(scan.image.affine[1, :3], forward, strict=True))
    gone = intact & (forward > np.quantile(forward[intact], 0.7))
    cavity = ndimage.binary_dilation(gone, iterations=3, mask=gone | ~intact)
    ventricles = ndimage.binary_erosion(np.isin(scan.labels, common.MANUAL_VENTRICLES))
    left = invariance.segment(flooded(scan.image, cavity, ventricles)).labels == 17
    assert intact.sum() - left.sum() == pytest.approx(gone.sum(), rel=0.2)


def test_head_size_is_right_or_absent_after_processing(data_dir):
    head = next(invariance.ixi_heads(data_dir))
    whole = locate(head.scan).icv_mm3
    assert whole
    for name, process in invariance.PROCESSING.items():
        found = locate(process(head))
        assert found.icv_problem or found.icv_mm3 == pytest.approx(whole, rel=0.03), name


def test_reported_volumes_agree_with_the_masks(data_dir):
    outcomes = [invariance.segment(scan.image) for scan in common.oasis(data_dir, people=3)]
    counted = sum(((each.labels == 17) | (each.labels == 53)).sum() for each in outcomes)
    assert sum(each.reported_mm3.sum() for each in outcomes) == pytest.approx(counted, rel=0.01)
