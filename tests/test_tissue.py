"""Tissue segmentation through the command, and what it does with a poor T2w."""

import json
import os
import sys
from dataclasses import replace

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.errors import DataError
from hipseg_bids.extras.tissue import EXTRA
from hipseg_bids.extras.tissue.atlases import read_arteries, read_nuclei
from hipseg_bids.extras.tissue.channels import aligned_t2w, as_channels, read_working
from hipseg_bids.extras.tissue.fitting import segment_tissues
from hipseg_bids.extras.tissue.request import TissueRequest
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.priors import CSF, PRIOR_GRID, load_priors
from tests.helpers import HIPNET_ALONE, dice, run_app, run_both, save, table, voxels
from tests.test_participant import assert_valid_bids

MOVE = from_matvec(euler2mat(0.1, -0.15, 0.1), (12, -9, 15))
PLAYS_SPM = """import re, sys, nibabel as nb, numpy as np
assert sys.argv[1:] == ['batch', 'job.m']
job = open('job.m').read()
assert re.findall(r'ngaus = (.)', job) == list('222342')
image = nb.load(re.search(r"vols = {'(.*),1'}", job)[1])
assert image.get_data_dtype().kind == 'i'  # or SPM would not dither it
data = image.get_fdata()
ranks = np.digitize(data, [1e-3, *np.percentile(data[data > 0], [15, 65])])
for index, rank in (1, 2), (2, 3), (3, 1):
    nb.save(nb.Nifti1Image(np.float32(ranks == rank), image.affine), f'c{index}channel0.nii')
"""


def t2w_of(brain):
    return Volume(np.where(brain.data > 0, 280 - brain.data, 0).astype('i2'), brain.affine)


@pytest.fixture
def coarse(brain, tmp_path):
    """The brain in the largest voxels that draw no warning, as the one scan of ``bids``."""
    grid = Grid.centred((108, 128, 108), 1.5)
    image = Volume(brain.sample(grid).astype('i2'), grid.affine)
    save(tmp_path / 'bids/sub-01/anat/sub-01_T1w.nii', image)
    return image


def probabilities(out, name):
    return [nb.load(out / f'{name}_label-{each}_probseg.nii.gz') for each in ('GM', 'WM', 'CSF')]


def test_a_real_head_agrees_with_spm(data_dir, tmp_path):
    root, name = data_dir / 'aomic', 'sub-0002/anat/sub-0002'
    flags = ['--participant-label', '0002', '--nuclei-atlas', data_dir / 'atlases/CIT168.nii.gz']
    run_both(root, tmp_path, *HIPNET_ALONE, '--tissue', *flags)
    spm = voxels(root / f'derivatives/spm12/{name}_desc-T1wG2_dseg.nii.gz')
    grey, white, _ = (image.get_fdata() for image in probabilities(tmp_path, name))
    assert min(dice(grey > 0.5, spm == 1), dice(white > 0.5, spm == 2)) > 0.93
    row = table(tmp_path, 'tissue').iloc[0]
    assert [row.gm_ml, row.wm_ml] == pytest.approx([709.8, 404.6], rel=0.06)
    assert row.tiv_ml == pytest.approx(1366.6, rel=0.03)
    cores = table(tmp_path, 'tissue_nuclei').query('step == 0.9').set_index('nucleus')['ratio']
    assert min(cores['L Caudate'], cores['R Caudate']) > 5 > 0.5 > cores['L Red Nucleus']


