"""Each feature's whole-process time, on one and twenty scans at 1 and 0.5 mm."""

from __future__ import annotations

import shlex
import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from nibabel.affines import from_matvec

from benchmarks import common
from hipseg_bids.imaging.grids import Volume

PERSON = 'sub-0002'
ASEG_HIPPOCAMPUS = ['17', '53']
FEATURES = {  # flags that are added to hipnet with its pages; paths start in the study's folder
    'plain': [],
    'tissue': ['--tissue'],
    'shape': ['--shape'],
    'rescans': ['--retest', 'run'],
    'manual': ['--reference', 'manual', '--reference-labels', *ASEG_HIPPOCAMPUS],
    'import': ['--derivatives', 'freesurfer=subjects'],
    'sample': ['--sample', 'map=maps'],
    'spaces': ['--output-spaces', 'MNI152NLin2009aSym'],
}


def divided(image: Volume, factor: int) -> Volume:
    """Divide each voxel ``factor`` times along each axis."""
    data = image.data.repeat(factor, 0).repeat(factor, 1).repeat(factor, 2)
    finer = from_matvec(np.eye(3) / factor, np.full(3, (1 / factor - 1) / 2))
    return Volume(data, image.affine @ finer)


def write_study(data_dir: Path, folder: Path, count: int, factor: int) -> None:
    """Write ``count`` runs of one head, each with labels on its grid and FreeSurfer's result."""
    head = common.load(data_dir / f'aomic/{PERSON}/anat/{PERSON}_T1w.nii.gz')
    aseg = data_dir / f'aomic/derivatives/freesurfer/{PERSON}/mri/aseg.mgz'
    labels = common.load(aseg).sample(head.grid, order=0)
    scan, tracing = (
        common.save_scan(folder / 'originals', name, divided(Volume(data, head.affine), factor))
        for name, data in {'scan': np.int16(head.data), 'tracing': np.uint8(labels)}.items()
    )
    for run in range(1, count + 1):
        copies = {
            f'bids/sub-1/anat/sub-1_run-{run}_T1w.nii.gz': scan,
            f'manual/sub-1/anat/sub-1_run-{run}_dseg.nii.gz': tracing,
            f'maps/sub-1/anat/sub-1_run-{run}_T1map.nii.gz': scan,
            f'subjects/sub-1_run-{run}/mri/aseg.mgz': aseg,
        }
        for name, original in copies.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, folder / name)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--app', type=shlex.split, default=common.APP, help='such as a container')
    parser.add_argument('--features', nargs='+', choices=FEATURES, default=list(FEATURES))
    parser.add_argument('--mm', nargs='+', type=float, choices=(1, 0.5), default=(1, 0.5))
    parser.add_argument('--scans', nargs='+', type=int, default=(1, 20))
    parser.add_argument('--nprocs', default='1', help="the app's own option (default: 1)")
    arguments = parser.parse_args()
    for count, mm in product(arguments.scans, arguments.mm):
        with TemporaryDirectory() as name:
            write_study(arguments.data_dir, Path(name), count, round(1 / mm))
            for feature in arguments.features:
                start = [*arguments.app, 'bids', f'out-{feature}']
                flags = ['--segmenters', 'hipnet', '--nprocs', arguments.nprocs]
                cost = common.cost_of([*start, 'participant', *flags, *FEATURES[feature]], name)
                print(f'{feature}, {count} at {mm:g} mm: {cost}', flush=True)


if __name__ == '__main__':
    main()
