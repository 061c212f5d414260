"""A mask that a person corrects is measured as the method edited, and never lost."""

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch, bounding_window
from hipseg_bids.inputs.edited_masks import read_edit
from hipseg_bids.outputs.masks import geometry_of
from hipseg_bids.segmenters import get_segmenter
from tests.helpers import save, voxels
from tests.studies import contents, trimmed
from tests.test_participant import assert_valid_bids

ONE = ('--participant-label', '01')


@pytest.mark.parametrize('saved_as', ['edited', 'hipnet'])
def test_an_edit_is_the_headline_at_either_level(study, saved_as):
    study.group()
    before, own = study.left()['sub-01', 'hipnet'], study.mask().read_bytes()
    volume = study.edit(saved_as)
    edit = study.mask(saved_as).read_bytes()
    for run in lambda: None, lambda: study.run(*ONE, methods=('synth', 'atlas'), pages=True):
        run()
        study.group()
        assert (study.left()['sub-01', 'edited'], study.left()['sub-01', 'hipnet']) == (
            volume,
            before,
        )
        sides = study.table('volumes').query('scan == "sub-01" and structure == "hippocampus"')
        reported = sides.set_index(['method', 'hemi'])['reported_mm3']
        assert list(reported['edited']) == [volume, reported['hipnet', 'R']]
        left, right = study.table('quality').query('scan == "sub-01"').itertuples()
        assert (left.method, right.method) == ('edited', 'edited')
        assert (np.isnan(left.predicted_dice), 'not corrected' in right.reason) == (True, True)
    assert (study.mask('edited').read_bytes(), study.mask().read_bytes()) == (edit, own)
    assert 'edited' not in {*study.table('raters')['method'], *study.table('metrics')['method']}
    assert (
        'name="method-edited" autocomplete="off" checked'
        in (study.out / 'sub-01.html').read_text()
    )
    assert_valid_bids(study.out)

    study.mask('edited').unlink()
    study.group()
    assert set(study.table('quality')['method']) == {'hipnet'}


def test_the_latest_of_two_edits_counts_and_the_other_is_kept(study):
    study.edit('edited')
    first = study.mask('edited').read_bytes()
    volume = study.edit('hipnet', share=0.6)
    assert 'is now kept as' in study.run(*ONE)
    study.group()
    assert study.left()['sub-01', 'edited'] == volume
    assert list(contents(study.out / 'kept').values()) == [first]


def test_saving_without_a_change_is_no_edit(study):
    study.save_like_mask(study.mask(), voxels(study.mask()).astype('i2'))
    study.group()
    assert ('sub-01', 'edited') not in study.left()


def test_an_edit_of_a_scan_that_changed_is_set_aside(study):
    study.edit()
    edit = study.mask().read_bytes()
    study.put_scan('01', 7)
    assert 'kept but set aside' in study.run(*ONE)
    assert 'kept but set aside' in study.group()
    assert (study.mask('edited').read_bytes(), ('sub-01', 'edited') in study.left()) == (
        edit,
        False,
    )
    volume = study.edit('edited')
    study.group()
    assert study.left()['sub-01', 'edited'] == volume


def test_an_unusable_edit_fails_the_scan_rather_than_being_passed_over(study):
    study.mask('edited').write_bytes(study.mask().read_bytes()[:200])
    study.group()
    assert set(study.table('quality').query('scan == "sub-01"')['flag']) == {'fail'}
    assert 'no result from edited: cannot read' in study.run(*ONE, code=1)


@pytest.fixture(scope='module')
def read(scan):
    guide, geometry = get_segmenter('hipnet').segment(scan).labels, geometry_of(scan)

    def from_file(path):
        return read_edit(path, geometry.grid, geometry.header, geometry.centres, guide)

    from_file.labels = trimmed(guide.whole(scan.grid.shape))
    return from_file


def as_itk_saves(volume, path):
    image = sitk.DICOMOrient(sitk.ReadImage(save(path.with_name('in.nii'), volume)), 'PIR')
    sitk.WriteImage(sitk.Cast(image, sitk.sitkUInt16), path)
    return path


def renumbered(labels):
    return np.searchsorted([0, 17, 18, 53, 54], labels).astype('u1')


@pytest.mark.parametrize('name', ['edit.nii.gz', 'edit.seg.nrrd'])
@pytest.mark.parametrize('values', [np.copy, renumbered, np.float32])
def test_edits_as_editors_save_them(read, scan, tmp_path, name, values):
    cropped = Volume(values(read.labels), scan.grid.affine).cropped(bounding_window(read.labels))
    assert read(as_itk_saves(cropped, tmp_path / name)).equals(Patch.around(read.labels))


def test_one_value_for_both_hippocampi_is_split(read, scan, tmp_path):
    both = np.isin(read.labels, (17, 53))
    path = save(tmp_path / 'edit.nii', Volume(both.astype('u1'), scan.grid.affine))
    assert read(path).equals(Patch.around(read.labels * both))


@pytest.mark.parametrize(
    ('spoil', 'cause'),
    [
        (lambda labels: labels[::-1], 'other side'),
        (lambda labels: np.roll(labels, 40, axis=2), 'another scan'),
        (lambda labels: np.where(labels == 18, 1, labels).astype('u1'), 'label values 1;'),
        (lambda labels: (labels > 0).astype('u1'), 'unclear what the value 1'),
        (np.zeros_like, 'marks nothing'),
    ],
)
def test_an_edit_whose_meaning_is_in_doubt_is_refused(read, scan, tmp_path, spoil, cause):
    nb.save(nb.Nifti1Image(spoil(read.labels), scan.grid.affine), tmp_path / 'edit.nii')
    with pytest.raises(DataError, match=cause):
        read(tmp_path / 'edit.nii')
