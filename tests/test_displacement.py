"""A displaced mask is refused and a poor one is scored, on real scans with others' labels."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.displacement import find_displacement
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters.conversion import from_masks


@pytest.fixture(scope='module')
def traced(data_dir):
    """A scan, and FreeSurfer's hippocampi with room around them."""
    aseg = read_labels(data_dir / 'aomic/derivatives/freesurfer/sub-0001/mri/aseg.mgz')
    masks = {}
    for hemi, value in ('L', 17), ('R', 53):
        tight = placing.select(aseg, [value])
        masks[hemi] = Volume(
            np.pad(tight.data, 4), tight.affine @ from_matvec(np.eye(3), [-4] * 3)
        )
    return load_scan(data_dir / 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz'), masks


def moved(mask, shift):
    return Volume(mask.data, from_matvec(np.eye(3), shift) @ mask.affine)


def convert(scan, masks):
    return from_masks({(hemi, 'hippocampus'): mask for hemi, mask in masks.items()}, scan, 'it')


@pytest.mark.parametrize('shift', [(4, 0, 0), (0, -4, 0), (0, 0, 4), (0, 4.3, -2.6), (-5, 5, 5)])
def test_a_shift_of_both_sides_is_refused(traced, shift):
    scan, masks = traced
    with pytest.raises(DataError, match='does not lie on this scan'):
        convert(scan, {hemi: moved(mask, shift) for hemi, mask in masks.items()})


def test_a_shift_of_one_side_is_refused_and_named(traced):
    scan, masks = traced
    with pytest.raises(DataError, match=r'displaced by [567] mm on the right,'):
        convert(scan, masks | {'R': moved(masks['R'], (0, 0, 6))})


POOR = {
    'too small': lambda mask: ndimage.binary_erosion(mask.data),
    'too large': lambda mask: ndimage.binary_dilation(mask.data, iterations=2),
    'front half': lambda mask: mask.data & (mask.grid.points()[..., 1] > mask.centre_of_mass()[1]),
    'back half': lambda mask: mask.data & (mask.grid.points()[..., 1] < mask.centre_of_mass()[1]),
    '2 mm off': lambda mask: moved(mask, (0, 2, 0)).sample(mask.grid, order=0),
}


@pytest.mark.parametrize('fault', POOR)
def test_a_poor_mask_is_kept(traced, fault):
    scan, masks = traced
    poor = {hemi: Volume(POOR[fault](mask), mask.affine) for hemi, mask in masks.items()}
    assert convert(scan, poor).count == sum(mask.data.sum() for mask in poor.values())


def test_the_distance_and_dice_are_those_of_two_balls():
    grid = Grid.centred((41,) * 3, 0.5)
    ball = Volume(np.linalg.norm(grid.points(), axis=-1) < 9, grid.affine)
    found = find_displacement({'L': moved(ball, (3, 0, -4))}, {'L': ball})
    assert found.distance_mm == pytest.approx(5, abs=0.1)
    assert found.dice == pytest.approx(1 - 3 * 5 / (4 * 9) + 5**3 / (16 * 9**3), abs=0.02)
    assert found.shifted_dice > 0.95
