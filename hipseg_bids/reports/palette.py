"""Colours that colour-blind readers can tell apart, the same in every figure and page.

They are Okabe and Ito's, and after those Paul Tol's.
"""

from __future__ import annotations

import zlib

# Outlines lie on a grey image, so their colours are the light ones.
FIXED = {
    'hipnet': '#f0e442',
    'synth': '#56b4e9',
    'atlas': '#cc79a7',
    'staple': '#d55e00',
    'manual': '#00c08b',
    'edited': '#ffffff',
}
OTHERS = ('#e69f00', '#0072b2', '#99ddff', '#ffaabb', '#aaaa00', '#aa4499')
SERIES = (
    '#0072b2',
    '#e69f00',
    '#009e73',
    '#cc79a7',
    '#000000',
    '#56b4e9',
    '#d55e00',
    '#999999',
    '#882255',
    '#ddcc77',
)


def colour(method: str) -> str:
    """Give the colour of a method's outline."""
    return FIXED.get(method) or OTHERS[zlib.crc32(method.encode()) % len(OTHERS)]


def series_colour(index: int) -> str:
    """Give the colour of a group or a side in a chart."""
    return SERIES[index % len(SERIES)]
