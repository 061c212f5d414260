"""Every adapter through the real graph, with the tools played by the stand-ins in tools/."""

import os
import shutil

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.segmenters import external, get_segmenter, module_names
from hipseg_bids.segmenters.staging import stage
from tests.helpers import change_times, dice, run_app, run_both, save, table, voxels
from tests.test_participant import assert_valid_bids

TOOLS = module_names(external)
SCAN = 'sub-01/ses-1/anat/sub-01_ses-1'
OBLIQUE = Grid.centred((150, 190, 160), 1.0).moved(
    from_matvec(euler2mat(0.15, -0.1, 0.2)[:, [2, 1, 0]] * [-1.2, 1, 1], (6, 0, 0))
)


@pytest.fixture(scope='module')
def everything(brain, stand_ins, tmp_path_factory):
    root = tmp_path_factory.mktemp('all') / 'a_mask study.nii é'
    save(root / f'bids/{SCAN}_T1w.nii', Volume(brain.sample(OBLIQUE), OBLIQUE.affine))
    before, (config, environment) = change_times(root / 'bids'), stand_ins
    flags = ['--segmenter-config', config, '--segmenters', 'hipnet', *TOOLS]
    flags += ['--work-dir', root / 'work']  # outside the output, so that the tools' files are kept
    run_app(root / 'bids', root / 'out', 'participant', *flags, env=environment)
    run_app(root / 'bids', root / 'out', 'group')
    assert change_times(root / 'bids') == before
    return root


@pytest.mark.parametrize('tool', TOOLS)
def test_our_labels_come_back_on_the_inputs_grid(everything, tool):
    image = nb.load(everything / f'out/{SCAN}_seg-{tool}_dseg.nii.gz')
    assert (image.shape, image.get_data_dtype()) == (OBLIQUE.shape, np.uint8)
    assert np.allclose(image.affine, OBLIQUE.affine)
    labels, truth = (
        np.asanyarray(image.dataobj),
        voxels(everything / f'out/{SCAN}_seg-hipnet_dseg.nii.gz'),
    )
    values = [17, 18, 53, 54] if 'amygdala' in get_segmenter(tool).structures else [17, 53]
    assert np.unique(labels[labels > 0]).tolist() == values
    assert min(dice(labels == value, truth == value) for value in values) > 0.9

    rows = table(everything / 'out', 'volumes').query(
        'method == @tool and structure == "hippocampus"'
    )
    if tool in ('first', 'e2dhipseg', 'hippmapper', 'hsf'):
        assert rows['reported_mm3'].isna().all()
    else:
        assert rows['reported_mm3'].to_numpy() == pytest.approx(rows['volume_mm3'], rel=0.05)


@pytest.mark.parametrize(('tool', 'count'), [('fssubfields', 28), ('hippunfold', 8), ('hsf', 5)])
def test_subdivisions_are_named_and_measured_at_the_tools_resolution(everything, tool, count):
    lookup = (everything / f'out/seg-{tool}_desc-parts_dseg.tsv').read_text()
    names = dict(line.split('\t')[::-1] for line in lookup.splitlines()[1:])
    assert len(names) == 2 * count
    rows = table(everything / 'out', 'volumes').query('method == @tool and hemi == "R"')
    sizes, part = rows.set_index('structure')['volume_mm3'], 'CA1-head' if count == 28 else 'CA1'
    parts = voxels(everything / f'out/{SCAN}_seg-{tool}_desc-parts_dseg.nii.gz')
    on_grid = np.count_nonzero(parts == int(names[f'Right-{part}'])) * OBLIQUE.voxel_mm3
    assert sizes[part] == pytest.approx(on_grid, rel=0.1)
    if tool == 'fssubfields':
        assert sizes[part] * 27 == pytest.approx(round(sizes[part] * 27), abs=0.01)
        own = rows.set_index('structure')['reported_mm3']
        assert (own[part], own['Corticoamygdaloid-transition']) == (500.25, 170.5)


