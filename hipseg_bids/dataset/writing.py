"""Writing files so that each appears whole or not at all."""

from __future__ import annotations

import csv
import io
import json
import math
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nb
import numpy as np
from isal import igzip

Rows = Iterable[Mapping[str, Any]]
UNDEFINED = 'n/a'
FORMULA_STARTS = ('=', '+', '-', '@', '"')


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


@contextmanager
def tsv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    """Give a function that adds rows, so that a table need not be held in memory."""
    with whole_file(path) as stream, io.TextIOWrapper(stream, 'utf-8', newline='') as text:
        writer = csv.writer(text, delimiter='\t', lineterminator='\n')
        writer.writerow(map(_cell, columns))
        yield lambda rows: writer.writerows(map(_cell, map(row.get, columns)) for row in rows)


def write_tsv(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with tsv_writer(path, columns) as write:
        write(rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'{value:.10g}' if math.isfinite(value) else UNDEFINED
    if isinstance(value, str):
        text = ' '.join(value.split()) or UNDEFINED
        return (
            f"'{text}" if text.startswith(FORMULA_STARTS) else text
        )  # else a spreadsheet runs it
    return UNDEFINED if value is None else str(value)


def image_like(data: np.ndarray, source_header: Any) -> nb.Nifti1Image:
    """Put ``data`` under a scan's header, keeping both its forms but none of its free text."""
    header = source_header.copy()
    header.extensions.clear()
    header.set_data_dtype(data.dtype)
    header.set_intent('none')
    header['cal_min'] = header['cal_max'] = 0
    for field in {'descrip', 'aux_file', 'db_name'} & set(header.keys()):
        header[field] = b''
    image_class = nb.Nifti2Image if isinstance(header, nb.Nifti2Header) else nb.Nifti1Image
    return image_class(data, None, header)


def write_gzipped(path: Path, image: nb.Nifti1Image) -> None:
    with whole_file(path) as stream, igzip.IGzipFile('', 'wb', 1, stream, mtime=0) as packed:
        image.to_stream(packed)


def write_image(path: Path, image: nb.Nifti1Image, sidecar: Mapping[str, Any]) -> None:
    write_gzipped(path, image)
    write_json(sidecar_of(path), sidecar)


def sidecar_of(path: Path) -> Path:
    return path.with_name(path.name.removesuffix('.gz')).with_suffix('.json')
