"""Keeping start-up short, which is most of a run on one scan."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from hipseg_bids.importing import defer, hidden


@contextmanager
def frozen_imports() -> Iterator[None]:
    """Import without collecting garbage, then or later in workers and at exit: there is none."""
    gc.disable()
    try:
        with hidden('pydicom'):  # nibabel wants it only for a header extension that we drop
            import_module('nibabel')
        for name in 'numpy.f2py', 'numpy.testing':  # SciPy would import every part of NumPy
            defer(name)
        yield
    finally:
        gc.freeze()
        gc.enable()
