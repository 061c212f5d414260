"""``hipseg_bids.segment`` and ``hipseg_bids.load``."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hipseg_bids
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.group.tables import write_table
from hipseg_bids.outputs.transaction import Transaction
from tests.helpers import change_times, voxels

ROOT = Path(__file__).parents[1]
NAME = 'sub-sim01_acq-simulated'
KEYS = ['participant_id', 'session_id', 'scan']


@pytest.fixture(scope='module')
def path(demo):
    return demo / f'sub-sim01/anat/{NAME}_T1w.nii.gz'


@pytest.fixture(scope='module')
def result(path):
    return hipseg_bids.segment(str(path))


def test_segment_gives_the_results_of_the_command(result, demo_out):
    mask = demo_out / f'sub-sim01/anat/{NAME}_seg-hipnet_dseg.nii.gz'
    assert np.array_equal(result.labels.dataobj, voxels(mask))
    assert np.array_equal(result.labels.affine, nb.load(mask).affine)
    assert (result.method, result.contrast) == ('hipnet', 'T1w')
    tables = hipseg_bids.load(demo_out)
    for name in 'volumes', 'quality':
        rows = tables[name].query('scan == @NAME').drop(columns=KEYS).reset_index(drop=True)
        assert_frame_equal(getattr(result, name), rows, check_exact=True)


@pytest.mark.parametrize('form', ['opened', 'array', 'mgz'])
def test_an_image_or_an_mgz_gives_the_same_and_is_left_alone(result, path, tmp_path, form):
    given = image = nb.load(path)
    data = np.ascontiguousarray(image.dataobj)
    if form == 'array':
        given = nb.Nifti1Image(data[..., None], image.affine)
        given.header['descrip'] = b'Ada Quillfeather'
    elif form == 'mgz':
        nb.save(nb.MGHImage(data, image.affine), given := tmp_path / 'orig.mgz')
    found = hipseg_bids.segment(given)
    assert np.array_equal(found.labels.dataobj, result.labels.dataobj)
    assert np.allclose(found.labels.affine, image.affine)
    assert_frame_equal(found.volumes, result.volumes)
    assert np.array_equal(data, image.dataobj)
    assert b'Quill' not in found.labels.header.binaryblock


def test_an_unusable_scan_raises_its_cause(tmp_path):
    blank = np.zeros((20, 20, 20), np.int16)
    (tmp_path / 'cut.mgz').write_bytes(b'\x1f\x8b')
    for given, cause in (
        (nb.Nifti1Image(blank, np.eye(4)), 'blank'),
        (nb.Nifti1Image(blank, None), 'left and right'),
        (nb.AnalyzeImage(blank, np.eye(4)), 'left and right'),
        (nb.Nifti1Image(np.stack([blank] * 2, -1), np.eye(4)), 'one 3D volume'),
        (tmp_path / 'cut.mgz', 'cannot read cut.mgz'),
        (tmp_path, 'hipseg-scan'),
    ):
        with pytest.raises(DataError, match=cause):
            hipseg_bids.segment(given)
    with pytest.raises(MissingInputError):
        hipseg_bids.segment(tmp_path / 'absent.nii')


def test_importing_is_light_and_segmenting_needs_neither_nipype_nor_a_file(path, tmp_path):
    script = f"""
import sys, hipseg_bids
assert 'numpy' not in sys.modules
hipseg_bids.segment({str(path)!r})
assert not {{'nipype', 'matplotlib'}} & set(sys.modules)
"""
    before, here = change_times(path.parent), str(tmp_path)
    env = {'PYTHONPATH': str(ROOT), 'HOME': here, 'TMPDIR': here}
    subprocess.run([sys.executable, '-c', script], cwd=tmp_path, env=env, check=True)
    assert (list(tmp_path.iterdir()), change_times(path.parent)) == ([], before)


def test_the_examples_of_the_manual_run(path, demo_out, tmp_path, monkeypatch, capsys):
    (tmp_path / 'bids/sub-01/anat').mkdir(parents=True)
    (tmp_path / 'bids/sub-01/anat/sub-01_T1w.nii.gz').symlink_to(path)
    (tmp_path / 'out').symlink_to(demo_out)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r'```python\n(.*?)```', (ROOT / 'docs/python.md').read_text(), re.DOTALL)
    exec('\n'.join(blocks), names := {})
    assert np.array_equal(voxels(tmp_path / 'labels.nii.gz') == 17, names['left'])
    assert re.search(r'L +\d{4}\..*sub-sim03', capsys.readouterr().out, re.DOTALL)


def test_load_gives_every_table_with_its_types(demo_out):
    tables = hipseg_bids.load(demo_out)
    assert set(tables) == {path.stem for path in demo_out.glob('group/*.tsv')}
    wide, volumes = tables['wide'], tables['volumes']
    assert wide['analysed'].dtype == bool
    assert wide['session_id'].isna().all()
    assert wide['session_id'].dtype == wide['scan'].dtype
    assert volumes['volume_mm3'].dtype == volumes['icv_mm3'].dtype == float
    assert tables['metrics']['method_voxels'].dtype == 'int64'
    assert list(tables['exclusions']) == ['scan', 'hemi', 'reason']


def test_what_is_written_is_what_is_loaded(demo_out, tmp_path):
    shutil.copy(demo_out / 'dataset_description.json', tmp_path)
    frame = pd.DataFrame(
        {
            'site': ['001', '010', None],
            'code': ['1', '2', '1e3'],
            'answer': ['true', 'false', 'true'],
            'note': ['NA', '=1+1', 'a "quoted" None'],
            'score': [1.0, np.nan, -3.0],
            'count': pd.array([1, None, 3], 'Int64'),
            'same': pd.array([True, None, False], 'boolean'),
        }
    )
    with Transaction(tmp_path, {}) as files:
        write_table(files, 'wide', frame, dict.fromkeys(frame, 'A column.'))
        files.commit()
    (tmp_path / 'group/my notes.tsv').write_bytes(b'\xff')
    (loaded,) = hipseg_bids.load(tmp_path).values()
    assert_frame_equal(loaded, frame.fillna({'site': np.nan}))


def test_load_opens_the_first_format(tmp_path):
    shutil.unpack_archive(ROOT / 'tests/data/format_1.tar.xz', tmp_path)
    volumes = hipseg_bids.load(next(tmp_path.rglob('group/volumes.tsv')).parents[1])['volumes']
    assert volumes['volume_mm3'].dtype == float
    assert volumes['participant_id'].str.startswith('sub-').all()


def test_load_says_what_is_missing(demo_out, tmp_path):
    with pytest.raises(MissingInputError, match='not an output folder'):
        hipseg_bids.load(tmp_path)
    shutil.copy(demo_out / 'dataset_description.json', tmp_path)
    with pytest.raises(MissingInputError, match='run the group level'):
        hipseg_bids.load(tmp_path)
