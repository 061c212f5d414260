"""Which person or scan each point of a chart stands for, so that the page can link to it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

Point = tuple[int, int, str]  # pixels from the upper left corner, and a name
MANY, CELL_PIXELS = 1000, 6

_names: WeakKeyDictionary[Line2D, list[str]] = WeakKeyDictionary()


def name_points(line: Line2D, names: Iterable[str]) -> None:
    """Note the scan or the person of each of a line's points."""
    _names[line] = list(names)


def points_of(figure: Figure) -> list[Point]:
    """List the named points of a figure that is laid out, from left to right.

    Where there are many, those that hide each other count as the one on top.
    """
    points: list[Point] = []
    for line in (line for axes in figure.axes for line in axes.lines if line in _names):
        places = line.get_transform().transform(line.get_xydata())
        known = np.isfinite(places).all(axis=1)
        x, y = (places[known] * (1, -1) + (0, figure.bbox.height)).round().astype(int).T.tolist()
        points += zip(x, y, compress(_names[line], known), strict=True)
    if len(points) > MANY:
        cells = {(x // CELL_PIXELS, y // CELL_PIXELS): (x, y, name) for x, y, name in points}
        points = list(cells.values())
    return sorted(points)
