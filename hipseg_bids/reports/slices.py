"""Every slice of both hippocampi as one picture, on which a page draws the outlines itself.

The picture holds no mask, so it stays true when a person corrects one. It shows only the two
boxes, which lie deep in the head, so it holds no face. ``scripts/slices.js`` reads it.
"""

from __future__ import annotations

import io
from urllib.parse import quote

import numpy as np
from msgspec import Struct
from nibabel.affines import from_matvec
from PIL import Image

from hipseg_bids.imaging.boxes import BOX_SHAPE
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS
from hipseg_bids.outputs.record import Record

JPEG_QUALITY = 88
BRIGHT = 225  # the grey of the 99th centile, against which a yellow outline still shows


class Slices(Struct):
    """What a page needs to show a scan's slices.

    Attributes
    ----------
    url
        The picture's address.
    affines
        By side, the first three rows of the affine from its box's voxels to the scan's.
    shape
        A box's size in millimetres: rightwards, forwards along the hippocampus, and upwards.
    """

    url: str
    affines: dict[str, list[float]]
    shape: tuple[int, ...] = BOX_SHAPE

    @classmethod
    def of(cls, record: Record) -> Slices | None:
        """Refer to the file that lies beside a scan's other figures, if it has one."""
        name = record.figures.get('slices')
        return cls(relative_url(name), record.slice_affines) if name else None


def relative_url(name: str) -> str:
    """Give the address, from any page, of a file in the output folder."""
    return f'./{quote(name)}'


def draw_slices(scan: Scan) -> tuple[bytes, dict[str, list[float]]]:
    """Stack the sagittal slices of the left box and then of the right, each from left to right.

    Returns
    -------
    bytes, dict
        A JPEG, and the ``affines`` of :class:`Slices`.
    """
    stacks, affines = [], {}
    for hemi in HEMIS:
        data, affine = scan.boxes[hemi].data, scan.boxes[hemi].affine
        if hemi == 'R':  # that box is mirrored
            data = data[::-1]
            affine = affine @ from_matvec(np.diag([-1, 1, 1]), (len(data) - 1, 0, 0))
        low, high = np.percentile(data[::2, ::2, ::2], [1, 99])
        levels = ((data - low) * (BRIGHT / ((high - low) or 1))).clip(0, 255).astype(np.uint8)
        stacks.append(levels.swapaxes(1, 2)[:, ::-1].reshape(-1, data.shape[1]))
        affines[hemi] = np.linalg.solve(scan.grid.affine, affine)[:3].round(5).ravel().tolist()
    stream = io.BytesIO()
    Image.fromarray(np.vstack(stacks)).save(stream, 'jpeg', quality=JPEG_QUALITY, optimize=True)
    return stream.getvalue(), affines
