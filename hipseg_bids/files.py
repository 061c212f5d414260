"""Writing files so that each appears whole or not at all."""

from __future__ import annotations

import hashlib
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
    partial = partial_path(path)
    try:
        with partial.open('wb') as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_path(path: Path) -> Path:
    """Make the folder of ``path``, and give a new hidden name in it to write to first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f'{_partial_prefix(path)}{secrets.token_hex(8)}.partial')


def _partial_prefix(path: Path) -> str:
    return f'.{zlib.crc32(bytes(Path(path.name))):08x}'


def remove_partials(paths: Iterable[Path]) -> None:
    """Clear up after a job that was killed while it wrote one of ``paths``."""
    prefixes = {path.parent / _partial_prefix(path) for path in paths}
    for folder in {prefix.parent for prefix in prefixes}:
        for partial in folder.glob('.*.partial'):
            if folder / partial.name[:9] in prefixes:
                partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole, or leave it untouched if it already holds ``content``."""
    if not (path.is_file() and path.read_bytes() == content):
        with whole_file(path) as stream:
            stream.write(content)


def write_text(path: Path, text: str) -> None:
    """Write ``text`` as UTF-8, as :func:`write_bytes` does."""
    write_bytes(path, text.encode())


def json_bytes(content: object) -> bytes:
    """Give ``content`` as indented JSON."""
    return json.dumps(content, indent=2, allow_nan=False, default=str).encode() + b'\n'


def write_json(path: Path, content: object) -> None:
    """Write ``content`` as indented JSON, as :func:`write_bytes` does."""
    write_bytes(path, json_bytes(content))


def sidecar_of(path: Path) -> Path:
    """Give the path of the JSON file that describes an image or a table."""
    return path.with_name(path.name.removesuffix('.gz')).with_suffix('.json')


def file_checksum(path: Path) -> str:
    """Give the SHA-256 of a file's content, in hexadecimal."""
    with path.open('rb') as stream:
        return hashlib.file_digest(stream, 'sha256').hexdigest()


def short_digest(content: bytes) -> str:
    """Give 16 hexadecimal digits that stand for ``content`` without disclosing it."""
    return hashlib.sha256(content).hexdigest()[:16]
