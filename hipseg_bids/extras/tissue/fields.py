"""Smooth fields as sums of cosines, fitted by Gauss-Newton steps against their bending energy."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

SOLVER_STEPS = 8


class SmoothField:
    """A field of ``components`` values on a lattice, of which ``mask`` holds the samples.

    Its shortest half wave is ``detail_mm``. Values at samples have the shape (component, n).
    """

    def __init__(
        self,
        mask: np.ndarray,
        spacing: np.ndarray,
        components: int,
        detail_mm: float,
        stiffness: float,
    ) -> None:
        self.mask, self._flat = mask, np.flatnonzero(mask)
        lengths = np.array(mask.shape) * spacing
        orders = np.minimum(np.ceil(lengths / detail_mm).astype(int) + 1, mask.shape)
        waves = np.ix_(*(np.pi * np.arange(n) / mm for n, mm in zip(orders, lengths, strict=True)))
        bending = sum(wave**2 for wave in waves) ** 2
        self._penalty = np.asarray(stiffness * bending, np.float32)
        self.coefficients = np.zeros((components, *orders), np.float32)
        self._bases = self._cosines([np.arange(size) for size in mask.shape])

    def _cosines(self, indices: Sequence[np.ndarray]) -> list[np.ndarray]:
        bases = []
        for at, size, count in zip(indices, self.mask.shape, self._penalty.shape, strict=True):
            orders = np.arange(count)
            cosines = np.cos(np.pi * np.outer(at + 0.5, orders) / size)
            bases.append((cosines * np.sqrt((1 + (orders > 0)) / size)).astype(np.float32))
        return bases

    def between(self, indices: Sequence[np.ndarray]) -> np.ndarray:
        """Give the field on the block spanned by fractional lattice ``indices``."""
        return _along_axes(self.coefficients, self._cosines(indices))

    def at_samples(self, coefficients: np.ndarray | None = None) -> np.ndarray:
        chosen = self.coefficients if coefficients is None else coefficients
        return _along_axes(chosen, self._bases).reshape(len(chosen), -1).take(self._flat, axis=1)

    def _project(self, values: np.ndarray) -> np.ndarray:
        block = np.zeros((len(values), self.mask.size), np.float32)
        block[:, self._flat] = values
        block = block.reshape(len(values), *self.mask.shape)
        return _along_axes(block, [basis.T for basis in self._bases])

    def improve(self, slope: np.ndarray, curvature: Callable[[np.ndarray], np.ndarray]) -> None:
        """Climb a log likelihood, given its ``slope`` and what its curvature does to a change."""
        shape, size = self.coefficients.shape, self.coefficients.size
        typical = abs(curvature(np.ones_like(slope)).sum()) / len(slope) / self.mask.size

        def product(flat: np.ndarray) -> np.ndarray:
            change = flat.reshape(shape)
            return self._project(curvature(self.at_samples(change))) + self._penalty * change

        def roughly_solve(flat: np.ndarray) -> np.ndarray:
            return flat.reshape(shape) / (self._penalty + np.float32(typical + 1e-9))

        system, guess = (
            LinearOperator((size, size), each, dtype=np.float32)
            for each in (product, roughly_solve)
        )
        force = self._project(slope) - self._penalty * self.coefficients
        step, _ = cg(system, force.ravel(), M=guess, maxiter=SOLVER_STEPS, rtol=0.03)
        self.coefficients += step.reshape(shape)


def _along_axes(block: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each of the last three axes by its matrix."""
    x, y, z = matrices
    block = y @ (block.reshape(-1, z.shape[1]) @ z.T).reshape(*block.shape[:3], -1)
    return (x @ block.reshape(*block.shape[:2], -1)).reshape(len(block), len(x), len(y), len(z))
