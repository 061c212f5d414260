"""The chart of the reference curves against age, with a person's visits on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.centiles import ScanCentiles
from hipseg_bids.measures.norms import ASYMMETRY, Measure
from hipseg_bids.reports import svg
from hipseg_bids.reports.change_figures import INK, LINE, label, round_ticks

PANEL_WIDTH, HEIGHT = 300, 235
LEFT, RIGHT, TOP, BOTTOM = 48, 270, 28, 195  # the edges of a panel's axes
TITLES = {
    'L': 'Left hippocampus (mm³)',
    'R': 'Right hippocampus (mm³)',
    ASYMMETRY: 'Left minus right (% of their mean)',
}
BANDS = {(5, 95): '#e6ebf1', (25, 75): '#cbd6e2'}
CURVES = {each: NormalDist().inv_cdf(each / 100) for each in (5, 25, 50, 75, 95)}
AGE_STEPS = 23


def draw_centiles(scans: Sequence[ScanCentiles]) -> str:
    """Draw the hippocampus's curves with one person's ``scans`` as SVG.

    The curves are those for the sex and head size in the first scan that has a centile. Every
    scan lies at its own age and centile. If none has a centile, the result is empty.
    """
    measures = [(HIPPOCAMPUS, name) for name in TITLES]
    scored = {each: [scan for scan in scans if scan[each].z is not None] for each in measures}
    panels = [list(_panel(measure, own)) for measure, own in scored.items() if own]
    placed = (svg.group(index * PANEL_WIDTH, 0, each) for index, each in enumerate(panels))
    title = 'The centile curves of healthy people against age'
    return svg.document(3 * PANEL_WIDTH, HEIGHT, title, placed, paper='#fff') if panels else ''


def _panel(measure: Measure, scans: list[ScanCentiles]) -> Iterator[str]:
    norms, conditions = scans[0].norms, scans[0].conditions
    assert conditions
    unit = 100 if measure[1] == ASYMMETRY else 1

    def expected(age: float) -> tuple[float, float]:
        found = norms.expect(measure, replace(conditions, age=age))
        return unit * found.mean, unit * found.sd

    ages = np.linspace(norms.ages[0], norms.ages[1] + 1, AGE_STEPS)
    mean, sd = np.transpose([expected(age) for age in ages])
    visits = sorted((scan.conditions.age, scan[measure].z) for scan in scans if scan.conditions)
    values = [np.dot(expected(age), [1, z or 0]) for age, z in visits]
    low, high = (
        min(*(mean - 2.6 * sd), *(values - sd[0])),
        max(*(mean + 2.6 * sd), *(values + sd[0])),
    )

    def x(age: float) -> float:
        return round(float(np.interp(age, ages[[0, -1]], [LEFT, RIGHT])), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, [low, high], [BOTTOM, TOP])), 1)

    curves = {
        centile: [f'{x(age)},{y(value)}' for age, value in zip(ages, mean + z * sd, strict=True)]
        for centile, z in CURVES.items()
    }
    for (lower, upper), colour in BANDS.items():
        edge = ' '.join(curves[lower] + curves[upper][::-1])
        yield f'<polygon points="{edge}" fill="{colour}"/>'
    yield f'<polyline points="{" ".join(curves[50])}" fill="none" stroke="#59636e"/>'
    axes = f'M{LEFT} {TOP}V{BOTTOM}H{RIGHT}'
    yield f'<path d="{axes}" fill="none" stroke="{INK}" stroke-width=".7"/>'
    yield label(LEFT, TOP - 12, TITLES[measure[1]], 'start')
    for centile in 5, 50, 95:
        yield label(RIGHT + 3, y(mean[-1] + CURVES[centile] * sd[-1]) + 4, str(centile), 'start')
    yield from (
        label(LEFT - 5, y(tick) + 4, f'{tick:,g}', 'end') for tick in round_ticks(low, high)
    )
    yield from (label(x(tick), BOTTOM + 16, f'{tick:g}') for tick in round_ticks(*ages[[0, -1]]))
    yield label((LEFT + RIGHT) / 2, BOTTOM + 33, 'age (years)')
    points = [(x(age), y(value)) for (age, _), value in zip(visits, values, strict=True)]
    line = ' '.join(f'{across},{up}' for across, up in points)
    yield f'<polyline points="{line}" fill="none" stroke="{LINE}" stroke-width="1.5"/>'
    for across, up in points:
        yield f'<circle class="visit" cx="{across}" cy="{up}" r="5" fill="{LINE}" stroke="#fff"/>'
