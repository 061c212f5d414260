"""Simulated BIDS data sets, made from the template that nilearn bundles.

``python -m hipseg_bids.demo DIR`` writes three scans, which are enough to check an install. With
``--study`` it writes the study of the tutorial: two groups, second visits and one spoilt scan.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from hipseg_bids.files import write_bytes, write_json, write_text
from hipseg_bids.imaging.boxes import box2std_xfm
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.locator_grids import BRAIN_CENTRE_MNI
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.imaging.writing import write_image
from hipseg_bids.labels import HEMIS
from hipseg_bids.outputs.tsv import tsv_header, tsv_lines

NAME = 'Simulated demo: posed, scaled and noisy copies of the ICBM 2009a template'
SUBJECTS = ('sim01', 'sim02', 'sim03')
HIPPOCAMPUS_RADII_MM = (16, 28, 12)  # of an ellipsoid that holds it, on the axes of its box
FADED_RADII = 1.8  # where the deformation round that ellipsoid ends
TEMPLATE_ZOOM = (1.10, 1.11, 1.16)  # the template is this much larger than a usual head
BRAIN_WINDOW = np.s_[18:179, 20:215, 0:162]  # of the template's voxels
NOISE_SD = 4  # the template's white matter is at about 220
YEARS_BETWEEN_VISITS = 2


class Person(NamedTuple):
    """A person of the study. Sizes are those of the hippocampus, as shares of the template's."""

    label: str
    group: str
    age: int
    sex: str
    left: float
    right: float
    later_loss: float | None = None  # the share that is lost by a second visit, if there is one
    moved: bool = False


STUDY = (
    Person('sim01', 'control', 66, 'F', 1.03, 1.08, later_loss=0.01),
    Person('sim02', 'control', 74, 'M', 0.98, 1.04, later_loss=0.02),
    Person('sim03', 'control', 61, 'M', 1.08, 1.12),
    Person('sim04', 'control', 70, 'F', 0.97, 1.03),
    Person('sim05', 'control', 78, 'F', 0.97, 1.00),
    Person('sim06', 'patient', 72, 'F', 0.71, 0.86, later_loss=0.08),
    Person('sim07', 'patient', 68, 'M', 0.85, 0.87, later_loss=0.06),
    Person('sim08', 'patient', 77, 'M', 0.77, 0.83),
    Person('sim09', 'patient', 63, 'F', 0.87, 0.93),
    Person('sim10', 'patient', 75, 'F', 0.80, 0.85, moved=True),
)


@cache
def _template() -> Volume:
    return read_scan(template_path())


def simulate_brain(seed: int) -> Volume:
    """Give the template a head's usual size, a random pose and noise."""
    random = np.random.default_rng(seed)
    pose = euler2mat(*random.normal(0, 0.08, 3)) * random.normal(1.1, 0.03, 3)
    grid = Grid.centred((160, 192, 160), 1.0)
    posed = grid.moved(from_matvec(pose, BRAIN_CENTRE_MNI))
    brain = resample(_template(), posed, zero_outside=True)
    return Volume(_with_noise(brain, NOISE_SD, random), grid.affine)


def simulate_visit(sizes: Sequence[float], seed: int) -> Volume:
    """Simulate a scan of a head of the usual size, whose hippocampi have shrunk or grown.

    Parameters
    ----------
    sizes
        The volumes of the left and the right hippocampus, as shares of the template's.
    seed
        For the pose and the noise.
    """
    random = np.random.default_rng(seed)
    brain = _template().cropped(BRAIN_WINDOW)
    anatomy = Volume(brain.data.astype(np.float32, order='C'), brain.affine)
    for hemi, size in zip(HEMIS, sizes, strict=True):
        _resize_hippocampus(anatomy, hemi, size)
    # Only the header holds the pose and the size, since resampling would take far longer.
    pose = from_matvec(euler2mat(*random.normal(0, 0.06, 3)) / TEMPLATE_ZOOM)
    return Volume(_with_noise(anatomy.data, NOISE_SD, random), pose @ anatomy.affine)


