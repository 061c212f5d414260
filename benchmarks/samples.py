"""--sample on real scans: its figures against brute force, and which shifts of a map it finds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from benchmarks import common
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.maps import crop_map, find_offset
from hipseg_bids.imaging.reading import Image, read_map
from hipseg_bids.imaging.scans import Scan, load_scan
from hipseg_bids.measures.samples import sample_rows
from hipseg_bids.segmenters import get_segmenter

VISITS = ('ms/sub-cs07/ses-1', 'stroke/sub-01', 'ms/sub-long01/ses-1')
WHITE, FLUID = (35, 40, 41, 44, 45, 61, 62), (0, 4, 11, 46, 49, 50, 51, 52)  # in OASIS's labels
# The values of grey and white matter, the voxel size, the blur's FWHM in mm, and the noise.
PAINTS = {'FA': (0.15, 0.5, 2, 2, 0.08), 'PET': (4, 1, 2, 8, 2), 'ASL': (3, 1, 4, 5, 1.5)}
SHIFTS_MM = (0, 2, 4, 6, 15, 40)
RANDOM = np.random.default_rng(0)


def real_maps(data_dir: Path) -> Iterator[tuple[str, Scan, Image]]:
    for visit in VISITS:
        folder = data_dir / visit / 'anat'
        scan = load_scan(next(folder.glob('*_T1w.nii.gz')), drawn=False)
        for path in (*folder.glob('*_FLAIR.nii.gz'), *folder.glob('*_T2w.nii.gz')):
            yield 'real FLAIR and T2w', scan, read_map(path)


def painted_maps(data_dir: Path) -> Iterator[tuple[str, Scan, Image]]:
    for each in common.oasis(data_dir, people=3):
        person = f'sub-{each.name[:4]}'
        scan = load_scan(next(data_dir.glob(f'oasis/{person}/ses-1/anat/*.nii.gz')), drawn=False)
        white, fluid = np.isin(each.labels, WHITE), np.isin(each.labels, FLUID)
        for name, (in_grey, in_white, size, fwhm, noise) in PAINTS.items():
            values = np.where(white, in_white, in_grey * ~fluid).astype(np.float32)
            coarse = Volume(values, each.image.affine).shrunk(size)
            noisy = coarse.data + RANDOM.normal(0, noise, coarse.data.shape)
            data = ndimage.gaussian_filter(noisy, fwhm / 2.355 / size)
            yield f'painted {name}', scan, Image(data, coarse.affine, None, ())


def errors_of_the_mean(scan: Scan, image: Image) -> Iterator[float]:
    """Put a map on a coarse oblique grid, and compare with random points thrown in each voxel."""
    hipnet = get_segmenter('hipnet')
    result = hipnet.result(hipnet.segment(scan))
    for hemi, box in scan.boxes.items():
        pose = from_matvec(euler2mat(0.3, -0.2, 0.4) * (2, 2, 4), box.grid.corners().mean(axis=0))
        grid = Grid.centred((36, 36, 18), 1).moved(pose)
        coarse = Image(image.sample(grid) + 1, grid.affine, None, ())
        rows = sample_rows(result, scan.grid, crop_map(coarse, grid.corners()), '', '')
        mean = next(row.mean for row in rows if row.hemi == hemi)
        mask = result.mask((hemi, 'hippocampus')).as_volume(scan.grid)
        cells = np.argwhere(ndimage.binary_dilation(mask.sample(grid) > 0, np.ones((3, 3, 3))))
        points = apply_affine(grid.affine, cells + RANDOM.uniform(-0.5, 0.5, (1000, *cells.shape)))
        weights = mask.nearest(np.moveaxis(points, -1, 0), fill=0).mean(axis=0)
        yield abs(mean / np.average(coarse.data[tuple(cells.T)], weights=weights) - 1)


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    refused, errors = defaultdict(lambda: defaultdict(list)), []
    for maps in real_maps, painted_maps:
        for kind, scan, image in maps(data_dir):
            errors += errors_of_the_mean(scan, image) if maps is real_maps else []
            for distance in SHIFTS_MM:
                way = RANDOM.normal(size=3)
                shift = from_matvec(np.eye(3), distance * way / np.linalg.norm(way))
                offset = find_offset(replace(image, affine=shift @ image.affine), scan)
                refused[kind][distance].append(bool(offset and offset.is_elsewhere))
    print(f'{len(errors)} means differ from brute force by at most {100 * max(errors):.3f} %')
    for kind, found in refused.items():
        counts = (f'{sum(each)} of {len(each)} at {mm} mm' for mm, each in found.items())
        print(f'{kind}, refused:', ', '.join(counts))


if __name__ == '__main__':
    main()
