"""What every segmenter must do, whatever the grid of its input."""

from functools import cache

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, OK
from hipseg_bids.segmenters import builtin, get_segmenter, module_names
from tests.helpers import dice, save

GRIDS = {
    'LAS': Grid.centred((160, 192, 160), 1.0).moved(np.diag([-1, 1, 1, 1])),
    'PIL': Grid.centred((192, 160, 160), 1.0).moved(
        -np.eye(4)[[2, 0, 1, 3]] + np.diag([0, 0, 0, 2])
    ),
    'oblique': Grid.centred((170, 190, 130), 1.0).moved(
        from_matvec(euler2mat(0.2, -0.1, 0.3) * [0.9, 1.0, 1.3])
    ),
}


@pytest.fixture(params=module_names(builtin))
def segmenter(request):
    return get_segmenter(request.param)


@pytest.fixture(scope='module')
def resliced(brain, tmp_path_factory):
    folder = tmp_path_factory.mktemp('grids')

    @cache
    def scan_on(name):
        volume = Volume(brain.sample(GRIDS[name]), GRIDS[name].affine)
        return load_scan(save(folder / f'{name}.nii', volume))

    return scan_on


@pytest.mark.parametrize('grid', GRIDS)
def test_labels_are_on_the_grid_and_on_their_sides(segmenter, scan, resliced, grid):
    other = resliced(grid)
    result, plain = (segmenter.result(segmenter.segment(each)) for each in (other, scan))
    labels = result.segmentation.labels
    assert labels.data.dtype == np.uint8
    assert np.count_nonzero(labels.whole(other.grid.shape)) == labels.count
    assert set(np.unique(labels.data)) == {0, *(LABELS[region] for region in result.regions)}
    assert result.status == dict.fromkeys(HEMIS, OK)
    for hemi, sign in zip(HEMIS, (-1, 1), strict=True):
        mask = result.mask((hemi, HIPPOCAMPUS))
        assert 15 < sign * mask.as_volume(other.grid).centre_of_mass()[0] < 35
        assert 2500 < mask.count * other.grid.voxel_mm3 < 5500
        unturned = plain.mask((hemi, HIPPOCAMPUS)).as_volume(scan.grid)
        expected = Patch.from_volume(unturned, other.grid).whole(other.grid.shape) > 0.5
        assert dice(mask.whole(other.grid.shape), expected) > 0.9


def test_own_volumes_agree_with_the_masks(segmenter, scan):
    result = segmenter.result(segmenter.segment(scan))
    for region in [*result.regions, *result.parts]:
        reported = result.segmentation.reported_mm3[region]
        assert reported == pytest.approx(result.mask(region).count, rel=0.08)


def test_an_image_without_a_head_is_refused(segmenter, tmp_path):
    blank = load_scan(save(tmp_path / 'a.nii', Volume(np.zeros((90, 90, 90), 'u1'), np.eye(4))))
    with pytest.raises(DataError, match='blank'):
        segmenter.segment(blank)


def test_it_describes_itself(segmenter):
    assert segmenter.name.isalnum()
    assert get_segmenter(segmenter.name) is segmenter
    assert segmenter.name in segmenter.description
    assert segmenter.version


def test_an_unknown_name_lists_the_known():
    with pytest.raises(UsageError, match='hipnet'):
        get_segmenter('hipnte')


def test_hipnets_head_and_body_divide_the_hippocampus(scan):
    hipnet = get_segmenter('hipnet')
    result = hipnet.result(hipnet.segment(scan))
    for hemi in HEMIS:
        head, body, whole = (result.mask((hemi, name)) for name in ('head', 'body', HIPPOCAMPUS))
        assert head.count + body.count == whole.count
        assert 0.35 < head.count / whole.count < 0.65
        front, back = (part.as_volume(scan.grid).centre_of_mass() for part in (head, body))
        assert front[1] - back[1] > 10


def test_a_change_on_one_side_shows_on_that_side(brain, scan, tmp_path):
    """The template is symmetric, so only a one-sided change can reveal swapped sides."""
    centre = apply_affine(np.linalg.inv(brain.affine), scan.boxes['L'].grid.corners().mean(axis=0))
    x, y, z = np.round(centre).astype(int)
    data = brain.data.copy()
    data[x - 30 : x + 16, y : y + 40, z - 30 : z + 8] = 50
    image = nb.Nifti1Image(data, brain.affine).as_reoriented([[0, -1], [1, 1], [2, 1]])
    nb.save(image, tmp_path / 'resected.nii')
    hipnet = get_segmenter('hipnet')
    before, after = (hipnet.segment(each) for each in (scan, load_scan(tmp_path / 'resected.nii')))
    left, right = (
        after.reported_mm3[hemi, HIPPOCAMPUS] / before.reported_mm3[hemi, HIPPOCAMPUS]
        for hemi in HEMIS
    )
    assert left < 0.7
    assert right == pytest.approx(1, abs=0.03)
