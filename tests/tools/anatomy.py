"""Real anatomy for the stand-ins to write."""

import os
import pickle
import sys
from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from hipseg_bids.files import file_checksum, whole_file
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch, bounding_window

SIDES = {'L': 17, 'R': 53}
LIA = from_matvec(np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]]))


def anatomy(path):
    """Give the input's grid and its labels, after checking that it was staged cleanly."""
    fault, image = os.environ.get('FAULT'), nb.load(path)
    assert np.allclose(image.get_qform(), image.get_sform(), atol=1e-4)
    assert len(image.shape) == 3
    assert image.header['qform_code']
    assert ' ' not in str(path)
    if fault == 'silent':
        print('Error: something went wrong')
        sys.exit(0)
    grid, labels = _segmented(Path(path))
    table = np.arange(55)
    if fault == 'swapped':
        table[[17, 53]] = 53, 17
    table[{'empty': slice(None), 'one-sided': [53, 54]}.get(fault, [])] = 0
    return grid, Volume(table[labels.data], labels.affine)


def _segmented(path):
    """Run hipnet once on each image, for all the stand-ins that get it."""
    kept = Path(os.environ['KEPT_ANATOMY'], f'{file_checksum(path)}.pickle')
    if not kept.exists():
        from hipseg_bids.imaging.scans import load_scan
        from hipseg_bids.segmenters import get_segmenter

        scan = load_scan(path)
        labels = get_segmenter('hipnet').segment(scan).labels
        with whole_file(kept) as stream:
            stream.write(pickle.dumps((scan.grid, labels.as_volume(scan.grid))))
    return pickle.loads(kept.read_bytes())


def played_version(usual):
    return tuple(map(int, os.environ.get('PLAYED_VERSION', usual).split('.')))


def conformed(grid):
    centre = from_matvec(np.eye(3), grid.corners().mean(axis=0))
    return Grid.centred((256,) * 3, 1.0).moved(centre @ LIA)


def write(path, labels, grid, values=None, dtype='u1'):
    patch = Patch.from_volume(labels, grid, order=0)
    data = patch.data if values is None else sum((patch.data == a) * b for a, b in values.items())
    data = Patch(data.astype(dtype), patch.window).whole(grid.shape)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nb.save(
        (nb.MGHImage if str(path).endswith('.mgz') else nb.Nifti1Image)(data, grid.affine), path
    )


def size(labels, value):
    return np.count_nonzero(labels.data == value) * labels.grid.voxel_mm3


def divided(labels, value, parts):
    """Cut one structure into slabs from back to front, one for each of ``parts``."""
    mask = labels.data == value
    ranks = apply_affine(labels.affine, np.argwhere(mask))[:, 1].argsort().argsort()
    result = np.zeros(mask.shape, 'i4')
    result[mask] = np.array(parts)[ranks * len(parts) // max(len(ranks), 1)]
    return Volume(result, labels.affine)


def fine_grid(labels, spacing):
    corners = labels.cropped(bounding_window(labels.data)).grid.corners()
    shape = np.ceil((np.ptp(corners, axis=0) + 2) / spacing).astype(int).tolist()
    return Grid.centred(shape, spacing).moved(from_matvec(np.eye(3), corners.mean(axis=0)))
