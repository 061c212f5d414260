"""The tissue priors.

Label maps, deformed onto their own mean and averaged with their mirrors, give the cranium and what
lies round it. Inside it, the tissues are counted again in scans that the model has classified.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.special import expit

from hipseg_bids.extras.tissue.channels import as_channels, read_working
from hipseg_bids.extras.tissue.deformation import Placing, normalised
from hipseg_bids.extras.tissue.unified import UnifiedModel
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.locator_grids import COARSE_MM
from hipseg_bids.imaging.priors import (
    BONE,
    BRAIN,
    CLASSES,
    CSF,
    LOG_STEP,
    PRIOR_GRID,
    PRIORS_FILE,
    SHIFT_STEP,
    Priors,
)
from hipseg_bids.imaging.templates import template_path
from hipseg_bids.training import sources
from hipseg_bids.training.prepare import align_to_template
from hipseg_bids.training.sources import Tissue

ROUNDS, DEFORMING_STEPS = 2, 5
SMOOTHING_VOXELS, FLOOR = 0.6, 1e-4
CISTERN_MM, CRANIUM_EDGE_MM, FORAMEN_Z = 12, 1.1, -72
PROBES = 6000
OUTER = slice(BONE, None)
CONTENTS = {  # each label's share of grey matter, white matter, CSF, bone, soft tissue and air
    (Tissue.AIR,): (0, 0, 0, 0.02, 0.02, 0.96),
    (Tissue.BONE, Tissue.MARROW): (0, 0, 0, 0.9, 0.1, 0),
    (Tissue.MUSCLE, Tissue.SKIN, Tissue.EYE): (0, 0, 0, 0.05, 0.95, 0),
    (Tissue.FLUID, Tissue.VENTRICLE): (0.02, 0, 0.98, 0, 0, 0),
    (Tissue.CHOROID,): (0.4, 0, 0.6, 0, 0, 0),
    (Tissue.CORTEX, Tissue.HIPPOCAMPUS, Tissue.AMYGDALA): (0.94, 0.02, 0.04, 0, 0, 0),
    (Tissue.CEREBELLUM, Tissue.STRIATUM): (0.92, 0.06, 0.02, 0, 0, 0),
    (Tissue.THALAMUS,): (0.5, 0.5, 0, 0, 0, 0),
    (Tissue.BRAINSTEM,): (0.15, 0.85, 0, 0, 0, 0),
    (Tissue.WHITE,): (0.02, 0.98, 0, 0, 0, 0),
}


@dataclass
class Head:
    """``shares`` is (class, x, y, z) on the priors' grid, after an affine alignment."""

    shares: np.ndarray
    whole: bool  # whether the labels go beyond the cranium


def build_tissue_priors(data_dir: Path, out_dir: Path) -> None:
    template = sources.load(template_path())
    coarse = template.shrunk(COARSE_MM)
    cases = [case for case in sources.ixi_cases(data_dir) if case.split == 'train']
    heads = [
        _aligned(sources.load_tissues(path, sources.HEAD_MAP_TISSUES), coarse, whole=True)
        for path in sorted(data_dir.glob('head-label-maps/*.nii.gz'))
    ]
    heads += [
        _aligned(sources.load_tissues(case.labels, sources.DLMUSE_TISSUES), coarse, whole=False)
        for case in cases
    ]
    priors = _mean(heads)
    for _ in range(ROUNDS):
        priors = _mean([_deformed(head, priors) for head in heads])
    labelled = _with_cisterns(priors)
    priors = _as_seen(labelled, [case.image for case in cases])
    np.savez_compressed(
        out_dir / PRIORS_FILE,
        logs=np.round(priors.logs / LOG_STEP).clip(0, 255).astype(np.uint8),
        shifts=np.round(_shifts_to_template(priors, template) / SHIFT_STEP).astype(np.int8),
        probes=_probes(labelled),
    )


def _aligned(tissues: Volume, template: Volume, *, whole: bool) -> Head:
    table = np.zeros((len(Tissue), len(CLASSES)), np.float32)
    for labels, shares in CONTENTS.items():
        table[list(labels)] = shares
    grid = PRIOR_GRID.moved(align_to_template(tissues, template))
    maps = (Volume(column[tissues.data], tissues.affine).shrunk(2.0) for column in table.T)
    return Head(np.array([each.sample(grid, fill=None) for each in maps]), whole)


def _mean(heads: list[Head]) -> Priors:
    """Take the cranium from every head, and divide the rest as the whole heads do."""
    mean = np.mean([head.shares for head in heads], axis=0)
    outer = sum(head.shares[OUTER] for head in heads if head.whole) + FLOOR
    outer = normalised(ndimage.gaussian_filter(outer, (0, 0.6, 0.6, 0.6)))
    mean[OUTER] = outer * (1 - mean[BRAIN].sum(axis=0)).clip(0)
    mean = ndimage.gaussian_filter(mean + mean[:, ::-1], (0, *[SMOOTHING_VOXELS] * 3)) / 2
    return _as_priors(mean)


