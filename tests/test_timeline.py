"""The order of a person's sessions, and the scan that is preferred within one."""

from itertools import combinations
from pathlib import PurePosixPath

import pytest

from hipseg_bids.inputs.participants import read_participants
from hipseg_bids.inputs.repeats import first_of_repeats
from hipseg_bids.inputs.session_labels import is_earlier
from hipseg_bids.inputs.sources import Source
from hipseg_bids.inputs.timeline import is_enhanced, read_timelines


def timeline(root, labels, given_order=(), **columns):
    """Give sub-1's timeline and its warnings; each column of sessions.tsv is separated by bars."""
    sessions = [f'ses-{label}' for label in labels.split()]
    rows = zip(sessions, *(cells.split('|') for cells in columns.values()), strict=True)
    (root / 'sub-1').mkdir(exist_ok=True)
    text = '\n'.join('\t'.join(row) for row in [('session_id', *columns), *rows])
    (root / 'sub-1/sub-1_sessions.tsv').write_text(text)
    visits = [('sub-1', session) for session in sessions]
    found, warnings = read_timelines(root, read_participants(root, visits), visits, given_order)
    return found['sub-1'], ' '.join(warnings)


@pytest.mark.parametrize(
    'labels',
    [
        'pre mid post',
        'preop postop',
        'preimp postop',
        'before after',
        'pre 6mo 12mo',
        'test retest',
        'sc bl m06 m12 y2',
        'Baseline FollowUp followup2',
        'baseline rescan',
        'baseline 2weeks 3months 1year',
        'baselineYear1Arm1 2YearFollowUpYArm1 4YearFollowUpYArm1',
        '1 02 10',
        'V2 v10',
        '20191231 20200101',
        'first second third fourth',
    ],
)
def test_labels_whose_order_is_plain(labels):
    for a, b in combinations(labels.split(), 2):
        assert (is_earlier(a, b), is_earlier(b, a)) == (True, False), (a, b)


@pytest.mark.parametrize(
    'labels',
    [
        'a b',
        'drug placebo',
        'on off',
        '3T 7T',
        'site1 site2',
        '01022020 15012020',
        'bl m0',
        '1 01',
    ],
)
def test_labels_that_give_no_order(labels):
    a, b = labels.split()
    assert not is_earlier(a, b)
    assert not is_earlier(b, a)


@pytest.mark.parametrize(
    'columns',
    [
        {'acq_time': '2022-11-03T09:00:00|2021-11-03T09:00:00.5Z'},
        {'acq_time': '2022/11/03|20211103'},
        {'acq_time': '25/11/2022|25.11.2021 10:30'},
        {'scan_date': '3 Nov 2022|November 3, 2021'},
        {'age_at_session': '35|34'},
        {'age': '035Y|408M', 'acq_time': '1900-01-01|1900-01-01'},
        {'age': '35|34', 'acq_time': '2022-11-03|n/a'},
    ],
)
def test_dates_and_ages_give_the_order_and_the_interval(tmp_path, columns):
    found, warnings = timeline(tmp_path, 'a b', **columns)
    assert (found.sessions, found.order_is_known, warnings) == (('ses-b', 'ses-a'), True, '')
    assert found.years['ses-a'] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ('dates', 'first'),
    [('01/06/2021|05/02/2021|13/12/2021', 'b'), ('01/06/2021|05/02/2021|12/13/2021', 'a')],
)
def test_a_day_over_twelve_settles_its_column(tmp_path, dates, first):
    found, warnings = timeline(tmp_path, 'a b c', acq_time=dates)
    assert (found.sessions[0], found.order_is_known, warnings) == (f'ses-{first}', True, '')


@pytest.mark.parametrize(
    ('columns', 'cause'),
    [
        ({}, 'give acq_time or age'),
        ({'acq_time': '01/06/2021|05/02/2021'}, 'day or the month first'),
        ({'acq_time': '44503|44868'}, 'is not a date'),
        ({'acq_time': '2021-01-01|2022-01-01', 'age': '35|34'}, 'not known'),
        ({'acq_time': '2021-01-01|1900-01-01'}, 'years apart'),
        ({'age': '34|34'}, 'not known'),
    ],
)
def test_an_order_is_never_guessed(tmp_path, columns, cause):
    found, warnings = timeline(tmp_path, 'a b', **columns)
    assert (found.first_is_known, found.years) == (False, {})
    assert cause in warnings


def test_ambiguous_dates_leave_the_order_to_the_labels_and_give_no_interval(tmp_path):
    found, _ = timeline(tmp_path, 'post pre', acq_time='01/06/2021|05/02/2021')
    assert (found.sessions, found.years) == (('ses-pre', 'ses-post'), {'ses-pre': 0})


def test_dates_overrule_labels_with_a_warning(tmp_path):
    found, warnings = timeline(tmp_path, '1 2', acq_time='2022-01-01|2021-01-01')
    assert found.sessions[0] == 'ses-2'
    assert 'another order than the labels' in warnings


def test_the_first_session_can_be_known_without_the_rest(tmp_path):
    found, _ = timeline(tmp_path, 'postimp postop preimp')
    assert (found.sessions[0], found.first_is_known) == ('ses-preimp', True)
    assert not found.order_is_known


def test_the_user_can_give_the_order(tmp_path):
    found, _ = timeline(tmp_path, 'off on', given_order=('ses-on', 'ses-off'))
    assert (found.sessions, found.order_is_known) == (('ses-on', 'ses-off'), True)


def sources(root, names):
    paths = (f'sub-1/{name.split("_")[0]}/anat/sub-1_{name}_T1w.nii' for name in names.split())
    return [Source(root, PurePosixPath(path)) for path in paths]


def test_repeats_follow_scans_tsv_and_prefer_plain_native_scans(tmp_path):
    for session, year in ('a', 2022), ('b', 2021):
        folder = tmp_path / f'sub-1/ses-{session}'
        folder.mkdir(parents=True)
        rows = f'func/x.nii\t{4043 - year}-01-01\nanat/y.nii\t{year}-01-01T10:00:00\n'
        (folder / f'sub-1_ses-{session}_scans.tsv').write_text(f'filename\tacq_time\n{rows}')
    scans = sources(
        tmp_path, 'ses-a_acq-x ses-a_space-MNI ses-b_ce-gd ses-b_run-1 ses-b_space-MNI'
    )
    assert first_of_repeats(scans, 'session') == {scans[0]: scans[3], scans[3]: scans[3]}


def test_contrast_is_told_from_the_name_or_the_sidecar(tmp_path):
    sidecar = tmp_path / 'scan.json'
    names = ['ce-gad', 'ce-X_run-1', 'acq-postgd', 'acq-CE', 'ce-none', 'acq-pregad', 'acq-space']
    assert [is_enhanced(f'sub-gad_{name}', sidecar) for name in names] == [True] * 4 + [False] * 3
    sidecar.write_text('{"ContrastBolusIngredient": "GADOLINIUM"}')
    assert is_enhanced('sub-1', sidecar)
