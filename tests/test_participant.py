"""The real graph, through the command."""

import json
import re
import subprocess
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk

from hipseg_bids.imaging.grids import Volume
from tests.helpers import HIPNET_ALONE, change_times, run_app, run_both, save, table, voxels

SCAN = 'sub-sim01/anat/sub-sim01_acq-simulated'
METHODS = ['hipnet', 'synth', 'atlas', 'staple']


def test_the_list_of_files(demo_out):
    images = [f'seg-{method}_dseg' for method in METHODS] + ['seg-hipnet_desc-parts_dseg']
    images += ['seg-hipnet_desc-headbodytail_dseg', 'seg-hipnet_label-hippocampus_probseg']
    images += [f'seg-staple_label-{name}_probseg' for name in ('hippocampus', 'amygdala')]
    expected = {f'{SCAN}_{name}.{ending}' for name in images for ending in ('nii.gz', 'json')}
    found = {str(path.relative_to(demo_out)) for path in demo_out.glob('sub-sim01/anat/*')}
    assert found == expected | {f'{SCAN}_measures.json'}


@pytest.mark.parametrize('method', METHODS)
def test_masks_lie_on_the_input_and_match_the_table(demo, demo_out, method):
    scan = nb.load(demo / f'{SCAN}_T1w.nii.gz')
    mask = nb.load(demo_out / f'{SCAN}_seg-{method}_dseg.nii.gz')
    assert (mask.shape, mask.get_data_dtype()) == (scan.shape, np.uint8)
    assert np.array_equal(mask.affine, scan.affine)
    rows = table(demo_out, 'volumes').set_index(['participant_id', 'method', 'hemi', 'structure'])
    for line in (demo_out / 'dseg.tsv').read_text().splitlines()[1:]:
        value, side, structure = re.split('[\t-]', line)
        row = rows.loc['sub-sim01', method, side[0], structure.lower()]
        assert row['volume_mm3'] == np.count_nonzero(np.asanyarray(mask.dataobj) == int(value)) > 0


def test_the_consensus_is_simpleitks_on_the_recorded_region(demo_out):
    sidecar = json.loads((demo_out / f'{SCAN}_seg-staple_dseg.json').read_text())
    estimate = next(
        each for each in sidecar['Estimates'] if each['Structure'] == 'left hippocampus'
    )
    region = tuple(map(slice, estimate['RegionStart'], estimate['RegionStop']))
    masks = [
        voxels(demo_out / f'{SCAN}_seg-{name}_dseg.nii.gz')[region] for name in estimate['Raters']
    ]
    expected = sitk.STAPLE(
        [sitk.GetImageFromArray((mask == 17).astype('u1')) for mask in masks], 1
    )
    found = voxels(demo_out / f'{SCAN}_seg-staple_label-hippocampus_probseg.nii.gz')[region]
    assert np.abs(found - sitk.GetArrayFromImage(expected)).max() < 1e-4


def assert_valid_bids(output_dir):
    validator = Path(sys.executable).with_name('bids-validator-deno')
    done = subprocess.run([validator, output_dir, '--format', 'json'], capture_output=True)
    report = json.loads(done.stdout)
    assert [issue for issue in report['issues']['issues'] if issue['severity'] == 'error'] == []
    assert report['summary']['totalFiles'] > 10


def test_the_validator_accepts_the_output(demo_out):
    assert_valid_bids(demo_out)


def test_the_validator_accepts_a_t2w_and_error_maps(brain, one_scan, demo_out, tmp_path):
    t2w = Volume(np.where(brain.data > 0, 280 - brain.data, 0).astype('i2'), brain.affine)
    save(one_scan / 'sub-01/anat/sub-01_T2w.nii', t2w)
    labels = voxels(demo_out / f'{SCAN}_seg-staple_dseg.nii.gz')
    save(tmp_path / 'traced/01.nii', Volume(labels, brain.affine))
    flags = ['--reference', tmp_path / 'traced', '--reference-labels', 17, 53]
    run_app(one_scan, tmp_path / 'out', 'participant', '--segmenters', 'hipnet', *flags)
    run_both(one_scan, tmp_path / 'out', '--contrast', 'T2w', *flags)
    assert (tmp_path / 'out/sub-01/anat/sub-01_seg-synth_desc-T2w_dseg.nii.gz').exists()
    scores = table(tmp_path / 'out', 'metrics').groupby(['contrast', 'method'])['dice'].min()
    assert list(scores.index) == [('T1w', 'hipnet'), ('T2w', 'synth')]
    assert scores.min() > 0.8
    assert_valid_bids(tmp_path / 'out')


