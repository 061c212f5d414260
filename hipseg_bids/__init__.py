"""Hippocampus segmentation, fusion and evaluation for BIDS data sets.

:func:`segment` labels one scan in memory, and :func:`load` reads an output folder's tables.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hipseg_bids.api.loading import load
    from hipseg_bids.api.segmenting import segment

__version__ = '0.3.0'
__all__ = ['load', 'segment']
_MODULES = {'load': 'loading', 'segment': 'segmenting'}


def __getattr__(name: str) -> object:
    """Import a function on its first use, since every command imports this module."""
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'{__name__}.api.{_MODULES[name]}'), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
