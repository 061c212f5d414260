"""Where each tissue class is expected in the template's space."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from hipseg_bids.data import DATA_DIR
from hipseg_bids.imaging.grids import Grid, Volume

GM, WM, CSF, BONE, SOFT, AIR = CLASSES = range(6)
BRAIN = slice(GM, CSF + 1)
PRIOR_GRID = Grid((91, 111, 93), from_matvec(2 * np.eye(3), (-90, -126, -82)))
PRIORS_FILE = 'tissue_priors.npz'
LOG_STEP = -0.04  # log probabilities are stored as multiples of this, in a byte
SHIFT_STEP = 0.25
SURROUNDINGS_MM = 14


@dataclass(frozen=True)
class Priors:
    """``logs`` has the shape (x, y, z, class)."""

    logs: np.ndarray
    affine: np.ndarray

    @cached_property
    def intracranial(self) -> Volume:
        return Volume(np.exp(self.logs[..., BRAIN]).sum(axis=-1), self.affine)

    @cached_property
    def surroundings(self) -> Volume:
        """Give the cranium with its skull and some scalp, which is all that a model needs."""
        inside = self.intracranial
        distance = ndimage.distance_transform_edt(inside.data < 0.5, inside.grid.spacing)
        return Volume(distance < SURROUNDINGS_MM, self.affine)

    def at(self, points: np.ndarray, *, slopes: bool = False) -> np.ndarray:
        """Interpolate at ``points`` (3, n), giving (1, n, class).

        With ``slopes``, the three derivatives by millimetres follow the values.
        """
        shape, spacing = np.array(self.logs.shape[:3]), np.diag(self.affine)[:3]
        indices = ((points.T - self.affine[:3, 3]) / spacing).clip(0, shape - 1.001)
        corner, strides = indices.astype(np.int32), [shape[1] * shape[2], shape[2], 1]
        shares, table = (indices - corner).astype(np.float32), self.logs.reshape(shape.prod(), -1)

        def blend(axis: int, rows: np.ndarray) -> list[np.ndarray]:
            if axis == 3:
                return [table.take(rows, axis=0)]
            low, high = blend(axis + 1, rows), blend(axis + 1, rows + strides[axis])
            steps = [b - a for a, b in zip(low, high, strict=True)]
            share = shares[:, axis, None]
            value, *rest = (a + share * step for a, step in zip(low, steps, strict=True))
            return [value, steps[0] / np.float32(spacing[axis]), *rest] if slopes else [value]

        return np.array(blend(0, corner @ strides))


@cache
def stored(name: str) -> np.ndarray:
    with np.load(DATA_DIR / PRIORS_FILE) as arrays:
        return arrays[name]


@cache
def load_priors() -> Priors:
    return Priors(stored('logs') * np.float32(LOG_STEP), PRIOR_GRID.affine)


def template_shifts() -> list[Volume]:
    """Give, for each axis, the millimetres from a place in the priors to it in the template."""
    return [Volume(each * np.float32(SHIFT_STEP), PRIOR_GRID.affine) for each in stored('shifts')]
