"""A repeat scan registered to the person's first, and the overlap of their labels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.patches import Patch, common_window
from hipseg_bids.imaging.reading import checksum, read_scan
from hipseg_bids.imaging.scans import Scan, Unreadable
from hipseg_bids.labels import OK

MIN_CORRELATION = 0.5
MISMATCH = 'it does not match the first scan'


@dataclass(frozen=True)
class Repeat:
    """A scan's place among repeats; ``path`` is the first scan's, or None if this is it."""

    kind: str
    first: str
    path: Path | None = None


@dataclass(frozen=True)
class Registration:
    repeat: Repeat
    status: str = OK
    first_sha256: str | None = None
    first2anat_xfm: np.ndarray | None = None
    correlation: float | None = None
    planes: tuple[Volume, ...] = ()  # the first scan, on the planes of this one's preview


def register_repeat(scan: Scan | Unreadable, repeat: Repeat) -> Registration:
    """Give a result whatever happens."""
    if isinstance(scan, Unreadable) or scan.location is None:
        return Registration(repeat, str(scan.problem))
    if repeat.path is None:
        return Registration(repeat, OK, scan.sha256, np.eye(4))
    from hipseg_bids.imaging.rigid import register_heads  # SimpleITK is slow to import

    try:
        first = read_scan(repeat.path)
        match = register_heads(first, locate(first), read_scan(scan.path), scan.location)
    except DataError as error:
        return Registration(repeat, f'the first scan cannot be used: {error}')
    status = OK
    if match.correlation < MIN_CORRELATION:
        status = (
            f'{MISMATCH} (correlation {match.correlation:.2f}); '
            'it may be of another person, mirrored or badly degraded'
        )
    moved = Volume(first.data, match.xfm @ first.affine)
    planes = tuple(Volume(moved.sample(each.grid), each.affine) for each in scan.preview)
    return Registration(
        repeat, status, checksum(repeat.path), match.xfm, match.correlation, planes
    )


def label_dice(one: Patch, other: Patch) -> np.ndarray:
    """Give the Dice of every label value at once; it is NaN where neither has the label."""
    window = common_window([one, other])
    a, b = (each.within(window).ravel('F').astype(np.uint8) for each in (one, other))
    both, *sizes = (np.bincount(each, minlength=256) for each in (a[a == b], a, b))
    with np.errstate(invalid='ignore'):
        return 2 * both / sum(sizes)
