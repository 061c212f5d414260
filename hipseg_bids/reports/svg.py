"""The few SVG elements that overlays need. Arrays are indexed [rightwards, upwards]."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from html import escape

import numpy as np
from contourpy import contour_generator
from PIL import Image

from hipseg_bids.imaging.patches import bounding_window, padded


def document(
    width: float, height: float, title: str, elements: Iterable[str], paper: str = '#000'
) -> str:
    """Give a whole figure, on a background of the colour ``paper``."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" role="img" '
        f'font-family="sans-serif" fill="#fff"><title>{escape(title)}</title>'
        f'<rect width="100%" height="100%" fill="{paper}"/>{"".join(elements)}</svg>'
    )


def group(x: float, y: float, elements: Iterable[str]) -> str:
    return f'<g transform="translate({x:g} {y:g})">{"".join(elements)}</g>'


def text(x: float, y: float, words: str, size: float, anchor: str = 'start') -> str:
    return (
        f'<text x="{x:g}" y="{y:g}" font-size="{size:g}" text-anchor="{anchor}" stroke="#000" '
        f'stroke-width="{size / 6:.2f}" paint-order="stroke">{escape(words)}</text>'
    )


def ends(letters: str, width: float, height: float, size: float) -> list[str]:
    """Name a panel's left and right edges."""
    return [
        text(1, height - size / 2, letters[0], size),
        text(width - 1, height - size / 2, letters[1], size, 'end'),
    ]


def grey(values: np.ndarray, low: float, high: float, zoom: int = 3) -> str:
    """Draw intensities at one unit a pixel; NaN is black."""
    levels = np.nan_to_num((values - low) / ((high - low) or 1)).clip(0, 1) * 255
    picture = Image.fromarray(levels.T[::-1].astype(np.uint8))
    picture = picture.resize(
        (zoom * picture.width, zoom * picture.height), Image.Resampling.BICUBIC
    )
    return _embed(picture, 'jpeg', *values.shape)


def tint(colours: np.ndarray, pixel: float) -> str:
    """Draw an RGBA array over what is below it."""
    picture = Image.fromarray(colours.swapaxes(0, 1)[::-1].astype(np.uint8))
    return _embed(picture, 'png', picture.width * pixel, picture.height * pixel)


def outline(shares: np.ndarray, pixel: float, colour: str, name: str, width: float = 0.28) -> str:
    """Trace where ``shares`` passes one half; ``name`` becomes the path's classes."""
    steps, window = [], bounding_window(shares.T[::-1, :, None] > 0.5)
    if window[0].stop:
        rows, columns, _ = padded(window, 1, (*shares.T.shape, 1))
        part = np.nan_to_num(shares.T[::-1][rows, columns])
        for line in contour_generator(z=part).lines(0.5):
            points = (np.asarray(line) + np.add((columns.start, rows.start), 0.5)) * pixel
            steps.append('M' + ' '.join(map(str, points.round(1).ravel().tolist())))
    return (
        f'<path class="{escape(name)}" d="{"".join(steps)}" fill="none" stroke="{colour}" '
        f'stroke-width="{width}" stroke-linejoin="round"/>'
    )


def _embed(picture: Image.Image, kind: str, width: float, height: float) -> str:
    stream = io.BytesIO()
    picture.save(stream, kind, quality=88, compress_level=3)
    data = base64.b64encode(stream.getvalue()).decode()
    return f'<image width="{width:g}" height="{height:g}" href="data:image/{kind};base64,{data}"/>'
