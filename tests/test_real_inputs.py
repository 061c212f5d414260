"""Scans, tracings and masks as converters and other programs really leave them."""

import gzip
import shutil

import nibabel as nb
import numpy as np
import pytest
from bids.layout import parse_file_entities

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.padding import without_padding
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.inputs.inventory import list_scans
from hipseg_bids.inputs.reference_files import find_references
from hipseg_bids.inputs.reference_masks import load_reference
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.scale_checks import scale_concerns
from hipseg_bids.segmenters.conversion import expected_masks
from tests.helpers import save, voxels
from tests.studies import small_brain
from tests.test_participant import assert_valid_bids

SOURCE = Source.at(None, 'sub-01/anat/sub-01_T1w.nii')


@pytest.mark.parametrize(
    ('name', 'reason'),
    [
        ('anat/sub-01_T1w_heudiconv123.nii.gz', 'its name is not like'),
        ('anat/sub-01_t1w.nii', 'its name is not like'),
        ('anat/sub-01_T1wa.nii', 'its name is not like'),
        ('anat/sub-01-T1w.nii', 'its name is not like'),
        ('anat/MPRAGE.nii.gz', 'its name is not like'),
        ('anat/sub-01_T1w.mgz', 'its name is not like'),
        ('sub-01_T1w.nii.gz', 'not in [ses-*/]anat'),
        ('anat/sub-02_T1w.nii', 'named for sub-02 but lies in the folder sub-01'),
        ('ses-a/anat/sub-01_ses-b_T1w.nii', 'named for ses-b but lies in the folder ses-a'),
        ('anat/sub-01_T1map.nii', 'no T1w scan'),
        ('anat/sub-01_mod-T1w_defacemask.nii', 'no T1w scan'),
    ],
)
def test_a_person_without_a_usable_scan_is_listed_with_the_cause(tmp_path, name, reason):
    (path := tmp_path / 'sub-01' / name).parent.mkdir(parents=True)
    path.touch()
    found = list_scans(tmp_path, 'T1w')
    assert (found.scans, [reason in each.reason for each in found.skipped]) == ([], [True])


def test_unit1_and_preprocessed_scans_get_valid_names(study):
    for label, ending in ('02', 'UNIT1'), ('03', 'res-2_desc-preproc_T1w'):
        shutil.rmtree(study.out / f'sub-{label}')
        study.scan(label).rename(study.scan(label).with_name(f'sub-{label}_{ending}.nii'))
    study.run(methods=('hipnet', 'synth', 'atlas'), pages=True)
    study.group()
    assert len(study.table('wide')) == 3
    for path in study.out.glob('sub-03/*/*'):
        keys = [part.partition('-')[0] for part in path.name.split('_')[:-1]]
        assert len(keys) == len(set(keys))
    parts = next(study.out.glob('sub-03/anat/*parts*.gz'))
    assert parse_file_entities(parts, config=['bids', 'derivatives'])['desc'] == 'preprocparts'
    assert_valid_bids(study.out)


@pytest.mark.parametrize('value', [32767, -32768, 1000, 150])
@pytest.mark.parametrize('slices_only', [False, True])
def test_constant_padding_becomes_background(value, slices_only):
    data = small_brain(0).data
    padded = data.copy()
    padded[np.s_[:2] if slices_only else data == 0] = value
    found, named = without_padding(padded)
    assert named == value
    assert np.mean((found == data)[data > 0]) > 0.999
    assert found[0].max() < 0.2 * data.max()


@pytest.mark.parametrize('value', [-1, 255])
def test_a_masks_padding_is_background_too(tmp_path, value):
    mask = np.pad(np.ones((3, 3, 3), 'i2'), 3)
    padded = Volume(np.pad(mask, 4, constant_values=value), np.eye(4))
    assert np.array_equal(read_labels(save(tmp_path / 'mask.nii', padded)).data, np.pad(mask, 4))


def test_real_scans_have_no_padding_and_a_possible_scale(data_dir):
    for name in 'aomic', 'ms', 'icbm', 'stroke':
        scan = load_scan(sorted(data_dir.glob(f'{name}/sub-*/**/*_T1w.nii.gz'))[0])
        assert not [note for note in scan.notes if 'constant' in note]
        assert not list(scale_concerns(scan.header, scan.location))


def test_a_wrong_scale_does_not_pass(study):
    brain = small_brain(0)
    for label, sform, qform in ('01', 1.05, 1), ('02', 1.22, 1.22):
        image = nb.Nifti1Image(brain.data, None)
        image.set_sform(np.diag([sform] * 3 + [1]) @ brain.affine, 2)
        image.set_qform(np.diag([qform] * 3 + [1]) @ brain.affine, 1)
        nb.save(image, study.scan(label))
    study.run()
    study.group()
    rows = study.table('quality').query('hemi == "L"')
    assert list(rows['flag']) == ['fail', 'fail', 'pass']
    assert '9.26 mm³ and its qform 8 mm³' in rows['reason'].iloc[0]
    assert 'voxel size' in rows['reason'].iloc[1]


