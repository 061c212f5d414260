"""The tail: its landmark, and what it adds to the head and body."""

import json
from dataclasses import replace

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.extras import subdivided
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.measures.scoring import volume_rows
from hipseg_bids.measures.tail import NOT_FOUND, tail_plane
from hipseg_bids.segmenters import get_segmenter
from tests.helpers import table, voxels

SCAN = 'sub-sim01/anat/sub-sim01_acq-simulated_seg-hipnet_desc'
MANUAL_BRAIN_STEM = 35


def test_the_three_parts_tile_the_head_and_body(demo_out):
    two, three = (
        voxels(demo_out / f'{SCAN}-{desc}_dseg.nii.gz') for desc in ('parts', 'headbodytail')
    )
    assert set(np.unique(two)) == {0, 101, 102, 201, 202}
    lines = (demo_out / 'seg-hipnet_desc-headbodytail_dseg.tsv').read_text().splitlines()
    values = {name.lower(): int(value) for value, name in map(str.split, lines[1:])}
    rows = table(demo_out, 'volumes').query('participant_id == "sub-sim01" and method == "hipnet"')
    for side, start in ('left', 100), ('right', 200):
        own = rows[rows['hemi'] == side[0].upper()].set_index('structure')
        own = own[['volume_mm3', 'reported_mm3']].T
        names = 'head', 'body_without_tail', 'tail'
        head, middle, tail = masks = [three == values[f'{side}-{name}'] for name in names]
        assert np.array_equal(head, two == start + 1)
        assert np.array_equal(middle | tail, two == start + 2)
        assert list(own.loc['volume_mm3', names]) == list(map(np.count_nonzero, masks))
        assert np.allclose(own['body_without_tail'] + own['tail'], own['body'])
        assert np.allclose(own['head'] + own['body'], own['hippocampus'])
        assert (own['tail'] / own['hippocampus']).between(0.08, 0.25).all()


def test_the_sidecar_gives_the_plane_that_was_used(demo_out):
    image = nb.load(demo_out / f'{SCAN}-headbodytail_dseg.nii.gz')
    sidecar = json.loads((demo_out / f'{SCAN}-headbodytail_dseg.json').read_text())
    assert sidecar['TailPlaneNormal'][1] > 0.7
    for value, sign in (103, 1), (104, -1), (203, 1), (204, -1):
        points = apply_affine(image.affine, np.argwhere(np.asanyarray(image.dataobj) == value))
        ahead = (points - sidecar['TailPlanePoint']) @ sidecar['TailPlaneNormal']
        assert -0.02 < (sign * ahead).min() < 0.5


@pytest.mark.parametrize('error_mm', [-5, -2.3, 3.1, 5])
def test_the_landmark_is_read_from_the_image_and_not_from_the_alignment(scan, error_mm):
    xfm = scan.location.std2anat_xfm
    plane = tail_plane(scan.boxes, xfm)
    found = tail_plane(scan.boxes, from_matvec(np.eye(3), error_mm * plane.forwards) @ xfm)
    assert (found.point - plane.point) @ plane.forwards == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize('fault', ['no fluid', 'not covered'])
def test_without_the_landmark_there_is_no_tail_and_the_rest_stays(scan, fault):
    hipnet = get_segmenter('hipnet')
    result, boxes = hipnet.result(hipnet.segment(scan)), {}
    for hemi, box in scan.boxes.items():
        data, covered = box.data.copy(), box.covered.copy()
        if fault == 'no fluid':
            data[-14:] = np.random.default_rng(0).normal(0.7, 0.03, data[-14:].shape)
        else:
            covered[-14:] = False
        boxes[hemi] = replace(box, data=data, covered=covered)
    rows = volume_rows([subdivided(result, replace(scan, boxes=boxes))], None, scan.grid, None)
    lacking = {(row.structure, row.status) for row in rows if row.volume_mm3 is None}
    assert lacking == {('tail', NOT_FOUND), ('body_without_tail', NOT_FOUND)}


@pytest.mark.parametrize('person', ['1005', '1009'])  # the alignment is 4 mm off, each way
def test_the_plane_lies_at_the_back_of_the_traced_midbrain(data_dir, person):
    name = f'sub-{person}/ses-1/anat/sub-{person}_ses-1'
    scan = load_scan(data_dir / f'oasis/{name}_T1w.nii.gz', drawn=False)
    plane = tail_plane(scan.boxes, scan.location.std2anat_xfm)
    traced = voxels(data_dir / f'oasis/derivatives/manual/{name}_dseg.nii.gz') == MANUAL_BRAIN_STEM
    offsets = apply_affine(scan.grid.affine, np.argwhere(traced)) - plane.point
    near = offsets[np.linalg.norm(offsets, axis=1) < 10]
    assert -2.5 < (near @ plane.forwards).min() < 0.5
