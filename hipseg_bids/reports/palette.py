"""Colours that colour-blind readers can tell apart, the same in every figure and page.

The charts' are Okabe and Ito's. The outlines' follow theirs in hue, and differ in lightness too.
"""

from __future__ import annotations

import zlib

# The commonest pair, hipnet and the manual labels, is yellow and blue.
FIXED = {
    'hipnet': '#f0e442',
    'synth': '#66eedd',
    'atlas': '#cc79a7',
    'staple': '#d55e00',
    'manual': '#2f8fff',
    'edited': '#ffffff',
}
OTHERS = ('#e69f00', '#bbbbbb', '#99bbff', '#ffaabb', '#aaaa00', '#aa4499')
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
