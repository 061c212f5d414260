"""Ghosts, on whose hippocampus all methods may agree."""

import nibabel as nb
import numpy as np
import pytest

import hipseg_bids
from benchmarks import common
from benchmarks.artefacts import ghosting
from hipseg_bids.imaging.ghosts import ghost_strength
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.measures.quality import CHECK_ABOVE_GHOST


@pytest.fixture(scope='module')
def head(data_dir):
    scan = read_scan(data_dir / 'aomic/sub-0002/anat/sub-0002_T1w.nii.gz')
    return scan, locate(scan).std2anat_xfm


def with_ghost(scan, share, shift, axis):
    return Volume(scan.data + np.float32(share) * np.roll(scan.data, shift, axis), scan.affine)


@pytest.mark.parametrize(
    ('share', 'shift', 'axis'), [(0.15, 31, 0), (0.4, -18, 1), (0.5, 57, 2), (2, 40, 1)]
)
def test_the_strength_is_the_share_of_the_fainter_copy(head, share, shift, axis):
    scan, xfm = head
    strength = ghost_strength(with_ghost(scan, share, shift, axis), xfm)
    assert strength == pytest.approx(min(share, 1 / share), abs=0.05)


def test_an_equal_ghost_at_half_the_field_of_view_is_found(head):
    scan, xfm = head
    doubled = with_ghost(scan, 1, scan.data.shape[1] // 2, 1)
    assert ghost_strength(doubled, xfm) > CHECK_ABOVE_GHOST


@pytest.mark.parametrize('files', ['ms/sub-long01/ses-*1', 'stroke/sub-*', 'ixi/sub-*2?'])
def test_real_scans_have_no_ghost(data_dir, files):
    scans = [read_scan(path) for path in sorted(data_dir.glob(f'{files}/anat/*.nii.gz'))[:2]]
    assert max(ghost_strength(scan, locate(scan).std2anat_xfm) for scan in scans) < 0.1


def test_lines_that_miss_the_scan_give_no_ghost(head):
    scan, xfm = head
    assert ghost_strength(scan.cropped(np.s_[0:3, 0:200, 0:200]), xfm) == 0


def test_a_head_among_brighter_ghosts_does_not_pass(data_dir):
    scan = common.load(data_dir / 'oasis/sub-1104/ses-1/anat/sub-1104_ses-1_T1w.nii.gz')
    spoilt = ghosting(scan.data.astype('f4'), 0.9, np.random.default_rng(0))
    quality = hipseg_bids.segment(nb.Nifti1Image(spoilt, scan.affine)).quality
    assert quality['reason'].str.contains('ghosts').all()
