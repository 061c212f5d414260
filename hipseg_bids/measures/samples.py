"""The statistics of another map within a mask, on the map's own grid."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.maps import MapCrop
from hipseg_bids.labels import HEMIS, OK, Region
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Figure, RegionRow, means

POINT_SPACING_MM, POINTS_PER_MAP_VOXEL, MAX_POINTS_PER_EDGE = 0.25, 2, 12
CHUNK = 2**16  # points whose temporary arrays fit in the processor's cache
MIN_COVERAGE = 0.9  # of a mask, within the map's field of view and its brain mask
MIN_FINITE = 0.25  # of a mask, where the map is not NaN


class SampleRow(RegionRow, kw_only=True):
    """A row of ``samples.tsv``."""

    map: Annotated[str, means('The NAME of --sample, and what tells its maps apart, if several.')]
    mean: Annotated[
        Figure,
        means("The mean of the map's voxels, each weighted by its share that the mask covers."),
    ] = None
    median: Annotated[Figure, means('Their median, with the same weights.')] = None
    sd: Annotated[
        Figure, means('Their standard deviation, with the same weights, as of a population.')
    ] = None
    voxels: Annotated[
        Figure,
        means("The sum of those weights: how many of the map's voxels the figures rest on."),
    ] = None
    nan_voxels: Annotated[
        Figure, means('The same sum over the voxels that are left out as NaN or infinite.')
    ] = None
    coverage: Annotated[Figure, means('The share of the mask in which the map has values.')] = None
    reason: Annotated[str | None, means('Why there is no mean.')] = None
    file: Annotated[str | None, means("The name of the map's file.")] = None


@dataclass(frozen=True)
class Shares:
    """The voxels of a grid that a mask reaches."""

    indices: np.ndarray  # (n, 3), some of which may lie beyond the grid
    weights: np.ndarray  # (n,), the share of each that the mask covers


def covered_shares(mask: Volume, grid: Grid) -> Shares:
    """Find how much of each voxel of ``grid`` lies in a mask that is not empty.

    Each voxel of the mask is divided into points, which are counted in the voxels of the grid.
    This holds for any angle between the two, and keeps the mask's volume exactly.
    """
    xfm = np.linalg.solve(grid.affine, mask.affine)
    spacing = min(POINT_SPACING_MM, grid.spacing.min() / POINTS_PER_MAP_VOXEL)
    per_edge = round(np.cbrt(mask.grid.voxel_mm3) / spacing)
    offsets = _points_in_a_voxel(min(max(per_edge, 2), MAX_POINTS_PER_EDGE)) @ xfm[:3, :3].T
    centres = apply_affine(xfm, np.argwhere(mask.data)) + 0.5
    first = np.floor(centres.min(axis=0) + offsets.min(axis=0)).astype(int) - 1
    shape = np.floor(centres.max(axis=0) + offsets.max(axis=0)).astype(int) - first + 2
    centres, offsets = (centres - first).T.astype(np.float32), offsets.T.astype(np.float32)
    flat = np.zeros((centres.shape[1], offsets.shape[1]), np.int32)
    step = max(CHUNK // offsets.shape[1], 1)
    for start in range(0, len(flat), step):
        part = flat[start : start + step]
        for along, around, size in zip(centres, offsets, shape.tolist(), strict=True):
            part *= size
            part += (along[start : start + step, None] + around).astype(np.int32)
    counts = np.bincount(flat.ravel())
    reached = np.flatnonzero(counts)
    point_share = mask.grid.voxel_mm3 / grid.voxel_mm3 / offsets.shape[1]
    indices = np.column_stack(np.unravel_index(reached, shape)) + first
    return Shares(indices, counts[reached] * point_share)


@cache
def _points_in_a_voxel(per_edge: int) -> np.ndarray:
    """Spread ``per_edge`` cubed points about zero, so that no two share a place on any axis."""
    cells = np.indices((per_edge,) * 3).reshape(3, -1)
    ranks = sum(np.roll(cells, -turn, axis=0) * per_edge ** (2 - turn) for turn in range(3))
    return (np.transpose(ranks) + 0.5) / per_edge**3 - 0.5


def weighted_statistics(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Give the weighted mean, median and standard deviation.

    Examples
    --------
    >>> weighted_statistics(np.array([1.0, 3.0]), np.array([0.5, 0.5]))
    (2.0, 2.0, 1.0)
    """
    mean = np.average(values, weights=weights)
    sd = math.sqrt(np.average((values - mean) ** 2, weights=weights))
    order = np.argsort(values)
    below = np.cumsum(weights[order]) / weights.sum()
    middle = np.searchsorted(below, [0.5 - 1e-9, 0.5 + 1e-9])
    return float(mean), float(values[order[middle]].mean()), sd


def sample_rows(
    result: Result, grid: Grid, crop: MapCrop | str, name: str, file: str
) -> Iterator[SampleRow]:
    """Measure a map within each structure and part of one method's mask.

    Parameters
    ----------
    result
        The mask, which lies on the scan's ``grid``.
    crop
        The map, or why it cannot be used.
    name, file
        What the rows call the map and its file.
    """
    for region in [*result.regions, *result.parts]:
        row = SampleRow(
            method=result.method, hemi=region[0], structure=region[1], map=name, file=file
        )
        if isinstance(crop, str):
            row.reason = crop
        elif not (mask := result.mask(region)).count:
            row.reason = _why_no_mask(result, region)
        else:
            _measure(row, crop, covered_shares(mask.as_volume(grid), crop.grid))
        yield row


def _why_no_mask(result: Result, region: Region) -> str:
    status = result.status_of(region)
    return 'the mask is empty' if status == OK else f'there is no mask: {status}'


def _measure(row: SampleRow, crop: MapCrop, shares: Shares) -> None:
    seen = np.all((shares.indices >= 0) & (shares.indices < crop.data.shape), axis=1)
    seen[seen] = ~crop.blank[tuple(shares.indices[seen].T)]
    values, weights = crop.data[tuple(shares.indices[seen].T)], shares.weights[seen]
    finite, whole = np.isfinite(values), shares.weights.sum()
    used, missing = weights[finite].sum(), weights[~finite].sum()
    row.voxels, row.nan_voxels, row.coverage = map(_digits, (used, missing, used / whole))
    if (covered := weights.sum() / whole) < MIN_COVERAGE:
        row.reason = f'the map covers only {math.floor(100 * covered)} % of the mask'
    elif used / whole < MIN_FINITE:
        row.reason = f'the map is NaN in {missing / whole * 100:.0f} % of the mask'
    else:
        figures = weighted_statistics(values[finite].astype(float), weights[finite])
        row.mean, row.median, row.sd = map(_digits, figures)


def _digits(value: float) -> float:
    """Round to seven significant digits, since a map may be in any unit."""
    return float(f'{value:.7g}')


def mean_asymmetry(means_by_side: dict[str, float | None]) -> float | None:
    """Give 2 (L - R) / (L + R), which has a meaning only if both means are above zero."""
    left, right = (means_by_side.get(hemi) or 0 for hemi in HEMIS)
    return 2 * (left - right) / (left + right) if left > 0 and right > 0 else None
