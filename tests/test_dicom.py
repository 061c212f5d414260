"""Finding, checking, choosing and converting DICOM."""

import logging
import shutil
import zipfile

import nibabel as nb
import numpy as np
import pytest
from pydicom import uid

from hipseg_bids.errors import DataError, MissingInputError, UsageError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.inputs.dicom import files, patients, ranking
from hipseg_bids.inputs.dicom.completeness import flaw_of
from hipseg_bids.inputs.dicom.converting import convert
from hipseg_bids.inputs.dicom.headers import Header, brief_header
from hipseg_bids.inputs.dicom.series import sort_into_series
from hipseg_bids.one_scan.intake import take_in
from tests.dicoms import BLOCK, as_enhanced, leaked, slices, write


def series_in(source, scratch=None):
    paths = files.dicom_files(source, scratch)
    return sort_into_series(list(filter(None, map(brief_header, paths))))


def header(**attributes):
    return Header(None, (slices(BLOCK, **attributes)[0],))


def assert_is_the_block(path):
    image = nb.as_closest_canonical(nb.load(path))
    assert np.array_equal(image.dataobj, BLOCK.data)
    assert np.allclose(image.affine, BLOCK.affine, atol=1e-4)


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger('hipseg_bids'), 'propagate', True)
    caplog.set_level(logging.INFO, 'hipseg_bids')
    return caplog


@pytest.fixture(scope='module')
def coarse(brain):
    return brain.shrunk(2.0)


@pytest.mark.parametrize(
    'syntax',
    [
        *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian),
        *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless),
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_each_transfer_syntax_gives_the_same_voxels_in_the_same_places(tmp_path, syntax):
    (series,) = series_in(write(tmp_path / 'in', slices(BLOCK), syntax))
    assert_is_the_block(convert(series, tmp_path / 'scratch'))


def test_an_enhanced_file_is_a_series_and_may_lack_a_slice(tmp_path):
    planes = slices(BLOCK)
    (series,) = series_in(next(write(tmp_path / 'whole', as_enhanced(planes)).iterdir()))
    assert flaw_of(series) is None
    assert_is_the_block(convert(series, tmp_path / 'scratch'))
    (series,) = series_in(write(tmp_path / 'part', as_enhanced(planes[:7] + planes[8:])))
    assert flaw_of(series) == 'a slice is missing from the middle'


@pytest.mark.parametrize('zipped', [False, True])
def test_what_else_a_disc_holds_is_passed_over(tmp_path, zipped):
    disc, planes = tmp_path / 'disc', slices(BLOCK)
    write(disc / 'Quillfeather Zenobia/a/b/c/d/e/f/é', planes[:12])
    write(disc / 'more', planes[9:])  # three of them twice, under new names
    write(disc / 'index', slices(BLOCK, 99, Rows=None, PatientID='other')[:1])
    first = min((disc / 'more').iterdir())
    (disc / 'more/half copied').write_bytes(first.read_bytes()[:-40])
    (disc / '__MACOSX').mkdir()
    for name, content in {
        '__MACOSX/._IM1': b'\0\x05\x16\x07' + bytes(200),
        'viewer.exe': b'MZ' + bytes(200),
        'noise': b'\x08\x00' + bytes(range(200)),
        'empty': b'',
    }.items():
        (disc / name).write_bytes(content)
    source = tmp_path / shutil.make_archive(disc, 'zip', disc) if zipped else disc
    (series,) = series_in(source, tmp_path / 'zip')
    assert flaw_of(series) is None
    assert_is_the_block(convert(series, tmp_path / 'scratch'))


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = min(write(tmp_path / 'in', slices(BLOCK)).iterdir())
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DataError, match='damaged'):
        convert(*series_in(tmp_path / 'in'), tmp_path / 'scratch')


def siemens(plane):
    block = plane.private_block(0x0029, 'SIEMENS CSA HEADER', create=True)
    block.add_new(0x20, 'OB', b'sKSpace.lImagesPerSlab\t = \t20\n')


def philips(plane):
    plane.Manufacturer = 'Philips Medical Systems'
    plane.private_block(0x2001, 'Philips Imaging DD 001', create=True).add_new(0x18, 'SL', 20)


def ge(plane):
    plane.ImagesInAcquisition = 20


def renumbered(plane):
    plane.InstanceNumber += 300


