"""The chart of one scan's areas along the hippocampus."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from hipseg_bids.labels import HEMIS, SIDE_NAMES
from hipseg_bids.reports import svg
from hipseg_bids.reports.change_figures import INK, label, round_ticks
from hipseg_bids.reports.palette import series_colour

WIDTH, HEIGHT = 900, 235
LEFT, RIGHT, TOP, BOTTOM = 48, 720, 28, 195  # the edges of the axes
DASHES = {'L': 'none', 'R': '7 4'}


def draw_profiles(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """Draw, as SVG, each side's millimetres from the front and its areas there in mm²."""
    longest, largest = np.max(list(curves.values()), axis=(0, 2))

    def x(mm: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * float(mm / longest), 1)

    def y(area: float) -> float:
        return round(BOTTOM + (TOP - BOTTOM) * float(area / largest), 1)

    elements = [
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="{INK}" stroke-width=".7"/>',
        label(LEFT, TOP - 12, 'Area (mm²)', 'start'),
        label((LEFT + RIGHT) / 2, BOTTOM + 33, 'distance from the front (mm)'),
        *(label(LEFT - 5, y(tick) + 4, f'{tick:g}', 'end') for tick in round_ticks(0, largest)),
        *(label(x(tick), BOTTOM + 16, f'{tick:g}') for tick in round_ticks(0, longest)),
    ]
    for hemi, (distances, areas) in curves.items():
        index = HEMIS.index(hemi)
        style = f'fill="none" stroke="{series_colour(index)}" stroke-dasharray="{DASHES[hemi]}"'
        points = ' '.join(f'{x(mm)},{y(area)}' for mm, area in zip(distances, areas, strict=True))
        key, words = TOP + 20 * index, f'{SIDE_NAMES[hemi].title()}, {distances[-1]:.1f} mm long'
        elements += [
            f'<polyline points="{points}" {style} stroke-width="2"/>',
            f'<path d="M{RIGHT + 10} {key}h25" {style} stroke-width="2"/>',
            label(RIGHT + 42, key + 4, words, 'start'),
        ]
    return svg.document(WIDTH, HEIGHT, 'The area along each hippocampus', elements, paper='#fff')
