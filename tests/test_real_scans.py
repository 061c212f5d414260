"""Floors of accuracy on a few real scans; benchmarks/ measures all of them."""

from itertools import cycle, permutations, product

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from benchmarks import common, disease
from benchmarks.simulations import cavity, flooded
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import bounding_window
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters import get_segmenter
from tests.helpers import HIPNET_ALONE, dice, run_both, save, table, voxels

HEAD = 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz'


def hipnet_labels(path):
    scan = load_scan(path)
    return get_segmenter('hipnet').segment(scan).labels.whole(scan.grid.shape)


@pytest.fixture(scope='module')
def head(data_dir):
    return common.load(data_dir / HEAD), hipnet_labels(data_dir / HEAD)


def test_every_method_matches_manual_labels(data_dir, tmp_path):
    root = data_dir / 'oasis'
    flags = ['--participant-label', 1003, 1116, '--reference', root / 'derivatives/manual']
    run_both(root, tmp_path, *flags)
    metrics = table(tmp_path, 'metrics').query('reference == "manual"')
    means = metrics.groupby(['structure', 'method'])['dice'].mean()
    floors = {'hipnet': 0.85, 'synth': 0.8, 'atlas': 0.78, 'staple': 0.84}
    assert all(means['hippocampus', method] > floor for method, floor in floors.items()), means
    assert means['amygdala', 'hipnet'] > 0.77
    assert set(table(tmp_path, 'quality')['flag']) == {'pass'}

    name = 'sub-1003/ses-2/anat/sub-1003_ses-2'
    mask = voxels(tmp_path / f'{name}_seg-hipnet_dseg.nii.gz') == 53
    manual = voxels(root / f'derivatives/manual/{name}_dseg.nii.gz') == 47
    rows = metrics.set_index(['scan', 'method', 'hemi', 'structure'])['dice']
    assert rows['sub-1003_ses-2', 'hipnet', 'R', 'hippocampus'] == pytest.approx(
        dice(mask, manual), abs=1e-5
    )


def test_sides_and_head_size_agree_with_freesurfer_and_spm(data_dir, tmp_path):
    run_both(data_dir / 'aomic', tmp_path, *HIPNET_ALONE, '--participant-label', '0001')
    ours = voxels(tmp_path / 'sub-0001/anat/sub-0001_seg-hipnet_dseg.nii.gz')
    theirs = voxels(data_dir / 'aomic/derivatives/freesurfer/sub-0001/mri/aseg.mgz')
    assert min(dice(ours == value, theirs == value) for value in (17, 53)) > 0.72
    spm = voxels(
        data_dir / 'aomic/derivatives/spm12/sub-0001/anat/sub-0001_desc-T1wG2_dseg.nii.gz'
    )
    expected = np.isin(spm, (1, 2, 3)).sum()
    assert table(tmp_path, 'volumes')['icv_mm3'][0] == pytest.approx(expected, rel=0.1)


def test_every_order_and_direction_of_the_axes_gives_the_same_mask(head, tmp_path):
    scan = head[0].cropped(bounding_window(head[0].data > 10))
    expected = hipnet_labels(save(tmp_path / 'turned.nii', scan))
    # Each of the six orders comes with two of the eight directions, of opposite handedness.
    orders = np.repeat(list(permutations(range(3))), 2, axis=0)
    for order, signs in zip(orders, cycle(product([1, -1], repeat=3))):
        turn = np.column_stack([order, signs])
        nb.save(
            nb.Nifti1Image(scan.data, scan.affine).as_reoriented(turn), tmp_path / 'turned.nii'
        )
        found = hipnet_labels(tmp_path / 'turned.nii')
        assert dice(found > 0, nb.apply_orientation(expected, turn) > 0) > 0.999


def test_nifti2_with_only_a_qform_and_a_fourth_dimension(head, tmp_path):
    image = nb.Nifti2Image(head[0].data[..., None], None)
    image.set_qform(head[0].affine, 1)
    nb.save(image, tmp_path / 'other.nii')
    assert dice(hipnet_labels(tmp_path / 'other.nii') > 0, head[1] > 0) > 0.999


