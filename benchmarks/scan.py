"""The time that hipseg-scan takes as a whole process, and that of calls to segment."""

from __future__ import annotations

import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nb
import pandas as pd

import hipseg_bids
from benchmarks import common


def timed(work: Callable[[], object]) -> dict[str, float]:
    """Give the seconds that passed, and those of all processors, with child processes."""
    started, used = time.perf_counter(), sum(os.times()[:4])
    work()
    return {'seconds': time.perf_counter() - started, 'processor': sum(os.times()[:4]) - used}


def run_command(source: Path) -> None:
    with TemporaryDirectory() as output_dir:
        command = [sys.executable, '-m', 'hipseg_bids.cli.scan', source, '--out', output_dir]
        subprocess.run([*command, '--age', '60'], capture_output=True, check=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--dicom', nargs='+', type=Path, default=[], help='folders of DICOM')
    parser.add_argument('--repeats', type=int, default=5)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(hipseg_bids.__file__).parent, quiet=1)  # as an install does
    head = min(arguments.data_dir.glob('aomic/sub-*/anat/*_T1w.nii.gz'))
    with TemporaryDirectory() as scratch:
        sources = {'NIfTI': head}
        for folder in arguments.dicom:
            packed = shutil.make_archive(f'{scratch}/{folder.name}', 'zip', folder)
            sources |= {f'{folder.name}, folder': folder, f'{folder.name}, zip': Path(packed)}
        image = nb.load(head)
        image = nb.Nifti1Image(image.get_fdata(dtype='float32'), image.affine)
        tasks = {name: partial(run_command, source) for name, source in sources.items()}
        tasks['segment, a path'] = lambda: hipseg_bids.segment(head)
        tasks['segment, an image'] = lambda: hipseg_bids.segment(image)
        first = {'task': 'segment, the first call', **timed(tasks['segment, a path'])}
        rows = [
            {'task': name, **timed(task)}
            for _ in range(arguments.repeats)
            for name, task in tasks.items()
        ]
    print(pd.DataFrame([*rows, first]).groupby('task', sort=False).median().round(2).to_string())


if __name__ == '__main__':
    main()
