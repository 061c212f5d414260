"""What is added to a scan's masks. A new extra is one module here and one line in ``NAMES``."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hipseg_bids.extras.base import Extra

# Each is a module that defines EXTRA. Their sections and sentences come in this order.
NAMES = (
    'centiles',
    'lesions',
    'error_maps',
    'tissue',
    'rescans',
)


@cache
def all_extras() -> dict[str, Extra[Any, Any]]:
    """Give every extra by its name."""
    return {name: import_module(f'{__name__}.{name}').EXTRA for name in NAMES}
