"""How often experts' masks are refused as displaced, when moved and when only made poor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from benchmarks import common
from hipseg_bids.errors import DataError
from hipseg_bids.imaging import placing
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters.conversion import from_masks

Masks = dict[str, Volume]
ALONG_HIPPOCAMPUS = (0, 0.85, -0.52)


def moved(mask: Volume, shift: np.ndarray) -> Volume:
    return Volume(mask.data, from_matvec(np.eye(3), shift) @ mask.affine)


def variants(masks: Masks, rng: np.random.Generator) -> Iterator[tuple[str, Masks]]:
    yield 'as traced', masks
    for mm in 2, 4, 6:
        for axis in *np.eye(3), np.array(ALONG_HIPPOCAMPUS):
            shift = mm * rng.choice((-1, 1)) * axis / np.linalg.norm(axis)
            yield f'both sides moved {mm} mm', {it: moved(masks[it], shift) for it in masks}
            yield f'one side moved {mm} mm', masks | {'L': moved(masks['L'], shift)}
    faults = {
        'eroded': lambda mask, _: ndimage.binary_erosion(mask),
        'dilated twice': lambda mask, _: ndimage.binary_dilation(mask, iterations=2),
        'front half': lambda mask, y: mask & (y > np.median(y[mask])),
        'back half': lambda mask, y: mask & (y < np.median(y[mask])),
    }
    for name, fault in faults.items():
        poor = {it: fault(mask.data, mask.grid.points()[..., 1]) for it, mask in masks.items()}
        yield name, {it: Volume(poor[it], masks[it].affine) for it in masks}


def main() -> None:
    refused, rng = defaultdict(list), np.random.default_rng(0)
    for each in common.oasis(common.parser(__doc__).parse_args().data_dir, 16):
        with TemporaryDirectory() as folder:
            scan = load_scan(common.save_scan(Path(folder), each.name, each.image))
        masks = {}
        for hemi, value in common.MANUAL_HIPPOCAMPUS.items():
            tight = placing.select(Volume(each.labels, each.image.affine), [value])
            corner = from_matvec(np.eye(3), [-2] * 3)
            masks[hemi] = Volume(np.pad(tight.data, 2), tight.affine @ corner)
        for name, variant in variants(masks, rng):
            try:
                from_masks({(it, 'hippocampus'): variant[it] for it in variant}, scan, name)
                refused[name].append(False)
            except DataError:
                refused[name].append(True)
    for name, outcomes in refused.items():
        print(f'{name:<24} refused {sum(outcomes)} of {len(outcomes)}')


if __name__ == '__main__':
    main()
