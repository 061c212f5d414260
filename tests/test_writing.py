import csv
import gzip
from types import SimpleNamespace

import nibabel as nb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hipseg_bids.files import whole_file
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.writing import gzipped_patch, image_like, write_image
from hipseg_bids.outputs.tsv import record_lines, tsv_header, tsv_lines


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with whole_file(tmp_path / 'a.tsv') as stream:
            stream.write(b'half')
            raise OSError('disk full')

    (tmp_path / 'a.tsv').write_text('old')
    with pytest.raises(OSError, match='disk full'):
        write_half()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {'a.tsv': 'old'}


@pytest.mark.parametrize('rounded', [False, True])
def test_text_stays_text_in_a_table(rounded):
    row = ['=1+1', 'two\tcells\nand a "row"', -1.5, float('nan'), 10.0, 100, None, True]
    content = tsv_header('abcdefgh')
    if rounded:
        kinds = ['string', 'string', 'number', 'number', 'number', 'integer', 'string', 'boolean']
        cells = dict(zip('abcdefgh', row, strict=True))
        formats, shared = dict(zip(cells, kinds, strict=True)), {'b': cells.pop('b')}
        content += record_lines([SimpleNamespace(**cells)] * 2, formats, shared)
    else:
        content += tsv_lines([[each] * 2 for each in row])
    lines = list(csv.reader(content.decode().splitlines(), delimiter='\t'))
    assert (
        lines[1:]
        == [["'=1+1", 'two cells and a "row"', '-1.5', 'n/a', '10', '100', 'n/a', 'true']] * 2
    )


@pytest.mark.parametrize('kind', [nb.Nifti1Image, nb.Nifti2Image])
def test_labels_keep_both_forms_but_no_scaling_or_free_text(tmp_path, kind):
    scan = kind(np.zeros((4, 5, 6, 1), 'f4'), np.diag([1.0, 2, 3, 1]))
    scan.set_qform(np.diag([1.0, 2, 3, 1]) + np.eye(4, k=3), 1)
    scan.header.set_slope_inter(0.3, 7)
    for field in {
        'descrip',
        'aux_file',
        'intent_name',
        'data_type',
        'db_name',
        'unused_str',
    } & set(scan.header):
        scan.header[field] = b'a name'
    scan.header.extensions.append(nb.nifti1.Nifti1Extension('comment', b'a birthday'))
    labels = np.full((4, 5, 6), 17, 'u1')
    write_image(tmp_path / 'a.nii.gz', image_like(labels, scan.header), {})
    written = nb.load(tmp_path / 'a.nii.gz')
    assert type(written) is kind
    assert np.asanyarray(written.dataobj).dtype == np.uint8
    assert np.array_equal(written.dataobj, labels)
    for form in 'get_qform', 'get_sform':
        ours, theirs = (getattr(each.header, form)(coded=True) for each in (written, scan))
        assert np.array_equal(ours[0], theirs[0])
        assert ours[1] == theirs[1]
    assert b'a name' not in written.header.binaryblock
    assert not written.header.extensions


@given(
    st.integers(0, 99),
    st.sampled_from(['u1', 'f4']),
    st.sampled_from([nb.Nifti1Image, nb.Nifti2Image]),
)
def test_a_patch_is_written_as_nibabel_writes_the_whole_image(seed, dtype, kind):
    random = np.random.default_rng(seed)
    data = np.zeros((5, 6, 7), dtype)
    data[tuple(random.integers(0, data.shape, (seed % 4, 3)).T)] = 17
    header = kind(data[..., None], np.diag([1.0, 2, 3, 1])).header.as_byteswapped(
        random.choice(['<', '>'])
    )
    content = gzipped_patch(Patch.around(data), data.shape, header)
    assert gzip.decompress(content) == image_like(data, header).to_bytes()
