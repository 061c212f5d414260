"""--output-spaces: the transforms in other programs, other templates, and the group's maps."""

import json
import os
import shutil
import subprocess
import sys

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from nitransforms.manip import TransformChain
from nitransforms.resampling import apply

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.warping import fit_warp, jacobians, load_space
from hipseg_bids.inputs.output_spaces import find_spaces
from tests.helpers import dice, save, voxels
from tests.studies import Study, contents, small_brain
from tests.test_participant import assert_valid_bids

MNI = 'MNI152NLin2009aSym'
POSE = from_matvec(0.85 * euler2mat(0.15, 0.1, -0.3), [6, 30, -12])  # of the other template
PEOPLE = ('01', '02', '03')


def file_of(study, ending, label='01'):
    return study.out / f'sub-{label}/anat/sub-{label}_{ending}'


def in_mni(study, method='hipnet', label='01'):
    return file_of(study, f'space-{MNI}_seg-{method}_res-2_dseg.nii.gz', label)


@pytest.fixture(scope='module')
def first_run(tmp_path_factory):
    """Three people in two groups. The first lies obliquely, with its axes in another order."""
    study = Study(tmp_path_factory.mktemp('spaces'), people=3)
    brain, order = small_brain(0), np.eye(4)[:, [2, 0, 1, 3]]
    tilt = from_matvec(euler2mat(0.1, -0.05, 0.2), [9, -20, 4])
    save(study.scan(), Volume(brain.data.transpose(2, 0, 1), tilt @ brain.affine @ order))
    rows = 'participant_id\tgroup\nsub-01\tAD/MCI\nsub-02\tAD/MCI\nsub-03\tcontrol\n'
    (study.bids / 'participants.tsv').write_text(rows)
    study.run('--output-spaces', 'anat', f'{MNI}:res-2')
    return study


@pytest.fixture
def warped(first_run, tmp_path):
    shutil.copytree(first_run.root, tmp_path / 'study', ignore=shutil.ignore_patterns('.work'))
    return Study(tmp_path / 'study')


def chain_of(study, way):
    return TransformChain.from_filename(file_of(study, f'{way}_mode-image_xfm.h5'), fmt='h5')


def with_nitransforms(image, transform, reference):
    chain = TransformChain.from_filename(transform, fmt='h5')
    return np.asanyarray(apply(chain, nb.load(image), nb.load(reference), order=0).dataobj)


