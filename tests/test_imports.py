"""--derivatives, on real FreeSurfer and Hippodeep output."""

import shutil
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from benchmarks.common import load
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.measures.lineage import unscored_methods
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.segmenters.imported import Imported
from tests import tools
from tests.helpers import HIPNET_ALONE, dice, run_both, save, table, voxels
from tests.test_reference import source
from tests.tools.anatomy import divided
from tests.tools.programs import write_lta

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
    run_both(root, tmp_path, *flags, '--exclude-from-scoring', 'hipnet')
    scores = table(tmp_path, 'metrics').query('reference == "manual"').set_index('method')
    assert scores.loc['hippodeep', 'dice'].between(0.77, 0.87).tolist() == [True] * 4
    assert scores.loc['hipnet', 'dice'].isna().all()
    assert scores.loc['hipnet', 'status'].str.startswith('excluded').all()
    assert set(table(tmp_path, 'raters')['method']) == {'synth', 'atlas', 'hippodeep'}
    assert 'hipnet' not in set(table(tmp_path, 'errors')['method'])


def test_a_data_set_names_the_methods_that_were_trained_on_it():
    described = {name: get_segmenter(name).describe() for name in ('hipnet', 'synth', 'atlas')}
    assert unscored_methods(described, ['decathlon']) == ['hipnet', 'synth']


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


def test_a_folder_without_results_is_refused_with_what_it_holds(tmp_path):
    tools.touch(tmp_path / 'sub-01/mri', ['T1.mgz', 'lh.hippoSfLabels-T1.v10.mgz', 'notes.txt'])
    with pytest.raises(MissingInputError, match=r'mri/aseg\.mgz, nor .* It holds sub-01/mri/lh\.'):
        Imported('freesurfer', tmp_path, SCANS)


def anchors(name, root, scans=SCANS):
    imported = Imported(name, root, scans)
    found = (imported.for_source(scan).anchor for scan in scans)
    return [None if isinstance(path, str) else str(path.relative_to(root)) for path in found]


def test_linked_folders_are_searched_and_hidden_files_are_not(tmp_path):
    tools.touch(tmp_path, ['store/a/mri/aseg.mgz', 'fs/sub-02/mri/aseg.mgz'])
    tools.touch(tmp_path, ['fs/.old/sub-02/mri/aseg.mgz'])
    (tmp_path / 'fs/sub-01_ses-2').symlink_to('../store/a')
    (tmp_path / 'fs/sub-02/up').symlink_to(tmp_path)
    (tmp_path / 'store/a/again').symlink_to(tmp_path / 'fs')
    found = anchors('freesurfer', tmp_path / 'fs')
    assert found == [None, 'sub-01_ses-2/mri/aseg.mgz', 'sub-02/mri/aseg.mgz', None, None]


def test_a_linked_session_of_a_bids_derivative_is_searched(tmp_path):
    tools.touch(tmp_path, ['store/anat/sub-02_ses-1_dseg.nii.gz', 'bids/sub-02/notes.txt'])
    (tmp_path / 'bids/dseg.tsv').write_text('index\tname\n1\tLeft-Hippocampus\n')
    (tmp_path / 'bids/sub-02/ses-1').symlink_to(tmp_path / 'store')
    assert anchors('own', tmp_path / 'bids')[2] == 'sub-02/ses-1/anat/sub-02_ses-1_dseg.nii.gz'


def test_freesurfer_8_descends_from_synthseg(tmp_path):
    tools.touch(tmp_path / 'sub-02', ['mri/aseg.mgz', 'scripts/build-stamp.txt'])
    for version, ancestors in ('7.4.1', ()), ('8.1.0', ('synthseg',)):
        stamp = f'freesurfer-linux-ubuntu22_x86_64-{version}-20250719-f30dcca'
        (tmp_path / 'sub-02/scripts/build-stamp.txt').write_text(stamp)
        assert Imported('fs', tmp_path, SCANS).descends_from == ('freesurfer', *ancestors)


@pytest.fixture(scope='module')
def labels(scan):
    return get_segmenter('hipnet').segment(scan).labels.as_volume(scan.grid)


def read(name, root, scan, stem='sub-02_ses-1'):
    return Imported(name, root, SCANS).for_source(source(stem)).segment(scan)


def assert_same(segmentation, labels, scan, least=0.97):
    found, truth = segmentation.labels.whole(scan.grid.shape), labels.sample(scan.grid, order=0)
    assert min(dice(found == value, truth == value) for value in (17, 53)) > least


def write_mgz(path, labels, xfm):
    path.parent.mkdir(parents=True, exist_ok=True)
    nb.save(nb.MGHImage(labels.data, xfm @ labels.affine), path)


