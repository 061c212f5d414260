"""The files that a tool's settings name, such as scripts and weights, which users replace."""

from __future__ import annotations

import os
import re
from pathlib import Path

from hipseg_bids.segmenters.launch.config import ToolConfig

WEIGHTS = re.compile(r'.*\.(pt|pth|pth\.tar|ckpt|onnx|h5|hdf5|keras|safetensors|model|pkl)')


def named_files(config: ToolConfig) -> set[Path]:
    """Find the files whose absolute paths stand in a tool's command, flags or environment.

    A path may follow a flag, as in ``--weights=FILE``. Of a folder only the weights count, since
    the tool may write its temporary files there.
    """
    found = set()
    for word in (*config.command[1:], *config.flags, *config.env.values()):
        pieces = {word, word[2:], word.partition('=')[2], *re.split(r"""[=,:;\s'"]""", word)}
        for path in (
            Path(piece) for piece in pieces if piece.startswith('/') and piece.strip('/')
        ):
            inner = [*path.glob('*'), *path.glob('*/*')] if os.path.isdir(path) else []  # noqa: PTH112
            found |= {path, *(each for each in inner if WEIGHTS.fullmatch(each.name))}
    return {path for path in found if os.path.isfile(path) and os.access(path, os.R_OK)}  # noqa: PTH113
