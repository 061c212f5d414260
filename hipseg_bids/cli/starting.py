"""Keeping start-up short, which is most of a run on one scan."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def frozen_imports() -> Iterator[None]:
    """Import without collecting garbage, then or later in workers and at exit: there is none."""
    gc.disable()
    try:
        _import_nibabel_alone()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_nibabel_alone() -> None:
    """Keep nibabel from importing pydicom, which is slow, for a header extension that we drop."""
    if 'pydicom' not in sys.modules:
        sys.modules['pydicom'] = None  # type: ignore[assignment]
        try:
            import_module('nibabel')
        finally:
            del sys.modules['pydicom']