@pytest.fixture(scope='module')
def traced(data_dir):
    """Two real scans, each with a network's masks and an expert's whole-brain labels."""
    found = []
    for path in sorted(data_dir.glob('oasis/sub-*/**/*_T1w.nii.gz'))[:2]:
        name = path.name.replace('T1w', 'dseg')
        scan, labels = (
            load_scan(path),
            read_labels(next(data_dir.glob(f'oasis/**/manual/**/{name}'))),
        )
        found.append((scan, expected_masks(scan), labels))
    return found


def load(folder, scan, expected, given=None):
    reference = find_references(folder, [SOURCE], given)[SOURCE]
    return load_reference(reference, scan, expected).whole(scan.grid.shape)


@pytest.mark.parametrize('index', [0, 1])
@pytest.mark.parametrize('given', [None, (48, 47)])
def test_a_mirrored_tracing_is_refused(traced, tmp_path, index, given):
    scan, expected, labels = traced[index]
    upright = Volume(labels.data * np.isin(labels.data, (47, 48)), labels.affine).canonical()
    save(tmp_path / 'sub-01.nii', upright)
    assert load(tmp_path, scan, expected, given).any()
    save(tmp_path / 'sub-01.nii', Volume(upright.data[::-1], upright.affine))
    with pytest.raises(DataError, match='is mirrored'):
        load(tmp_path, scan, expected, given)


# The amygdala, the inferior horn, the parahippocampal gyrus and the ventral diencephalon.
@pytest.mark.parametrize('given', [(32, 31), (50, 49), (171, 170), (62, 61)])
def test_a_value_that_picks_another_structure_is_refused(traced, tmp_path, given):
    scan, expected, labels = traced[0]
    save(tmp_path / 'sub-01.nii', labels)
    with pytest.raises(
        DataError, match='another structure: the hippocampus there has the value 48'
    ):
        load(tmp_path, scan, expected, given)


def write_slicer(path, layers, affine, segments):
    *axes, origin = ('({},{},{})'.format(*column) for column in affine[:3].T * (-1, -1, 1))
    lines = ['NRRD0004', 'type: unsigned char', 'dimension: 4', 'space: left-posterior-superior']
    lines += [f'sizes: {" ".join(map(str, layers.shape))}', 'kinds: list domain domain domain']
    lines += [
        f'space directions: none {" ".join(axes)}',
        'encoding: gzip',
        f'space origin: {origin}',
    ]
    for index, fields in enumerate(segments):
        pairs = zip(('Name', 'LabelValue', 'Layer'), fields, strict=True)
        lines += [f'Segment{index}_{key}:={value}' for key, value in pairs]
    voxels = gzip.compress(layers.astype('u1').tobytes('F'), 1)
    path.write_bytes('\n'.join(lines).encode() + b'\n\n' + voxels)


def test_a_slicer_file_is_read_by_the_names_of_its_segments(traced, tmp_path):
    scan, expected, labels = traced[0]
    left, right = labels.data == 48, labels.data == 47
    layers = np.array([5 * (labels.data > 0), 2 * left + right])
    segments = [('Brain', 5, 0), ('hippocampus R', 1, 1), ('Left hippocampus', 2, 1)]
    write_slicer(tmp_path / 'sub-01.seg.nrrd', layers, labels.affine, segments)
    assert np.array_equal(load(tmp_path, scan, expected), 17 * left + 53 * right)


def test_fmripreps_aseg_serves_as_a_method_and_as_a_reference(study):
    root, labels = study.root / 'fmriprep', voxels(study.mask())
    for name in (
        'anat/sub-01_desc-aseg',
        'anat/sub-01_desc-aparcaseg',
        'func/sub-01_task-a_desc-aseg',
    ):
        study.save_like_mask(root / f'sub-01/{name}_dseg.nii.gz', labels)
    study.save_like_mask(root / 'sub-01/anat/sub-01_dseg.nii.gz', (labels > 0).astype('u1'))
    for desc in 'aseg', 'aparcaseg':
        shutil.copy(study.out / 'dseg.tsv', root / f'desc-{desc}_dseg.tsv')
    study.run(
        '--participant-label', '01', '--derivatives', f'fmriprep={root}', '--reference', root
    )
    study.group()
    assert len({study.left()['sub-01', name] for name in ('hipnet', 'fmriprep', 'manual')}) == 1


def test_unused_masks_are_named_and_linked_folders_are_searched(study):
    flags = (*study.lesions('01', '02'), *study.tracings('01'))
    lesions = study.root / 'lesions'
    (study.root / 'elsewhere').mkdir()
    (lesions / 'sub-02').symlink_to(study.root / 'elsewhere')
    mask = (lesions / 'sub-02_label-lesion_roi.nii.gz').rename(
        lesions / 'sub-02/sub-02_label-lesion_roi.nii.gz'
    )
    unused = [
        'sub-3_label-lesion_roi.nii.gz',
        'sub-03_ses-1_label-lesion_roi.nii.gz',
        'sub-03_lesion.nii.gz',
    ]
    for name in unused:
        shutil.copy(mask, lesions / name)
    shutil.copy(mask, study.root / 'tracings/sub-77_dseg.nii.gz')
    said = study.run(*flags)
    assert all(name in said for name in [*unused, 'sub-77_dseg.nii.gz', 'lesion mask: 2 of 3'])