def test_a_long_neck_does_not_mislead(head, tmp_path):
    scan, expected = head[0].canonical(), Volume(head[1], head[0].affine).canonical().data
    floor = bounding_window(scan.data)[2].start + 25
    data = np.pad(scan.data[..., floor:], ((0, 0), (0, 0), (150, 0)), 'edge')
    affine = scan.affine @ from_matvec(np.eye(3), (0, 0, floor - 150))
    found = hipnet_labels(save(tmp_path / 'neck.nii', Volume(data, affine)))[..., 150:]
    assert dice(found > 0, expected[..., floor:] > 0) > 0.97


def hot_voxel(scan, labels):
    data = scan.data.astype('f4')
    data[tuple(np.argwhere(labels == 17)[1500])] = 1e9
    return Volume(data, scan.affine)


def holes(scan, labels):
    missing = np.random.default_rng(0).random(scan.data.shape, 'f4') < 0.01
    return Volume(np.where(missing | (scan.data == 0), np.float32('nan'), scan.data), scan.affine)


def z_scored_and_tiny(scan, labels):
    return Volume((scan.data.astype('f4') - 30) * np.float32(1e-9), scan.affine)


def tilted_and_far(scan, labels):
    return Volume(scan.data, from_matvec(euler2mat(0.2, 0.1, 0.5), (900, -700, 400)) @ scan.affine)


@pytest.mark.parametrize('change', [hot_voxel, holes, z_scored_and_tiny, tilted_and_far])
def test_untidy_input_gives_the_same_mask(head, tmp_path, change):
    labels = hipnet_labels(save(tmp_path / 'changed.nii', change(*head)))
    assert min(dice(labels == value, head[1] == value) for value in (17, 53)) > 0.97


def test_synth_finds_the_same_hippocampi_in_t2w(data_dir, tmp_path):
    for contrast in 'T1w', 'T2w':
        flags = ['--no-reports', '--segmenters', 'synth', '--contrast', contrast]
        run_both(data_dir / 'ms', tmp_path, *flags)
    one, other = map(voxels, tmp_path.glob('sub-cs07/*/anat/*_dseg.nii.gz'))
    assert min(dice(one == value, other == value) for value in (17, 53)) > 0.85
    thick = table(tmp_path, 'quality').query('participant_id == "sub-long01"')
    assert thick['reason'].str.contains('too thick').all()


@pytest.fixture(scope='module')
def before_and_after_a_stroke(data_dir, tmp_path_factory):
    (person,) = common.oasis(data_dir, people=1)
    left, folder = person.labels == common.MANUAL_HIPPOCAMPUS['L'], tmp_path_factory.mktemp('ill')
    region = cavity(person.labels > 0, left, person.image.affine, 'L')
    ill = flooded(person.image, region, np.isin(person.labels, common.MANUAL_VENTRICLES))
    return [load_scan(save(folder / 'scan.nii', each)) for each in (person.image, ill)]


@pytest.mark.parametrize(
    ('method', 'floor', 'limit'), [('synth', 0.93, 0.04), ('atlas', 0.88, 0.12)]
)
def test_a_stroke_moves_the_other_methods_little(before_and_after_a_stroke, method, floor, limit):
    before, after = (
        get_segmenter(method).segment(scan).labels.whole(scan.grid.shape) == 17
        for scan in before_and_after_a_stroke
    )
    assert dice(before, after) > floor
    assert after.sum() == pytest.approx(before.sum(), rel=limit)


def test_atrophy_is_seen_and_a_stroke_is_not(data_dir, tmp_path):
    scans = list(common.oasis(data_dir, people=2))
    sides = disease.write_cases(scans, tmp_path / 'bids')
    run_both(tmp_path / 'bids', tmp_path / 'out', *HIPNET_ALONE)
    change = disease.volume_changes(tmp_path / 'out', sides).mean()
    assert -0.46 < change['around40'] < -0.34
    assert -0.25 < change['above20'] < -0.15
    shares = disease.shares_of_own_loss(tmp_path / 'bids', tmp_path / 'out', sides, 'hipnet')
    assert shares.between(0.9, 1.45).all(), shares
    assert abs(change['stroke']) < 0.02
    assert 'fail' not in set(table(tmp_path / 'out', 'quality')['flag'])
