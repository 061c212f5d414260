"""Results count only while what they came from stands, and only for their own study."""

import json
import shutil

import pytest

from tests.helpers import run_app, voxels
from tests.studies import Study, contents, trimmed


def renamed(study):
    study.put_scan('20', 1)
    shutil.rmtree(study.bids / 'sub-02')


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (lambda study: shutil.rmtree(study.bids / 'sub-02'), 'deleted or renamed'),
        (renamed, 'deleted or renamed'),
        (lambda study: study.put_scan('02', 9), 'has changed'),
    ],
)
def test_a_scan_that_is_gone_or_changed_leaves_the_statistics(study, change, cause):
    before = contents(study.out, 'sub-*/**/*')
    change(study)
    assert cause in study.group(pages=True)
    assert cause in (study.out / 'group.html').read_text()
    assert {scan for scan, _ in study.left()} == {'sub-01', 'sub-03'}
    assert contents(study.out, 'sub-*/**/*') == before


def test_other_methods_of_a_changed_scan_are_set_aside_with_their_files(study):
    before = study.mask().read_bytes()
    study.put_scan('01', 9)
    assert 'the scan has changed: hipnet' in study.run(methods=('synth',))
    assert 'the scan has changed: hipnet' in study.group()
    assert (('sub-01', 'hipnet') in study.left(), study.mask().read_bytes()) == (False, before)
    study.run()
    assert 'has changed' not in study.group()
    assert not (study.out / 'kept').exists()


@pytest.mark.parametrize('place', ['tracings', 'bids/derivatives/manual'])
def test_tracings_and_lesions_that_are_withdrawn_or_changed(study, place):
    folder = study.root / place
    flags = (*study.tracings('01', '02', '03', folder=folder), *study.lesions('01', '02'))
    study.run(*flags)
    (folder / 'sub-02_dseg.nii.gz').unlink()
    (study.root / 'lesions/sub-02_label-lesion_roi.nii.gz').unlink()
    study.save_like_mask(
        folder / 'sub-03_dseg.nii.gz', trimmed(voxels(study.mask(label='03'))), '03'
    )

    def counted():
        assert 'sub-02_dseg.nii.gz was deleted or renamed: manual' in study.group()
        names = ('metrics', 'errors', 'lesions')
        return [sorted(set(study.table(name)['scan'])) for name in names]

    assert counted() == [['sub-01']] * 3
    assert 'roi.nii.gz was deleted or renamed: the lesion mask' in study.run(*flags)
    assert counted() == [['sub-01', 'sub-03'], ['sub-01', 'sub-03'], ['sub-01']]
    assert study.mask('manual', '02').exists()


def test_a_folder_that_cannot_be_found_is_not_taken_for_deleted(study):
    study.run('--participant-label', '01', *study.tracings('01'))
    shutil.rmtree(study.out / '.work')
    assert 'could not be checked' in study.group()
    assert ('sub-01', 'manual') in study.left()


def test_an_import_that_is_withdrawn_takes_its_consensus_with_it(study):
    study.tracings('01', '02', folder=study.root / 'theirs/sub-all')
    for label in '01', '02':
        (study.root / f'theirs/sub-{label}').mkdir()
        (study.root / f'theirs/sub-all/sub-{label}_dseg.nii.gz').rename(
            study.root / f'theirs/sub-{label}/sub-{label}_dseg.nii.gz'
        )
    shutil.copy(study.out / 'dseg.tsv', study.root / 'theirs')
    flags = ('--derivatives', f'theirs={study.root / "theirs"}', '--participant-label', '01', '02')
    study.run(*flags, methods=('hipnet', 'synth'))
    shutil.rmtree(study.root / 'theirs/sub-02')
    assert 'theirs, staple' in study.group()
    assert {method for scan, method in study.left() if scan == 'sub-02'} == {'hipnet', 'synth'}
    assert set(study.table('raters')['scan']) == {'sub-01'}


def test_people_who_were_not_processed_are_named(study):
    study.put_scan('04', 3)
    (study.bids / 'sub-05/anat').mkdir(parents=True)
    assert '2 of 5 people have no result that counts (sub-04, sub-05)' in study.group(pages=True)
    assert sorted(study.table('missing')['participant_id']) == ['sub-04', 'sub-05']
    top = (study.out / 'group.html').read_text().partition('<nav>')[0]
    assert '<td>sub-04</td>' in top