def test_all_models_with_a_moved_t2w_and_atlases(coarse, tmp_path):
    bids, out = tmp_path / 'bids', tmp_path / 'out'
    t2w, name = t2w_of(coarse), 'sub-01/anat/sub-01'
    save(bids / f'{name}_T2w.nii', Volume(t2w.data, MOVE @ t2w.affine))
    in_white = Volume(np.ones((6, 6, 6), 'u1'), from_matvec(np.eye(3), (24, -15, 30)))
    flags = ['--tissue-models', 'all', '--artery-atlas', save(tmp_path / 'a.nii', in_white)]
    run_both(bids, out, '--segmenters', 'hipnet', *flags)
    rows = table(out, 'tissue')
    assert list(rows['inputs'] + rows['gaussians'].map(str)) == [
        'T1wT2w2',
        'T1wT2w1',
        'T1w2',
        'T1w1',
    ]
    assert rows['tiv_ml'].isna().all()  # it is stripped
    images = probabilities(out, name)
    assert all(np.array_equal(image.affine, coarse.affine) for image in images)
    sums = [image.get_fdata().sum() * coarse.grid.voxel_mm3 / 1000 for image in images]
    assert sums == pytest.approx(list(rows.loc[0, ['gm_ml', 'wm_ml', 'csf_ml']]), rel=1e-4)
    assert 0.99 < sum(image.get_fdata() for image in images).max() <= 1
    arteries = table(out, 'tissue_arteries').groupby('tissue')[['low_voxels', 'high_voxels']].max()
    assert arteries.loc['WM', 'low_voxels'] == arteries.loc['GM', 'high_voxels'] == 0
    assert arteries.loc['WM', 'high_voxels'] * coarse.grid.voxel_mm3 > 100
    assert len(table(out, 'tissue_deciles')) == 4 * 3 * 9
    assert 'Tissue classes' in (out / 'sub-01.html').read_text()
    assert_valid_bids(out)

    run_both(bids, out, *HIPNET_ALONE)
    assert table(out, 'tissue').equals(rows)
    assert len(list(out.glob('sub-01/anat/*label-GM*.nii.gz'))) == 5


@pytest.mark.parametrize(
    ('spoil', 'cause'),
    [
        (lambda t1w, t2w: t2w.cropped(np.s_[0:160, 0:192, 0:110]), 'part of the brain'),
        (lambda t1w, t2w: Volume(t2w.data[..., ::4], t2w.affine * [1, 1, 4, 1]), 'too thick'),
        (lambda t1w, t2w: t1w, "contrast is a T1w's"),
        (lambda t1w, t2w: Volume(t2w.data * 0, t2w.affine), 'blank'),
    ],
)
def test_a_t2w_that_would_not_help_is_refused(brain, scan, tmp_path, spoil, cause):
    path = save(tmp_path / 't2w.nii', spoil(brain, t2w_of(brain)))
    with pytest.raises(DataError, match=cause):
        aligned_t2w(path, read_working(scan.path), scan.location)


def test_a_rescaled_or_noisy_background_is_still_background(brain):
    noise = np.abs(np.random.default_rng(0).normal(0, 1, brain.data.shape))
    for data in np.where(brain.data, brain.data + 50.5, 0) - 80, brain.data + noise:
        blank = as_channels([Volume(data, brain.affine)], stripped=True).blank
        assert dice(~blank, brain.data > 0) > 0.97


def test_only_the_same_persons_real_t2w_is_accepted(data_dir):
    folder = data_dir / 'ms/sub-cs07/ses-1/anat'
    t2w, own = (
        folder / 'sub-cs07_ses-1_T2w.nii.gz',
        read_working(folder / 'sub-cs07_ses-1_T1w.nii.gz'),
    )
    assert aligned_t2w(t2w, own, locate(own)).grid.matches(own.grid)
    other = read_working(next(data_dir.glob('oasis/sub-1003/ses-1/anat/*.nii.gz')))
    with pytest.raises(DataError, match='does not match'):
        aligned_t2w(t2w, other, locate(other))


