"""The segmenter contract, and the registry that finds a segmenter by its module's name."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from hipseg_bids.errors import UsageError
from hipseg_bids.segmenters import builtin
from hipseg_bids.segmenters.base import Segmenter


def segmenter_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(builtin.__path__))


def get_segmenter(name: str) -> Segmenter:
    """Import only the segmenter asked for, so that no run pays for the others' libraries."""
    if name not in segmenter_names():
        raise UsageError(f'no segmenter is called {name!r}; choose from {segmenter_names()}')
    return import_module(f'{builtin.__name__}.{name}').SEGMENTER