@pytest.mark.parametrize(
    ('kept', 'mark', 'flaw'),
    [
        (np.r_[:8, 9:20], renumbered, 'a slice is missing from the middle'),
        (np.r_[0, 3:20], renumbered, '2 slices are missing from the middle'),
        (np.r_[:20:2], renumbered, '9 slices are missing from the middle'),
        (np.r_[1:20], id, 'a slice is missing at an end'),
        *((np.r_[:19], mark, 'a slice is missing at an end') for mark in (siemens, philips, ge)),
        *((np.r_[:20], mark, None) for mark in (siemens, philips, ge, renumbered)),
    ],
)
def test_a_missing_slice_is_found_wherever_the_headers_tell(tmp_path, kept, mark, flaw):
    planes = slices(BLOCK)
    for plane in planes:
        mark(plane)
    (series,) = series_in(write(tmp_path, [planes[index] for index in kept]))
    assert flaw_of(series) == flaw


def test_echoes_are_series_of_their_own_and_a_time_series_is_no_volume(tmp_path):
    for number, changes in (3, {'EchoTime': 5}), (4, {'AcquisitionNumber': 2}):
        same = {'number': number, 'SeriesInstanceUID': uid.generate_uid()}
        write(tmp_path, slices(BLOCK, **same) + slices(BLOCK, **same, **changes))
    found = {each.label: each.why_no_volume for each in series_in(tmp_path)}
    assert found == {'3.1': None, '3.2': None, '4': 'it holds several volumes'}


EARLIER = {'StudyDate': '20150101', 'StudyInstanceUID': '1.2.3'}
UNNAMED = {'SeriesDescription': None}


@pytest.mark.parametrize(
    ('better', 'worse'),
    [
        ({}, {'SeriesDescription': 't1_mprage_tra_KM'}),
        ({}, {'SeriesDescription': 'Ax BRAVO +C'}),
        ({'SeriesDescription': 'T1 post-op'}, {'ContrastBolusAgent': 'Dotarem'}),
        (
            {'SeriesDescription': 'T1 pre', 'ContrastBolusAgent': 'Gadovist'},
            {'SeriesDescription': 'T1 post'},
        ),
        ({}, {'ImageType': ['DERIVED', 'PRIMARY', 'MPR']}),
        ({}, {'PixelSpacing': [1.2, 1.2]}),
        ({'PixelSpacing': [1.2, 1.2]}, EARLIER),
        (UNNAMED, {'SeriesDescription': 'Sag 3D FLAIR'}),
        (UNNAMED, UNNAMED | {'EchoTime': 390}),
        ({'SeriesDescription': 'T1 w/o contrast'}, {'SeriesDescription': 'T1 with contrast'}),
        ({'SeriesDescription': '3DT1 sans gado'}, {'SeriesDescription': '3DT1 gado'}),
    ],
)
def test_the_better_series_comes_first_whatever_its_number(tmp_path, better, worse):
    write(tmp_path, slices(BLOCK, 2, **better) + slices(BLOCK, 3, **worse))
    assert [each.label for each in ranking.ranked(series_in(tmp_path))] == ['2', '3']


@pytest.mark.parametrize(
    ('changes', 'cause'),
    [
        ({'SeriesDescription': 'mp2rage_UNI_Images'}, None),
        ({'SeriesDescription': 'sub-01 MPRAGE for BOLD'}, None),
        ({'SeriesDescription': 'mp2rage_INV2'}, 'another kind'),
        ({'SeriesDescription': 'TOF_3D_multi-slab'}, 'another kind'),
        ({'ImageType': ['ORIGINAL', 'PRIMARY', 'P']}, 'magnitude'),
        ({'PixelSpacing': [3, 3]}, 'thick'),
        ({'PixelSpacing': None}, 'no size of pixel'),
    ],
)
def test_some_series_are_never_chosen_unasked(tmp_path, changes, cause):
    found = ranking.why_unsuited(*series_in(write(tmp_path, slices(BLOCK, **changes))))
    assert cause in found if cause else found is None


def test_links_to_folders_are_followed_once_and_hidden_folders_are_not(tmp_path):
    write(tmp_path / 'in/.Trashes', slices(BLOCK, PatientID='other'))
    (tmp_path / 'in/series').symlink_to(write(tmp_path / 'elsewhere', slices(BLOCK)))
    (tmp_path / 'in/loop').symlink_to(tmp_path / 'in')
    assert len(files.dicom_files(tmp_path / 'in', None)) == 20


