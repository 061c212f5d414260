"""The centiles on a person's page, which can be replaced without writing the rest again."""

from __future__ import annotations

import re
from collections.abc import Sequence

from markupsafe import Markup

from hipseg_bids.files import short_digest
from hipseg_bids.measures.centiles import ScanCentiles
from hipseg_bids.measures.norms import SCANNER_SD
from hipseg_bids.outputs.seals import sealed, unsealed
from hipseg_bids.reports.centile_chart import draw_centiles
from hipseg_bids.reports.pages import render_part
from hipseg_bids.versions import package_digest

START, END = '<!-- centiles -->', '<!-- end of centiles -->'
UNUSUAL_Z = 1.96


def centile_section(scans: Sequence[ScanCentiles]) -> Markup:
    """Give the HTML for all of one person's scans."""
    scans = _by_age(scans)
    content = render_part(
        'centiles.html',
        scans=scans,
        scored=[scan for scan in scans if any(each.z is not None for each in scan.centiles)],
        chart=Markup(draw_centiles(scans)),
        per_cent=centile_text,
        unusual_z=UNUSUAL_Z,
        scanner_percent=100 * SCANNER_SD,
    )
    return Markup(f'{START}\n{basis_mark(scans)}\n{content}\n{END}')


def basis_mark(scans: Sequence[ScanCentiles]) -> str:
    """Give a comment that stands for all that the section shows, and takes no time to make."""
    shown = [
        (each.name, each.sizes, each.conditions, each.undated, each.centiles)
        for each in _by_age(scans)
    ]
    return f'<!-- {package_digest()} {short_digest(repr(shown).encode())} -->'


def _by_age(scans: Sequence[ScanCentiles]) -> list[ScanCentiles]:
    return sorted(
        scans, key=lambda scan: (scan.conditions.age if scan.conditions else 0, scan.name)
    )


def with_centiles(page: bytes, scans: Sequence[ScanCentiles]) -> bytes:
    """Give a person's page with its centiles up to date. One without that section is unchanged."""
    text, section = unsealed(page), str(centile_section(scans))
    text, found = re.subn(f'{START}.*?{END}', lambda _: section, text, count=1, flags=re.DOTALL)
    return sealed(text) if found else page


def centile_text(centile: float) -> str:
    """Round a centile, and claim no precision in the tails, where the reference has few people.

    >>> centile_text(0.02), centile_text(41.7)
    ('<1', '42')
    """
    return '<1' if centile < 1 else '>99' if centile > 99 else f'{centile:.0f}'
