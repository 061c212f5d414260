"""A small simulated BIDS data set, made from the template that nilearn bundles.

Usage: python -m hipseg_bids.demo DIR
"""

from __future__ import annotations

import argparse
from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.files import write_json, write_text
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.locator_grids import BRAIN_CENTRE_MNI
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.writing import write_image

NAME = 'Simulated demo: posed, scaled and noisy copies of the ICBM 2009a template'
SUBJECTS = ('sim01', 'sim02', 'sim03')


def simulate_brain(seed: int) -> Volume:
    """Give the template a head's usual size, a random pose and noise."""
    random = np.random.default_rng(seed)
    pose = euler2mat(*random.normal(0, 0.08, 3)) * random.normal(1.1, 0.03, 3)
    grid = Grid.centred((160, 192, 160), 1.0)
    brain = read_scan(template_path()).sample(grid.moved(from_matvec(pose, BRAIN_CENTRE_MNI)))
    brain += (brain > 0) * 4 * random.standard_normal(brain.shape, np.float32)
    return Volume(brain.clip(0).astype(np.int16), grid.affine)


def write_demo(root: Path) -> None:
    write_json(root / 'dataset_description.json', {'Name': NAME, 'BIDSVersion': '1.10.0'})
    write_text(root / 'README', f'{NAME}. These are not scans of people.\n')
    for seed, label in enumerate(SUBJECTS):
        brain = simulate_brain(seed)
        image = nb.Nifti1Image(brain.data, brain.affine)
        image.header.set_xyzt_units('mm', 'sec')
        path = root / f'sub-{label}' / 'anat' / f'sub-{label}_acq-simulated_T1w.nii.gz'
        write_image(path, image, {'Description': NAME})


def main() -> None:
    parser = argparse.ArgumentParser(description=NAME)
    parser.add_argument('folder', type=Path, help='a new or empty folder')
    folder = parser.parse_args().folder
    if folder.exists() and any(folder.iterdir()):
        parser.error(f'{folder} is not empty')
    write_demo(folder)


if __name__ == '__main__':
    main()
