"""Whole-process time and memory beside Hippodeep, with both run in turn on this machine."""

from __future__ import annotations

import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from benchmarks import common
from benchmarks.accuracy import print_icv
from benchmarks.features import measure
from hipseg_bids.training.sources import ixi_cases

Command = Sequence[str | Path]


def seconds(command: Command) -> float:
    started = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - started


def memory(command: Command) -> dict[str, float]:
    """Sample the peak of the largest process, and of all together with shared pages once."""
    largest = total = 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_full_info() for each in (process, *process.children(True))]
            largest = max(largest, *(size.rss for size in sizes))
            total = max(total, sum(size.pss for size in sizes))
    return {'largest_process_mib': largest / 2**20, 'all_processes_mib': total / 2**20}


def race(title: str, scans: list[Path], hippodeep: Command, repeats: int) -> None:
    with TemporaryDirectory() as name:
        bids_dir, output_dir = Path(name, 'bids'), Path(name, 'out')
        copies = [copy_scan(path, bids_dir, index) for index, path in enumerate(scans)]
        app = [*common.APP, bids_dir, output_dir, 'participant']
        commands = {
            'hippodeep': [*hippodeep, *copies],
            'hipnet alone': [*app, *common.HIPNET_ALONE],
            'default run': app,
        }
        rows = []
        for repeat in range(repeats + 1):
            for method, command in commands.items():
                shutil.rmtree(output_dir, ignore_errors=True)
                # Sampling memory slows a run, so the first, which also warms up, is not timed.
                figures = {'seconds': seconds(command)} if repeat else memory(command)
                rows.append({'method': method, **figures})
    result = pd.DataFrame(rows).groupby('method', sort=False).median()
    result['seconds_a_scan'] = result['seconds'] / len(scans)
    result['times_faster'] = result.loc['hippodeep', 'seconds'] / result['seconds']
    print(f'{title}, median of {repeats}\n{result.round(2).to_string()}\n')


def race_many(scans: list[Path], count: int, hippodeep: Command) -> None:
    """Run the app on ``count`` scans. Hippodeep's rate, without its start-up, comes from fewer."""
    with TemporaryDirectory() as name:
        bids_dir = Path(name, 'bids')
        copies = [copy_scan(scans[index % len(scans)], bids_dir, index) for index in range(count)]
        few, one = (seconds([*hippodeep, *copies[:size]]) for size in (len(scans), 1))
        rate = (few - one) / (len(scans) - 1)
        print(f'Hippodeep: {rate:.2f} s for each further scan')
        for method, flags in ('hipnet alone', common.HIPNET_ALONE), ('default run', []):
            taken, mib = measure(
                [*common.APP, bids_dir, Path(name, method), 'participant', *flags]
            )
            print(
                f'{count} scans, {method}: {taken:.1f} s, {mib:.0f} MiB in the largest process,',
                end='',
            )
            print(f' {rate * count / taken:.1f} times the throughput')


def copy_scan(path: Path, bids_dir: Path, index: int) -> Path:
    """Copy, because Hippodeep writes beside its input."""
    copy = bids_dir / f'sub-{index}' / 'anat' / f'sub-{index}_T1w.nii.gz'
    copy.parent.mkdir(parents=True)
    return Path(shutil.copyfile(path, copy))


def hippodeep_icv(data_dir: Path, hippodeep: Command) -> None:
    cases = [case for case in ixi_cases(data_dir) if case.split == 'validation']
    with TemporaryDirectory() as name:
        copies = [copy_scan(case.image, Path(name), index) for index, case in enumerate(cases)]
        seconds([*hippodeep, *copies])
        tables = (pd.read_csv(next(copy.parent.glob('*_hippoLR_volumes.csv'))) for copy in copies)
        print_icv('Hippodeep', np.array([table['eTIV'][0] for table in tables]), cases)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('hippodeep', type=Path, help='a checkout of bthyreau/hippodeep_pytorch')
    parser.add_argument('--python', default=sys.executable, help='one that has torch, to run it')
    parser.add_argument('--repeats', type=int, default=3)
    arguments = parser.parse_args()
    data_dir, hippodeep = (
        arguments.data_dir,
        [arguments.python, arguments.hippodeep / 'hippodeep.py'],
    )
    head = data_dir / 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz'
    race('One 256-cubed scan', [head], hippodeep, arguments.repeats)
    cohort = sorted(data_dir.glob('oasis/sub-*/*/anat/*_T1w.nii.gz'))
    race(f'All {len(cohort)} scans of oasis', cohort, hippodeep, arguments.repeats)
    race_many(cohort, 200, hippodeep)
    hippodeep_icv(data_dir, hippodeep)


if __name__ == '__main__':
    main()
