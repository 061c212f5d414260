"""Thirty-one ways in which tools like this one have failed their users, on generated input."""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from benchmarks.simulations import flooded, peeled
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.itk import resampled
from hipseg_bids.imaging.patches import Patch, most_probable
from hipseg_bids.measures.metrics import Shape, distance
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.launcher import Launcher, Mount
from hipseg_bids.segmenters.staging import stage
from tests.helpers import HIPNET_ALONE, change_times, dice, run_app, run_both, save, table, voxels
from tests.test_launch import own_tool

TURN = from_matvec(euler2mat(0.2, 0.1, -0.15), (3, 4, 5))
TINY = Volume(np.zeros((2, 2, 2), 'f8'), np.eye(4))
SHEAR = from_matvec(np.array([[1, 0.01, 0], [0, 1, 0], [0, 0.005, 1]]))


def with_forms(data, sform, qform):
    image = nb.Nifti1Image(data, None)
    image.set_qform(qform, 1)
    image.set_sform(sform, 2)
    return image


def images(brain, labels):
    data, affine, random = brain.data, brain.affine, np.random.default_rng(0)
    half = Grid.centred((340, 400, 340), 0.47)
    lost = peeled(labels == 17, affine, 0.4, from_above=False)
    fluid = (data > 40) & (data < 90)
    holed = np.where(random.random(data.shape) < 0.001, np.nan, data).astype('f4')
    plain = {
        'wrong': Volume(data.transpose(0, 2, 1)[:, ::-1], affine),
        'single': Volume(data[..., None], affine),
        'series': Volume(np.stack([data[::4, ::4, ::4]] * 2, -1), affine),
        'holed': Volume(holed, affine),
        'mp2rage': Volume(np.where(data, data, random.integers(0, 256, data.shape, 'i2')), affine),
        'thick': Volume(data[:, :, ::2], affine * [1, 1, 2, 1]),
        'fine': resampled(brain, half),
        'cut': brain.cropped(
            np.s_[0:160, int(np.argwhere(labels == 17)[:, 1].min()) + 5 : 192, 0:160]
        ),
        'atrophic': flooded(brain, lost, fluid),
        's060': brain,
    }
    return {name: nb.Nifti1Image(each.data, each.affine) for name, each in plain.items()} | {
        'forms': with_forms(data, affine, TURN @ affine),
        'oblique': with_forms(data, TURN @ affine + 1e-6 * np.eye(4), TURN @ affine),
        'sheared': with_forms(data, SHEAR @ affine, affine),
    }


class Batch:
    """One run of both levels over every awkward scan."""

    def __init__(self, root, brain, labels):
        self.bids, self.out, self.labels = root / 'raw data é', root / 'out put', labels
        for name, image in images(brain, labels).items():
            self.scan(name).parent.mkdir(parents=True)
            nb.save(image, self.scan(name))
        for name in 'ses-1', 'ses-1_run-2', 'ses-2_rec-x_echo-1_part-mag', 'ses-2_part-phase':
            link = self.bids / f'sub-many/{name[:5]}/anat/sub-many_{name}_T1w.nii'
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self.scan('s060'))
        self.scan('annexed').parent.mkdir(parents=True)
        for link in self.scan('annexed'), self.scan('annexed').with_suffix('.json'):
            link.symlink_to(root / 'nowhere')
        save(self.bids / 'sourcedata/sub-src/anat/sub-src_T1w.nii', brain.shrunk(8))
        self.before = change_times(self.bids)
        self.said = run_both(self.bids, self.out, *HIPNET_ALONE, code=1).stderr
        self.volumes, self.quality = table(self.out, 'volumes'), table(self.out, 'quality')

    def scan(self, name):
        return self.bids / f'sub-{name}/anat/sub-{name}_T1w.nii'

    def mask(self, name):
        return nb.load(self.out / f'sub-{name}/anat/sub-{name}_seg-hipnet_dseg.nii.gz')

    def notes(self, name):
        path = self.out / f'sub-{name}/anat/sub-{name}_measures.json'
        return ' '.join(json.loads(path.read_text())['Notes'])

    def left(self, name):
        rows = self.volumes.merge(self.quality[['scan', 'hemi', 'flag', 'reason']])
        return rows[rows['scan'] == f'sub-{name}'].iloc[0]

    def overlap(self, name):
        return dice(self.mask(name).get_fdata().squeeze() == 17, self.labels == 17)


