"""--derivatives, on real FreeSurfer and Hippodeep output."""

import shutil

import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from benchmarks.common import load
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.segmenters.imported import Imported
from tests.helpers import HIPNET_ALONE, dice, run_both, save, table, voxels
from tests.test_reference import source

HEAD, FREESURFER = 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz', 'aomic/derivatives/freesurfer'


def test_freesurfer_folders_with_and_without_statistics(data_dir, tmp_path):
    flags = ['--derivatives', f'freesurfer={data_dir / FREESURFER}']
    run_both(data_dir / 'aomic', tmp_path, *HIPNET_ALONE, *flags)
    rows = table(tmp_path, 'volumes').set_index(['scan', 'method', 'hemi', 'structure'])
    one, other = (rows.loc[f'sub-000{n}', 'freesurfer', 'L', 'hippocampus'] for n in (1, 2))
    assert (one['reported_mm3'], round(one['reported_icv_mm3'])) == (4280.4, 1560839)
    assert (other['status'], np.isnan(other['reported_mm3'])) == ('ok', True)
    aseg = voxels(data_dir / FREESURFER / 'sub-0001/mri/aseg.mgz')
    written = voxels(tmp_path / 'sub-0001/anat/sub-0001_seg-freesurfer_dseg.nii.gz')
    assert np.array_equal(written, aseg * np.isin(aseg, (17, 18, 53, 54)))


def test_an_oblique_reslice_and_a_missing_subject(data_dir, tmp_path):
    head = load(data_dir / HEAD)
    pose = from_matvec(euler2mat(0.2, -0.15, 0.25) * [1, 1, 1.2], head.centre_of_mass())
    grid = Grid.centred((190, 230, 170), 1.0).moved(pose)
    for label in '0001', '0003':
        path = tmp_path / f'bids/sub-{label}/anat/sub-{label}_T1w.nii'
        save(path, Volume(head.sample(grid), grid.affine))
    flags = ['--derivatives', f'fs={data_dir / FREESURFER}']
    done = run_both(tmp_path / 'bids', tmp_path / 'out', *HIPNET_ALONE, *flags, code=1)
    assert 'no result from fs: freesurfer holds no result for this scan' in done.stderr
    aseg = load(data_dir / FREESURFER / 'sub-0001/mri/aseg.mgz')
    written = voxels(tmp_path / 'out/sub-0001/anat/sub-0001_seg-fs_dseg.nii.gz')
    for value in 17, 53:
        assert (
            dice(written == value, Volume(aseg.data == value, aseg.affine).sample(grid) > 0.5)
            > 0.95
        )
        assert 1.2 * (written == value).sum() == pytest.approx(
            (aseg.data == value).sum(), rel=0.015
        )


@pytest.mark.parametrize('fault', ['another person', 'moved 3 mm', 'masks moved 12 mm'])
def test_a_result_that_does_not_lie_on_its_scan_is_refused(data_dir, tmp_path, fault):
    aseg = load(
        data_dir / FREESURFER / f'sub-000{2 if fault == "another person" else 1}/mri/aseg.mgz'
    )
    scan, shift = load_scan(data_dir / HEAD), (0, 12 if 'masks' in fault else 3, 0)
    if fault == 'another person':  # put where it fits best, so that only the image can tell
        own = load(data_dir / FREESURFER / 'sub-0001/mri/aseg.mgz')
        here, there = (
            Volume(np.isin(it.data, (17, 53)), it.affine).centre_of_mass() for it in (own, aseg)
        )
        shift = here - there
    data = aseg.data * np.isin(aseg.data, (17, 53)) if 'masks' in fault else aseg.data
    path = save(
        tmp_path / 's/mri/aseg.mgz',
        Volume(data.astype('i2'), from_matvec(np.eye(3), shift) @ aseg.affine),
    )
    with pytest.raises(DataError, match='does not lie on this scan'):
        get_segmenter('freesurfer').read(path, scan)


def test_a_bids_derivative_and_a_method_kept_out_of_scoring(data_dir, tmp_path):
    root = data_dir / 'oasis'
    flags = [
        '--participant-label',
        1003,
        '--reference',
        root / 'derivatives/manual',
        '--no-reports',
    ]
    flags += ['--derivatives', f'hippodeep={root}/derivatives/hippodeep']
    run_both(root, tmp_path, *flags, '--exclude-from-scoring', 'decathlon')
    scores = table(tmp_path, 'metrics').query('reference == "manual"').set_index('method')
    assert scores.loc['hippodeep', 'dice'].between(0.77, 0.87).tolist() == [True] * 4
    assert scores.loc['hipnet', 'dice'].isna().all()
    assert scores.loc['hipnet', 'status'].str.startswith('excluded').all()
    assert set(table(tmp_path, 'raters')['method']) == {'synth', 'atlas', 'hippodeep'}
    assert 'hipnet' not in set(table(tmp_path, 'errors')['method'])


def test_a_changed_result_is_read_again(data_dir, tmp_path):
    folder = shutil.copytree(data_dir / FREESURFER, tmp_path / 'fs', copy_function=shutil.copyfile)
    flags = [*HIPNET_ALONE, '--participant-label', '0001', '--derivatives', f'freesurfer={folder}']
    run_both(data_dir / 'aomic', tmp_path / 'out', *flags)
    stats = folder / 'sub-0001/stats/aseg.stats'
    stats.write_text(stats.read_text().replace('4280.4', '4111.1'))
    run_both(data_dir / 'aomic', tmp_path / 'out', *flags)
    assert 4111.1 in table(tmp_path / 'out', 'volumes')['reported_mm3'].tolist()


SCANS = [
    source(name)
    for name in ('sub-01_ses-1', 'sub-01_ses-2', 'sub-02_ses-1', 'sub-03_ses-1', 'sub-03_ses-2')
]
CROSS = ['sub-01_ses-1', 'sub-01/ses-2', '02', 'sub-03', 'fsaverage']
LONG = ['sub-01_ses-1.long.sub-01_base', 'sub-01_ses-2.long.sub-01_base']


@pytest.mark.parametrize(
    ('name', 'folders', 'expected'),
    [
        ('freesurfer', CROSS + LONG, [*CROSS[:3], 'several scans', 'several scans']),
        ('freesurferlong', CROSS + LONG, [*LONG, *['no result'] * 3]),
        ('fs', LONG, [*LONG, *['no result'] * 3]),
    ],
)
def test_sessions_and_streams_find_their_folders(tmp_path, name, folders, expected):
    for folder in [*folders, 'sub-01_base']:
        (tmp_path / folder / 'mri').mkdir(parents=True)
        (tmp_path / folder / 'mri/aseg.mgz').touch()
    (tmp_path / 'sub-01_base/base-tps').touch()
    imported = Imported(name, tmp_path, SCANS)
    for scan, wanted in zip(SCANS, expected, strict=True):
        found = imported.for_source(scan).anchor
        assert (
            wanted in found
            if isinstance(found, str)
            else found == tmp_path / wanted / 'mri/aseg.mgz'
        )


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(MissingInputError, match=r'mri/aseg\.mgz'):
        Imported('freesurfer', tmp_path, SCANS)
