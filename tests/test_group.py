import json
import re
import shutil

import nibabel as nb
import numpy as np
import pytest

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.templates import template_path
from tests.cohorts import changed_record
from tests.helpers import run_app, run_both, save, table, voxels

RECORD = 'sub-sim01/anat/sub-sim01_acq-simulated_measures.json'


@pytest.fixture
def copy(demo_out, tmp_path):
    ignore = shutil.ignore_patterns('.work', 'group*')
    return shutil.copytree(demo_out, tmp_path / 'moved', ignore=ignore)


def test_it_needs_only_the_derivatives(demo_out, copy, tmp_path):
    (tmp_path / 'tables').mkdir()
    assert 'could not be checked' in run_app(tmp_path / 'tables', copy, 'group').stderr
    for name in 'volumes', 'metrics', 'quality':
        assert table(copy, name).equals(table(demo_out, name))


def test_every_column_is_defined(demo_out):
    paths = list(demo_out.glob('group/*.tsv'))
    assert len(paths) > 10
    for path in paths:
        sidecar = json.loads(path.with_suffix('.json').read_text())
        assert list(sidecar) == list(table(demo_out, path.stem).columns)


def test_a_stripped_scan_has_no_intracranial_volume(demo_out):
    assert table(demo_out, 'volumes')['icv_mm3'].isna().all()
    assert 'skull-stripped' in (demo_out / 'sub-sim01.html').read_text()


def test_pages_stand_alone_and_the_verdict_comes_first(demo_out):
    subject, group = ((demo_out / name).read_text() for name in ('sub-sim01.html', 'group.html'))
    assert re.search('<h2>(.*?)</h2>', subject)[1] == 'Volumes and verdict'
    assert 'Warfield' in subject
    links = re.findall('(?:href|src)="([^"#]+)', subject + group)
    assert {link for link in links if not link.startswith(('data:', './group/'))} == {
        './review.html',
        *(f'./sub-sim0{index}.html' for index in (1, 2, 3)),
    }


def test_text_stays_text_in_the_page(demo, copy):
    with changed_record(copy, RECORD) as record:
        record.tables.quality[0].flag, record.tables.quality[0].reason = 'check', '<script>'
    run_app(demo, copy, 'group')
    assert '&lt;script&gt;' in (copy / 'group.html').read_text()


def test_mixed_versions_are_named(demo, copy):
    with changed_record(copy, RECORD) as record:
        record.methods['hipnet'].version = 'older'
    assert 'different versions of hipnet' in run_app(demo, copy, 'group').stderr
    assert 'older (1)' in (copy / 'group.html').read_text()


@pytest.mark.parametrize('level', ['participant', 'group'])
def test_a_newer_format_is_refused(demo, copy, level):
    with changed_record(copy, RECORD) as record:
        record.format_version = 99
    assert 'format version 99' in run_app(demo, copy, level, code=65).stderr


def test_an_empty_folder_says_what_to_run(tmp_path):
    assert 'participant level' in run_app(tmp_path, tmp_path, 'group', code=66).stderr


@pytest.mark.parametrize('space', ['MNI152NLin2009aSym', 'Shifted'])
def test_error_maps_put_known_errors_in_their_place(
    brain, one_scan, demo_out, tmp_path, monkeypatch, space
):
    """The tracing is hipnet's mask without the front of the left, so that front is false."""
    offset = 0 if space.startswith('MNI') else 40
    template = nb.load(template_path())
    moved = Volume(
        voxels(template_path()), template.affine + offset * np.eye(4, k=2) * [[0], [1], [0], [0]]
    )
    save(tmp_path / 'home/tpl-Shifted/tpl-Shifted_res-01_T1w.nii.gz', moved)
    monkeypatch.setenv('TEMPLATEFLOW_HOME', str(tmp_path / 'home'))
    labels = voxels(demo_out / RECORD.replace('measures.json', 'seg-hipnet_dseg.nii.gz'))
    labels = labels * np.isin(labels, (17, 53))
    front = np.argwhere(labels == 17)[:, 1].max() - 6
    removed = np.count_nonzero(labels[:, front:] == 17)
    labels[:, front:][labels[:, front:] == 17] = 0
    save(tmp_path / 'traced/sub-01.nii', Volume(labels, brain.affine))

    flags = ['--segmenters', 'hipnet', '--reference', tmp_path / 'traced', '--template', space]
    run_both(one_scan, tmp_path / 'out', *flags)
    errors = table(tmp_path / 'out', 'errors').set_index(['hemi', 'part'])
    assert 1 < errors['false_positive_mm3']['L', 'anterior'] / removed < 1.7  # a larger head
    assert errors['false_positive_mm3'].drop(('L', 'anterior')).sum() == 0
    assert errors['false_negative_mm3'].sum() == 0
    mean = nb.load(tmp_path / f'out/group/space-{space}_seg-hipnet_desc-errors_probseg.nii.gz')
    centre = Volume(mean.get_fdata()[..., 0], mean.affine).centre_of_mass()
    assert centre == pytest.approx((-24, -9 + offset, -23), abs=4)
