"""How much simulated atrophy each method sees, and what a stroke beside the hippocampus does."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks import common
from benchmarks.simulations import cavity, flooded, peeled
from hipseg_bids.labels import HIPPOCAMPUS, LABELS

PEOPLE = 16
ATROPHY = {
    f'{way}{percent}': (percent / 100, way == 'above')
    for way in ('around', 'above')
    for percent in (20, 40)
}


def write_cases(scans: Iterable[common.Labelled], bids_dir: Path) -> dict[str, str]:
    """Write each person's scan intact and with each disease, and give the side that has it."""
    sides = {}
    for index, scan in enumerate(scans):
        hemi = sides[scan.name] = 'LR'[index % 2]
        mask, affine = scan.labels == common.MANUAL_HIPPOCAMPUS[hemi], scan.image.affine
        fluid = ndimage.binary_erosion(np.isin(scan.labels, common.MANUAL_VENTRICLES))
        regions = {
            name: peeled(mask, affine, loss, from_above=above)
            for name, (loss, above) in ATROPHY.items()
        }
        regions['stroke'] = cavity(scan.labels > 0, mask, affine, hemi)
        common.save_scan(bids_dir, f'{scan.name}xintact', scan.image)
        for name, region in regions.items():
            common.save_scan(bids_dir, f'{scan.name}x{name}', flooded(scan.image, region, fluid))
    return sides


def diseased_sides(output_dir: Path, name: str, sides: dict[str, str]) -> pd.DataFrame:
    rows = common.table(output_dir, name)
    rows[['person', 'case']] = rows['scan'].str.removeprefix('sub-').str.split('x', expand=True)
    return rows[rows['hemi'] == rows['person'].map(sides)]


def read_mask(output_dir: Path, method: str, person: str, case: str, hemi: str) -> np.ndarray:
    path = next(output_dir.glob(f'sub-{person}x{case}/anat/*_seg-{method}_dseg.nii.gz'))
    return common.load(path).data == LABELS[hemi, HIPPOCAMPUS]


def stroke_dice(output_dir: Path, method: str, person: str, hemi: str) -> float:
    return common.dice(
        *(read_mask(output_dir, method, person, case, hemi) for case in ('intact', 'stroke'))
    )


def shares_of_own_loss(
    bids_dir: Path, output_dir: Path, sides: dict[str, str], method: str
) -> pd.Series:
    """Divide what a mask loses by the flooded voxels that lay inside the intact mask."""
    rows = []
    for person, hemi in sides.items():
        cases = ('intact', *ATROPHY)
        mask, *later = (read_mask(output_dir, method, person, case, hemi) for case in cases)
        intact, *flooded_scans = (
            common.load(next(bids_dir.glob(f'sub-{person}x{case}/anat/*'))).data[mask]
            for case in cases
        )
        pairs = zip(later, flooded_scans, strict=True)
        rows.append([(mask.sum() - left.sum()) / (scan != intact).sum() for left, scan in pairs])
    return pd.DataFrame(rows, columns=list(ATROPHY)).mean()


def volume_changes(output_dir: Path, sides: dict[str, str]) -> pd.DataFrame:
    volumes = diseased_sides(output_dir, 'volumes', sides).query('structure == "hippocampus"')
    volumes = volumes.pivot(index=['method', 'person'], columns='case', values='volume_mm3')
    return volumes.div(volumes['intact'], axis=0) - 1


def report(output_dir: Path, sides: dict[str, str]) -> None:
    change = volume_changes(output_dir, sides)
    shares = pd.DataFrame({name: -change[name] / loss for name, (loss, _) in ATROPHY.items()})
    print('Share of the simulated loss that the mask loses')
    print(shares.groupby('method').agg(['mean', 'std']).round(2))
    for method, stroke in (100 * change['stroke']).groupby('method'):
        overlaps = [stroke_dice(output_dir, method, *item) for item in sides.items()]
        print(f'Stroke, {method}: Dice with the intact mask {np.mean(overlaps):.3f}', end='')
        print(f' (worst {min(overlaps):.3f}); volume change {stroke.mean():+.2f} %', end='')
        print(f' (mean absolute {stroke.abs().mean():.2f}, worst {stroke.abs().max():.2f})')
    quality = diseased_sides(output_dir, 'quality', sides)
    print(pd.crosstab(quality['case'], quality['flag']))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--segmenters', nargs='+', default=['hipnet', 'synth', 'atlas'])
    parser.add_argument('--segmenter-config', help='passed on, for outside tools')
    parser.add_argument('--people', type=int, default=PEOPLE)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        bids_dir, output_dir = Path(folder, 'bids'), Path(folder, 'out')
        sides = write_cases(common.oasis(arguments.data_dir, arguments.people), bids_dir)
        flags = ['--no-reports', '--segmenters', *arguments.segmenters]
        if arguments.segmenter_config:
            flags += ['--segmenter-config', arguments.segmenter_config]
        common.run_both_levels(bids_dir, output_dir, *flags)
        report(output_dir, sides)
        print('The same, counting only the loss that lay inside the intact mask')
        for method in arguments.segmenters:
            print(
                method, shares_of_own_loss(bids_dir, output_dir, sides, method).round(2).to_dict()
            )


if __name__ == '__main__':
    main()
