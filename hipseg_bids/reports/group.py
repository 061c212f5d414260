"""The group page."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from hipseg_bids.measures.quality import FLAGS, PASS
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.blocks import Block, Chart, Overlay, Section, Table
from hipseg_bids.reports.chart_files import ChartFiles, draw_charts
from hipseg_bids.reports.pages import render_page
from hipseg_bids.reports.slices import relative_url
from hipseg_bids.reports.table_views import table_view

PAGE, FIGURES = 'group.html', 'group/figures/hipseg_'


def write_group_page(
    files: Transaction,
    sections: list[Section],
    quality: pd.DataFrame,
    contrast: str,
    processors: int,
    **content: Any,
) -> None:
    """Write the page and its figures.

    Parameters
    ----------
    files
        Takes the files.
    sections
        The first says who was analysed, and stands above what needs attention.
    quality
        Every side's flag.
    contrast
        That of the scans in the analyses.
    processors
        How many charts may be drawn at once.
    **content
        Goes to the template as it is.
    """
    flagged = quality[quality['flag'] != PASS].to_dict('records')
    charts = [block for each in sections for block in each.body if isinstance(block, Chart)]
    drawn = draw_charts(charts, processors)
    pages = sorted(page.stem for page in files.output_dir.glob('sub-*.html'))
    people, *shown = [
        (section, [_render(block, files, drawn) for block in section.body])
        for section in sections
        if section.applies
    ]
    page = render_page(
        'group.html',
        scripts=['sorting', 'points'],
        title='Group report',
        people=people,
        sections=shown,
        skipped=[section for section in sections if not section.applies],
        pages=pages,
        address=_addresses(set(pages), contrast),
        flags=quality['flag'].value_counts().to_dict(),
        flagged=sorted(flagged, key=lambda row: -FLAGS.index(row['flag'])),
        **content,
    )
    files.write({PAGE: page})


def _addresses(pages: Collection[str], usual: str) -> Callable[..., str | None]:
    """Give a function that finds where a person or a scan is shown, if it has a page."""

    @cache
    def address(name: str, contrast: str = usual) -> str | None:
        person = name.partition('_')[0]
        if person not in pages:
            return None
        place = '' if name == person else f'#{quote(name)}_{contrast}'
        return relative_url(f'{person}.html') + place

    return address


def _render(block: Block, files: Transaction, drawn: dict[str, ChartFiles]) -> dict[str, Any]:
    if isinstance(block, Table):
        return {'table': table_view(block)}
    if isinstance(block, Chart):
        chart, stem = drawn[block.name], f'{FIGURES}{block.name}'
        files.write({f'{stem}.png': chart.png, f'{stem}.pdf': chart.pdf})
        url = 'data:image/png;base64,' + base64.b64encode(chart.png).decode()
        return {'chart': chart, 'url': url, 'stem': relative_url(stem), 'caption': block.caption}
    if isinstance(block, Overlay):
        wanted = '|'.join(block.methods)
        svg = re.sub(
            rf'<path class="(?!method-({wanted}) hippocampus")[^>]*>', '', block.path.read_text()
        )
        files.write({f'{FIGURES}{block.name}.svg': svg.encode()})
        # The figure may be older than the palette.
        colours = dict(re.findall(r'class="method-(\S+) [^>]* stroke="(#\w+)"', svg))
        return {'svg': Markup(svg), 'colours': colours, 'caption': block.caption}
    return {'text': block}
