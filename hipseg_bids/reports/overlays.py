"""One scan's figures: the whole head, and each method's outline on three planes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from nibabel.affines import apply_affine

from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS, SIDE_NAMES
from hipseg_bids.measures.results import Result
from hipseg_bids.reports import svg
from hipseg_bids.reports.head_figures import draw_head
from hipseg_bids.reports.palette import colour

OUTLINE_MM = 0.5
ON_ANY_GREY = '#ff5a1f'  # a map may be white in the hippocampus, where the methods' colours fade
ROW_HEIGHT, FIGURE_WIDTH, GAP = 54, 208, 2


@dataclass(frozen=True)
class Panel:
    """A plane of one side's box, with a finer grid for drawing masks on it."""

    hemi: str
    title: str
    ends: str  # the letters for its left and right edges
    picture: str  # its intensities, as SVG
    size: tuple[int, ...]  # in millimetres
    grid: Grid

    def shares(self, mask: Patch, scan: Scan) -> np.ndarray:
        """Give the share of each pixel of the finer grid that lies in a mask."""
        found = Patch.from_volume(mask.as_volume(scan.grid), self.grid)
        return found.whole(self.grid.shape)[..., 0]


def draw_scan(scan: Scan, results: Sequence[Result], headline: str) -> dict[str, str]:
    """Give the figures that this scan allows, as SVG by name."""
    main = next(result for result in results if result.method == headline)
    if not scan.boxes:  # nothing is shown, since the face could be anywhere
        return {}
    rows = [
        list(_panels(scan, main, hemi, box, np.percentile(box.data[::2, ::2, ::2], [1, 99])))
        for hemi, box in scan.boxes.items()
    ]
    outlines = _figure(
        "Each method's outline", rows, lambda panel: _outlines(panel, scan, results, main)
    )
    return {'head': draw_head(scan, main), 'outlines': outlines}


def draw_on_map(scan: Scan, result: Result, boxes: Mapping[str, Volume], title: str) -> str:
    """Draw a mask's outline on another map, with one grey scale for both sides.

    ``boxes`` holds the map's values on the grid of each side's box, and NaN where it has none.
    """
    values = np.concatenate([box.data[np.isfinite(box.data)][::7] for box in boxes.values()])
    levels = np.percentile(values, [1, 99]) if values.size else np.zeros(2)
    rows = [list(_panels(scan, result, hemi, box, levels)) for hemi, box in boxes.items()]
    return _figure(
        title, rows, lambda panel: _outlines(panel, scan, [result], result, ON_ANY_GREY)
    )


def _panels(
    scan: Scan, main: Result, hemi: str, box: Volume, levels: np.ndarray
) -> Iterator[Panel]:
    mask = main.mask((hemi, HIPPOCAMPUS))
    limit = np.array(box.data.shape) - 1
    centre = limit / 2
    if mask.count:
        centre = apply_affine(
            np.linalg.inv(box.affine), mask.as_volume(scan.grid).centre_of_mass()
        )
    x, y, z = np.clip(np.round(centre), 0, limit)
    eye, side = np.eye(3), SIDE_NAMES[hemi].title()
    # The right box is mirrored, so its coronal plane is turned back.
    start, across = (0, eye[0]) if hemi == 'L' else (limit[0], -eye[0])
    cut = partial(_cut, box, hemi, levels)
    yield cut(f'{side}, sagittal', 'PA', (x, 0, 0), eye[1], eye[2])
    yield cut('coronal', 'LR', (start, y, 0), across, eye[2])
    yield cut('axial, medial at the top', 'PA', (0, 0, z), eye[1], eye[0])


def _cut(
    box: Volume,
    hemi: str,
    levels: np.ndarray,
    title: str,
    ends: str,
    corner: tuple,
    right: np.ndarray,
    up: np.ndarray,
) -> Panel:
    shape = (int(abs(right) @ box.data.shape), int(abs(up) @ box.data.shape), 1)
    axes = np.vstack([np.column_stack([right, up, np.cross(right, up), corner]), [0, 0, 0, 1]])
    plane = Grid(shape, box.affine @ axes)
    finer = np.diag([OUTLINE_MM, OUTLINE_MM, 1, 1])
    finer[:2, 3] = (OUTLINE_MM - 1) / 2
    fine_shape = (round(shape[0] / OUTLINE_MM), round(shape[1] / OUTLINE_MM), 1)
    picture = svg.grey(box.sample(plane, order=0)[..., 0], *levels)
    return Panel(hemi, title, ends, picture, shape[:2], Grid(fine_shape, plane.affine @ finer))


def _figure(title: str, rows: list[list[Panel]], overlay: Callable[[Panel], Iterator[str]]) -> str:
    groups = []
    for index, panels in enumerate(rows):
        left = 0
        for panel in panels:
            width, height = panel.size
            labels = [
                svg.text(1, 3.5, panel.title, 2.8),
                *svg.ends(panel.ends, width, height, 2.8),
            ]
            elements = [panel.picture, *overlay(panel), *labels]
            groups.append(svg.group(left, (index + 0.5) * ROW_HEIGHT - height / 2, elements))
            left += width + GAP
    return svg.document(FIGURE_WIDTH, len(rows) * ROW_HEIGHT, title, groups)


def _outlines(
    panel: Panel, scan: Scan, results: Sequence[Result], main: Result, shade: str = ''
) -> Iterator[str]:
    for result in sorted(results, key=lambda each: each is main):
        for structure, width in (AMYGDALA, 0.14), (HIPPOCAMPUS, 0.3):
            shares = panel.shares(result.mask((panel.hemi, structure)), scan)
            name = f'method-{result.method} {structure}'
            yield svg.outline(shares, OUTLINE_MM, shade or colour(result.method), name, width)
