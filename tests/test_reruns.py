"""A second run redoes what changed, and a run that fails loses nothing."""

import resource
import shutil
import signal

import pytest

from tests.helpers import change_times, run_app, save
from tests.studies import Study, contents, small_brain, trimmed, voxels

ONE = ('--participant-label', '01')
THREE = ('hipnet', 'synth', 'atlas')


def steps_redone(study, *flags, **options):
    before = change_times(study.out, '.work/**/value.pkl')
    study.run(*ONE, *flags, **options)
    after = change_times(study.out, '.work/**/value.pkl')
    return {path.parent.name for path in after if after[path] != before.get(path)}


def test_only_new_work_is_done(study):
    assert steps_redone(study) == {'locate', 'segment_hipnet'}
    before = change_times(study.out, 'sub-*/**/*')
    assert steps_redone(study) == set()
    assert 'up to date' in study.run(*ONE)
    assert change_times(study.out, 'sub-*/**/*') == before
    assert steps_redone(study, methods=THREE, pages=True) == {'segment_synth', 'segment_atlas'}
    consensus = study.mask('staple').read_bytes()
    assert steps_redone(study, '--consensus-threshold', 0.9999, methods=THREE) == set()
    assert study.mask('staple').read_bytes() != consensus


def test_a_deleted_file_comes_back(study):
    study.run(*ONE, pages=True)
    before = contents(study.out, 'sub-01*') | contents(study.out, 'sub-01/**/*')
    for name in before:
        (study.out / name).unlink()
        assert steps_redone(study, pages=True) == set()
        assert (study.out / name).read_bytes() == before[name]


def test_methods_add_up_without_the_cache_and_one_is_dropped_by_deleting_its_mask(study, tmp_path):
    study.run(*ONE, methods=THREE[1:])
    study.group()
    together = Study(tmp_path / 'together', people=1)
    together.run(methods=THREE)
    together.group()
    for name in 'volumes', 'quality', 'metrics':
        rows = study.table(name).query('scan == "sub-01"').to_csv(index=False).splitlines()
        assert sorted(rows) == sorted(together.table(name).to_csv(index=False).splitlines())
    study.mask('atlas').unlink()
    study.run(*ONE)
    assert {path.name.split('_')[1] for path in study.out.glob('sub-01/anat/*seg-*')} == {
        'seg-hipnet',
        'seg-synth',
    }


def half_copied(path):
    path.write_bytes(path.read_bytes()[:100_000])


def dropped(path):
    path.unlink()
    path.symlink_to('nowhere')


@pytest.mark.parametrize(('spoil', 'cause'), [(half_copied, 'fewer voxels'), (dropped, 'datalad')])
def test_a_scan_that_cannot_be_read_has_not_changed(study, spoil, cause):
    study.group()
    volumes, masks = study.left(), contents(study.out, '**/*.nii.gz')
    spoil(study.scan())
    assert cause in study.run(*ONE, methods=('synth',), code=1)
    assert 'cannot be read now' in study.group(pages=True)
    assert cause in (study.out / 'group.html').read_text()
    assert (study.left(), contents(study.out, '**/*.nii.gz')) == (volumes, masks)
    study.scan().unlink()
    study.put_scan('01', 0)
    study.run(*ONE, methods=('synth',))
    assert 'attempt' not in study.group()
    assert study.left().keys() == {*volumes, ('sub-01', 'synth')}


def test_a_tool_that_breaks_keeps_its_mask_and_the_consensus(study):
    flags, methods = (*ONE, *study.tool()), ('hipnet', 'synth', 'mytool')
    study.run(*flags, methods=methods)
    study.group()
    volumes, masks = study.left(), contents(study.out, '**/*.nii.gz')
    study.weights.unlink()
    assert 'last attempt failed' in study.run(*flags, methods=methods, code=1)
    study.run(*ONE)  # this run did not try the tool, so it does not fail
    assert 'failed for mytool, so the earlier results stand' in study.group()
    assert (study.left(), contents(study.out, '**/*.nii.gz')) == (volumes, masks)


def test_a_file_named_in_the_flags_is_part_of_the_cache_key(study):
    flags = (*ONE, *study.tool())
    study.run(*flags, methods=('mytool',))
    assert steps_redone(study, *flags[2:], methods=('mytool',)) == set()
    smaller = trimmed(voxels(study.mask()))
    study.save_like_mask(study.weights, smaller)
    study.run(*flags, methods=('mytool',))
    assert (voxels(study.mask('mytool')) == 17).sum() == (smaller == 17).sum()


def test_a_full_disk_changes_nothing(study):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = contents(study.out, '**/*.nii.gz')
    assert 'File too large' in study.run(*ONE, methods=THREE, code=1, preexec_fn=fill)
    assert contents(study.out, '**/*.nii.gz') == before
    assert 'earlier results stand' in study.group()
    assert ('sub-01', 'hipnet') in study.left()


def test_no_reports_keeps_pages_and_keeps_them_true(study):
    study.run(*ONE, pages=True)
    study.group(pages=True)
    before = contents(study.out, '*.html') | contents(study.out, '**/figures/*')
    study.run(*ONE)
    assert 'out of date' not in study.group()
    assert contents(study.out, '*.html') | contents(study.out, '**/figures/*') == before
    assert 'sub-01.html went out of date' in study.run(*ONE, methods=('synth',))
    assert 'group.html went out of date' in study.group()
    assert all((study.out / name).exists() for name in before)
    assert all('synth' in (study.out / f'{name}.html').read_text() for name in ('group', 'sub-01'))


def test_a_group_run_that_fails_changes_nothing(study):
    study.group(pages=True)
    shutil.rmtree(study.bids / 'sub-02')
    before = contents(study.out)
    study.group('--group-column', 'absent', code=64)
    assert contents(study.out) == before
    assert not list(study.out.rglob('*.partial'))


def test_settings_for_scoring_outlast_their_run(study):
    flags = ('--exclude-from-scoring', 'hipnet', '--consensus-threshold', 0.9)
    study.run(*ONE, *study.tracings('01'), *flags, methods=THREE[:2])
    assert '--exclude-from-scoring hipnet' in study.run(*ONE, methods=('atlas',))
    study.group()
    scores = (
        study.table('metrics').query('reference == "manual"').groupby('method')['dice'].count()
    )
    assert scores.to_dict() == {'atlas': 2, 'hipnet': 0, 'synth': 2}
    study.run(*ONE, '--exclude-from-scoring')
    assert (
        '"Threshold": 0.9' in study.mask('staple').with_suffix('').with_suffix('.json').read_text()
    )


def test_a_tracing_matches_the_same_scan_in_every_job(study):
    flags = study.tracings('01')
    study.scan().unlink()
    for session in 1, 2:
        name = f'sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii'
        save(study.bids / name, small_brain(0))
    assert 'could trace' in study.run(*flags, '--session-label', 2, code=65)
    study.run(*flags, '--participant-label', '02')  # who has no tracing, which is no fault


def test_data_sets_that_share_a_work_folder_stay_apart(study, tmp_path):
    study.run(*ONE)
    save(tmp_path / 'other/sub-01/anat/sub-01_T1w.nii', small_brain(5))
    flags = ('--segmenters', 'hipnet', '--no-reports', '-w', study.out / '.work')
    run_app(tmp_path / 'other', tmp_path / 'out', 'participant', *flags)
    assert Study(tmp_path).mask().read_bytes() != study.mask().read_bytes()
    assert steps_redone(study) == set()
