"""Keeping start-up short, which is most of a run on one scan."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def frozen_imports() -> Iterator[None]:
    """Import without collecting garbage, then or later in workers and at exit: there is none."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
