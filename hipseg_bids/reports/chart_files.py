"""Drawing the group report's charts, several at a time, as PNG for the page and PDF for print."""

from __future__ import annotations

import io
import logging
import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import NamedTuple

from hipseg_bids.importing import defer
from hipseg_bids.reports.blocks import Chart
from hipseg_bids.reports.chart_points import Point, points_of

SCREEN_DPI, PRINT_DPI = 130, 300
MAX_WORKERS = 4
STYLE = {
    'text.parse_math': False,  # users' text reaches the figures, and may hold dollar signs
    'axes.titley': 1.0,  # finding room for a title is slow, and none needs it
    'font.size': 9,
    'pdf.fonttype': 42,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.unicode_minus': False,  # the fonts that every PDF reader has lack that sign
    'figure.dpi': SCREEN_DPI,
}

_inherited: list[Chart] = []  # by forked workers, so that no chart's data is copied


class ChartFiles(NamedTuple):
    """The content of one chart's two files, with the PNG's size and named points in pixels."""

    png: bytes
    pdf: bytes
    size: tuple[int, int]
    points: list[Point]


def draw_charts(charts: Sequence[Chart], processors: int) -> dict[str, ChartFiles]:
    """Draw each chart, and give its files by the chart's name."""
    defer('fontTools.subset')  # only a PDF that embeds a font needs it
    workers = min(processors, len(charts), MAX_WORKERS)
    if workers < 2 or sys.platform != 'linux':  # elsewhere a fork is not safe
        return {chart.name: _draw(chart) for chart in charts}
    _inherited[:] = charts
    import_module('matplotlib.figure')  # once, for all the workers
    with ProcessPoolExecutor(workers, multiprocessing.get_context('fork')) as pool:
        order = range(len(charts))[::-1]  # the charts with many panels come late, and take longest
        drawn = pool.map(_draw_inherited, order)
        return {charts[index].name: files for index, files in zip(order, drawn, strict=True)}


def _draw_inherited(index: int) -> ChartFiles:
    return _draw(_inherited[index])


def _draw(chart: Chart) -> ChartFiles:
    import matplotlib as mpl
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.text import Text

    logging.getLogger('matplotlib.font_manager').setLevel(logging.ERROR)  # on Helvetica's weight
    png, pdf = io.BytesIO(), io.BytesIO()
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        canvas = FigureCanvasAgg(figure := chart.draw())
        # Saving would lay the figure out, and draw it an extra time, for each file.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(png, format='png', pil_kwargs={'compress_level': 3})
        points = points_of(figure)
        del canvas.renderer  # its buffer is large, and the figure's cycles would keep it
        # Embedding a font takes longer than drawing, and only other alphabets need one.
        words = ''.join(text.get_text() for text in figure.findobj(Text))
        mpl.rcParams['pdf.use14corefonts'] = (
            words.encode('cp1252', 'ignore').decode('cp1252') == words
        )
        figure.savefig(pdf, format='pdf', dpi=PRINT_DPI, metadata={'CreationDate': None})
    return ChartFiles(png.getvalue(), pdf.getvalue(), canvas.get_width_height(), points)
