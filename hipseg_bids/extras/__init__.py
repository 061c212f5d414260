"""What is added to a scan's masks. A new extra is one module here and one line in ``NAMES``."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hipseg_bids.extras.base import Extra
    from hipseg_bids.imaging.scans import Scan
    from hipseg_bids.measures.results import Result

# Each is a module that defines EXTRA. Their sections and sentences come in this order.
NAMES = (
    'tail',
    'centiles',
    'lesions',
    'error_maps',
    'soft_masks',
    'spaces',
    'samples',
    'tissue',
    'rescans',
    'shape',
)


@cache
def all_extras() -> dict[str, Extra[Any, Any]]:
    """Give every extra by its name."""
    return {name: import_module(f'{__name__}.{name}').EXTRA for name in NAMES}


def get_extra(name: str) -> Extra[Any, Any]:
    """Give an extra by the name that a plan or a record has for it, such as ``samples-fa``."""
    module, _, item = name.partition('-')
    return all_extras()[module].for_item(item) if item else all_extras()[module]


def extras_named(names: Iterable[str]) -> list[Extra[Any, Any]]:
    """Give the extras of a plan or a record, in the order of ``NAMES``."""
    places = {name: name.partition('-')[0] for name in names}
    known = [(NAMES.index(module), name) for name, module in places.items() if module in NAMES]
    return [get_extra(name) for _, name in sorted(known)]


def subdivided(result: Result, scan: Scan | None) -> Result:
    """Give a method's result with the parts that the extras add to it."""
    for extra in all_extras().values():
        result = extra.subdivide(result, scan)
    return result
