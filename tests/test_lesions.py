import nibabel as nb
import numpy as np
import pytest

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.inputs.lesion_masks import load_lesion
from tests.helpers import HIPNET_ALONE, run_app, run_both, save, table
from tests.test_participant import assert_valid_bids

COARSE = Grid.centred((80, 96, 80), 2.0)
SPACE = 'space-MNI152NLin2009aSym'


def ball(centre, radius=15):
    return Volume(
        (np.linalg.norm(COARSE.points() - centre, axis=-1) < radius).astype('u1'), COARSE.affine
    )


def test_atlas_layout_sides_and_involvement(brain, tmp_path):
    lesions = {'left': (-35, 0, 20), 'middle': (0, 20, 20), 'temporal': (25, 0, -22)}
    root = tmp_path / 'ATLAS'
    for cohort, (label, centre) in enumerate(lesions.items()):
        stem = root / f'R00{cohort}/sub-{label}/ses-1/anat/sub-{label}_ses-1_{SPACE}'
        scan = Volume(brain.data * (1 + cohort / 100), brain.affine)  # copies would not count
        save(stem.with_name(f'{stem.name}_T1w.nii'), scan)
        save(stem.with_name(f'{stem.name}_label-L_desc-T1lesion_mask.nii.gz'), ball(centre))
    run_both(root, tmp_path / 'out', *HIPNET_ALONE, '--lesion-masks', root)
    assert_valid_bids(tmp_path / 'out')
    run_both(root, tmp_path / 'out', '--segmenters', 'hipnet')  # a later run keeps the lesions
    rows = table(tmp_path / 'out', 'lesions')
    assert list(rows['side']) == ['L', 'bilateral', 'R']
    assert list(rows['involves_hippocampus']) == [0, 0, 1]
    assert rows['lesion_mm3'].to_numpy() == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.03)
    page = (tmp_path / 'out/group.html').read_text()
    assert 'bilateral: sub-middle' in page
    assert 'involves the hippocampus: sub-temporal' in page


def test_a_mask_named_for_another_space_is_refused(one_scan, tmp_path):
    save(tmp_path / f'masks/sub-01_{SPACE}_label-lesion_roi.nii', ball((0, 0, 0)))
    done = run_app(
        one_scan, tmp_path / 'out', 'participant', '--lesion-masks', tmp_path / 'masks', code=65
    )
    assert 'is in its native space' in done.stderr


@pytest.mark.parametrize(
    ('centre', 'code', 'cause'), [((0, 0, 0), 4, 'standard space'), ((70, 85, 70), 2, 'outside')]
)
def test_a_mask_that_lies_in_another_space_is_refused(scan, tmp_path, centre, code, cause):
    image = nb.Nifti1Image(ball(centre).data, None)
    image.set_sform(COARSE.affine, code)
    nb.save(image, tmp_path / 'mask.nii')
    with pytest.raises(DataError, match=cause):
        load_lesion(tmp_path / 'mask.nii', scan)
