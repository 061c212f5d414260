"""Whether the quality flags catch poor masks on degraded real scans, and pass clean ones."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.artefacts import ARTEFACTS
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.labels import HIPPOCAMPUS, LABELS

CHOICES = (['hipnet'], ['hipnet', 'synth', 'atlas'])  # the second run reuses the first's work


def write_cases(data_dir: Path, bids_dir: Path, seed: int) -> dict[tuple[str, str], Patch]:
    """Write each scan with each artefact, and give the manual mask of every side."""
    random, truths = np.random.default_rng(seed), {}
    for scan in common.oasis(data_dir):
        image = scan.image.data.astype(np.float32)
        for artefact in ARTEFACTS:
            spoilt = artefact(image, random.uniform(0.3, 1), random)
            spoilt = (spoilt * (255 / spoilt.max())).astype(np.uint8)
            label = f'{scan.name}x{artefact.__name__.replace("_", "")}'
            common.save_scan(bids_dir, label, Volume(spoilt, scan.image.affine))
        for hemi, value in common.MANUAL_HIPPOCAMPUS.items():
            truths[scan.name, hemi] = Patch.around(scan.labels == value)
    return truths


def true_dice(output_dir: Path, side: pd.Series, truths: dict[tuple[str, str], Patch]) -> float:
    path = output_dir / side['scan'] / 'anat' / f'{side["scan"]}_seg-hipnet_dseg.nii.gz'
    if not path.exists():
        return 0.0
    mask = common.load(path).data == LABELS[side['hemi'], HIPPOCAMPUS]
    truth = truths[side['scan'].removeprefix('sub-').split('x')[0], side['hemi']]
    return common.dice(mask, truth.whole(mask.shape))


def report_degraded(sides: pd.DataFrame) -> None:
    poor, error = sides[sides['dice'] < 0.7], sides['predicted_dice'] - sides['dice']
    middling = poor[poor['dice'] > 0.3]
    for name, rows in ('under 0.7', poor), ('between 0.3 and 0.7', middling):
        print(f'  Dice {name}: {(rows["flag"] != "pass").sum()} of {len(rows)} not pass')
    print(f'  predicted Dice on {error.count()} sides: mean absolute error', end='')
    print(f' {error.abs().mean():.3f}, bias {error.mean():+.3f},', end='')
    print(f' r {sides["predicted_dice"].corr(sides["dice"]):.2f}')
    good = sides[sides['dice'] > 0.8]
    print(f'  Dice over 0.8: {(good["flag"] != "pass").sum()} of {len(good)} not pass')
    shown = ['scan', 'hemi', 'dice', 'predicted_dice', 'ncr', 'cjv', 'composite']
    missed = poor.loc[poor['flag'] == 'pass', shown]
    if len(missed):
        print(missed.round(2).to_string(index=False))


def report_clean(data_dir: Path, folder: Path, flags: list[str]) -> None:
    for name, chosen in ('oasis', []), ('aomic', []), ('ms', ['cs07']), ('ixi', []):
        selection = ['--participant-label', *chosen] if chosen else []
        common.run_both_levels(data_dir / name, folder / name, *flags, *selection)
        print(
            f'  clean {name}:',
            common.table(folder / name, 'quality')['flag'].value_counts().to_dict(),
        )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--seed', type=int, default=0, help='draws other faults of the same kinds')
    arguments = parser.parse_args()
    data_dir = arguments.data_dir
    with TemporaryDirectory() as folder:
        bids_dir, output_dir = Path(folder, 'bids'), Path(folder, 'out')
        truths, dice = write_cases(data_dir, bids_dir, arguments.seed), None
        for segmenters in CHOICES:
            print('Segmenters:', *segmenters)
            flags = ['--no-reports', '--segmenters', *segmenters]
            common.run_both_levels(bids_dir, output_dir, *flags)
            sides = common.table(output_dir, 'quality')
            sides = sides.merge(common.table(output_dir, 'image_quality'), 'left')
            if dice is None:
                dice = [true_dice(output_dir, side, truths) for _, side in sides.iterrows()]
            report_degraded(sides.assign(dice=dice))
            report_clean(data_dir, Path(folder), flags)


if __name__ == '__main__':
    main()