def test_versions_lineage_and_logs_are_kept(everything):
    out = everything / 'out'
    assert (
        table(out, 'volumes').groupby('method')['version'].first()['freesurfer'].endswith('7.4.1')
    )
    assert 'e2dhipseg and hippmapper share training on HarP' in (out / 'group.html').read_text()
    assert table(out, 'metrics').query('reference == "staple"')['loo_dice'].min() > 0.85
    logs = ''.join(path.read_text() for path in out.glob('sub-01/logs/*.log'))
    assert logs.count(' -subjid ') == 1  # three methods share one recon-all
    assert not list(out.rglob('license.txt'))
    assert_valid_bids(out)


def test_a_second_run_starts_no_tool(everything, stand_ins):
    before = change_times(everything / 'out', 'sub-01/logs/*')
    flags = ['--segmenter-config', stand_ins[0], '--segmenters', 'hipnet', *TOOLS, '--nprocs', 1]
    flags += ['--work-dir', everything / 'work']
    run_app(everything / 'bids', everything / 'out', 'participant', *flags, env=stand_ins[1])
    assert change_times(everything / 'out', 'sub-01/logs/*') == before


def test_each_tools_own_layout_is_imported_as_it_was_read(everything, tmp_path):
    pairs = []
    for tool in TOOLS:
        (outputs,) = everything.glob(f'work/**/run_{tool}_*/outputs')
        shutil.copytree(outputs, tmp_path / tool / 'sub-01_ses-1', symlinks=True)
        pairs.append(f'{tool}={tmp_path / tool}')
    (tmp_path / 'hippunfold/sub-01_ses-1/results/hippunfold/sub-scan').rename(
        tmp_path / 'hippunfold/sub-01'
    )
    for path in list(tmp_path.glob('hippunfold/sub-01/anat/*')):
        path.rename(path.with_name(path.name.replace('sub-scan', 'sub-01_ses-1')))
    before = change_times(tmp_path)
    run_both(
        everything / 'bids',
        everything / 'imported',
        '--no-reports',
        '--segmenters',
        'hipnet',
        '--derivatives',
        *pairs,
    )
    assert change_times(tmp_path) == before
    ran, read = (
        table(everything / name, 'volumes').drop(columns='version') for name in ('out', 'imported')
    )
    assert ran.equals(read)


def test_subfields_start_from_a_users_own_recon_with_the_scripts(everything, stand_ins, tmp_path):
    (outputs,) = everything.glob('work/**/run_freesurfer_*/outputs')
    (tmp_path / 'tools.toml').write_text(
        f'[fssubfields]\nscripts = true\nlicense = "{stand_ins[0]}"'
    )
    before = change_times(outputs)
    flags = ['--segmenters', 'fssubfields', '--derivatives', f'freesurfer={outputs}']
    flags += ['--segmenter-config', tmp_path / 'tools.toml', '--no-reports']
    run_app(everything / 'bids', tmp_path / 'out', 'participant', *flags, env=stand_ins[1])
    assert change_times(outputs) == before
    (log,) = tmp_path.glob('out/sub-01/logs/*')
    assert 'segmentHA_T1.sh' in log.read_text()
    name = f'{SCAN}_seg-fssubfields_dseg.nii.gz'
    assert np.array_equal(voxels(tmp_path / 'out' / name), voxels(everything / 'out' / name))


