"""Tissues against SPM12's stored results, between rescans, and beside a running SPM12."""

from __future__ import annotations

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nb
import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.speed import copy_scan
from hipseg_bids.group.stats.tissue_models import VOLUMES
from hipseg_bids.labels import TISSUES

FLAGS = [*common.HIPNET_ALONE, '--tissue']


def likeliest(out: Path, participant: str) -> np.ndarray:
    paths = (next(out.glob(f'{participant}/**/*label-{name}_probseg.nii.gz')) for name in TISSUES)
    maps = np.array([nb.load(path).get_fdata(dtype='f4') for path in paths])
    return np.where(maps.max(axis=0) > 1 - maps.sum(axis=0), maps.argmax(axis=0) + 1, 0)


def compare(
    name: str, ours: np.ndarray, theirs: np.ndarray, row: pd.Series, spm: pd.Series
) -> None:
    overlaps = ', '.join(f'{common.dice(ours == each, theirs == each):.3f}' for each in (1, 2))
    gaps = ', '.join(f'{100 * (row[each] / spm[each] - 1):+.1f}' for each in VOLUMES)
    total = 100 * (row['tiv_ml'] / spm[VOLUMES].sum() - 1)
    print(f'{name}: Dice of GM, WM {overlaps}; GM, WM, CSF {gaps} %; their sum {total:+.1f} %')


def against_stored(root: Path, out: Path) -> None:
    common.run_both_levels(root, out, *FLAGS)
    stored = pd.read_csv(root / 'derivatives/spm12/volumes.tsv', sep='\t', index_col=[0, 1])
    for _, row in common.table(out, 'tissue').iterrows():
        person, model = row['participant_id'], f'{row["inputs"]}G2'
        path = root / f'derivatives/spm12/{person}/anat/{person}_desc-{model}_dseg.nii.gz'
        labels = common.load(path).data
        compare(
            f'{person} {model}', likeliest(out, person), labels, row, stored.loc[person, model]
        )


def between_rescans(root: Path, out: Path) -> None:
    people = [path.parent.name for path in root.glob('sub-*/ses-2')]
    common.run_both_levels(root, out, *FLAGS, '--participant-label', *people)
    volumes = common.table(out, 'tissue').groupby('participant_id')[VOLUMES[:2]]
    gaps = 100 * (volumes.max() - volumes.min()) / volumes.mean()
    print(
        f'Rescan difference in %, {len(gaps)} pairs', gaps.agg(['mean', 'max']).round(2), sep='\n'
    )


def beside_spm(scan: Path, spm: Path, folder: Path) -> None:
    copy_scan(scan, folder / 'bids', 0)
    (folder / 'tools.toml').write_text(f'[spm12]\npath = "{spm.resolve()}"')
    for engine in 'builtin', 'spm12':
        command = [*common.APP, folder / 'bids', folder / engine, 'participant', *FLAGS]
        command += ['--nprocs', '1', '--tissue-engine', engine]
        cost = common.cost_of([*command, '--segmenter-config', folder / 'tools.toml'])
        print(f'{engine}: {cost}', flush=True)
        subprocess.run([*common.APP, folder / 'bids', folder / engine, 'group', '--no-reports'])
    outs = [folder / 'builtin', folder / 'spm12']
    rows = [common.table(out, 'tissue').iloc[0] for out in outs]
    compare(scan.name, *(likeliest(out, 'sub-0') for out in outs), *rows)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--spm', type=Path, help='an SPM12 folder; only the race is then run')
    parser.add_argument('--scan', nargs='+', type=Path, help='T1w for that (default: of aomic)')
    arguments = parser.parse_args()
    data_dir = arguments.data_dir
    with TemporaryDirectory() as name:
        if arguments.spm:
            scans = arguments.scan or [data_dir / 'aomic/sub-0001/anat/sub-0001_T1w.nii.gz']
            for index, scan in enumerate(scans):
                beside_spm(scan, arguments.spm, Path(name, str(index)))
            return
        for dataset in 'aomic', 'icbm':
            against_stored(data_dir / dataset, Path(name, dataset))
        between_rescans(data_dir / 'oasis', Path(name, 'oasis'))


if __name__ == '__main__':
    main()