def _resize_hippocampus(anatomy: Volume, hemi: str, size: float) -> None:
    """Scale one hippocampus about its centre, in place, and fade that out in its surroundings."""
    ball2std = box2std_xfm(hemi) @ np.diag([*HIPPOCAMPUS_RADII_MM, 1])
    reach = Grid.centred((1, 1, 1), 2 * FADED_RADII).moved(ball2std)
    window = anatomy.grid.window_around(reach.corners())
    points = apply_affine(np.linalg.inv(ball2std), anatomy.grid.cropped(window).points())
    weight = np.interp(np.linalg.norm(points, axis=-1, keepdims=True), [1, FADED_RADII], [1, 0])
    sources = points * (1 + weight * (size ** (-1 / 3) - 1))
    voxels = apply_affine(np.linalg.inv(anatomy.affine) @ ball2std, sources)
    anatomy.data[window] = ndimage.map_coordinates(
        anatomy.data, np.moveaxis(voxels, -1, 0), order=1
    )


def _with_noise(brain: np.ndarray, sd: int, random: np.random.Generator) -> np.ndarray:
    noise = random.standard_normal(brain.shape, np.float32) * sd * (brain > 0)
    return (brain + noise).clip(0).astype(np.int16)


def with_motion(brain: Volume) -> Volume:
    """Spoil a scan as if the head had lain in three places, and the signal were weak."""
    shifts = (0, 0, 0), (3, 2, 5), (-2, -4, -5)
    mean = np.mean([np.roll(brain.data, shift, (0, 1, 2)) for shift in shifts], axis=0)
    return Volume(_with_noise(mean, 5 * NOISE_SD, np.random.default_rng(0)), brain.affine)


def write_demo(root: Path) -> None:
    """Write a data set of three scans, without participant tables."""
    _describe(root)
    for seed, label in enumerate(SUBJECTS):
        path = root / f'sub-{label}/anat/sub-{label}_acq-simulated_T1w.nii.gz'
        _write_scan(path, simulate_brain(seed))


def write_study(root: Path) -> None:
    """Write the people of ``STUDY`` as a data set, with their groups, ages and visits."""
    _describe(root)
    people = [(f'sub-{each.label}', each.group, each.age, each.sex) for each in STUDY]
    _write_table(root / 'participants.tsv', ('participant_id', 'group', 'age', 'sex'), people)
    for number, person in enumerate(STUDY):
        name, visits = f'sub-{person.label}', []
        for index, loss in enumerate([0, person.later_loss] if person.later_loss else [0]):
            session, sizes = f'ses-{index + 1}', np.multiply((person.left, person.right), 1 - loss)
            brain = simulate_visit(sizes.tolist(), seed=2 * number + index)
            path = root / name / session / 'anat' / f'{name}_{session}_acq-simulated_T1w.nii.gz'
            _write_scan(path, with_motion(brain) if person.moved else brain)
            visits.append((session, person.age + index * YEARS_BETWEEN_VISITS))
        _write_table(root / name / f'{name}_sessions.tsv', ('session_id', 'age'), visits)


def _describe(root: Path) -> None:
    write_json(root / 'dataset_description.json', {'Name': NAME, 'BIDSVersion': '1.10.0'})
    write_text(root / 'README', f'{NAME}. These are not scans of people.\n')


def _write_scan(path: Path, brain: Volume) -> None:
    image = nb.Nifti1Image(brain.data, brain.affine)
    image.header.set_xyzt_units('mm', 'sec')
    write_image(path, image, {'Description': NAME})


def _write_table(path: Path, names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    write_bytes(path, tsv_header(names) + tsv_lines(zip(*rows, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=NAME)
    parser.add_argument('folder', type=Path, help='a new or empty folder')
    parser.add_argument(
        '--study', action='store_true', help="write the tutorial's study instead of three scans"
    )
    arguments = parser.parse_args()
    if arguments.folder.exists() and any(arguments.folder.iterdir()):
        parser.error(f'{arguments.folder} is not empty')
    (write_study if arguments.study else write_demo)(arguments.folder)
    print(f'{arguments.folder} holds simulated data. These are not scans of people.')


if __name__ == '__main__':
    main()
