"""The report of one scan, which prints on one A4 page."""

from __future__ import annotations

from pathlib import Path

from markupsafe import Markup

from hipseg_bids.one_scan.summary import HEADINGS, PURPOSE, Summary
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.centile_chart import draw_centiles
from hipseg_bids.reports.pages import render_page

PAGE = 'report.html'


def write_page(output_dir: Path, summary: Summary) -> None:
    """Write the page, whose outlines are the figure that the participant level left."""
    record, outlines = summary.record, summary.record.figures.get('outlines')
    page = render_page(
        'scan.html',
        texts=[],
        summary=summary,
        record=record,
        headings=HEADINGS,
        purpose=PURPOSE,
        outlines=Markup((output_dir / outlines).read_text() if outlines else ''),
        chart=Markup(draw_centiles([summary.centiles])),
    )
    with Transaction(output_dir, {}) as transaction:
        transaction.write({PAGE: page})
        transaction.commit()
