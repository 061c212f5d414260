"""The figures of a person's change: volume against time, and two aligned visits."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hipseg_bids.labels import SIDE_NAMES
from hipseg_bids.reports import svg

GAP = 2
PANEL_WIDTH, HEIGHT = 450, 250
LEFT, RIGHT, TOP, BOTTOM = 60, 415, 30, 205  # the edges of a panel's axes
INK, LINE, BAND = '#1d2329', '#1f6fb4', '#dfe5ec'


@dataclass(frozen=True)
class AlignedSide:
    """One side's box in the halfway space."""

    hemi: str
    images: np.ndarray  # of the baseline and the later scan, shape (2, x, y, z)
    shares: np.ndarray | None  # of each voxel in the hippocampus


class Point(NamedTuple):
    """A visit, with its volume in mm³ by the direct change and by its own mask."""

    time: float
    session: str
    direct_mm3: float
    own_mm3: float


def draw_aligned(sides: Sequence[AlignedSide], *sessions: str) -> str:
    """Draw two visits on top of each other; the page hides the group ``later`` to flip them."""
    width, depth, height = sides[0].images.shape[1:]
    layers = []
    for index, name in enumerate(('baseline', 'later')):
        rows = (
            svg.group(0, row * (width + GAP), _planes(side, index, sessions[index]))
            for row, side in enumerate(sides)
        )
        layers.append(f'<g class="{name}">{"".join(rows)}</g>')
    size = 2 * depth + width + 2 * GAP, len(sides) * (max(width, height) + GAP) - GAP
    return svg.document(*size, 'Two visits, aligned', layers)


def _planes(side: AlignedSide, index: int, session: str) -> Iterator[str]:
    image = side.images[index]
    shares = np.zeros_like(image) if side.shares is None else side.shares
    middle = ndimage.center_of_mass(shares) if shares.any() else np.divide(image.shape, 2)
    x, y, z = np.round(middle).astype(int)
    # The right box is mirrored, so its coronal plane is turned back.
    across = slice(None, None, 1 if side.hemi == 'L' else -1)
    views = (
        (f'{SIDE_NAMES[side.hemi].title()}, {session}', 'PA', lambda data: data[x]),
        ('coronal', 'LR', lambda data: data[across, y]),
        ('axial, medial at the top', 'PA', lambda data: data[:, :, z].T),
    )
    left, levels = 0, np.percentile(image[::2, ::2, ::2], [1, 99])
    for title, ends, plane in views:
        width, height = plane(image).shape
        elements = [
            svg.grey(plane(image), *levels),
            svg.outline(plane(shares), 1, '#f0e442', 'halfway', 0.12),
            svg.text(1, 3.5, title, 2.6),
            *svg.ends(ends, width, height, 2.6),
        ]
        yield svg.group(left, (len(image) - height) / 2, elements)
        left += width + GAP


def draw_course(sides: Mapping[str, list[Point]], error_percent: float, *, in_years: bool) -> str:
    """Plot each side's volume against time, with a band of ``error_percent`` round the first."""
    panels = (
        svg.group(index * PANEL_WIDTH, 0, _panel(hemi, points, error_percent / 100, in_years))
        for index, (hemi, points) in enumerate(sides.items())
    )
    return svg.document(2 * PANEL_WIDTH, HEIGHT, 'Volume against time', panels, paper='#fff')


def _panel(hemi: str, points: list[Point], error: float, in_years: bool) -> Iterator[str]:
    start, last = points[0].direct_mm3, max(point.time for point in points) or 1
    volumes = [volume for point in points for volume in (point.direct_mm3, point.own_mm3)]
    low, high = min(volumes) - 2.5 * error * start, max(volumes) + 2.5 * error * start

    def x(time: float) -> float:
        return round(float(np.interp(time, [0, last], [LEFT + 20, RIGHT - 20])), 1)

    def y(volume: float) -> float:
        return round(float(np.interp(volume, [low, high], [BOTTOM, TOP])), 1)

    yield (
        f'<path class="error" d="M{LEFT} {y(start * (1 + error))}H{RIGHT}'
        f'V{y(start * (1 - error))}H{LEFT}z" fill="{BAND}"/>'
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="{INK}" stroke-width=".7"/>'
    )
    yield label(LEFT, TOP - 12, f'{SIDE_NAMES[hemi].title()} hippocampus (mm³)', 'start')
    yield from (
        label(LEFT - 6, y(tick) + 4, f'{tick:,g}', 'end') for tick in round_ticks(low, high)
    )
    times = {tick: f'{tick:g}' for tick in round_ticks(0, last)}
    times = times if in_years else {point.time: point.session for point in points}
    yield from (label(x(time), BOTTOM + 16, name) for time, name in times.items())
    axis = (
        'years since the first visit' if in_years else 'visits in order; their times are unknown'
    )
    yield label((LEFT + RIGHT) / 2, BOTTOM + 36, axis)
    line = ' '.join(f'{x(point.time)},{y(point.direct_mm3)}' for point in sorted(points))
    yield f'<polyline points="{line}" fill="none" stroke="{LINE}" stroke-width="1.5"/>'
    for point in points:
        at = f'<circle cx="{x(point.time)}" r="4"'
        yield f'{at} cy="{y(point.own_mm3)}" fill="none" stroke="#59636e"/>'
        yield f'{at} cy="{y(point.direct_mm3)}" fill="{LINE}"/>'


def label(x: float, y: float, words: str, anchor: str = 'middle') -> str:
    """Write dark text on a chart."""
    style = f'font-size="12" text-anchor="{anchor}" fill="{INK}"'
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'


def round_ticks(low: float, high: float) -> list[float]:
    """Choose a few round numbers in a range; matplotlib's would cost a job its long import."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if (high - low) / (unit * each) <= 6)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