def test_stray_copies_are_named_and_ignored(study):
    for folder in study.out, study.bids:
        shutil.copytree(folder / 'sub-01', folder / 'sub-01_backup')
    assert 'lies in the folder sub-01_backup' in study.run()
    assert 'stray copies in the output folder were ignored: sub-01_backup' in study.group()
    assert len(study.left()) == len(study.table('wide')) == 3


def test_the_tables_alone_suffice_for_the_group_level(study):
    for folder in study.bids.glob('sub-*'):
        shutil.rmtree(folder)
    (study.bids / 'participants.tsv').write_text('participant_id\tage\n1\t60\n2\t70\n3\t80\n')
    assert 'could not be checked' in study.group()
    assert len(study.left()) == 3


def other_scans(study, name):
    shutil.rmtree(study.bids)
    Study(study.root, people=2, name=name)
    study.put_scan('01', 8)
    study.put_scan('02', 9)


def other_tables(study, description):
    shutil.rmtree(study.bids)
    study.bids.mkdir()
    (study.bids / 'dataset_description.json').write_text(json.dumps(description))
    (study.bids / 'participants.tsv').write_text('participant_id\tgroup\nsub-p7\ta\n')


@pytest.mark.parametrize('level', ['participant', 'group'])
@pytest.mark.parametrize(
    'swap',
    [
        lambda study: other_scans(study, 'another study'),
        lambda study: other_scans(study, 'tiny'),
        lambda study: other_tables(study, {'Name': 'another study'}),
        lambda study: other_tables(study, {}),
    ],
)
def test_another_study_is_refused_before_any_change(study, swap, level):
    before = contents(study.out)
    swap(study)
    assert 'another data set' in run_app(study.bids, study.out, level, code=64).stderr
    assert contents(study.out) == before


def test_a_study_that_is_renamed_is_still_itself(study):
    (study.bids / 'dataset_description.json').write_text('{"Name": "a better name"}')
    study.group()
    assert 'not a folder' in run_app(study.root / 'mistyped', study.out, 'group', code=66).stderr


@pytest.mark.parametrize('name', ['group.html', 'fsaverage/mri/aseg.mgz', 'dseg.tsv'])
def test_another_programs_folder_is_refused(study, name):
    shutil.rmtree(study.out)
    (study.out / name).parent.mkdir(parents=True)
    (study.out / name).write_text('not ours')
    assert 'did not write' in study.run(code=64)
    assert contents(study.out) == {name: b'not ours'}


def test_files_that_the_app_did_not_write_stay_as_they_are(study):
    names = ['sub-01.html', 'sub-02/anat/sub-02_seg-synth_dseg.nii.gz', 'group/contrasts.tsv']
    names += ['group/figures/hipseg_mine.png', 'group.html']
    for name in names:
        (study.out / name).parent.mkdir(parents=True, exist_ok=True)
        (study.out / name).write_text('not ours')
    assert 'move or rename it' in study.run(methods=('synth',), pages=True, code=1)
    assert 'did not write group.html' in study.group(pages=True, code=65)
    study.group()
    assert ('sub-02', 'hipnet') in study.left()
    assert {(study.out / name).read_text() for name in names} == {'not ours'}


def test_what_a_person_changed_is_kept(study):
    study.run(pages=True)
    study.group(pages=True)
    names = [
        'group/wide.tsv',
        'group.html',
        'sub-01.html',
        'sub-01/anat/sub-01_seg-hipnet_dseg.json',
    ]
    for name in names:
        (study.out / name).write_bytes((study.out / name).read_bytes() + b' my note')
    description = study.out / 'dataset_description.json'
    description.write_text(json.dumps(json.loads(description.read_text()) | {'Authors': ['A']}))
    study.run(pages=True)
    study.group(pages=True)
    kept = contents(study.out / 'kept/1')
    assert (set(kept), all(each.endswith(b'my note') for each in kept.values())) == (
        set(names),
        True,
    )
    assert json.loads(description.read_text())['Authors'] == ['A']
