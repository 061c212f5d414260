"""Filling the page templates, in which all text is escaped."""

from __future__ import annotations

import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from hipseg_bids import __version__
from hipseg_bids.files import write_text
from hipseg_bids.labels import OK, SIDE_NAMES
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.reports.palette import colour


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, _environment().get_template(template).render(content))


def number(value: Any, digits: int = 0) -> str:
    defined = isinstance(value, int | float) and math.isfinite(value)
    return f'{value:,.{digits}f}' if defined else UNDEFINED


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {'number': number, 'colour': colour, 'side': SIDE_NAMES.get}
    environment.filters['lines'] = str.splitlines
    environment.globals |= {'version': __version__, 'OK': OK}
    return environment