def with_itk(image, transform, reference):
    moving, fixed = sitk.ReadImage(image), sitk.ReadImage(reference)
    result = sitk.Resample(moving, fixed, sitk.ReadTransform(transform), sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(result).T


@pytest.mark.parametrize('program', [with_nitransforms, with_itk])
def test_other_programs_get_our_masks_from_the_transform(first_run, program):
    transform = file_of(first_run, f'from-T1w_to-{MNI}_mode-image_xfm.h5')
    theirs, ours = (
        program(first_run.mask(), transform, in_mni(first_run)),
        voxels(in_mni(first_run)),
    )
    for value in 17, 53, 18, 54:
        assert dice(theirs == value, ours == value) > 0.985


def test_the_parts_fill_the_hippocampus_there_too(first_run):
    whole = np.isin(voxels(in_mni(first_run)), (17, 53))
    for desc, count in ('parts', 4), ('headbodytail', 6):
        parts = voxels(file_of(first_run, f'space-{MNI}_seg-hipnet_res-2_desc-{desc}_dseg.nii.gz'))
        assert (parts.astype(bool) == whole).all()
        assert len(np.unique(parts[whole])) == count


def test_the_other_transform_is_the_inverse(first_run):
    forth, back = (
        chain_of(first_run, way) for way in (f'from-T1w_to-{MNI}', f'from-{MNI}_to-T1w')
    )
    points = apply_affine(
        nb.load(in_mni(first_run)).affine, np.argwhere(voxels(in_mni(first_run)))
    )
    points = np.vstack([points, [0, 60, 40]])  # this one is beyond the deformation
    assert np.abs(back.map(forth.map(points)) - points).max() < 0.25


def test_the_groups_maps_follow_edits_and_exclusions(warped):
    def shares(desc):
        path = warped.out / f'group/space-{MNI}_res-2_label-hippocampus{desc}_probseg.nii.gz'
        return voxels(path), json.loads(path.with_suffix('').with_suffix('.json').read_text())

    masks = [voxels(in_mni(warped, label=label)) for label in PEOPLE]
    assert min(dice(masks[0] == 17, other == 17) for other in masks[1:]) > 0.75
    warped.group(pages=True)
    for desc, own in ('', masks), ('_desc-ADMCI', masks[:2]):
        np.testing.assert_allclose(shares(desc)[0], np.isin(own, (17, 53)).mean(axis=0), 1e-6)
    assert 'each voxel of MNI152NLin2009aSym is' in (warped.out / 'group.html').read_text()

    warped.edit('edited', '03')
    (warped.root / 'exclude.tsv').write_text('scan\themi\nsub-01\tR\n')
    assert 'do not show the mask as it is now' in warped.group(
        '--exclude', warped.root / 'exclude.tsv'
    )
    patients, sidecar = shares('_desc-ADMCI')
    assert sidecar['Scans'] == {'L': 2, 'R': 1}
    assert (patients[masks[1] == 53] == 1).all()
    before = contents(warped.out, '**/*space*hipnet*')
    warped.run('--participant-label', '03')  # which needs no flag to carry the edit over
    edit = voxels(in_mni(warped, 'edited', '03'))
    assert 0.55 < (edit == 17).sum() / (masks[2] == 17).sum() < 0.8
    assert (shares('_desc-control')[0] == np.isin(edit, (17, 53))).all()
    assert contents(warped.out, '**/*space*hipnet*') == before


def test_another_template_in_another_pose_is_added_to_the_first(warped):
    """It has a cohort and two resolutions, and nothing else in TemplateFlow's home."""
    folder = warped.root / 'home/tpl-Child/cohort-4'
    template = Volume(read_scan(template_path()).data, POSE @ nb.load(template_path()).affine)
    save(folder / 'tpl-Child_cohort-4_res-01_T1w.nii', template)
    coarse = save(folder / 'tpl-Child_cohort-4_res-02_T1w.nii.gz', template.shrunk(1.7))
    home = os.environ | {'TEMPLATEFLOW_HOME': str(warped.root / 'home')}
    flags = ['--participant-label', '01', '--output-spaces', 'Child:cohort-4:res-2:res-native']
    warped.run(*flags, env=home)
    theirs, native = (
        nb.load(file_of(warped, f'space-Child+4_seg-hipnet_res-{res}_dseg.nii.gz'))
        for res in ('2', 'native')
    )
    assert theirs.affine == pytest.approx(nb.load(coarse).affine, abs=1e-4)
    assert native.header.get_zooms() == pytest.approx((2, 2, 2))
    mni = nb.load(in_mni(warped))
    sizes = [
        voxels(it.get_filename()).astype(bool).sum() * it.header.get_zooms()[0] ** 3
        for it in (mni, theirs, native)
    ]
    assert np.divide(sizes[1:], sizes[0]) == pytest.approx(0.85**3, rel=0.1)
    points = apply_affine(mni.affine, np.argwhere(mni.get_fdata()))
    first, other = (chain_of(warped, f'from-T1w_to-{name}') for name in (MNI, 'Child+4'))
    assert np.abs(first.map(points) - other.map(apply_affine(POSE, points))).mean() < 0.25
    assert 'space-Child+4_res-2 lack sub-02, sub-03' in warped.group()
    assert_valid_bids(warped.out)


def test_what_is_no_fetched_volume_is_refused(tmp_path):
    save(tmp_path / 'tpl-Few/tpl-Few_res-01_T1w.nii.gz', small_brain(0))
    for name in 'Few/tpl-Few_res-02_T1w.nii.gz', 'fsLR/tpl-fsLR_hemi-L_den-32k_sphere.surf.gii':
        (tmp_path / f'tpl-{name}').parent.mkdir(exist_ok=True)
        (tmp_path / f'tpl-{name}').touch()
    causes = {
        'fsaverage5': 'is a surface',
        'fsLR:den-32k': 'is a surface',
        'func': 'is not a template',
        'MNI': 'is invalid',
        'Few:res-2': "api.get('Few', suffix='T1w', resolution='2')",
        'Few:cohort-1': 'does not accept a cohort',
        'Few:res': 'may only have',
    }
    script = (
        'import sys\nfrom hipseg_bids.inputs.output_spaces import find_spaces\n'
        'for word in sys.argv[1:]:\n'
        ' try: find_spaces([word])\n except Exception as e: print(type(e), *str(e).split())'
    )
    env = os.environ | {'TEMPLATEFLOW_HOME': str(tmp_path)}
    lines = subprocess.check_output([sys.executable, '-c', script, *causes], env=env, text=True)
    for line, cause in zip(lines.splitlines(), causes.values(), strict=True):
        assert 'hipseg_bids.errors' in line
        assert cause in line
    assert find_spaces([f'{MNI}:resolution-02']) == find_spaces(['T1w', f'{MNI}:res-2'])
    with pytest.raises(UsageError, match='takes res-1'):
        find_spaces([f'{MNI}:res-9'])


@pytest.mark.parametrize('contrast', ['T2w', 'FLAIR'])
def test_a_real_scan_of_another_contrast_is_warped_as_its_t1w_is(data_dir, contrast):
    space, fields = load_space(template_path()), []
    points = np.concatenate(
        [box.grid.cropped(np.s_[16:36, 20:56, 16:28]).points() for box in space.boxes.values()]
    )
    for name in 'T1w', contrast:
        scan = load_scan(
            data_dir / f'ms/sub-cs07/ses-1/anat/sub-cs07_ses-1_{name}.nii.gz', drawn=False
        )
        warp, likeness = fit_warp(scan, space, name)
        assert min(likeness.values()) > 0.7
        assert jacobians(warp.field).min() > 0
        steps = [Volume(each, warp.grid.affine).nearest(points.T) for each in warp.field]
        fields.append(apply_affine(warp.space2anat_xfm, points + np.transpose(steps)))
    assert np.linalg.norm(fields[0] - fields[1], axis=-1).mean() < 1.5


def test_a_template_that_is_no_human_head_is_refused(tmp_path):
    small = Volume(small_brain(0).data, np.diag([0.4, 0.4, 0.4, 1]) @ small_brain(0).affine)
    with pytest.raises(DataError, match='cannot serve as a template'):
        load_space(save(tmp_path / 'tpl-Monkey_T1w.nii', small))


def test_a_scan_whose_name_has_the_templates_space_keeps_its_own_mask(tmp_path):
    stem = f'sub-01/anat/sub-01_space-{MNI}'
    save(tmp_path / f'bids/{stem}_T1w.nii', small_brain(0))
    Study(tmp_path).run('--output-spaces', MNI)
    assert voxels(tmp_path / f'out/{stem}_seg-hipnet_dseg.nii.gz').shape == (80, 96, 80)
    carried = tmp_path / f'out/{stem}_seg-hipnet_desc-from{MNI}_dseg.nii.gz'
    assert voxels(carried).shape == nb.load(template_path()).shape
