"""A second run redoes what changed, and neither loses results nor keeps stale ones."""

import shutil

import pytest

from hipseg_bids.demo import simulate_brain
from tests.helpers import HIPNET_ALONE, change_times, run_app, run_both, save, table

SCAN = 'sub-01/anat/sub-01_T1w.nii'
MASK = 'sub-01/anat/sub-01_seg-hipnet_dseg.nii.gz'


@pytest.fixture
def out(one_scan, tmp_path):
    run_both(one_scan, tmp_path / 'out', *HIPNET_ALONE)
    return tmp_path / 'out'


def steps_redone(bids_dir, out, *flags, code=0):
    before = change_times(out, '.work/**/value.pkl')
    run_both(bids_dir, out, *flags, code=code)
    after = change_times(out, '.work/**/value.pkl')
    return {path.parent.name for path in after if after[path] != before.get(path)}


def test_nothing_is_redone_if_nothing_changed(one_scan, out):
    before = change_times(out, 'sub-*/**/*')
    assert steps_redone(one_scan, out, *HIPNET_ALONE, '--nprocs', 1) == set()
    assert change_times(out, 'sub-*/**/*') == before


def test_only_new_work_is_done(one_scan, out):
    assert steps_redone(one_scan, out) == {'segment_synth', 'segment_atlas', 'assess'}
    assert steps_redone(one_scan, out, '--consensus-threshold', 0.999) == {'assess'}
    assert (out / 'sub-01.html').exists()


def test_a_deleted_mask_comes_back(one_scan, out):
    content = (out / MASK).read_bytes()
    (out / MASK).unlink()
    assert steps_redone(one_scan, out, *HIPNET_ALONE) == set()
    assert (out / MASK).read_bytes() == content


def test_methods_add_up_across_runs_without_the_cache(one_scan, out, tmp_path):
    shutil.rmtree(out / '.work')
    flags = ('--no-reports', '--segmenters', 'synth', 'atlas')
    run_both(one_scan, out, *flags)
    run_both(one_scan, tmp_path / 'together', '--no-reports')
    for name in 'volumes', 'quality':
        apart, together = (table(each, name) for each in (out, tmp_path / 'together'))
        assert sorted(apart.round(3).to_csv(index=False).split('\n')) == sorted(
            together.round(3).to_csv(index=False).split('\n')
        )
    assert steps_redone(one_scan, out, *flags) == set()


def test_a_changed_scan_loses_every_old_result(one_scan, out):
    save(one_scan / SCAN, simulate_brain(1))
    run_both(one_scan, out, '--segmenters', 'synth')
    assert set(table(out, 'volumes')['method']) == {'synth'}
    assert not list(out.glob('sub-01/anat/*hipnet*'))


def test_a_scan_out_of_reach_fails_but_its_masks_survive(one_scan, out, tmp_path):
    (one_scan / SCAN).rename(tmp_path / 'annex')
    (one_scan / SCAN).symlink_to(tmp_path / 'nowhere')
    run_both(one_scan, out, *HIPNET_ALONE, code=1)
    assert table(out, 'volumes')['status'].str.contains('datalad get').all()
    (tmp_path / 'annex').rename(tmp_path / 'nowhere')
    run_both(one_scan, out, '--no-reports', '--segmenters', 'synth')
    assert set(table(out, 'volumes').query('status == "ok"')['method']) == {'hipnet', 'synth'}


def test_data_sets_that_share_a_work_folder_stay_apart(one_scan, out, tmp_path):
    save(tmp_path / 'other' / SCAN, simulate_brain(1))
    run_both(tmp_path / 'other', tmp_path / 'second', *HIPNET_ALONE, '-w', out / '.work')
    assert (tmp_path / 'second' / MASK).read_bytes() != (out / MASK).read_bytes()
    assert steps_redone(one_scan, out, *HIPNET_ALONE) == set()


def test_another_data_set_cannot_take_over_the_output(one_scan, out, tmp_path):
    save(tmp_path / 'other' / SCAN, simulate_brain(1))
    before = change_times(out)
    done = run_app(tmp_path / 'other', out, 'participant', *HIPNET_ALONE, code=64)
    assert str(one_scan) in done.stderr
    assert change_times(out) == before
