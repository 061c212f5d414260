"""Reading what the names of a tool's files and images say."""

from __future__ import annotations

import re
from pathlib import Path

from hipseg_bids.inputs.folders import files_under

IMAGE_ENDINGS = ('.nii', '.nii.gz', '.mgz', '.mgh', '.nrrd', '.mnc')
LABEL_WORDS = ('subfields', 'hippo', 'seg', 'label', 'mask')  # the most telling first
LISTED_FILES = 8


def entity(path: Path, key: str) -> str | None:
    """Give the value of a BIDS entity, other than the first, in a file's name."""
    match = re.search(rf'_{key}-([^_]+)', path.name)
    return match[1] if match else None


def release_in(text: str | None) -> tuple[int, ...] | None:
    """Read the version in a container image's name or a build stamp.

    >>> release_in('khanlab/hippunfold:v1.3.3'), release_in('hippunfold.sif')
    ((1, 3, 3), None)
    """
    match = re.search(r'\d+\.\d+(\.\d+)?', Path(text or '').name)
    return tuple(map(int, match[0].split('.'))) if match else None


def list_images(folder: Path) -> str:
    """Name the images in a folder whose layout is unknown, with likely labels first."""
    paths = [path for path in files_under(folder) if path.name.endswith(IMAGE_ENDINGS)]
    paths.sort(key=lambda path: [word not in path.name.lower() for word in LABEL_WORDS])
    listed = ', '.join(str(path.relative_to(folder)) for path in paths[:LISTED_FILES])
    return listed + (f' and {len(paths) - LISTED_FILES} more' if paths[LISTED_FILES:] else '')