def test_the_image_decides_in_a_mixed_folder_and_the_rest_are_listed(coarse, tmp_path, said):
    inverted = Volume((coarse.data.max() - coarse.data) * (coarse.data > 60), coarse.affine)
    study = tmp_path / 'study'
    write(study, slices(BLOCK, 1, SeriesDescription='AAHead_Scout'))
    write(study, slices(coarse, 5, SeriesDescription='T1 of Zenobia 20190817\x1b'))
    write(study, slices(inverted, 6))
    write(study, slices(coarse, 7)[2:] + slices(coarse, 8, ContrastBolusAgent='Gd'))
    intake = take_in(study, tmp_path / 'first')
    assert (intake.origin, intake.age, intake.sex) == ('DICOM series 5', 68, 'F')
    assert not intake.follows_agent
    for part in 'Using series 5 (T1 of', 'localiser', 'it looks like a', 'contrast agent':
        assert part in said.text
    assert not leaked([said.text])
    assert '\x1b' not in ''.join(said.messages)
    assert take_in(study, tmp_path / 'second', '8').follows_agent
    with pytest.raises(UsageError, match='no series 9'):
        take_in(study, tmp_path / 'third', '9')


def test_an_incomplete_t1w_is_refused_and_no_lesser_series_takes_its_place(tmp_path):
    planes = slices(BLOCK, 5)
    write(tmp_path / 'in', planes[:5] + planes[6:] + slices(BLOCK, 6, **EARLIER))
    with pytest.raises(DataError, match=r'(?s)series 5 .* a slice is missing.*6 .*study 1'):
        take_in(tmp_path / 'in', tmp_path / 'scratch')


def test_a_folder_without_a_t1w_or_without_dicom_is_refused(tmp_path):
    with pytest.raises(MissingInputError, match='no DICOM'):
        take_in(tmp_path, tmp_path / 'scratch')
    write(tmp_path / 'in', slices(BLOCK, 1)[:3] + slices(BLOCK, 2, Modality='CT'))
    with pytest.raises(DataError, match='no series is a usable 3D T1w'):
        take_in(tmp_path / 'in', tmp_path / 'scratch')


@pytest.mark.parametrize(
    'other',
    [
        *({'PatientID': 'MRN1'}, {'PatientName': 'Quillfeather^Ada'}),
        *({'PatientBirthDate': '19500101'}, {'PatientSex': 'M'}),
    ],
)
def test_several_patients_are_refused_without_naming_them(tmp_path, other):
    write(tmp_path / 'in', slices(BLOCK) + slices(BLOCK, 6, **other)[:1])
    with pytest.raises(DataError, match='several patients') as caught:
        take_in(tmp_path / 'in', tmp_path / 'scratch')
    assert not leaked([str(caught.value)])


def test_one_patient_may_be_written_in_two_ways():
    other = header(PatientName='QUILLFEATHER^ZENOBIA^M^^', PatientBirthDate='', PatientSex='O')
    assert patients.check_one_patient([header(), other]) is None


@pytest.mark.filterwarnings('ignore:Invalid value')
@pytest.mark.parametrize(
    ('age', 'born', 'years'),
    [
        ('068Y', '19000101', 68),
        ('036M', '', 3),
        ('052W', '', 1),
        ('42', '', 42),
        ('', '19510423', 68.3),
        ('000Y', '19510423', 68.3),
        ('999Y', '19000101', None),
        ('', '20190817', None),
        ('', 'unknown', None),
    ],
)
def test_the_age_is_the_headers_own_or_else_from_the_dates(age, born, years):
    assert patients.age_of(header(PatientAge=age, PatientBirthDate=born)) == years


def test_no_name_in_a_zip_becomes_a_path(tmp_path):
    paths = sorted(write(tmp_path / 'in', slices(BLOCK)[:3]).iterdir())
    with zipfile.ZipFile(tmp_path / 'study.zip', 'w') as archive:
        for path, name in zip(paths, ('../up', str(tmp_path / 'root'), 'a/../../b'), strict=True):
            archive.writestr(name, path.read_bytes())
    unpacked = files.dicom_files(tmp_path / 'study.zip', tmp_path / 'scratch')
    assert [path.parent for path in unpacked] == [tmp_path / 'scratch'] * 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ['in', 'scratch', 'study.zip']


def test_a_zip_past_a_limit_or_cut_short_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    folder = write(tmp_path / 'in', slices(BLOCK))
    path = tmp_path / shutil.make_archive(folder, 'zip', folder)
    for limit, source, message in (
        ('MAX_FILES', path, 'over 19 files'),
        ('MAX_FILES', folder, 'over 19 files'),
        ('MAX_UNPACKED_BYTES', path, 'more than the limit'),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(files, limit, 19)
            with pytest.raises(DataError, match=message):
                files.dicom_files(source, tmp_path / 'scratch')
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DataError, match='only partly copied'):
        files.dicom_files(path, tmp_path / 'scratch')
    assert not (tmp_path / 'scratch').exists()
