"""Whole-process time and memory beside Hippodeep, with both run in turn on this machine."""

from __future__ import annotations

import cProfile
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from isal import igzip

from benchmarks import common
from benchmarks.accuracy import print_icv
from hipseg_bids.imaging import networks
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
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
    print_medians(title, rows, len(scans))


def print_medians(title: str, runs: list[dict], scans: int) -> None:
    result = pd.DataFrame(runs).groupby('method', sort=False).median()
    result['seconds_a_scan'] = result['seconds'] / scans
    result['times_faster'] = result.loc['hippodeep', 'seconds'] / result['seconds']
    print(f'{title}\n{result.round(2).to_string()}\n', flush=True)


def race_many(scans: list[Path], count: int, hippodeep: Command, repeats: int) -> None:
    """Run the app on ``count`` scans. Hippodeep's rate, without its start-up, comes from fewer."""
    with TemporaryDirectory() as name:
        bids_dir, out = Path(name, 'bids'), Path(name, 'out')
        copies = [copy_scan(scans[index % len(scans)], bids_dir, index) for index in range(count)]
        app, few = [*common.APP, bids_dir, out, 'participant'], copies[:: count // 10]
        runs = []
        for _ in range(repeats):  # in turn, so that a change in the machine's speed hits all
            more = seconds([*hippodeep, copies[1], *few]) - seconds([*hippodeep, copies[1]])
            runs.append({'method': 'hippodeep', 'seconds': more * count / len(few)})
            for method, flags in ('default run', []), ('hipnet alone', common.HIPNET_ALONE):
                shutil.rmtree(out, ignore_errors=True)
                first, again = seconds([*app, *flags]), seconds([*app, *flags])
                runs.append({'method': method, 'seconds': first, 'nothing_to_do': again})
            print(runs[-3:], flush=True)
        print_medians(
            f'{count} scans, of which {min(count, len(scans))} are distinct', runs, count
        )
        shutil.rmtree(out)
        alone = seconds(['taskset', '-c', '0', *app, *common.HIPNET_ALONE])
        print(f'hipnet alone on one core: {alone:.1f} s; the least possible is', end=' ')
        print(f'{count * unavoidable_seconds(few):.1f} s')


def report_memory(scans: list[Path], counts: Sequence[int]) -> None:
    """Run the app on more and more of the same scans."""
    for count, flags in product(counts, (common.HIPNET_ALONE, [])):
        with TemporaryDirectory() as name:
            for index in range(count):
                copy_scan(scans[index % len(scans)], Path(name, 'bids'), index)
            app = [*common.APP, Path(name, 'bids'), Path(name, 'out'), 'participant', *flags]
            print(count, 'scans', *flags, {key: round(mib) for key, mib in memory(app).items()})


def time_group(bids_dir: Path, repeats: int) -> None:
    """Time the group level with its pages, after a default run."""
    with TemporaryDirectory() as name:
        seconds([*common.APP, bids_dir, name, 'participant'])
        runs = [seconds([*common.APP, bids_dir, name, 'group']) for _ in range(repeats)]
    print(f'group on {bids_dir.name}: {np.median(runs):.2f} s')


def unavoidable_seconds(scans: list[Path]) -> float:
    """Give the mean time that a scan spends in decompression and in the networks."""
    profile, hipnet = cProfile.Profile(), Hipnet()
    for index, path in enumerate([scans[0], *scans]):
        with profile if index else nullcontext():  # the first loads the networks
            hipnet.segment(load_scan(path), 1)
    inside = profile.getstats()
    arithmetic = sum(it.totaltime for it in inside if it.code is networks.run_network.__code__)
    started = time.perf_counter()
    for path in scans:
        with igzip.open(path) as stream:
            while stream.read(2**20):
                pass
    return (arithmetic + time.perf_counter() - started) / len(scans)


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
    parser.add_argument('--more', type=Path, help='a BIDS data set of further scans')
    parser.add_argument('--icv', action='store_true', help="score Hippodeep's ICV as well")
    arguments = parser.parse_args()
    data_dir, hippodeep = (
        arguments.data_dir,
        [arguments.python, arguments.hippodeep / 'hippodeep.py'],
    )
    head = data_dir / 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz'
    race('One 256-cubed scan', [head], hippodeep, arguments.repeats)
    folders = filter(
        None, (data_dir / 'oasis', data_dir / 'aomic', data_dir / 'ixi', arguments.more)
    )
    cohort = [path for root in folders for path in sorted(root.glob('sub-*/**/*_T1w.nii.gz'))]
    race_many(cohort, 200, hippodeep, arguments.repeats)
    report_memory(sorted(data_dir.glob('oasis/sub-*/*/anat/*_T1w.nii.gz')), (21, 100))
    time_group(data_dir / 'oasis', arguments.repeats)
    if arguments.icv:
        hippodeep_icv(data_dir, hippodeep)


if __name__ == '__main__':
    main()
