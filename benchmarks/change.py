"""The direct change: its noise, the share of simulated atrophy that it sees, and its cost."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks import common
from benchmarks.retest import biased, moved_copy, noisy
from hipseg_bids.change.measuring import VisitScan, measure_pair
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.halfway import align_halfway
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.outputs.record_files import read_record, record_paths
from tests.atrophy import shrink
from tests.helpers import save, voxels

LOSSES = [('scaling', 2), ('scaling', 5), ('scaling', 15), ('tissue', 5), ('fluid', 5)]
SIDES = {'L': 17, 'R': 53}


def altered(scan: Volume, labels: np.ndarray) -> Iterator[tuple[str, Volume]]:
    """Give a second scan as it is, with simulated atrophy, and taken in other ways."""
    yield 'same', scan
    for kind, percent in LOSSES:
        smaller = scan
        for value in SIDES.values():
            smaller, _ = shrink(smaller, labels == value, percent, kind)
        yield f'{kind}{percent}', smaller
    yield 'pose', moved_copy(scan, np.random.default_rng(0), 10, 10)[0]
    yield 'bias', biased(scan, 1.5)
    yield 'gamma', Volume(scan.data.clip(0).astype(np.float32) ** 0.75, scan.affine)
    yield 'noise', noisy(scan, 1)


def measure(first: VisitScan, later: VisitScan) -> np.ndarray:
    found = measure_pair(first, later)[0].change_percent
    return np.array([found[f'{hemi} hippocampus'] for hemi in SIDES])


def one_person(folder: Path, root: Path) -> dict[str, np.ndarray]:
    """Give the changes in per cent, and the time, of a person with two real scans."""
    person, bids, out = folder.name, root / 'bids', root / 'out'
    label = person.removeprefix('sub-')
    common.run_both_levels(
        folder.parent, root / 'masks', '--participant-label', label, *common.HIPNET_ALONE
    )
    (mask,) = root.glob('masks/sub-*/ses-2/anat/*_seg-hipnet_dseg.nii.gz')
    first, second = map(read_scan, sorted(folder.glob('ses-*/anat/*_T1w.nii.gz')))
    for name, scan in [('first', first), *altered(second, voxels(mask))]:
        save(bids / f'{person}/ses-{name}/anat/{person}_ses-{name}_T1w.nii', scan)
    common.run_both_levels(bids, out, *common.HIPNET_ALONE)
    records = (read_record(out, path) for path in record_paths(out))
    visits = {str(record.scan.session_id)[4:]: VisitScan(record, bids) for record in records}
    start, started = visits.pop('first'), time.process_time()
    found = {'same': measure(start, visits['same'])}
    found['seconds'] = np.array([time.process_time() - started])
    found |= {name: measure(start, visit) for name, visit in visits.items() if name != 'same'}
    found['back'] = measure(visits['same'], start)
    found['onward'] = measure(visits['same'], visits['scaling5'])
    return found


def report_change(oasis: Path) -> None:
    people = []
    for second in sorted(oasis.glob('sub-*/ses-2')):
        with TemporaryDirectory() as name:
            people.append(one_person(second.parent, Path(name)))
    found = {key: np.concatenate([each[key] for each in people]) for key in people[0]}
    logs = {key: 100 * np.log1p(values / 100) for key, values in found.items()}
    rows = {'rescans, absolute %': np.abs(found['same']), 'seconds': found['seconds']}
    for kind, percent in LOSSES:
        seen = -np.expm1((logs[f'{kind}{percent}'] - logs['same']) / 100)
        rows[f'share seen of {percent} % by {kind}'] = 100 * seen / percent
    for name in 'pose', 'bias', 'gamma', 'noise':
        rows[f'points moved by {name}'] = np.abs(found[name] - found['same'])
    rows['swapped'] = np.abs(logs['same'] + logs['back'])
    rows['A to B to C'] = np.abs(logs['same'] + logs['onward'] - logs['scaling5'])
    summary = {
        name: pd.Series(values).agg(['mean', 'min', 'max']) for name, values in rows.items()
    }
    print(pd.DataFrame(summary).T.round(3))


def with_stroke(scan: Volume, mask: Volume) -> Volume:
    """Darken the part of a head that a lesion in the template covers."""
    placed = Volume(mask.data.astype(np.float32), locate(scan).std2anat_xfm @ mask.affine)
    shares = ndimage.gaussian_filter(placed.sample(scan.grid, order=0), 1)
    return Volume(scan.data * (1 - 0.75 * shares), scan.affine)


def report_likeness(data_dir: Path) -> None:
    def likeness(one: Volume, other: Volume) -> float:
        return align_halfway((one, other), (locate(one), locate(other))).likeness

    def scans(pattern: str) -> list[Volume]:
        return list(map(read_scan, sorted(data_dir.glob(f'{pattern}/anat/*_T1w.nii.gz'))[:10]))

    groups = [scans('oasis/*/ses-1'), scans('ixi/sub-*'), scans('aomic/sub-*')]
    others = [likeness(*pair) for group in groups for pair in combinations(group, 2)]
    print(f'Likeness of {len(others)} pairs of two people: at most {max(others):.2f}.')
    print(f'Of a follow-up with thick slices: {likeness(*scans("ms/sub-long01/*")):.2f}.')
    first, second = scans('oasis/sub-1003/*')
    lesions = map(common.load, data_dir.glob('stroke-masks/*.nii.gz'))
    largest = sorted(lesions, key=lambda mask: -np.count_nonzero(mask.data))[:3]
    least = min(likeness(first, with_stroke(second, mask)) for mask in largest)
    print(f'Of a rescan with one of the three largest strokes painted in: at least {least:.2f}.')


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    report_change(data_dir / 'oasis')
    report_likeness(data_dir)


if __name__ == '__main__':
    main()
