"""Rescan reliability on oasis, and the accuracy and cost of registration and image quality."""

from __future__ import annotations

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks import common
from benchmarks.group import time_group
from hipseg_bids.imaging.boxes import box2std_xfm
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.halfway import register_heads
from hipseg_bids.imaging.image_quality import image_quality
from hipseg_bids.imaging.itk import resampled
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from tests.cohorts import write_cohort

SHOWN = ['method', 'hemi', 'n', 'icc_a1', 'dice', 'abs_difference_percent']
SHOWN += ['reported_abs_difference_percent']


def brightness(scan: Volume) -> float:
    return float(scan.data[scan.data > scan.data.mean()].mean())


def noisy(scan: Volume, step: float, seed: int = 0) -> Volume:
    noise = np.random.default_rng(seed).standard_normal(scan.data.shape, np.float32)
    return Volume(np.abs(scan.data + 0.04 * step * brightness(scan) * noise), scan.affine)


def biased(scan: Volume, step: float) -> Volume:
    ramp = np.linspace(-0.2, 0.2, len(scan.data), dtype=np.float32)[:, None, None]
    return Volume(scan.data * np.exp(step * ramp), scan.affine)


def ghosted(scan: Volume, step: float) -> Volume:
    ghost = np.roll(scan.data, 11, axis=1).astype(np.float32)
    return Volume(scan.data + 0.2 * step * ghost, scan.affine)


def coarse(scan: Volume, step: float) -> Volume:
    return scan.shrunk(1 + step)


FAULTS = {'ncr': noisy, 'icr': biased, 'cjv': ghosted, 'res_mm': coarse}


def moved_copy(
    scan: Volume, random: np.random.Generator, degrees: float, mm: float
) -> tuple[Volume, np.ndarray]:
    """Scan the head again after it has moved, with new noise, and give the movement."""
    axis, direction = (each / np.linalg.norm(each) for each in random.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    centre = apply_affine(scan.affine, ndimage.center_of_mass(scan.data))
    motion = from_matvec(turn, centre - turn @ centre + mm * direction)
    grid = Grid.centred((200, 220, 200), 1.0).moved(
        from_matvec(np.eye(3), apply_affine(motion, centre))
    )
    later = resampled(Volume(scan.data.astype(np.float32), motion @ scan.affine), grid)
    return Volume(noisy(later, 0.5).data * (later.data > 0), later.affine), motion


def report_registration(paths: list[Path]) -> None:
    random, rows = np.random.default_rng(0), []
    for path in paths:
        first = read_scan(path)
        at = locate(first)
        centres = [(at.std2anat_xfm @ box2std_xfm(hemi))[:3, 3] for hemi in 'LR']
        for degrees, mm in (5, 5), (20, 30), (20, 30):
            later, motion = moved_copy(first, random, degrees, mm)
            started = time.process_time()
            match = register_heads((first, later), (locate(first), locate(later)))
            gaps = apply_affine(match.xfm, centres) - apply_affine(motion, centres)
            rows.append((np.linalg.norm(gaps, axis=1).max(), time.process_time() - started))
    print(
        pd.DataFrame(rows, columns=['error_mm', 'seconds']).agg(['count', 'mean', 'max']).round(3)
    )


def report_quality(paths: list[Path]) -> None:
    steady, seconds = dict.fromkeys(FAULTS, 0), []
    for scan in map(read_scan, paths):
        xfm, started = locate(scan).std2anat_xfm, time.process_time()
        image_quality(scan, xfm)
        seconds.append(time.process_time() - started)
        for name, fault in FAULTS.items():
            values = [image_quality(fault(scan, step), xfm)[name] for step in range(4)]
            steady[name] += bool((np.diff(values) > 0).all())
    print(f'Image quality took at most {max(seconds):.3f} s.')
    print(f'Scans, of {len(paths)}, on which each measure got steadily worse: {steady}')


def report_oasis(root: Path, out: Path) -> None:
    people = [path.parent.name for path in root.glob('sub-*/ses-2')]
    flags = ['--retest', 'session', '--no-reports', '--participant-label', *people]
    flags += [
        '--reference',
        root / 'derivatives/manual',
        '--consensus-methods',
        'hipnet,synth,atlas',
    ]
    common.run_both_levels(
        root, out, *flags, '--derivatives', f'hippodeep={root}/derivatives/hippodeep'
    )
    rows = common.table(out, 'reliability').query('structure == "hippocampus"')
    print(rows[SHOWN].round(3).to_string(index=False))


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    paths = sorted(data_dir.glob('oasis/sub-*/ses-1/anat/*_T1w.nii.gz'))[::4]
    paths += sorted(data_dir.glob('aomic/sub-*/anat/*_T1w.nii.gz'))
    report_registration(paths)
    report_quality(paths)
    with TemporaryDirectory() as name:
        report_oasis(data_dir / 'oasis', Path(name, 'oasis'))
        write_cohort(Path(name), 928, methods=1, sessions=3, subdivisions=28)
        print(f'928 people, 3 scans, 56 subdivisions: {time_group(Path(name))}')


if __name__ == '__main__':
    main()
