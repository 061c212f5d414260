import math

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from seg_metrics.seg_metrics import computeQualityMeasures

from hipseg_bids.measures.metrics import DISTANCES, compare
from tests.helpers import blob, voxels

seeds = st.integers(0, 10_000)
spacings = st.tuples(*[st.floats(0.5, 3)] * 3)
THEIR_NAMES = {'hd_mm': 'hd', 'hd95_mm': 'hd95', 'assd_mm': 'msd'}
THEIR_NAMES |= {name: name for name in ('dice', 'jaccard', 'precision', 'recall')}


def pair(seed):
    return blob(seed), np.roll(blob(seed, level=0.05), 2, axis=seed % 3)


def assert_equals_seg_metrics(mask, reference, spacing):
    ours = compare(mask, reference, np.diag([*spacing, 1]))
    theirs = computeQualityMeasures(
        mask.astype('u1'), reference.astype('u1'), np.array(spacing[::-1])
    )
    for name, their_name in THEIR_NAMES.items():
        assert ours[name] == pytest.approx(theirs[their_name], abs=1e-4), name


@given(seeds, spacings)
def test_it_equals_seg_metrics(seed, spacing):
    assert_equals_seg_metrics(*pair(seed), spacing)


def test_it_equals_seg_metrics_on_real_masks(data_dir):
    name = 'oasis/derivatives/{}/sub-1000/ses-1/anat/sub-1000_ses-1{}_dseg.nii.gz'
    mask = voxels(data_dir / name.format('hippodeep', '_seg-hippodeep')) == 17
    assert_equals_seg_metrics(mask, voxels(data_dir / name.format('manual', '')) == 48, (1.0,) * 3)


@given(seeds, spacings)
def test_average_hausdorff_and_volume_difference_equal_simpleitk(seed, spacing):
    masks = pair(seed)
    images = [sitk.GetImageFromArray(mask.T.astype('u1')) for mask in masks]
    for image in images:
        image.SetSpacing(spacing)
    hausdorff, overlap = (
        sitk.HausdorffDistanceImageFilter(),
        sitk.LabelOverlapMeasuresImageFilter(),
    )
    hausdorff.Execute(*images)
    overlap.Execute(*images)
    ours = compare(*masks, np.diag([*spacing, 1]))
    assert ours['average_hd_mm'] == pytest.approx(
        hausdorff.GetAverageHausdorffDistance(), abs=1e-4
    )
    assert ours['volume_difference'] == pytest.approx(overlap.GetVolumeSimilarity())
    assert ours['volume_difference'] > 0


@given(seeds, spacings, st.permutations(range(3)))
def test_scores_ignore_axis_order_and_rotation(seed, spacing, order):
    mask, reference = pair(seed)
    plain = compare(mask, reference, np.diag([*spacing, 1]))
    turned = from_matvec((euler2mat(0.3, seed, 1) * spacing)[:, order], (90, -40, 7))
    assert compare(mask.transpose(order), reference.transpose(order), turned) == pytest.approx(
        plain
    )
    assert plain['hd95_mm'] <= plain['hd_mm']
    swapped = compare(reference, mask, np.diag([*spacing, 1]))
    assert [swapped[name] for name in DISTANCES] == pytest.approx(
        [plain[name] for name in DISTANCES]
    )


def test_a_worked_example():
    """A rod of 20 voxels of 2 mm, against its first 10."""
    mask, reference = np.zeros((2, 30, 3, 3), bool)
    mask[1:21, 1, 1] = reference[1:11, 1, 1] = True
    scores = compare(mask, reference, np.diag([2.0, 1, 1, 1]))
    distances = np.array([0] * 10 + list(range(2, 22, 2)))
    assert scores['hd95_directed_mm'] == pytest.approx(np.percentile(distances, 95))
    assert scores['hd95_mm'] == pytest.approx(np.percentile([*distances, *[0] * 10], 95))
    assert scores['volumetric_similarity'] == pytest.approx(2 / 3)
    assert (scores['false_positive_voxels'], scores['false_negative_voxels']) == (10, 0)


def test_what_is_undefined_is_nan():
    mask, empty = blob(0), np.zeros_like(blob(0))
    missed = compare(empty, mask, np.eye(4))
    assert (missed['dice'], missed['recall']) == (0, 0)
    assert all(math.isnan(missed[name]) for name in ('precision', *DISTANCES))
    assert math.isnan(compare(empty, empty, np.eye(4))['dice'])