def test_the_longitudinal_stream_runs_once_for_a_persons_good_scans(brain, stand_ins, tmp_path):
    for session, data in (
        ('a', brain.data),
        ('b', np.roll(brain.data, 5, 1)),
        ('c', 0 * brain.data),
    ):
        name = f'bids/sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii'
        save(tmp_path / name, Volume(data, brain.affine))
    flags = ['--segmenter-config', stand_ins[0], '--segmenters', 'hipnet', 'fssubfieldslong']
    run_app(tmp_path / 'bids', tmp_path / 'out', 'participant', *flags, env=stand_ins[1], code=1)
    log = next(tmp_path.glob('out/sub-01/logs/*_fssubfieldslong.log')).read_text()
    assert (log.count(' -base '), log.count(' -long ')) == (1, 2)
    run_app(tmp_path / 'bids', tmp_path / 'out', 'group', '--no-reports')
    scores = table(tmp_path / 'out', 'metrics').groupby('session_id')['dice'].min()
    assert (scores > 0.9).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ('tool', 'fault', 'cause'),
    [
        ('first', 'silent', 'wrote no mask and ended with status 0, saying "Error: something'),
        ('hippodeep', 'silent', 'wrote no mask'),
        ('hsf', 'silent', 'wrote no mask'),
        ('quicknat', 'silent', 'wrote no mask'),
        ('e2dhipseg', 'empty', 'holds no hippocampus'),
        ('hippodeep', 'empty', 'holds no hippocampus'),
        ('assemblynet', 'swapped', 'left label .* lies on the right'),
    ],
)
def test_a_failure_that_exits_zero_is_caught(scan, configs, monkeypatch, tool, fault, cause):
    monkeypatch.setenv('FAULT', fault)
    with pytest.raises(DataError, match=cause):
        get_segmenter(tool, configs).segment(scan)


def test_a_one_sided_mask_keeps_its_side(scan, configs, monkeypatch):
    monkeypatch.setenv('FAULT', 'one-sided')
    tool = get_segmenter('e2dhipseg', configs)
    assert [text == 'ok' for text in tool.result(tool.segment(scan)).status.values()] == [
        True,
        False,
    ]


def test_a_failed_tool_costs_only_its_rows_and_is_tried_again(one_scan, stand_ins, tmp_path):
    command = [one_scan, tmp_path / 'out', 'participant', '--segmenter-config', stand_ins[0]]
    command += ['--segmenters', 'hipnet', 'fssubfields', '--no-reports']
    done = run_app(*command, env=stand_ins[1] | {'FAULT': 'silent'}, code=1)
    assert (
        'no result from fssubfields: it needs freesurfer: freesurfer wrote no mask' in done.stderr
    )
    assert 'L pass, R pass' in done.stderr
    run_app(*command, env=stand_ins[1])


def test_staging_squares_a_sheared_scaled_scan_in_place(brain, tmp_path):
    affine = from_matvec(np.array([[0, -1, 0.1], [1, 0, 0], [0, 0, 1]])) @ brain.affine
    nb.save(nb.Nifti2Image(brain.data[..., None] * 1.5, affine, dtype='i2'), tmp_path / 'a.nii')
    stage(tmp_path / 'a.nii', tmp_path / 'b.nii.gz')
    staged = nb.load(tmp_path / 'b.nii.gz')
    assert (type(staged), nb.aff2axcodes(staged.affine)) == (nb.Nifti1Image, ('R', 'A', 'S'))
    assert np.array_equal(staged.get_qform().astype('f4'), staged.get_sform())
    volume = Volume(staged.get_fdata(), staged.affine)
    assert volume.data.sum() * volume.grid.voxel_mm3 == pytest.approx(
        1.5 * brain.data.sum(), rel=0.01
    )
    assert volume.centre_of_mass() == pytest.approx(
        Volume(brain.data, affine).centre_of_mass(), abs=0.1
    )


def test_the_real_hippodeep_matches_its_stored_masks(data_dir, tmp_path):
    if not (checkout := os.environ.get('HIPSEG_TEST_HIPPODEEP')):
        pytest.skip('set HIPSEG_TEST_HIPPODEEP to a checkout of it, and install torch')
    (tmp_path / 'tools.toml').write_text(f'[hippodeep]\npath = "{checkout}"')
    flags = ['--segmenters', 'hippodeep', '--segmenter-config', tmp_path / 'tools.toml']
    flags += ['--derivatives', f'stored={data_dir}/oasis/derivatives/hippodeep']
    run_both(data_dir / 'oasis', tmp_path / 'out', *flags, '--participant-label', 1000)
    assert table(tmp_path / 'out', 'metrics')['dice'].min() > 0.99
