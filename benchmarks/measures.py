"""STAPLE beside SimpleITK, and the metrics beside seg-metrics, on the same whole volumes."""

from __future__ import annotations

from collections.abc import Callable
from timeit import repeat

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from seg_metrics.seg_metrics import computeQualityMeasures

from benchmarks import common
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.measures.metrics import compare
from hipseg_bids.measures.staple import staple

RATERS = 6


def raters(truth: np.ndarray) -> list[np.ndarray]:
    """Make masks that err differently, by shifting and thresholding a blurred one."""
    random, blurred = np.random.default_rng(0), ndimage.gaussian_filter(truth.astype('f4'), 1.2)
    shifts, levels = random.integers(-1, 2, (RATERS, 3)), random.uniform(0.3, 0.65, RATERS)
    return [np.roll(blurred, a, (0, 1, 2)) > b for a, b in zip(shifts, levels, strict=True)]


def race(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    fast, slow = (min(repeat(function, number=1, repeat=3)) for function in (ours, theirs))
    print(f'{name}: {fast:.4f} s against {slow:.2f} s, {slow / fast:.0f} times faster')


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    aseg = common.load(data_dir / 'aomic/derivatives/freesurfer/sub-0001/mri/aseg.mgz')
    masks = raters(aseg.data == 17)
    whole = tuple(slice(0, size) for size in aseg.data.shape)
    images = [sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in masks]
    print(f'{RATERS} masks of {aseg.data.shape} voxels')

    def our_staple() -> np.ndarray:
        return staple([Patch.around(mask) for mask in masks], whole).within(whole)

    race('STAPLE', our_staple, lambda: sitk.STAPLE(images, 1.0))
    gap = np.abs(our_staple() - sitk.GetArrayFromImage(sitk.STAPLE(images, 1.0))).max()
    print(f'  largest difference in probability: {gap:.1e}')

    one, other = (mask.astype(np.uint8) for mask in masks[:2])
    race(
        'Metrics',
        lambda: compare(one, other, aseg.affine),
        lambda: computeQualityMeasures(one, other, np.ones(3)),
    )


if __name__ == '__main__':
    main()