@pytest.fixture(scope='module')
def labels(scan):
    return get_segmenter('hipnet').segment(scan).labels.whole(scan.grid.shape)


@pytest.fixture(scope='module')
def batch(tmp_path_factory, brain, labels):
    return Batch(tmp_path_factory.mktemp('reports'), brain, labels)


def test_01_differing_forms_are_both_kept(batch):
    given, mask = nb.load(batch.scan('forms')), batch.mask('forms')
    for form in 'get_sform', 'get_qform':
        (ours, code), (theirs, wanted) = (getattr(each, form)(True) for each in (mask, given))
        assert (ours.tolist(), code) == (theirs.tolist(), wanted)
    assert 'qform differs' in batch.notes('forms')


def test_02_rounding_in_the_forms_raises_no_alarm(batch):
    assert 'qform' not in batch.notes('oblique')
    assert batch.overlap('oblique') > 0.97


def test_03_a_sheared_scan_works_and_tools_get_a_square_one(batch, tmp_path):
    stage(batch.scan('sheared'), tmp_path / 'staged.nii.gz')
    assert sitk.ReadImage(tmp_path / 'staged.nii.gz').GetSize() == batch.labels.shape
    assert batch.overlap('sheared') > 0.97


def test_04_a_wrong_orientation_is_never_guessed(batch):
    assert batch.left('wrong').flag == 'fail'


def test_05_one_volume_in_four_dimensions_but_not_two(batch):
    assert batch.overlap('single') == 1
    assert 'one 3D volume' in batch.left('series').status


def test_06_holes_are_filled_and_counted(batch):
    assert f'{np.isnan(voxels(batch.scan("holed"))).sum()} voxels' in batch.notes('holed')
    assert batch.overlap('holed') > 0.97


def test_07_a_noisy_background_is_named(batch):
    assert 'MP2RAGE' in batch.left('mp2rage').reason
    assert 'MP2RAGE' not in batch.left('s060').reason


@pytest.mark.parametrize('name', ['thick', 'fine'])
def test_08_and_09_any_voxel_size_comes_back_on_its_grid(batch, name):
    given, mask = nb.load(batch.scan(name)), batch.mask(name)
    assert (mask.shape, mask.affine.tolist()) == (given.shape, given.affine.tolist())
    assert batch.left(name).volume_mm3 == pytest.approx(batch.left('s060').volume_mm3, rel=0.05)


def test_10_scaled_labels_are_rounded_and_ours_are_plain(batch, brain, one_scan, tmp_path):
    traced = nb.Nifti1Image(batch.labels.astype('f4'), brain.affine, dtype='i2')
    (tmp_path / 'traced').mkdir()
    nb.save(traced, tmp_path / 'traced/01.nii')
    assert 17 not in nb.load(tmp_path / 'traced/01.nii').get_fdata()
    flags = ['--reference', tmp_path / 'traced', '--reference-labels', 17, 53]
    run_both(one_scan, tmp_path / 'out', *HIPNET_ALONE, *flags)
    assert set(table(tmp_path / 'out', 'metrics')['dice']) == {1}
    ours = batch.mask('s060').dataobj
    assert (ours.dtype, ours.slope, ours.inter) == ('u1', 1, 0)


def test_11_a_stripped_scan_has_no_head_size(batch):
    assert np.isnan(batch.left('s060').icv_mm3)
    assert 'skull-stripped' in batch.notes('s060')


def test_12_a_cut_hippocampus_does_not_pass(batch):
    assert 'field of view' in batch.left('cut').reason


