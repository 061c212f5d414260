"""The headline method's probabilities."""

import nibabel as nb
import numpy as np
import pytest

from tests.helpers import voxels
from tests.studies import contents

NAME = 'sub-01/anat/sub-01_seg-hipnet_label-hippocampus_probseg.nii.gz'


def test_they_are_soft_and_give_the_mask_and_its_volume(study):
    image, labels = nb.load(study.out / NAME), voxels(study.mask())
    shares = image.get_fdata()
    assert (image.affine == nb.load(study.scan()).affine).all()
    assert shares.min() == 0
    assert 0.95 < shares.max() <= 1
    assert np.count_nonzero((shares > 0.2) & (shares < 0.8)) > 100
    hippocampus = np.isin(labels, (17, 53))
    assert (shares[hippocampus] > 0.5).all()
    assert (shares[labels == 0] <= 0.5).all()
    assert shares.sum() == pytest.approx(hippocampus.sum(), rel=0.15)


def test_they_outlast_a_run_of_another_method_and_an_edit_but_not_their_method(study):
    before = contents(study.out, '**/*probseg*')
    study.edit('edited')
    study.run('--participant-label', '01', methods=['synth'])
    assert contents(study.out, '**/*probseg*') == before
    for method in 'edited', 'hipnet':
        study.mask(method).unlink()
    study.run('--participant-label', '01', methods=['synth'])
    assert set(contents(study.out, 'sub-01/**/*probseg.nii.gz')) == {
        NAME.replace('hipnet', 'synth')
    }
