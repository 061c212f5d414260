"""Which code, weights and libraries made a result."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from hipseg_bids import __version__
from hipseg_bids.data import DATA_DIR

LIBRARIES = ('nibabel', 'nipype', 'numpy', 'onnxruntime', 'pybids', 'scipy', 'SimpleITK')


def digest(paths: Iterable[Path]) -> str:
    """Give eight hexadecimal digits that stand for the content of some files."""
    total = hashlib.sha256()
    for path in sorted(paths):
        with path.open('rb') as stream:
            hashlib.file_digest(stream, lambda: total)
    return total.hexdigest()[:8]


@cache
def model_version(*names: str) -> str:
    """Give the app's version with a digest of the named files of its data."""
    return f'{__version__}+{digest(DATA_DIR / name for name in names)}'


def weights_of(version: str) -> str:
    """Give the digest in a method's version, which stays while its files do."""
    return version.rpartition('+')[2]


@cache
def package_digest() -> str:
    """Digest the whole package; nipype's cache sees a node's inputs but not its code."""
    files = DATA_DIR.parent.rglob('*.*')
    return digest(path for path in files if path.suffix != '.pyc' and path.is_file())


def environment() -> dict[str, str]:
    """Give the versions of the app, Python and the libraries that decide its results."""
    libraries = {name: metadata.version(name) for name in LIBRARIES}
    return {'hipseg_bids': __version__, 'python': platform.python_version(), **libraries}


def stamp(*paths: Path) -> str:
    """Summarise files so that any change shows, even one that keeps size and date."""
    states = (path.stat() for path in paths if path.exists())
    return ' '.join(f'{each.st_size}:{each.st_mtime_ns}:{each.st_ctime_ns}' for each in states)
