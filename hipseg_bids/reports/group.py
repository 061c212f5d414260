"""The group page."""

from __future__ import annotations

import base64
import gc
import hashlib
import io
import re
from importlib import resources
from typing import Any

import matplotlib as mpl
import pandas as pd
from markupsafe import Markup

from hipseg_bids.measures.quality import FLAGS, PASS
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.reports.blocks import Block, Chart, Overlay, Section, Table
from hipseg_bids.reports.pages import render_page

PAGE, FIGURES = 'group.html', 'group/figures/hipseg_'
MAX_ROWS = 1000
SCREEN_DPI, PRINT_DPI = 130, 300


def write_group_page(
    files: Transaction, sections: list[Section], quality: pd.DataFrame, **content: Any
) -> None:
    """Write the page and its figures; ``content`` goes to the template as it is."""
    flagged = quality[quality['flag'] != PASS].to_dict('records')
    script = resources.files(__package__).joinpath('templates/sorting.js').read_text()
    # Users' text reaches the figures, where dollar signs must not start mathematics.
    with mpl.rc_context({'text.parse_math': False, 'font.size': 9, 'pdf.fonttype': 42}):
        rendered = [(each, [_render(block, files) for block in each.body]) for each in sections]
    page = render_page(
        'group.html',
        title='Group report',
        sections=rendered,
        pages={page.stem for page in files.output_dir.glob('sub-*.html')},
        flags=quality['flag'].value_counts().to_dict(),
        flagged=sorted(flagged, key=lambda row: -FLAGS.index(row['flag'])),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **content,
    )
    files.write({PAGE: page})


def _render(block: Block, files: Transaction) -> dict[str, Any]:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Chart):
        gc.collect()  # the last figure's buffers are held by cycles, and are large
        return {'image': _save(block, files), 'caption': block.caption}
    if isinstance(block, Overlay):
        wanted = '|'.join(block.methods)
        svg = re.sub(
            rf'<path class="(?!method-({wanted}) hippocampus")[^>]*>', '', block.path.read_text()
        )
        files.write({f'{FIGURES}{block.name}.svg': svg.encode()})
        return {'svg': Markup(svg), 'methods': block.methods, 'caption': block.caption}
    return {'text': block}


def _save(chart: Chart, files: Transaction) -> str:
    """Write a PDF for print, and give a PNG as a URL for the page."""
    figure, stream = chart.draw(), io.BytesIO()
    figure.savefig(stream, format='png', dpi=SCREEN_DPI)
    figure.set_layout_engine('none')  # laying out is most of the cost, and is now done
    files.write({f'{FIGURES}{chart.name}.png': stream.getvalue()})
    with files.open(f'{FIGURES}{chart.name}.pdf') as file:
        figure.savefig(file, format='pdf', dpi=PRINT_DPI, metadata={'CreationDate': None})
    return 'data:image/png;base64,' + base64.b64encode(stream.getvalue()).decode()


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