def test_fastsurfers_time_points_are_carried_back_from_their_template(scan, labels, tmp_path):
    """Deep-MI/FastSurfer 7c45785: recon_surf/long_prepare_template.sh and run_fastsurfer.sh."""
    to_base = from_matvec(euler2mat(0.01, 0, 0.01), (1, -1, 0.5))
    for subject in 'sub-02', 'sub-02_ses-1':
        write_mgz(tmp_path / subject / 'mri/aparc.DKTatlas+aseg.deep.mgz', labels, to_base)
    (tmp_path / 'sub-02/base-tps.fastsurfer').write_text('sub-02_ses-1\n')
    (tmp_path / 'sub-02_ses-1.long.sub-02').symlink_to('sub-02_ses-1')
    write_lta(tmp_path / 'sub-02/mri/transforms/sub-02_ses-1_to_sub-02.lta', to_base)
    for name in 'fastsurfer', 'fastsurferlong':
        assert_same(read(name, tmp_path, scan), labels, scan)

    shutil.rmtree(tmp_path / 'sub-02')
    (tmp_path / 'sub-02_ses-1.long.sub-02').unlink()
    (tmp_path / 'sub-02_ses-1/scripts').mkdir()
    (tmp_path / 'sub-02_ses-1/scripts/deep-seg.log').write_text(
        'run_prediction.py --t1 /output/sub-02/long-inputs/sub-02_ses-1/long_conform.nii.gz'
    )
    with pytest.raises(DataError, match=r'sub-02_ses-1_to_sub-02\.lta is missing'):
        read('fastsurfer', tmp_path, scan)


@pytest.mark.parametrize(
    ('image', 'volumes', 'row'),
    [
        ('sub-02_T1w_synthseg.mgz', 'volumes.csv', 'sub-02_T1w.mgz'),
        ('sub-02/mri/synthseg.rca.mgz', 'sub-02/stats/synthseg.vol.csv', 'orig.mgz'),
        (
            'sub-02.long.base/mri/synthseg.rca.mgz',
            'sub-02.long.base/stats/synthseg.vol.csv',
            'orig',
        ),
    ],
)
def test_synthsegs_volumes_are_found(scan, labels, tmp_path, image, volumes, row):
    to_base = from_matvec(np.eye(3), (0, 2 * ('.long.' in image), 0))
    write_lta(tmp_path / 'base/mri/transforms/sub-02_to_base.lta', to_base)
    write_mgz(tmp_path / image, labels, to_base)
    tools.touch(tmp_path, [volumes])
    (tmp_path / volumes).write_text(
        f'subject,total intracranial,left hippocampus\nother,1,1\n{row},1.5e6,4000\n'
    )
    result = read('synthseg', tmp_path, scan)
    assert (result.icv_mm3, result.reported_mm3) == (1.5e6, {('L', 'hippocampus'): 4000})
    assert_same(result, labels, scan)


def subfields_name(hemi, space, atlas):
    atlas = f'_atlas-{atlas}' if atlas else ''
    return f'sub-02_ses-1_hemi-{hemi}_space-{space}_desc-subfields{atlas}_dseg.nii.gz'


@pytest.mark.parametrize(
    'forms',  # the one to take comes first
    [
        [('cropT1w', None)],
        [('cropT1w', 'histologyReference2023'), ('cropT1w', 'bigbrain'), ('cropT1w', 'magdeburg')],
        [('cropT1w', 'bigbrain'), ('cropT2w', 'multihist7'), ('corobl', 'multihist7')],
        [('cropT2w', 'multihist7')],
    ],
)
def test_one_of_hippunfolds_atlases_and_spaces_is_taken(tmp_path, forms):
    tools.touch(tmp_path, [subfields_name(hemi, *form) for form in forms for hemi in 'LR'])
    assert anchors('hippunfold', tmp_path)[2] == subfields_name('L', *forms[0])


def test_hippunfolds_result_from_a_t2w_is_registered_to_the_t1w(data_dir, tmp_path):
    stem = data_dir / 'ms/sub-cs07/ses-1/anat/sub-cs07_ses-1'
    scan, t2w = load_scan(Path(f'{stem}_T1w.nii.gz')), load(Path(f'{stem}_T2w.nii.gz'))
    labels = get_segmenter('hipnet').segment(scan).labels.as_volume(scan.grid)
    motion = from_matvec(euler2mat(0.02, 0, -0.03), (1, 2, -1.5))
    save(tmp_path / 'sub-02_ses-1_desc-preproc_T2w.nii.gz', Volume(t2w.data, motion @ t2w.affine))
    for hemi, value in ('L', 17), ('R', 53):
        parts = divided(labels, value, range(1, 8))
        name = subfields_name(hemi, 'cropT2w', 'multihist7')
        save(tmp_path / name, Volume(parts.data, motion @ parts.affine))
    assert_same(read('hippunfold', tmp_path, scan), labels, scan, 0.9)
