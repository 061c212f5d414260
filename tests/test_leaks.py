"""An output folder holds no face, no text from a header, no local path and no user's name."""

import gzip
import os
import shutil

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine

from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.privacy import without_paths
from tests.studies import contents

ONE = ('--participant-label', '01')
TEXT_FIELDS = ('descrip', 'data_type', 'db_name', 'aux_file', 'intent_name')
# The eyes, the bridge and the tip of the nose, in the template.
FACE_MNI = [(-33, 62, -38), (33, 62, -38), (0, 82, -30), (0, 92, -60), (-40, 60, -70)]


def holders(folder, text, names):
    def unpacked(name):
        content = (folder / name).read_bytes()
        return gzip.decompress(content) if name.endswith(('.gz', '.pklz')) else content

    return [name for name in names if text.encode() in unpacked(name)]


def test_nothing_private_is_left_after_a_run_with_every_kind_of_input(study):
    image = nb.load(study.scan())
    image = nb.Nifti1Image(np.asarray(image.dataobj).copy(), image.affine)
    for field in TEXT_FIELDS:
        image.header[field] = b'MRN123'
    image.header.extensions.append(nb.nifti1.Nifti1Extension('comment', b'MRN123'))
    nb.save(image, study.scan())
    flags = (*ONE, *study.tool(), *study.tracings('01'), *study.lesions('01'))
    env = os.environ | {'LOGNAME': 'reading', 'TOKEN': 'MRN123'}  # the tool prints that word
    study.run(*flags, methods=('hipnet', 'mytool'), pages=True, env=env)
    study.weights.unlink()
    study.run(*flags, methods=('mytool',), pages=True, env=env, code=1)
    study.group(pages=True)

    everything = [
        str(path.relative_to(study.out)) for path in study.out.rglob('*') if path.is_file()
    ]
    assert holders(study.out, 'MRN123', everything) == []
    assert holders(study.out, study.root.parent.name, contents(study.out)) == []
    assert holders(study.out, 'my weights', contents(study.out)) == []
    (log,) = study.out.glob('sub-01/logs/*')
    assert 'USER --weights=w.nii.gz' in log.read_text()
    assert not [name for name in everything if name.startswith('.work') and '.nii' in name]


def test_a_tools_own_output_is_kept_in_a_work_folder_elsewhere(study):
    study.run(*ONE, *study.tool(), '-w', study.root / 'work', methods=('mytool',))
    assert len(list(study.root.glob('work/**/whole_head.nii.gz'))) == 1
    assert not (study.out / '.work').exists()


def test_a_crash_file_holds_no_local_path(study):
    shutil.rmtree(study.out / 'sub-01')
    (study.out / 'sub-01/figures').parent.mkdir()
    (study.out / 'sub-01/figures').write_text('a file where a folder should be')
    study.run(*ONE, pages=True, code=1)
    (crash,) = study.out.glob('logs/crash-*')
    assert 'FileExistsError' in crash.read_text()
    assert holders(study.out, study.root.parent.name, contents(study.out)) == []


def test_previews_show_the_brain_and_no_face(data_dir):
    for path in sorted(data_dir.glob('ixi/sub-*/**/*_T1w.nii.gz'))[::12]:
        scan = load_scan(path)
        for plane in scan.preview:
            shown = plane.grid.points()[np.isfinite(plane.data)]
            places = apply_affine(np.linalg.inv(scan.location.std2anat_xfm), shown)
            assert len(places) > 3000
            assert np.linalg.norm(places[:, None] - FACE_MNI, axis=-1).min() > 12
        for box in scan.boxes.values():  # all of which the viewer shows
            shown = box.grid.points().reshape(-1, 3)
            places = apply_affine(np.linalg.inv(scan.location.std2anat_xfm), shown)
            assert np.linalg.norm(places[:, None] - FACE_MNI, axis=-1).min() > 12


@pytest.mark.parametrize(
    ('text', 'shared'),
    [
        ("No such file: '/home/ann/my data/a.nii'", "No such file: 'a.nii'"),
        ('run -i/data/ann/t1.nii -o /out/x', 'run -it1.nii -o x'),
        ('file:///data/ann/bids', 'bids'),
        ('PATH=/opt/ann/bin:/usr/bin', 'PATH=bin'),
        *(
            (same, same)
            for same in ('https://example.org/a/b', '2 (L - R) / (L + R)', '+/+ or -/-/')
        ),
    ],
)
def test_paths_are_shortened_and_other_slashes_stay(text, shared):
    assert without_paths(text) == shared
