"""Turning a step's failure into a value, so that it costs only that step's rows."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TypeVar

from hipseg_bids.errors import HipsegError
from hipseg_bids.imaging.scans import Scan, Unreadable
from hipseg_bids.privacy import without_paths

LOGGER = logging.getLogger(__name__)
Value = TypeVar('Value')


def outcome_of(work: Callable[[Scan], Value], scan: Scan | Unreadable) -> Value | str:
    """Do ``work`` on a scan whose head was found, and give its value or why there is none."""
    if isinstance(scan, Unreadable) or scan.problem:
        return str(scan.problem)
    try:
        return work(scan)
    except HipsegError as error:
        return without_paths(str(error))
    except MemoryError:
        return 'there was not enough memory'
    except Exception as error:
        LOGGER.exception('A step broke on %s', scan.path.name)
        return without_paths(f'internal error: {error!r}')