def test_13_atrophy_is_measured_and_kept(batch):
    assert batch.left('atrophic').volume_mm3 < 0.75 * batch.left('s060').volume_mm3
    assert batch.left('atrophic').flag != 'fail'


def test_14_to_16_each_magnitude_file_is_a_unit_with_all_its_entities(batch):
    names = {f'sub-many_{end}' for end in ('ses-1', 'ses-1_run-2', 'ses-2_rec-x_echo-1_part-mag')}
    assert set(batch.volumes.query('participant_id == "sub-many"')['scan']) == names
    assert all(f'{name}_T1w:' in batch.said for name in names)


@pytest.mark.parametrize('typed', ['s060', 'sub-s060\r'])
def test_17_and_18_labels_keep_their_letters_and_lose_line_ends(batch, tmp_path, typed):
    run_app(batch.bids, tmp_path, 'participant', *HIPNET_ALONE, '--participant-label', typed)
    assert [path.name for path in tmp_path.glob('sub-*')] == ['sub-s060']


def test_19_a_tool_is_given_a_plain_path(batch, scan, tmp_path):
    code = 'import sys; sys.exit(f"got {len(sys.argv) - 1}: {sys.argv[1].isascii()}")'
    spaced = replace(scan, path=batch.scan('s060'))
    with pytest.raises(DataError, match='got 1: True'):
        own_tool(code, '{input}').segment(spaced)


def test_20_missing_content_is_named_and_sourcedata_is_not_searched(batch):
    assert 'datalad get' in batch.left('annexed').status
    assert 'sub-src' not in set(batch.volumes['participant_id'])


def test_21_inputs_and_earlier_results_are_only_read(batch, tmp_path):
    before = change_times(batch.out)
    flags = ['--participant-label', 's060', '--derivatives', f'earlier={batch.out}']
    run_both(batch.bids, tmp_path, *HIPNET_ALONE, *flags)
    assert set(table(tmp_path, 'metrics')['dice']) == {1}
    assert (change_times(batch.out), change_times(batch.bids)) == (before, batch.before)


def test_22_and_23_jobs_on_two_data_sets_share_a_work_folder(batch, tmp_path):
    shutil.copy(batch.scan('atrophic'), save(tmp_path / 'b/sub-s060/anat/sub-s060_T1w.nii', TINY))
    runs = [(batch.bids, 'a', 's060'), (batch.bids, 'a', 'thick'), (tmp_path / 'b', 'c', 's060')]
    app, flags = [sys.executable, '-m', 'hipseg_bids'], [*HIPNET_ALONE, '-w', tmp_path / 'work']
    jobs = [
        subprocess.Popen(
            [*app, bids, tmp_path / out, 'participant', *flags, '--participant-label', who]
        )
        for bids, out, who in runs
    ]
    assert [job.wait(300) for job in jobs] == [0, 0, 0]
    for out, who, twin in (
        ('a', 's060', 's060'),
        ('a', 'thick', 'thick'),
        ('c', 's060', 'atrophic'),
    ):
        found = voxels(next(tmp_path.glob(f'{out}/sub-{who}/anat/*hipnet_dseg.nii.gz')))
        assert np.array_equal(found, batch.mask(twin).dataobj)


def test_24_a_missing_template_stops_the_job_before_it_starts(one_scan, tmp_path):
    env = os.environ | {'TEMPLATEFLOW_HOME': str(tmp_path)}
    done = run_app(one_scan, tmp_path / 'out', 'participant', '--template', 'X', code=66, env=env)
    assert 'api.get' in done.stderr
    assert not (tmp_path / 'out').exists()


