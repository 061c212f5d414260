"""One colour for each method, the same in every figure and page."""

from __future__ import annotations

import zlib

FIXED = {
    'hipnet': '#ffd21f',
    'synth': '#35c2ff',
    'atlas': '#ff7ac8',
    'staple': '#ff6a2b',
    'manual': '#2ee68a',
    'edited': '#ff1f4b',
}
OTHERS = ('#b18cff', '#c8f05a', '#7fffe8', '#ffb380', '#8fa8ff', '#e0e0e0')


def colour(method: str) -> str:
    return FIXED.get(method) or OTHERS[zlib.crc32(method.encode()) % len(OTHERS)]


def series_colour(index: int) -> str:
    """Give the colour of a group or a side, from matplotlib's cycle."""
    return f'C{index}'
