"""What staging a scan and converting a tool's output cost, apart from the tool itself.

The outputs come from the tests' stand-ins, but for the real aseg.mgz.
"""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

from benchmarks import common
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters import external, get_segmenter, module_names
from hipseg_bids.segmenters.launch.config import read_config
from hipseg_bids.segmenters.staging import stage
from tests.tools import install


def best(function: partial) -> float:
    return min(repeat(function, number=1, repeat=3))


def main() -> None:
    root = common.parser(__doc__).parse_args().data_dir / 'aomic'
    scan = load_scan(root / 'sub-0001/anat/sub-0001_T1w.nii.gz')
    aseg = root / 'derivatives/freesurfer/sub-0001/mri/aseg.mgz'
    print(
        f'Importing aseg.mgz: {best(partial(get_segmenter("freesurfer").read, aseg, scan)):.2f} s'
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        config_file, environment = install(folder / 'tools')
        os.environ.update(environment)
        for method in sorted(module_names(external), key=lambda each: each != 'freesurfer'):
            tool = get_segmenter(method, read_config(config_file))
            earlier = {'scan': folder / tool.requires / 'scan'} if tool.requires else None
            tool.run(scan, ['scan'], 1, folder / method, folder / 'log', earlier)
            staging = partial(stage, scan.path, folder / 'T1.nii.gz', conform=tool.conforms_input)
            reading = best(partial(tool.read_run, folder / method, 'scan', scan))
            seconds = 0 if tool.requires else best(staging)
            print(f'{method:<16} staging {seconds:.2f} s, conversion {reading:.2f} s')


if __name__ == '__main__':
    main()
