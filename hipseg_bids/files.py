"""Writing files so that each appears whole or not at all."""

from __future__ import annotations

import json
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside ``path`` under a hidden name, and rename only on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'{_partial_prefix(path)}{secrets.token_hex(8)}.partial')
    try:
        with partial.open('wb') as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    return f'.{zlib.crc32(bytes(Path(path.name))):08x}'


def remove_partials(paths: Iterable[Path]) -> None:
    """Clear up after a job that was killed while it wrote one of ``paths``."""
    prefixes = {path.parent / _partial_prefix(path) for path in paths}
    for folder in {prefix.parent for prefix in prefixes}:
        for partial in folder.glob('.*.partial'):
            if folder / partial.name[:9] in prefixes:
                partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Leave the file untouched if it already says this."""
    content = text.encode()
    if not (path.is_file() and path.read_bytes() == content):
        with whole_file(path) as stream:
            stream.write(content)


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False, default=str) + '\n')


def sidecar_of(path: Path) -> Path:
    return path.with_name(path.name.removesuffix('.gz')).with_suffix('.json')
