"""Align the training data to the template and pack what the fits need into one small file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec

from hipseg_bids.imaging.boxes import box_grid
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.itk import to_itk
from hipseg_bids.imaging.locator_grids import BRAIN_CENTRE_MNI, COARSE_MM
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.training import sources
from hipseg_bids.training.decathlon import place_crop
from hipseg_bids.training.pack import BANK_SHAPE, HEAD_MAP_GRID, LESION_GRID, Item, write_pack
from hipseg_bids.training.painting_tables import T1_MEANS
from hipseg_bids.training.sources import Case, Tissue


def prepare(data_dir: Path, nichart_dir: Path | None, pack: Path) -> None:
    template = sources.load(template_path()).shrunk(COARSE_MM)
    items: list[Item] = []
    for case in sources.ixi_cases(data_dir, nichart_dir):
        items += _ixi_items(case, template)
    for path in sorted(data_dir.glob('head-label-maps/*.nii.gz')):
        items += _head_map_items(path, template)
    items += [_decathlon_item(case) for case in sources.decathlon_cases(data_dir)]
    items += [_lesion_item(path) for path in sorted(data_dir.glob('stroke-masks/*.nii.gz'))]
    write_pack(pack, items)


def _ixi_items(case: Case, template: Volume) -> Iterator[Item]:
    image = sources.load(case.image)
    tissues = sources.load_tissues(case.labels, sources.DLMUSE_TISSUES)
    std2anat = align_to_template(tissues, template)
    coarse = image.shrunk(COARSE_MM)
    cranium = Volume(tissues.data >= Tissue.FLUID, tissues.affine).shrunk(COARSE_MM)
    yield Item(
        'ixi_head',
        case.split,
        np.linalg.solve(std2anat, coarse.affine),
        _to_bytes(coarse.data, levels=127),
        np.round(cranium.data * 8).astype(np.uint8),
    )
    for hemi in 'LR':
        grid = box_grid(std2anat, hemi, BANK_SHAPE)
        window = image.grid.window_around(grid.corners())
        crop = image.cropped(window)
        # Zeros in the corners beyond the box make the pack a third of the size.
        near = box_grid(std2anat, hemi, tuple(np.add(BANK_SHAPE, 10))).covers(crop.grid)
        yield Item(
            'ixi',
            case.split,
            np.linalg.solve(grid.affine, crop.affine),
            _to_bytes(crop.data * near),
            tissues.data[window] * near,
        )


def _head_map_items(path: Path, template: Volume) -> Iterator[Item]:
    tissues = sources.load_tissues(path, sources.HEAD_MAP_TISSUES)
    std2anat = align_to_template(tissues, template)
    head = tissues.sample(HEAD_MAP_GRID.moved(std2anat), order=0)
    yield Item('map_head', 'train', HEAD_MAP_GRID.affine, head, head)
    for hemi in 'LR':
        box = tissues.sample(box_grid(std2anat, hemi, BANK_SHAPE), order=0)
        yield Item('map', 'train', np.eye(4), box, box)


def _decathlon_item(case: Case) -> Item:
    image, labels = sources.load(case.image), sources.load(case.labels)
    affine = np.linalg.solve(Grid.centred(BANK_SHAPE, 1.0).affine, place_crop(image.data.shape))
    return Item('decathlon', case.split, affine, _to_bytes(image.data), labels.data.astype('u1'))


def _lesion_item(path: Path) -> Item:
    mask = sources.load(path).sample(LESION_GRID, order=0).astype(np.uint8)
    return Item('lesion', 'train', LESION_GRID.affine, mask, mask)


def _to_bytes(data: np.ndarray, levels: int = 255) -> np.ndarray:
    return np.round(np.clip(data / np.percentile(data, 99.9), 0, 1) * levels).astype(np.uint8)


def align_to_template(tissues: Volume, template: Volume) -> np.ndarray:
    """Find the affine from template to scan by registering a T1-like painting of the brain."""
    brain = np.array(T1_MEANS, np.float32)[tissues.data] * (tissues.data >= Tissue.FLUID)
    painting = Volume(brain, tissues.affine).shrunk(COARSE_MM)
    shift = from_matvec(np.eye(3), painting.centre_of_mass() - template.centre_of_mass())
    grid = Grid.centred((64, 64, 64), COARSE_MM).moved(from_matvec(np.eye(3), BRAIN_CENTRE_MNI))
    fixed = to_itk(template.sample(grid), grid)
    moving = to_itk(painting.sample(grid.moved(shift)), grid)

    affine = sitk.AffineTransform(3)
    affine.SetCenter(BRAIN_CENTRE_MNI)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 80, 0.7, 1e-9)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([3, 2])
    method.SetSmoothingSigmasPerLevel([6, 2])
    method.SetInitialTransform(affine, inPlace=True)
    method.Execute(fixed, moving)
    matrix = np.reshape(affine.GetMatrix(), (3, 3))
    return shift @ from_matvec(matrix, affine.TransformPoint((0.0, 0.0, 0.0)))
