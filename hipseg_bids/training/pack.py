"""The one file that carries all prepared training data, so that fits can run on any machine."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.locator_grids import BRAIN_CENTRE_MNI

BANK_SHAPE = (56, 84, 48)  # a box with room to turn and shift
HEAD_MAP_GRID = Grid.centred((72, 88, 96), 3.0).moved(from_matvec(np.eye(3), (0, -10, -30)))
LESION_GRID = Grid.centred((40, 50, 40), 4.0).moved(from_matvec(np.eye(3), BRAIN_CENTRE_MNI))


@dataclass(frozen=True)
class Item:
    """A head, whose affine leads to the template, or a crop, whose affine leads to the bank."""

    kind: str
    split: str
    affine: np.ndarray
    image: np.ndarray
    labels: np.ndarray


def write_pack(path: Path, items: list[Item]) -> None:
    np.savez_compressed(
        path,
        kinds=[item.kind for item in items],
        splits=[item.split for item in items],
        affines=[item.affine for item in items],
        shapes=[item.image.shape for item in items],
        images=np.concatenate([item.image.ravel() for item in items]),
        labels=np.concatenate([item.labels.ravel() for item in items]),
    )


def read_pack(path: Path, split: str) -> dict[str, list[Item]]:
    """Read the items of one split, by kind."""
    with np.load(path) as pack:
        shapes = pack['shapes']
        ends = np.cumsum(shapes.prod(axis=1))[:-1]
        columns = [pack[name] for name in ('kinds', 'splits', 'affines')]
        columns += [np.split(pack[name], ends) for name in ('images', 'labels')]
    items: dict[str, list[Item]] = {}
    for shape, kind, part, affine, image, labels in zip(shapes, *columns, strict=True):
        if part == split:
            item = Item(kind, split, affine, image.reshape(shape), labels.reshape(shape))
            items.setdefault(kind, []).append(item)
    return items
