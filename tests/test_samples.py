"""--sample: the figures against brute force, the files that are found, and what is refused."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage
from statsmodels.stats.weightstats import DescrStatsW

from hipseg_bids.errors import MissingInputError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.maps import crop_map, find_offset
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.reading import Image
from hipseg_bids.inputs.map_files import find_maps
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.measures.samples import covered_shares, sample_rows
from tests.helpers import blob, run_app, save, voxels
from tests.studies import contents, small_brain

SCAN = Grid.centred((26, 30, 22), 1.0)
MASK = blob(3)


def left_row(data, affine, scaling=(1.0, 0.0)):
    crop = crop_map(Image(data, affine, None, (), scaling), SCAN.corners())
    result = Result.of('m', '1', Segmentation(Patch.around(17 * MASK.astype('u1'))))
    return next(sample_rows(result, SCAN, crop, 'x', 'x.nii'))


@pytest.mark.parametrize(
    ('sizes', 'angles'),
    [((2, 2, 2), (0, 0, 0)), ((-3, 2.5, 6), (0.3, -0.2, 0.5)), ((0.7, 0.7, 4), (0, 0.1, 0.7))],
)
def test_the_figures_are_those_of_brute_force(sizes, angles):
    """Brute force goes the other way: it throws random points into each voxel of the map."""
    shape = tuple(int(48 / abs(size)) for size in sizes)
    grid = Grid.centred(shape, 1).moved(from_matvec(euler2mat(*angles) * sizes, [0.3, 0.45, 0.1]))
    random = np.random.default_rng(0)
    data = random.gamma(4, 25, shape) + 3 * grid.points()[..., 0]
    data[random.random(shape) < 0.1] = np.nan
    cells = np.argwhere(ndimage.binary_dilation(SCAN.covers(grid), np.ones((3, 3, 3))))
    throws = random.random((len(cells), 1_500_000 // len(cells), 3)) - 0.5
    hit = np.rint(apply_affine(np.linalg.solve(SCAN.affine, grid.affine), cells[:, None] + throws))
    inside = np.pad(MASK, 1)[tuple(np.moveaxis(hit.clip(-1, SCAN.shape).astype(int) + 1, -1, 0))]
    values, weights = data[tuple(cells.T)], inside.mean(axis=1)
    used = np.isfinite(values) & (weights > 0)
    expected = DescrStatsW(values[used], weights[used])
    row = left_row(data, grid.affine)
    assert row.mean == pytest.approx(expected.mean, rel=0.003)
    assert row.sd == pytest.approx(expected.std, rel=0.005)
    assert row.median == pytest.approx(expected.quantile(0.5, False)[0], rel=0.02)
    assert row.voxels == pytest.approx(weights[used].sum(), rel=0.01)
    assert row.nan_voxels == pytest.approx(weights[np.isnan(values)].sum(), rel=0.03)


def test_shares_are_exact_on_a_grid_of_whole_blocks():
    blocks = Volume(MASK.astype('f4'), SCAN.affine).shrunk(2.0)
    shares = covered_shares(Volume(MASK, SCAN.affine), blocks.grid)
    assert shares.weights == pytest.approx(blocks.data[tuple(shares.indices.T)])
    assert 8 * shares.weights.sum() == pytest.approx(MASK.sum())


def test_on_the_scans_grid_the_figures_are_plain_and_keep_slope_and_digits():
    stored = np.random.default_rng(0).integers(1, 999, SCAN.shape).astype('i2')
    true, row = stored[MASK] * -2e-12 + 7e-9, left_row(stored, SCAN.affine, (-2e-12, 7e-9))
    expected = true.mean(), np.median(true), true.std(), MASK.sum()
    assert (row.mean, row.median, row.sd, row.voxels) == pytest.approx(expected, rel=1e-6, abs=0)


def test_what_is_outside_a_brain_mask_or_the_field_of_view_is_not_averaged():
    grid = Grid.centred((90, 90, 90), 1.0)
    forward, data = grid.points()[..., 1], np.full(grid.shape, 5.0)
    edges = np.quantile(SCAN.points()[MASK][:, 1], [0.05, 0.5])
    little, half = (left_row(data * (forward > edge), grid.affine) for edge in edges)
    assert (little.mean, little.reason) == (5, None)
    assert 0.9 < little.coverage < 0.96
    assert half.mean is None
    assert 'covers only' in half.reason
    assert 'covers only' in left_row(data[:, :45], grid.affine).reason
    assert 'covers only 0 %' in left_row(data, from_matvec(np.eye(3), [500, 0, 0])).reason
    assert 'NaN in 100 %' in left_row(data * np.nan, grid.affine).reason


def test_the_zeros_of_a_map_of_clusters_are_values():
    cluster = blob(4)
    assert left_row(cluster * 1.0, SCAN.affine).mean == pytest.approx(cluster[MASK].mean())


def like_pet(brain):
    """Make grey matter bright, on a coarse grid, blurred and noisy."""
    coarse = Volume(np.exp(-(((brain.data - 160) / 35.0) ** 2)), brain.affine).shrunk(3.0)
    noise = np.random.default_rng(0).normal(0, 0.1, coarse.data.shape)
    return Image(ndimage.gaussian_filter(coarse.data + noise, 0.7), coarse.affine, None, ())


@pytest.mark.parametrize('shift', [(0, 0, 0), (0, 1, 1), (0, 4, 4), (-12, 0, 5), (0, 30, 30)])
def test_a_map_whose_head_lay_elsewhere_is_found_out(brain, scan, shift):
    image, distance = like_pet(brain), np.linalg.norm(shift)
    offset = find_offset(replace(image, affine=from_matvec(np.eye(3), shift) @ image.affine), scan)
    assert offset.is_elsewhere == (distance > 3)
    assert offset.mm == pytest.approx(distance, abs=0.8, rel=0.15)


def test_a_map_without_anatomy_is_not_judged(scan):
    grid = Grid.centred((60, 70, 60), 3.0)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 1)
    for data in noise, grid.points()[..., 0], np.ones(grid.shape):
        assert find_offset(Image(data, grid.affine, None, ()), scan) is None


def found(folder, scans, files, name='x'):
    for each in files:
        (folder / each).parent.mkdir(parents=True, exist_ok=True)
        shape = (2, 2, 2, 5) if each.endswith(('bold', 'dwi')) else (2, 2, 2)
        nb.save(nb.Nifti1Image(np.ones(shape), np.eye(4)), folder / f'{each}.nii.gz')
    sources = [Source.at(Path(), f'{each}_T1w.nii') for each in scans]
    return {
        (label, scan.name): file.problem or file.path.name[:-7] + '?' * file.is_doubtful
        for label, files in find_maps(name, folder, sources).items()
        for scan, file in files.items()
    }


def test_the_maps_of_preprocessing_pipelines_are_told_from_their_other_files(tmp_path):
    files = [
        'sub-1/dwi/sub-1_space-T1w_desc-preproc_dwi',
        'sub-1/dwi/sub-1_space-T1w_desc-brain_mask',
        'sub-1/anat/sub-1_desc-aseg_dseg',
        'sub-1/anat/sub-1_label-GM_probseg',
        'sub-1/dwi/sub-1_space-T1w_model-tensor_param-fa_dwimap',
        'sub-1/dwi/sub-1_space-MNI152NLin2009cAsym_res-2_model-tensor_param-fa_dwimap',
        'sub-1/dwi/sub-1_space-T1w_model-tensor_param-md_dwimap',
        'sub-2/dwi/sub-2_space-MNI152NLin2009cAsym_model-tensor_param-fa_dwimap',
        'derivatives/old/sub-2/dwi/sub-2_space-T1w_model-tensor_param-fa_dwimap',
    ]
    scans = ['sub-1/anat/sub-1_acq-mprage', 'sub-2/anat/sub-2']
    assert found(tmp_path, scans, files) == {
        ('x_fa', 'sub-1_acq-mprage'): 'sub-1_space-T1w_model-tensor_param-fa_dwimap',
        ('x_md', 'sub-1_acq-mprage'): 'sub-1_space-T1w_model-tensor_param-md_dwimap',
        (
            'x_fa',
            'sub-2',
        ): 'the map is in MNI152NLin2009cAsym, but the scan is in its native space',
    }
    assert {label for label, _ in found(tmp_path, scans, [], 'FA')} == {'FA'}
    with pytest.raises(MissingInputError, match='holds no map'):
        found(tmp_path, ['sub-3/anat/sub-3'], [])


def test_a_map_goes_to_its_own_session_and_run(tmp_path):
    scans = [f'sub-1/ses-{ses}/anat/sub-1_ses-{ses}_run-{run}' for ses, run in product('ab', '12')]
    scans += [f'sub-{each}/ses-mri/anat/sub-{each}_ses-mri' for each in '234']
    files = [
        'sub-1_ses-a_run-2_pet',
        'sub-1_ses-b_pet',
        'sub-2_ses-p_space-T1w_pet',
        'sub-3_ses-p_pet',
        'sub-4_ses-p_pet',
        'sub-4_ses-mri_pet',
    ]
    assert found(tmp_path, scans, files) == {
        ('x', 'sub-1_ses-a_run-2'): 'sub-1_ses-a_run-2_pet',
        ('x', 'sub-1_ses-b_run-1'): 'sub-1_ses-b_pet',
        ('x', 'sub-1_ses-b_run-2'): 'sub-1_ses-b_pet',
        ('x', 'sub-2_ses-mri'): 'sub-2_ses-p_space-T1w_pet',
        ('x', 'sub-3_ses-mri'): 'sub-3_ses-p_pet?',
        ('x', 'sub-4_ses-mri'): 'sub-4_ses-mri_pet',
        ('x_sesp', 'sub-4_ses-mri'): 'sub-4_ses-p_pet?',
    }


def test_maps_add_up_and_follow_edits_and_changed_files(study):
    folder, brain = study.root / 'maps', small_brain(0)
    ramp = Volume(100 + brain.grid.points()[..., 1], brain.affine)
    for label in '01', '02', '03':
        save(folder / f'sub-{label}/sub-{label}_ramp.nii.gz', ramp)
    flair = save(study.bids / 'sub-01/anat/sub-01_FLAIR.nii.gz', brain)
    moved = Volume(small_brain(1).data, from_matvec(np.eye(3), [0, 9, 0]) @ brain.affine)
    save(study.bids / 'sub-02/anat/sub-02_FLAIR.nii.gz', moved)

    def means(*flags):
        said = study.group(*flags)
        return study.table('wide').set_index('scan').filter(like='hippocampus_L_mean'), said

    def truth(method):
        return pytest.approx(ramp.data[voxels(study.mask(method)) == 17].mean())

    study.run('--sample', f'ramp={folder}')
    flags = ['--participant-label', '01', '02']
    said = study.run('--sample', f'flair={study.bids}', *flags, pages=True)
    assert 'The mean of flair is' in said
    assert 'the map lies 9 mm from the anatomy of the scan' in said
    assert 'The outline of hipnet on sub-02_FLAIR' in (study.out / 'sub-02.html').read_text()
    wide, said = means('--model', 'm=ramp_hippocampus_L_mean ~ 1')
    assert wide.loc['sub-01', 'ramp_hippocampus_L_mean'] == truth('hipnet')
    assert list(wide['flair_hippocampus_L_mean'].notna()) == [True, False, False]
    assert 'flair lacks a mean in sub-02' in said
    assert list(study.table('models')['n']) == [3]
    parts = study.table('volumes').query('scan == "sub-01"')['structure']
    assert set(study.table('samples')['structure']) == set(parts) > {'tail'}

    study.edit('edited')
    save(flair, Volume(brain.data * 2, brain.affine))
    wide, said = means()
    assert wide.loc['sub-01', 'ramp_hippocampus_L_mean'] == truth('edited')
    assert wide['flair_hippocampus_L_mean'].isna().all()
    assert 'sub-01_FLAIR.nii.gz has changed: the map flair' in said
    before = contents(study.out, 'sub-02/**/*')
    study.run(*flags)
    assert contents(study.out, 'sub-02/**/*') == before
    assert 'The outline of edited on sub-01_ramp' in (study.out / 'sub-01.html').read_text()


@pytest.mark.parametrize('given', ['a b=.', 'nofolder', '=cmd()=.'])
def test_a_name_that_could_not_be_a_column_is_refused(one_scan, tmp_path, given):
    done = run_app(one_scan, tmp_path / 'out', 'participant', '--sample', given, code=64)
    assert '--sample takes' in done.stderr