def _as_priors(shares: np.ndarray) -> Priors:
    logs = np.log(normalised(shares + FLOOR), dtype=np.float32)
    return Priors(np.ascontiguousarray(np.moveaxis(logs, 0, -1)), PRIOR_GRID.affine)


def _with_cisterns(priors: Priors) -> Priors:
    """Add the fluid under the brain, which the labels leave out, and end at the foramen magnum."""
    shares, cranium = np.moveaxis(np.exp(priors.logs), -1, 0), priors.intracranial.data
    outside = ndimage.distance_transform_edt(np.pad(cranium, 10) < 0.5, 2)
    depth = ndimage.distance_transform_edt(outside < CISTERN_MM, 2) - CISTERN_MM + 1
    closed = expit(depth[10:-10, 10:-10, 10:-10] / CRANIUM_EDGE_MM)
    shares[CSF] += (closed - cranium).clip(0)
    shares[BRAIN] *= expit((PRIOR_GRID.points()[..., 2] - FORAMEN_Z) / CRANIUM_EDGE_MM)
    shares[OUTER] = normalised(shares[OUTER]) * (1 - shares[BRAIN].sum(axis=0)).clip(0)
    return _as_priors(shares)


def _counted(path: Path, priors: Priors) -> np.ndarray:
    """Classify a scan, and add up each brain tissue in the priors' voxels: (3, x, y, z)."""
    scan = read_working(path)
    anat2std_xfm = np.linalg.inv(locate(scan).std2anat_xfm)
    channels = as_channels([scan], stripped=False)
    model = UnifiedModel(channels, priors, anat2std_xfm, 2, free_weights=True)
    maps, inside = model.classify()
    positions = model.placing.positions(list(map(np.arange, inside.shape)))[:, inside]
    numbers = np.arange(np.prod(PRIOR_GRID.shape))
    voxels = Volume(numbers.reshape(PRIOR_GRID.shape), PRIOR_GRID.affine).nearest(positions)
    counts = [np.bincount(voxels, each[inside], numbers.size) for each in maps]
    return np.reshape(counts, (-1, *PRIOR_GRID.shape))


def _as_seen(priors: Priors, scans: list[Path]) -> Priors:
    """Divide the cranium as the classified ``scans`` do, with the labels as one more scan.

    Labels call much white that looks grey, such as the claustrum and the edge of the cortex. Left
    so, the priors would draw one of white matter's Gaussians towards grey.
    """
    shares = np.moveaxis(np.exp(priors.logs), -1, 0)
    counts = reduce(np.add, (_counted(path, priors) for path in scans))
    counts = ndimage.gaussian_filter(counts + counts[:, ::-1], (0, *[SMOOTHING_VOXELS] * 3))
    cranium = priors.intracranial.data
    shares[BRAIN] = normalised(counts + shares[BRAIN] / cranium) * cranium
    return _as_priors(shares)


def _deformed(head: Head, priors: Priors) -> Head:
    placing = Placing(priors, PRIOR_GRID, np.eye(4))
    evidence = placing.samples(head.shares)
    if not head.whole:
        evidence[OUTER] = evidence[OUTER].sum(axis=0)
    for _ in range(DEFORMING_STEPS):
        placing.deform(normalised((evidence + 0.02) * placing.expected))
    shifts = _inverse(_shifts(placing))
    indices = np.indices(PRIOR_GRID.shape) + shifts / 2
    maps = [
        ndimage.map_coordinates(each, indices, order=1, mode='nearest') for each in head.shares
    ]
    return Head(np.array(maps), head.whole)


def _shifts(placing: Placing) -> np.ndarray:
    """Give the deformation on the priors' grid, in millimetres."""
    first = apply_affine(np.linalg.inv(placing.grid.affine), PRIOR_GRID.affine[:3, 3])
    axes = zip(first, PRIOR_GRID.shape, 2 / placing.grid.spacing, strict=True)
    positions = placing.positions([start + step * np.arange(size) for start, size, step in axes])
    return positions - np.moveaxis(PRIOR_GRID.points(), -1, 0)


def _inverse(shifts: np.ndarray) -> np.ndarray:
    indices = np.indices(PRIOR_GRID.shape) - shifts / 2
    return -np.array(
        [ndimage.map_coordinates(s, indices, order=1, mode='nearest') for s in shifts]
    )


def _shifts_to_template(priors: Priors, template: Volume) -> np.ndarray:
    """Find how the template's shape differs from the priors'. Only users' atlases need it."""
    model = UnifiedModel(as_channels([template], stripped=True), priors, np.eye(4), 1)
    return _inverse(_shifts(model.placing)) * priors.surroundings.data


def _probes(priors: Priors) -> np.ndarray:
    """Choose points well within the brain for image quality: x, y, z and three percentages."""
    shares = np.exp(priors.logs[..., BRAIN])
    deep = ndimage.binary_erosion(priors.intracranial.data > 0.9, iterations=4)
    deep &= shares[..., CSF] < 0.5
    rows = np.column_stack([PRIOR_GRID.points()[deep], 100 * shares[deep]])
    return np.round(np.random.default_rng(0).choice(rows, PROBES, replace=False)).astype(np.int8)
