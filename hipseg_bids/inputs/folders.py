"""Searching a folder of other programs' results."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from pathlib import Path


def files_under(root: Path, without: Collection[str] = ()) -> Iterator[Path]:
    """Give every file below ``root``, but for hidden files and those in hidden folders.

    Unlike ``Path.rglob`` this enters linked folders, unless a link leads back above itself.
    Folders directly in ``root`` that are named in ``without`` are not entered.
    """
    pending: list[tuple[Path, tuple[Path, ...]]] = [(root, (root.resolve(),))]
    while pending:
        folder, above = pending.pop()
        _, folders, files = next(os.walk(folder), (folder, [], []))
        yield from (folder / name for name in sorted(files) if not name.startswith('.'))
        for name in sorted(set(folders) - set(without if folder == root else ()), reverse=True):
            inner = folder / name
            real = inner.resolve() if inner.is_symlink() else above[-1] / name
            if not name.startswith('.') and not any(each.is_relative_to(real) for each in above):
                pending.append((inner, (*above, real)))
