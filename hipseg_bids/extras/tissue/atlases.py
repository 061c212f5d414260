"""Users' atlases of arteries and nuclei, which must be in MNI space."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.errors import DataError
from hipseg_bids.files import sidecar_of
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.priors import load_priors
from hipseg_bids.imaging.reading import explained, read_labels, world_affine

ARTERY_LEVEL = 0.5  # of a mask, a probability, or a radius in millimetres
MAX_ATLAS_VALUES = 2**29
MIN_IN_CRANIUM = 0.5


@dataclass(frozen=True)
class Nuclei:
    """Each voxel's likeliest two nuclei, as indices into ``names``, and their probabilities."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    affine: np.ndarray
    names: list[str]


def read_arteries(path: Path) -> Volume:
    image = read_labels(path)
    return _in_template(Volume(image.data > ARTERY_LEVEL, image.affine), path)


def read_nuclei(path: Path) -> Nuclei:
    """Read RGBA (two labels, then their probabilities), or one volume for each nucleus."""
    with explained(path):
        image = nb.load(path)
        packed = image.get_data_dtype().names == tuple('RGBA')
        if len(image.shape) != 4 - packed or np.prod(image.shape, dtype=float) > MAX_ATLAS_VALUES:
            raise DataError(
                f'{path.name} must be RGBA, or 4D with a volume of probabilities for each '
                f'nucleus, and hold at most {MAX_ATLAS_VALUES:,} values'
            )
        affine, data = world_affine(image, path.name)[0], np.asanyarray(image.dataobj)
    if packed:
        layers = [(data[label], data[share] / np.float32(255)) for label, share in ('RB', 'GA')]
    else:
        layers = _likeliest(data)
    _in_template(Volume(layers[0][1] > 0.1, affine), path)
    count = max(int(labels.max()) for labels, _ in layers)
    return Nuclei(layers, affine, _names(sidecar_of(path), count, skipped=int(packed)))


def _likeliest(data: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    shares = np.nan_to_num(data).astype(np.float32)
    shares /= next((top for top in (1, 100, 255) if shares.max() <= top + 1e-3), shares.max())
    layers = []
    for _ in range(2):
        index = shares.argmax(axis=-1)[..., None]
        layers.append((index[..., 0] + 1, np.take_along_axis(shares, index, -1)[..., 0]))
        np.put_along_axis(shares, index, 0, -1)
    return layers


def _names(path: Path, count: int, skipped: int) -> list[str]:
    """Name the background and each nucleus, from a sidecar's list ``labels`` if there is one."""
    if not path.is_file():
        return [str(index) for index in range(count + 1)]
    try:
        labels = json.loads(path.read_bytes())['labels']
        return ['', *(str(labels[index + skipped]).strip() for index in range(count))]
    except (ValueError, LookupError, TypeError) as error:
        raise DataError(f'{path.name} must list "labels" for all {count} nuclei') from error


def _in_template(mask: Volume, path: Path) -> Volume:
    points = apply_affine(mask.affine, np.argwhere(mask.data))
    if not len(points):
        raise DataError(f'{path.name} marks no voxel')
    if load_priors().surroundings.nearest(points.T).mean() < MIN_IN_CRANIUM:
        raise DataError(f'most of {path.name} lies outside the head; it must be in MNI space')
    return mask
