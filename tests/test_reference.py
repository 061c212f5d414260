"""Manual labels as people keep them. The labels here are hipnet's own, saved in many ways."""

from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.inputs.label_tables import read_label_table
from hipseg_bids.inputs.reference_files import find_references
from hipseg_bids.inputs.reference_masks import load_reference
from hipseg_bids.inputs.sources import Source
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.segmenters.conversion import expected_masks
from tests.helpers import dice, save


def source(name):
    folders = [part for part in name.split('_') if part[:4] in ('sub-', 'ses-')]
    return Source(Path(), PurePosixPath(*folders, 'anat', f'{name}_T1w.nii'))


SOURCE = source('sub-r01')


@pytest.fixture(scope='module')
def truth(scan):
    return get_segmenter('hipnet').segment(scan).labels.whole(scan.grid.shape)


@pytest.fixture(scope='module')
def expected(scan):
    return expected_masks(scan)


@pytest.fixture
def load(scan, truth, expected, tmp_path):
    """Save files given as {name: {our label: their value}}, and load them as the reference."""

    def loaded(files, given=None, lookup=None, dtype='u1', change=lambda volume: volume):
        for name, values in files.items():
            data = sum((truth == ours) * theirs for ours, theirs in values.items()).astype(dtype)
            save(tmp_path / name, change(Volume(data, scan.grid.affine)))
        if lookup:
            (tmp_path / 'dseg.tsv').write_text(f'index\tname\n{lookup}')
        reference = find_references(tmp_path, [SOURCE], given)[SOURCE]
        return load_reference(reference, scan, expected).whole(scan.grid.shape)

    return loaded


BOTH = 'sub-r01/anat/sub-r01_dseg.nii'


@pytest.mark.parametrize(
    'case',
    [
        {'files': {BOTH: {17: 4, 53: 3, 18: 9}}, 'given': (4, 3)},
        {'files': {BOTH: {17: 4, 53: 3, 18: 9}}, 'lookup': '4\tLeftHippocampus\n3\tHippocampus_R'},
        {'files': {BOTH: {17: 4, 53: 4, 18: 9}}, 'lookup': '4\thippocampus\n9\tparahippocampal'},
        {'files': {BOTH: {17: 2, 53: 1}}},
        {'files': {BOTH: {17: 255, 53: 255}}},
        {'files': {BOTH: {17: 1, 53: 1, 18: 2}}, 'given': (1, 1)},
        {'files': {BOTH: {17: 0.99999, 53: 2.00001}}, 'given': (1, 2), 'dtype': 'f4'},
        {'files': {'r01_hippo_left.nii': {17: 1}, 'r01_hippo_right.nii': {53: 1}}},
        {'files': {'R01/lh.hc.nii': {17: 1}, 'R01/rh.hc.nii': {53: 1}, 'R01/t1.nii': {18: 1}}},
        {'files': {'Left/sub-r01.nii': {17: 1}, 'Right/sub-r01.nii': {53: 1}}, 'given': (1, 2)},
        {'files': {'sub-r01_hemi-L_mask.nii': {17: 7}, 'sub-r01_hemi-R_mask.nii': {53: 8}}},
    ],
)
def test_every_form_gives_the_same_masks(load, truth, case):
    assert np.array_equal(load(**case), truth * np.isin(truth, (17, 53)))


def test_the_table_brings_the_amygdala(load, truth):
    lookup = '1\tLeft-Hippocampus\n2\tRight-Hippocampus\n3\tLeft-Amygdala\n4\tRight-Amygdala'
    assert np.array_equal(load({BOTH: {17: 1, 53: 2, 18: 3, 54: 4}}, lookup=lookup), truth)


def test_another_grid_is_resampled(load, truth):
    grid = Grid.centred((160, 140, 140), 0.7).moved(from_matvec(-euler2mat(0.2, 0.1), (0, 0, -20)))
    labels = load(
        {BOTH: {17: 1, 53: 2}}, change=lambda it: Volume(it.sample(grid, 0), grid.affine)
    )
    assert min(dice(labels == value, truth == value) for value in (17, 53)) > 0.95


def shifted(volume):
    return Volume(volume.data, from_matvec(np.eye(3), (0, 0, 30)) @ volume.affine)


@pytest.mark.parametrize(
    ('case', 'cause'),
    [
        ({'files': {BOTH: {17: 1, 53: 2}}, 'given': (2, 1)}, 'left label .* lies on the right'),
        ({'files': {'r01_L.nii': {53: 1}, 'r01_R.nii': {17: 1}}}, 'lies on the right'),
        ({'files': {'r01_L.nii': {17: 1, 53: 1}}}, 'lies on both sides'),
        ({'files': {BOTH: {17: 1, 53: 2, 18: 3}}}, '3 label values'),
        ({'files': {BOTH: {17: 1, 18: 2}}}, 'two labels on the left'),
        ({'files': {BOTH: {17: 1, 53: 2}}, 'given': (17, 53)}, 'none of the values'),
        ({'files': {BOTH: {18: 1, 54: 2}}, 'given': (1, 2)}, 'another structure'),
        ({'files': {BOTH: {17: 1, 53: 2}}, 'change': shifted}, 'another space'),
        ({'files': {BOTH: {17: 1.5, 53: 2}}, 'dtype': 'f4'}, 'fractional'),
        ({'files': {BOTH: {17: 0}}}, 'is empty'),
        ({'files': {'r01_first.nii': {17: 1}, 'r01_second.nii': {17: 1}}}, 'several label images'),
        ({'files': {BOTH: {17: 1}}, 'lookup': '1\ttumour'}, 'names no hippocampus'),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(load, case, cause):
    with pytest.raises(DataError, match=cause):
        load(**case)


SESSIONS = [
    source(name) for name in ('sub-01_ses-1', 'sub-01_ses-2', 'sub-02_ses-pre', 'sub-02_ses-post')
]


@pytest.mark.parametrize(
    ('name', 'index'),
    [
        ('sub-01/ses-2/anat/sub-01_ses-2_T1w_seg-manual.nii.gz', 1),
        ('01_ses1_mask.nii', 0),
        ('sub-01_ses-02.mgz', 1),
        ('subject02/post/hippocampi.nii', 3),
    ],
)
def test_a_file_finds_its_session(tmp_path, name, index):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).touch()
    assert list(find_references(tmp_path, SESSIONS, None)) == [SESSIONS[index]]


@pytest.mark.parametrize(
    ('name', 'error'),
    [('sub-01_mask.nii', DataError), ('01_02.nii', DataError), ('sub-010.nii', MissingInputError)],
)
def test_a_file_is_never_given_to_a_scan_by_guessing(tmp_path, name, error):
    (tmp_path / name).touch()
    with pytest.raises(error):
        find_references(tmp_path, SESSIONS, None)


@pytest.mark.parametrize(
    'text',
    [
        '\ufeffindex\tname\r\n48\tLeft Hippocampus\r\n\r\n47\tRight Hippocampus\r\n\t\r\n',
        'Name,Index\n"left hippocampus",48.0\n"right hippocampus", 47\n',
        'index\tname\tcolor\n48\tHippocampus, left\t#00f\n47\tHippocampus, right\t#f00\n',
    ],
)
def test_the_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / 'dseg.tsv').write_bytes(text.encode())
    expected = {('L', 'hippocampus'): (48,), ('R', 'hippocampus'): (47,)}
    assert read_label_table(tmp_path / 'dseg.tsv') == expected