@pytest.mark.parametrize(
    ('code', 'cause'),
    [
        ('import os; os.kill(os.getpid(), 9)', 'killed by SIGKILL'),
        ('print("the matrix is singular")', 'status 0, saying "the matrix is singular"'),
    ],
)
def test_25_and_26_a_tools_own_failure_is_shown_and_the_rest_go_on(
    one_scan, tmp_path, code, cause
):
    command = json.dumps([sys.executable, '-c', code])
    config = f'[own]\ncommand = {command}\noutput = "a.nii"\nlabels = {{hippocampus = 1}}'
    (tmp_path / 'tools.toml').write_text(config)
    flags = ['--segmenters', 'own', 'hipnet', '--segmenter-config', tmp_path / 'tools.toml']
    run_both(one_scan, tmp_path / 'out', '--no-reports', *flags, code=1)
    status = table(tmp_path / 'out', 'volumes').groupby('method')['status'].first()
    assert cause in status['own']
    assert status['hipnet'] == 'ok'


def test_27_a_container_is_given_its_program_and_a_digest_unchanged(tmp_path):
    image, tool = f'hippmapper@sha256:{"0" * 64}', get_segmenter('hippmapper')
    launcher = Launcher(tool.program, ToolConfig(), 'docker', engine='/bin/echo', image=image)
    launcher.run(
        ['hippmapper', 'seg_hipp'], [Mount(tmp_path, '/outputs')], {}, tmp_path / 'log', 9
    )
    assert (tmp_path / 'log').read_text().endswith(f'--entrypoint hippmapper {image} seg_hipp\n')


def test_28_a_tie_makes_no_new_label(demo_out):
    tied = Patch.around(np.full((2, 2, 2), 0.8, 'f4'))
    assert set(most_probable({17: tied, 18: tied}).data.ravel()) == {17}
    for path in demo_out.glob('sub-*/anat/*seg-staple_dseg.nii.gz'):
        assert set(np.unique(voxels(path))) == {0, 17, 18, 53, 54}


def test_29_too_few_raters_are_refused_and_convergence_is_told(batch, demo_out):
    assert 'needs 3 raters' in batch.notes('s060')
    sidecar = json.loads(next(demo_out.glob('sub-*/anat/*staple_dseg.json')).read_text())
    assert [each['Converged'] for each in sidecar['Estimates']] == [True] * 4


def test_30_both_kinds_of_hd95_are_given_in_millimetres():
    ball = ndimage.distance_transform_edt(np.arange(40**3).reshape(40, 40, 40) != 20820) < 9
    stray = ball.copy()
    stray[34:38, :4, :4] = True
    grid = Grid.centred(ball.shape, 2.0)
    found = distance(*(Shape(Patch.around(mask), grid) for mask in (ball, stray)))
    assert found['hd95_mm'] == 0
    assert found['hd95_directed_mm'] > 30


def test_31_volumes_say_what_they_are_and_which_version_made_them(batch):
    row, mask = batch.left('thick'), batch.mask('thick')
    assert row.volume_mm3 == 2 * np.count_nonzero(mask.get_fdata() == 17)
    assert '+' in row.version
    sidecar = json.loads((batch.out / 'group/volumes.json').read_text())
    assert 'DLMUSE' in sidecar['icv_mm3']['Description']


def test_lying_headers_are_refused_under_a_cap_on_memory(tmp_path):
    lies = {'huge': ('dim', [3, *[2000] * 3, 1, 1, 1, 1]), 'offset': ('vox_offset', 2.0**62)}
    lies['empty'] = ('dim', [3, *[1000] * 3, 1, 1, 1, 1])
    for name, (field, value) in lies.items():
        header = nb.Nifti1Image(TINY.data, TINY.affine).header
        header['vox_offset'], header[field] = 352, value
        path = tmp_path / f'bids/sub-{name}/anat/sub-{name}_T1w.nii.gz'
        path.parent.mkdir(parents=True)
        path.write_bytes(gzip.compress(header.binaryblock + bytes(4000)))

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    done = run_app(tmp_path / 'bids', tmp_path / 'out', 'participant', code=1, preexec_fn=cap)
    assert done.stderr.count('fewer voxels than its header says') == 2
    assert 'the limit is' in done.stderr
