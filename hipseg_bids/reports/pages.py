"""Filling the page templates, in which all text is escaped."""

from __future__ import annotations

import base64
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from hipseg_bids import __version__
from hipseg_bids.labels import OK, SIDE_NAMES
from hipseg_bids.outputs.record import Record
from hipseg_bids.outputs.seals import sealed
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.privacy import without_paths
from hipseg_bids.reports.palette import colour


@dataclass(frozen=True)
class MethodsText:
    """What the end of a page says of how a scan's results were made."""

    text: str
    citations: tuple[str, ...]
    correlated: tuple[str, ...]  # sentences on raters that are not independent

    @classmethod
    def of(cls, record: Record) -> list[MethodsText]:
        """Take the paragraphs from a scan's record."""
        own = cls(record.methods_text, tuple(record.citations), tuple(record.correlated))
        return [own, CORRECTED] if record.current_edit else [own]


CORRECTED = MethodsText('Where a person corrected a mask, the correction was used.', (), ())
DIRECT_CHANGE = MethodsText(
    'Each later visit was aligned rigidly with the first in the space halfway between them, and '
    'matched to it in sharpness and contrast. Change in volume is the Jacobian of a symmetric '
    'demons registration within the mean of both masks, corrected for the scale of the skull '
    'where both scans show one.',
    (
        'Thirion JP (1998). Image matching as a diffusion process: an analogy with '
        "Maxwell's demons. Med Image Anal 2:243-260.",
    ),
    (),
)


def render_page(
    template: str, texts: Sequence[MethodsText], scripts: Sequence[str] = (), **content: Any
) -> bytes:
    """Give the content of a page's file.

    Parameters
    ----------
    template
        The name of a file in ``templates``.
    texts
        How the results were made. The page ends with the distinct ones.
    scripts
        The names of files in ``scripts``, which are the only code that the page may run.
    **content
        Goes to the template as it is.
    """
    script = '\n'.join(map(_script, scripts))
    page = (
        _environment()
        .get_template(template)
        .render(
            content,
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            methods_texts=list(dict.fromkeys(each.text for each in texts)),
            citations=sorted({work for each in texts for work in each.citations}),
            correlated=list(dict.fromkeys(line for each in texts for line in each.correlated)),
        )
    )
    return sealed(page)


def render_part(template: str, **content: Any) -> str:
    """Give a part of a page."""
    return _environment().get_template(template).render(content)


def number(value: Any, digits: int = 0) -> str:
    """Format a number for a page, or give n/a."""
    defined = isinstance(value, int | float) and math.isfinite(value)
    return f'{value:z,.{digits}f}' if defined else UNDEFINED


def _as_json(value: Any) -> Markup:
    """Give a typed value as JSON that cannot end the script element in which it stands."""
    return Markup(msgspec.json.encode(value).replace(b'<', rb'\u003c').decode())


@cache
def _script(name: str) -> str:
    return resources.files(__package__).joinpath(f'scripts/{name}.js').read_text('utf-8')


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {'number': number, 'colour': colour, 'side': SIDE_NAMES.get}
    environment.filters |= {'shareable': without_paths, 'as_json': _as_json}
    environment.globals |= {'version': __version__, 'OK': OK}
    return environment
