"""The group page."""

from __future__ import annotations

import base64
import re
from typing import Any

import pandas as pd
from markupsafe import Markup

from hipseg_bids.measures.quality import FLAGS, PASS
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.reports.blocks import Block, Chart, Overlay, Section, Table
from hipseg_bids.reports.chart_files import ChartFiles, draw_charts
from hipseg_bids.reports.pages import render_page

PAGE, FIGURES = 'group.html', 'group/figures/hipseg_'
MAX_ROWS = 1000


def write_group_page(
    files: Transaction,
    sections: list[Section],
    quality: pd.DataFrame,
    processors: int,
    **content: Any,
) -> None:
    """Write the page and its figures; ``content`` goes to the template as it is."""
    flagged = quality[quality['flag'] != PASS].to_dict('records')
    charts = [block for each in sections for block in each.body if isinstance(block, Chart)]
    drawn = draw_charts(charts, processors)
    rendered = [(each, [_render(block, files, drawn) for block in each.body]) for each in sections]
    page = render_page(
        'group.html',
        title='Group report',
        sections=rendered,
        pages={page.stem for page in files.output_dir.glob('sub-*.html')},
        flags=quality['flag'].value_counts().to_dict(),
        flagged=sorted(flagged, key=lambda row: -FLAGS.index(row['flag'])),
        scripts=['sorting'],
        **content,
    )
    files.write({PAGE: page})


def _render(block: Block, files: Transaction, drawn: dict[str, ChartFiles]) -> dict[str, Any]:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Chart):
        png, pdf = drawn[block.name]
        files.write({f'{FIGURES}{block.name}.png': png, f'{FIGURES}{block.name}.pdf': pdf})
        url = 'data:image/png;base64,' + base64.b64encode(png).decode()
        return {'image': url, 'caption': block.caption}
    if isinstance(block, Overlay):
        wanted = '|'.join(block.methods)
        svg = re.sub(
            rf'<path class="(?!method-({wanted}) hippocampus")[^>]*>', '', block.path.read_text()
        )
        files.write({f'{FIGURES}{block.name}.svg': svg.encode()})
        return {'svg': Markup(svg), 'methods': block.methods, 'caption': block.caption}
    return {'text': block}


def _table(table: Table) -> dict[str, Any]:
    view = table.frame if table.view is None else table.view
    rows = view.head(MAX_ROWS if table.shown else 0).to_dict('records')
    return {
        'name': table.name,
        'caption': table.caption,
        'columns': list(view),
        'rows': [[_cell(column, value) for column, value in row.items()] for row in rows],
        'total': len(view),
    }


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return UNDEFINED
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    if column in ('p', 'p_adjusted', 'p_bonferroni'):
        return f'{value:.3f}' if value >= 0.001 else f'{value:.0e}' if value else '<1e-300'
    return f'{value:.{0 if abs(value) >= 200 else 1 if abs(value) >= 10 else 3}f}'
