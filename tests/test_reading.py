import gzip

import nibabel as nb
import numpy as np
import pytest

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.reading import read_labels, read_scan

DATA = np.random.default_rng(0).integers(0, 100, (20, 22, 24))
AFFINE = np.diag([-1.0, 1.2, 0.9, 1])


def image(data=DATA, affine=AFFINE):
    return nb.Nifti1Image(data.astype('i2'), affine)


@pytest.mark.parametrize('name', ['a.nii', 'a.nii.gz'])
@pytest.mark.parametrize('kind', [nb.Nifti1Image, nb.Nifti2Image])
@pytest.mark.parametrize('dtype', ['u1', '>i2', 'f8'])
def test_voxels_equal_nibabels(tmp_path, name, kind, dtype):
    header = kind.header_class(endianness='>' if '>' in dtype else '<')
    nb.save(kind(DATA[..., None], AFFINE, header, dtype=dtype), tmp_path / name)
    found, expected = read_labels(tmp_path / name), nb.load(tmp_path / name)
    assert np.allclose(found.data, expected.get_fdata()[..., 0])
    assert np.allclose(found.affine, AFFINE)


def test_freesurfer_volumes_are_read(data_dir):
    path = data_dir / 'aomic/derivatives/freesurfer/sub-0001/mri/aseg.mgz'
    assert np.array_equal(read_labels(path).data, nb.load(path).dataobj)


def test_a_negative_slope_keeps_the_order_of_brightness(tmp_path):
    scan = image()
    scan.header.set_slope_inter(-2, 500)
    nb.save(scan, tmp_path / 'a.nii')
    assert np.corrcoef(read_scan(tmp_path / 'a.nii').data.ravel(), DATA.ravel())[0, 1] < -0.999


def test_holes_are_filled_and_counted(tmp_path):
    data = np.full((9, 9, 9), 7, 'f4')
    data[0, 0, 0], data[4, 4, 4], data[6, 2, 2] = 1, np.nan, np.inf
    nb.save(nb.Nifti1Image(data, AFFINE), tmp_path / 'a.nii')
    scan = read_scan(tmp_path / 'a.nii')
    assert [scan.data[4, 4, 4], scan.data[6, 2, 2]] == pytest.approx([7, 7])
    assert scan.notes[0].startswith('2 voxels')


@pytest.mark.parametrize(('shift', 'noted'), [(1e-5, False), (3.0, True)])
def test_the_sform_wins_and_a_real_difference_is_noted(tmp_path, shift, noted):
    scan = image()
    scan.set_qform(AFFINE + np.eye(4, k=3) * shift, 1)
    nb.save(scan, tmp_path / 'a.nii')
    found = read_scan(tmp_path / 'a.nii')
    assert np.allclose(found.affine, AFFINE)
    assert bool(found.notes) == noted


@pytest.mark.parametrize('scale', [1e-3, 1])
def test_metres_become_millimetres_unless_they_already_are(tmp_path, scale):
    scan = image(affine=np.diag([scale, scale, scale, 1.0]))
    scan.header.set_xyzt_units('meter')
    nb.save(scan, tmp_path / 'a.nii')
    assert read_scan(tmp_path / 'a.nii').grid.voxel_mm3 == pytest.approx(1)


def with_header(**fields):
    content = image().to_bytes()
    header = nb.Nifti1Header(content[:348])
    for name, value in fields.items():
        header[name] = value
    return gzip.compress(header.binaryblock + content[348:])


def flipped_bit():
    content = bytearray(gzip.compress(image().to_bytes(), 0))
    content[5000] ^= 1
    return bytes(content)


@pytest.mark.parametrize(
    ('content', 'cause'),
    [
        (b'', 'cannot read'),
        (b'not an image', 'cannot read'),
        (gzip.compress(image().to_bytes())[:4000], 'cannot read'),
        (flipped_bit(), 'cannot read'),
        (with_header(dim=[3, 900, 900, 900, 1, 1, 1, 1]), 'fewer voxels'),
        (with_header(dim=[3, 30000, 30000, 30000, 1, 1, 1, 1]), 'the limit'),
        (with_header(dim=[4, 20, 22, 12, 2, 1, 1, 1]), 'one 3D volume'),
        (with_header(sform_code=0, qform_code=0), 'left and right are unknown'),
        (with_header(qform_code=1, srow_x=[1, 0, 0, 0]), 'disagree about left and right'),
        (with_header(srow_x=[0, 0, 0, 0]), 'voxels outside'),
        (with_header(datatype=32, bitpix=64), 'complex'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / 'a.nii.gz').write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_scan(tmp_path / 'a.nii.gz')


def test_a_link_without_content_suggests_datalad(tmp_path):
    (tmp_path / 'a.nii').symlink_to(tmp_path / 'annex')
    with pytest.raises(DataError, match='datalad get'):
        read_scan(tmp_path / 'a.nii')


@pytest.mark.parametrize('length', [0, 50, 5000])
def test_a_freesurfer_volume_that_is_cut_short_is_refused(tmp_path, length):
    content = nb.MGHImage(DATA.astype('i4'), AFFINE).to_bytes()
    (tmp_path / 'a.mgz').write_bytes(gzip.compress(content[:length]))
    with pytest.raises(DataError, match='cannot read'):
        read_labels(tmp_path / 'a.mgz')
