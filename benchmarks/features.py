"""Each feature's whole-process time and memory, on one and twenty scans at 1 and 0.5 mm."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common
from hipseg_bids.imaging.grids import Volume

FEATURES = {
    'hipnet alone': ['participant', *common.HIPNET_ALONE],
    'default': ['participant'],
    'default, tissue': ['participant', '--tissue'],
    'default, retest': ['participant', '--retest', 'run'],
    'group after that': ['group'],
}


def write_scans(data_dir: Path, bids_dir: Path, count: int, factor: int) -> None:
    """Write repeats of one head, with each voxel divided ``factor`` times along each axis."""
    head = common.load(data_dir / 'aomic/sub-0002/anat/sub-0002_T1w.nii.gz')
    data = head.data.astype(np.int16).repeat(factor, 0).repeat(factor, 1).repeat(factor, 2)
    first = common.save_scan(bids_dir, '1', Volume(data, head.affine / [*[factor] * 3, 1]))
    for run in range(2, count + 1):
        shutil.copy(first, first.with_name(f'sub-1_run-{run}_T1w.nii.gz'))


def measure(command: list) -> tuple[float, float]:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f'{command} failed')
    return time.perf_counter() - started, usage.ru_maxrss / 2**10


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--app', type=shlex.split, default=common.APP, help='such as a container')
    arguments, rows = parser.parse_args(), {}
    for factor, count in product((1, 2), (1, 20)):
        with TemporaryDirectory() as name:
            bids_dir, out = Path(name, 'bids'), Path(name, 'out')
            write_scans(arguments.data_dir, bids_dir, count, factor)
            for feature, flags in FEATURES.items():
                if flags[0] == 'participant':
                    shutil.rmtree(out, ignore_errors=True)
                figures = measure([*arguments.app, bids_dir, out, *flags])
                column = rows.setdefault(f'{count} at {1 / factor:g} mm', {})
                column[feature] = '{:.1f} s, {:.0f} MiB'.format(*figures)
    print(pd.DataFrame(rows).to_string())


if __name__ == '__main__':
    main()
