"""Keeping two jobs off one scan."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

LOGGER = logging.getLogger(__name__)


@contextmanager
def claimed(folder: Path, names: Sequence[str]) -> Iterator[None]:
    """Wait until no other job holds any of ``names`` in ``folder``, and hold them.

    Each is one byte of one file, which the system releases however the job ends. They are
    taken in order, so two jobs never wait for each other.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / '.lock').open('ab') as file:
        for offset, name in sorted((_offset(name), name) for name in names):
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    LOGGER.warning('%s has no locks; give no scan to two jobs at once.', folder)
                    break
                LOGGER.info('Waiting for another job that is working on %s.', name)
                fcntl.lockf(file, fcntl.LOCK_EX, 1, offset)
        yield


def _offset(name: str) -> int:
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:7])
