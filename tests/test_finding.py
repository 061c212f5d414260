import json
from pathlib import Path, PurePosixPath

import pytest
from bids.layout import parse_file_entities
from hypothesis import given
from hypothesis import strategies as st

from hipseg_bids.errors import DataError, MissingInputError, UsageError
from hipseg_bids.inputs.discovery import select_scans
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.settings import Settings

SCANS = [
    'sub-01/anat/sub-01_T1w.nii',
    'sub-010/anat/sub-010_acq-fast_echo-1_part-mag_T1w.nii.gz',
    'sub-s060/ses-a/anat/sub-s060_ses-a_run-01_T1w.nii.gz',
    'sub-s060/ses-a/anat/sub-s060_ses-a_run-02_T1w.nii.gz',
    'sub-s060/ses-b/anat/sub-s060_ses-b_T1w.nii.gz',
]
OTHERS = [
    'sub-01/anat/sub-01_T2w.nii.gz',
    'sub-01/anat/._sub-01_T1w.nii.gz',
    'sub-01/anat/old/sub-01_T1w.nii.gz',
    'sub-01/anat/sub-01_T1w.json',
    'sub-010/anat/sub-010_acq-fast_echo-1_part-phase_T1w.nii.gz',
    'derivatives/other/sub-01/anat/sub-01_desc-preproc_T1w.nii.gz',
    'sourcedata/sub-01/anat/sub-01_T1w.nii.gz',
]


@pytest.fixture
def find(tmp_path):
    root = tmp_path / '.hidden' / 'derivatives' / 'study'
    for name in SCANS + OTHERS:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()

    def found(filters=None, **choices):
        if filters is not None:
            choices['bids_filter_file'] = tmp_path / 'filters.json'
            choices['bids_filter_file'].write_text(json.dumps(filters), 'utf-8-sig')
        settings = Settings(root, tmp_path, tmp_path, **choices)
        return [str(each.relative) for each in select_scans(settings).sources]

    found.root = root
    return found


def test_every_magnitude_scan_is_its_own_unit(find):
    assert find() == SCANS
    assert find(contrast='T2w') == OTHERS[:1]


def test_labels_select_exactly(find):
    assert find(participant_labels=('01',)) == SCANS[:1]
    assert find(participant_labels=('s060',), session_labels=('b',)) == SCANS[4:]
    with pytest.raises(MissingInputError, match="'sub-1'"):
        find(participant_labels=('01', '1'))


def test_a_link_without_content_is_still_found(find):
    (find.root / SCANS[0]).unlink()
    (find.root / SCANS[0]).symlink_to('nowhere')
    assert find() == SCANS


@pytest.mark.parametrize(
    ('filters', 'expected'),
    [
        ({'t1w': {'acquisition': 'fast'}}, SCANS[1:2]),
        ({'T1w': {'run': 2}}, SCANS[3:4]),
        ({'t1w': {'run': '*'}}, SCANS[2:4]),
        ({'t1w': {'session': None}}, SCANS[:2]),
        ({'t1w': {'session': ['b', None]}}, [*SCANS[:2], SCANS[4]]),
        ({'t1w': {'reconstruction': None}}, SCANS),
    ],
)
def test_filters(find, filters, expected):
    assert find(filters) == expected


@pytest.mark.parametrize('filters', [{'t1w': {'acq': 'fast'}}, {'acquisition': 'fast'}, []])
def test_a_filter_that_would_do_nothing_is_refused(find, filters):
    with pytest.raises(UsageError, match='acquisition'):
        find(filters)


def test_a_filter_that_no_scan_passes_is_an_error(find):
    with pytest.raises(MissingInputError, match='passes the filter'):
        find({'t1w': {'reconstruction': 'norm'}})


def test_two_files_that_would_share_results_are_refused(find):
    (find.root / f'{SCANS[0]}.gz').touch()
    with pytest.raises(DataError, match='share their results'):
        find()


labels = st.from_regex(r'[A-Za-z0-9]{1,6}', fullmatch=True)


@given(labels, st.none() | labels, st.none() | labels, st.sampled_from(['T1w', 'T2w']))
def test_derivatives_keep_every_entity(subject, session, acquisition, contrast):
    folders = [f'sub-{subject}', *([f'ses-{session}'] if session else [])]
    name = '_'.join([*folders, *([f'acq-{acquisition}'] if acquisition else [])])
    source = Source(Path('/data'), PurePosixPath(*folders, 'anat', f'{name}_{contrast}.nii.gz'))
    derived = PurePosixPath(derivative_name(source, 'dseg.nii.gz', seg='synth'))
    desc = '_desc-T2w' if contrast == 'T2w' else ''
    assert derived == source.relative.with_name(f'{name}_seg-synth{desc}_dseg.nii.gz')
    entities = parse_file_entities(f'/{derived}')
    assert [entities.get(key) for key in ('subject', 'session', 'acquisition')] == [
        subject,
        session,
        acquisition,
    ]
    assert source.session_id == (session and f'ses-{session}')
