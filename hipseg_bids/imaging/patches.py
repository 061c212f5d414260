"""Masks kept as the small window of a scan's grid outside which they are zero."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hipseg_bids.imaging.grids import Grid, Volume, Window

NOWHERE = (slice(0, 0),) * 3


@dataclass(frozen=True)
class Patch:
    """The values of an image within ``window``; the rest of it is zero."""

    data: np.ndarray
    window: Window

    @classmethod
    def around(cls, data: np.ndarray, window: Window | None = None) -> Patch:
        """Keep the part of ``data``, which fills ``window`` or the image, that is not zero."""
        tight = bounding_window(data)
        starts = [part.start for part in window] if window else [0, 0, 0]
        moved = (slice(a + b.start, a + b.stop) for a, b in zip(starts, tight, strict=True))
        return cls(np.array(data[tight]), tuple(moved))

    @classmethod
    def from_volume(cls, volume: Volume, grid: Grid, order: int = 1) -> Patch:
        """Interpolate ``volume`` on the part of ``grid`` that its non-zero voxels reach."""
        if not volume.data.any():
            return cls(np.zeros((0, 0, 0), np.float32), NOWHERE)
        volume = volume.cropped(bounding_window(volume.data))
        window = grid.window_around(volume.grid.corners())
        return cls(volume.sample(grid.cropped(window), order), window)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.data))

    def equals(self, other: Patch) -> bool:
        """Tell whether both stand for the same image, whatever their windows."""
        window = common_window([self, other])
        return np.array_equal(self.within(window), other.within(window))

    def select(self, value: int) -> Patch:
        return Patch.around(self.data == value, self.window)

    def within(self, window: Window, fill: float = 0) -> np.ndarray:
        """Give the image's values in another window, with ``fill`` beyond this one."""
        result = np.zeros([part.stop - part.start for part in window], self.data.dtype, 'F')
        if fill:
            result.fill(fill)
        source, target = [], []
        for own, other in zip(self.window, window, strict=True):
            start = max(own.start, other.start)
            stop = max(min(own.stop, other.stop), start)
            source.append(slice(start - own.start, stop - own.start))
            target.append(slice(start - other.start, stop - other.start))
        result[tuple(target)] = self.data[tuple(source)]
        return result

    def whole(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.within(tuple(slice(0, size) for size in shape))

    def as_volume(self, grid: Grid) -> Volume:
        return Volume(self.data, grid.cropped(self.window).affine)


def bounding_window(data: np.ndarray) -> Window:
    """Find the smallest window that holds everything but zeros."""
    slowest = int(np.argmax(np.abs(data.strides)))
    order = [slowest, *(axis for axis in range(3) if axis != slowest)]
    window = [slice(None)] * 3
    for axis in order:
        others = tuple(other for other in range(3) if other != axis)
        found = np.flatnonzero(data[tuple(window)].any(axis=others))
        if not found.size:
            return NOWHERE
        window[axis] = slice(int(found[0]), int(found[-1]) + 1)
    return tuple(window)


def common_window(patches: Iterable[Patch]) -> Window:
    windows = [patch.window for patch in patches if patch.data.size]
    if not windows:
        return NOWHERE
    return tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*windows, strict=True)
    )


def padded(window: Window, margin: int | np.ndarray, shape: tuple[int, ...]) -> Window:
    """Widen ``window`` by ``margin`` voxels, as far as the image goes."""
    return tuple(
        slice(max(part.start - int(width), 0), min(part.stop + int(width), size))
        for part, width, size in zip(window, np.broadcast_to(margin, 3), shape, strict=True)
    )


def most_probable(probabilities: dict[int, Patch], threshold: float = 0.5) -> Patch:
    """Give each voxel the likeliest label that is above ``threshold``; the first wins a tie."""
    window = common_window(probabilities.values())
    shape = [part.stop - part.start for part in window]
    labels, best = np.zeros(shape, np.uint8), np.full(shape, threshold, np.float32)
    for label, patch in probabilities.items():
        probability = patch.within(window)
        wins = probability > best
        labels[wins], best[wins] = label, probability[wins]
    return Patch.around(labels, window)