def test_a_run_reports_progress_and_touches_neither_input_nor_network(demo, tmp_path):
    guard = tmp_path / 'guard' / 'sitecustomize.py'
    guard.parent.mkdir()
    guard.write_text(
        'import sys\n'
        'def refuse(event, arguments):\n'
        '    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):\n'
        f'        open({str(tmp_path / "network")!r}, "w").close()\n'
        '        raise OSError(event)\n'
        'sys.addaudithook(refuse)\n'
        f'open({str(tmp_path / "guarded")!r}, "w").close()\n'
    )
    before, environment = (
        change_times(demo),
        {'PYTHONPATH': str(guard.parent), 'HOME': str(tmp_path)},
    )
    done = run_app(demo, tmp_path / 'out', 'participant', env=environment, fresh=True)
    run_app(demo, tmp_path / 'out', 'group', env=environment, fresh=True)
    assert change_times(demo) == before
    assert (tmp_path / 'guarded').exists()
    assert not (tmp_path / 'network').exists()
    assert re.search(r'\[1/3\] .* about \d+ s left', done.stderr)
    assert str(tmp_path / 'out') in done.stdout


def test_an_unreadable_scan_keeps_its_rows_and_the_rest_finish(one_scan, tmp_path):
    broken = one_scan / 'sub-02/anat/sub-02_T1w.nii'
    broken.parent.mkdir(parents=True)
    broken.write_bytes((one_scan / 'sub-01/anat/sub-01_T1w.nii').read_bytes()[:100_000])
    done = run_both(one_scan, tmp_path / 'out', code=1)
    assert 'cannot read sub-02_T1w.nii' in done.stderr
    good, bad = (rows for _, rows in table(tmp_path / 'out', 'volumes').groupby('scan'))
    assert len(good) == len(bad)
    assert set(good['status']) == {'ok'}
    assert bad['volume_mm3'].isna().all()
    assert bad.query('method != "staple"')['status'].str.contains('fewer voxels').all()
    assert set(table(tmp_path / 'out', 'success')['success_rate']) == {0.5}
    assert set(table(tmp_path / 'out', 'quality').query('scan == "sub-02"')['flag']) == {'fail'}
    assert 'fewer voxels' in (tmp_path / 'out/sub-02.html').read_text()
    assert not list(tmp_path.glob('out/sub-02/anat/*.nii.gz'))


def test_too_few_raters_is_no_failure(one_scan, tmp_path):
    done = run_both(one_scan, tmp_path / 'out', '--consensus-methods', 'hipnet', 'atlas')
    assert 'STAPLE needs three raters' in done.stdout
    assert set(table(tmp_path / 'out', 'volumes')['method']) == {'hipnet', 'synth', 'atlas'}


@pytest.mark.parametrize('segmenters', [['atlas'], ['synth'], ['atlas', 'synth']])
def test_flags_work_with_any_segmenters(one_scan, tmp_path, segmenters):
    run_both(one_scan, tmp_path / 'out', '--no-reports', '--segmenters', *segmenters)
    quality = table(tmp_path / 'out', 'quality')
    assert set(quality['method']) == {segmenters[-1]}
    assert quality['predicted_dice'].between(0.7, 1).all()
    assert set(table(tmp_path / 'out', 'volumes')['method']) == set(segmenters)


@pytest.mark.parametrize('plugin', ['Linear', 'MultiProc'])
def test_nipypes_plugins_give_the_same_mask(one_scan, demo_out, tmp_path, plugin):
    (tmp_path / 'plugin.yml').write_text(f'plugin: {plugin}\n')
    run_both(one_scan, tmp_path / 'out', *HIPNET_ALONE, '--use-plugin', tmp_path / 'plugin.yml')
    found = voxels(tmp_path / 'out/sub-01/anat/sub-01_seg-hipnet_dseg.nii.gz')
    assert np.array_equal(found, voxels(demo_out / f'{SCAN}_seg-hipnet_dseg.nii.gz'))