def test_spm_runs_through_the_launcher_and_an_unreadable_t2w_is_named(coarse, tmp_path):
    """A program plays SPM here; benchmarks.tissue runs the real one."""
    (program := tmp_path / 'spm12').write_text(f'#!{sys.executable}\n{PLAYS_SPM}')
    program.chmod(0o755)
    (tmp_path / 'tools.toml').write_text('[spm12]\npath = "spm12"')
    (tmp_path / 'bids/sub-01/anat/sub-01_T2w.nii.gz').write_text('not an image')
    flags = [
        *HIPNET_ALONE,
        '--tissue-engine',
        'spm12',
        '--segmenter-config',
        tmp_path / 'tools.toml',
    ]
    run_both(tmp_path / 'bids', tmp_path / 'out', *flags)
    row = table(tmp_path / 'out', 'tissue').iloc[0]
    assert (row.engine, row.inputs) == ('spm12', 'T1w')
    assert row.gm_ml / (row.gm_ml + row.wm_ml + row.csf_ml) == pytest.approx(0.5, abs=0.03)
    assert 'T2w.nii.gz was not used: cannot read' in row.note

    (tmp_path / 'tools.toml').write_text('[spm12]\npath = "/bin/true"')
    run_both(tmp_path / 'bids', tmp_path / 'out', *flags, code=1)
    assert 'wrote no maps' in table(tmp_path / 'out', 'notices')['notice'][0]
    assert table(tmp_path / 'out', 'tissue')['gm_ml'][0] == row.gm_ml
    assert len(list(tmp_path.glob('out/sub-01/anat/*label-[GWC]*probseg.nii.gz'))) == 3


@pytest.mark.parametrize(('fluid', 'margin'), [(1, 15), (0.1, 0)])
def test_little_fluid_and_a_tight_crop_get_warnings(scan, tmp_path, fluid, margin):
    random, logs = np.random.default_rng(0), load_priors().logs.copy()
    logs[..., :CSF] -= np.log(fluid) * (load_priors().intracranial.data > 0.5)[..., None]
    classes = (logs + random.gumbel(size=logs.shape)).argmax(axis=-1)
    data = np.take([0.65, 1, 0.3, 0.1, 0.8, 0.03], classes) + random.normal(0, 0.03, classes.shape)
    affine = PRIOR_GRID.affine @ from_matvec(np.eye(3), [-margin] * 3)
    head = Volume(np.pad(np.abs(data, dtype='f4'), margin), affine)
    location = replace(
        scan.location,
        std2anat_xfm=np.eye(4),
        stripped=False,
        cranium_mm3=8 * (classes <= CSF).sum(),
    )
    given = replace(
        scan, path=save(tmp_path / 'head.nii', head), grid=head.grid, location=location
    )
    warning = EXTRA.warning(segment_tissues(given, TissueRequest())[0])
    assert 'Voxels of 2.0 mm' in warning
    assert ('very little CSF' in warning) == (fluid < 1)
    assert ('cropped tightly' in warning) == (margin == 0)


def test_a_missing_engine_stops_the_job_first(one_scan, tmp_path):
    flags = ['--tissue-engine', 'spm12']
    env = os.environ | {'PATH': ''}
    done = run_app(one_scan, tmp_path / 'out', 'participant', *flags, code=66, env=env)
    assert 'spm12 cannot run here' in done.stderr
    assert not (tmp_path / 'out').exists()


def test_atlases_as_users_keep_them(tmp_path):
    shares = np.zeros((4, 4, 4, 2), 'u1')
    shares[0, 0, 0] = 30, 60
    path = save(tmp_path / 'nuclei.nii.gz', Volume(shares, np.eye(4)))
    (tmp_path / 'nuclei.json').write_text(json.dumps({'labels': ['a', 'b']}), 'utf-8-sig')
    nuclei = read_nuclei(path)
    found = {nuclei.names[labels[0, 0, 0]]: share[0, 0, 0] for labels, share in nuclei.layers}
    assert found == pytest.approx({'a': 0.3, 'b': 0.6})
    far = save(tmp_path / 'far.nii', Volume(shares[..., 0], from_matvec(np.eye(3), (90, 90, 90))))
    with pytest.raises(DataError, match='MNI space'):
        read_arteries(far)
    with pytest.raises(DataError, match='4D'):
        read_nuclei(far)
