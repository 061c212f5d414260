"""What the benchmarks share: their arguments, running the app, and the labelled scans."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd

from hipseg_bids.imaging.grids import Volume

APP = [sys.executable, '-m', 'hipseg_bids']
HIPNET_ALONE = ['--segmenters', 'hipnet', '--no-reports']
MANUAL_HIPPOCAMPUS = {'L': 48, 'R': 47}
MANUAL_VENTRICLES = (51, 52)


@dataclass(frozen=True)
class Labelled:
    name: str
    image: Volume
    labels: np.ndarray


@dataclass(frozen=True)
class Cost:
    """What a command took. Processor time includes its workers."""

    seconds: float
    processor_seconds: float

    def __str__(self) -> str:
        return f'{self.seconds:.1f} s, {self.processor_seconds:.1f} s of processor'


def cost_of(command: list, folder: str | None = None) -> Cost:
    """Run a command, in ``folder`` if one is given, and raise an error if it fails."""
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f'{command} failed')
    busy = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, busy)


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument('data_dir', type=Path, help='the data; see docs/benchmarks.md')
    return result


def run_both_levels(bids_dir: Path, output_dir: Path, *flags: str | Path) -> None:
    """Run the app; scans that fail are left to show in its tables."""
    subprocess.run([*APP, bids_dir, output_dir, 'participant', *flags], capture_output=True)
    group = [*APP, bids_dir, output_dir, 'group', '--no-reports']
    subprocess.run(group, capture_output=True, check=True)


def table(output_dir: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(output_dir / 'group' / f'{name}.tsv', sep='\t', na_values='n/a')


def load(path: Path) -> Volume:
    image = nb.load(path)
    return Volume(np.asanyarray(image.dataobj), image.affine)


def save_scan(bids_dir: Path, label: str, scan: Volume, suffix: str = 'T1w') -> Path:
    path = bids_dir / f'sub-{label}' / 'anat' / f'sub-{label}_{suffix}.nii.gz'
    path.parent.mkdir(parents=True, exist_ok=True)
    nb.save(nb.Nifti1Image(scan.data, scan.affine), path)
    return path


def oasis(data_dir: Path, people: int | None = None) -> Iterator[Labelled]:
    """Give every scan, or the first scan of so many ``people``."""
    root = data_dir / 'oasis'
    for path in sorted(root.glob(f'sub-*/ses-{1 if people else "*"}/anat/*_T1w.nii.gz'))[:people]:
        relative = str(path.relative_to(root)).replace('_T1w', '_dseg')
        labels = load(root / 'derivatives' / 'manual' / relative).data
        name = path.name.removeprefix('sub-').removesuffix('_T1w.nii.gz').replace('_ses-', 's')
        yield Labelled(name, load(path), labels)


def dice(one: np.ndarray, other: np.ndarray) -> float:
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def percent_apart(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Give the absolute differences of two tables, in per cent of their means."""
    return 200 * (one - other).abs() / (one + other)
