"""The training data sets: where their files are, what is held out, and what labels mean."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import nibabel as nb
import numpy as np

from hipseg_bids.imaging.grids import Volume

DECATHLON_VALIDATION, DECATHLON_TEST = 20, 40


class Tissue(IntEnum):
    """The classes to which every label map is reduced. Those from FLUID on are intracranial."""

    AIR = 0
    BONE = 1
    MARROW = 2
    MUSCLE = 3
    SKIN = 4
    EYE = 5
    FLUID = 6
    VENTRICLE = 7
    CHOROID = 8
    CORTEX = 9
    CEREBELLUM = 10
    HIPPOCAMPUS = 11
    AMYGDALA = 12
    STRIATUM = 13
    THALAMUS = 14
    BRAINSTEM = 15
    WHITE = 16


DLMUSE_TISSUES = {
    Tissue.FLUID: [1, 46, 69],
    Tissue.VENTRICLE: [4, 11, 49, 50, 51, 52],
    Tissue.CORTEX: [75, 76, *range(100, 208)],
    Tissue.CEREBELLUM: [38, 39, 71, 72, 73],
    Tissue.HIPPOCAMPUS: [47, 48],
    Tissue.AMYGDALA: [31, 32],
    Tissue.STRIATUM: [23, 30, 36, 37, 57, 58],
    Tissue.THALAMUS: [59, 60],
    Tissue.BRAINSTEM: [35, 55, 56, 61, 62],
    Tissue.WHITE: [40, 41, *range(81, 96)],
}
HEAD_MAP_TISSUES = {
    Tissue.BONE: [502, 514, 515],
    Tissue.MARROW: [509, 516],
    Tissue.MUSCLE: [507, 508, 512],
    Tissue.SKIN: [511],
    Tissue.EYE: [506, 530],
    Tissue.FLUID: [24, 72],
    Tissue.VENTRICLE: [4, 5, 14, 15, 43, 44],
    Tissue.CHOROID: [30, 62, 136, 137, 163, 164],
    Tissue.CORTEX: [3, 42, 25, 57],
    Tissue.CEREBELLUM: [8, 47],
    Tissue.HIPPOCAMPUS: [17, 53],
    Tissue.AMYGDALA: [18, 54],
    Tissue.STRIATUM: [11, 12, 26, 50, 51, 58],
    Tissue.THALAMUS: [10, 49],
    Tissue.BRAINSTEM: [13, 16, 28, 52, 60, 85],
    Tissue.WHITE: [2, 7, 41, 46],
}


@dataclass(frozen=True)
class Case:
    """One labelled image of a training data set."""

    name: str
    image: Path
    labels: Path
    split: str


def ixi_cases(data_dir: Path, nichart_dir: Path | None = None) -> list[Case]:
    """List the IXI scans. Every third of those in ``data_dir`` is for validation."""
    cases = {}
    for index, image in enumerate(sorted(data_dir.glob('ixi/sub-*/anat/*_T1w.nii.gz'))):
        subject = image.parents[1].name
        labels = data_dir / f'ixi/derivatives/dlmuse/{subject}/anat'
        cases[subject] = Case(
            subject,
            image,
            labels / f'{subject}_seg-dlmuse_dseg.nii.gz',
            'train' if index % 3 else 'validation',
        )
    if nichart_dir:
        root = nichart_dir / 'test_data/processed/IXI'
        for image in sorted(root.glob('Nifti/T1/*.nii.gz')):
            subject = 'sub-' + re.split('-', image.name)[0]
            labels = root / 'DLMUSE' / image.name.replace('.nii', '_DLMUSE.nii')
            cases.setdefault(subject, Case(subject, image, labels, 'train'))
    return list(cases.values())


def decathlon_cases(data_dir: Path) -> list[Case]:
    """List the Decathlon crops, split in runs because neighbours may be one person's sides."""
    images = sorted(data_dir.glob('decathlon-hippocampus/imagesTr/*.nii.gz'))
    held_out = ['validation'] * DECATHLON_VALIDATION + ['test'] * DECATHLON_TEST
    splits = ['train'] * (len(images) - len(held_out)) + held_out
    return [
        Case(image.name.split('.')[0], image, image.parents[1] / 'labelsTr' / image.name, split)
        for image, split in zip(images, splits, strict=True)
    ]


def load(path: Path) -> Volume:
    image = nb.Nifti1Image.from_filename(path)
    return Volume(np.asanyarray(image.dataobj), image.affine).canonical()


def load_tissues(path: Path, classes: dict[Tissue, list[int]]) -> Volume:
    labels = load(path)
    table = np.zeros(1024, np.uint8)
    for tissue, values in classes.items():
        table[values] = tissue
    return Volume(table[np.round(labels.data).astype(int)], labels.affine)
