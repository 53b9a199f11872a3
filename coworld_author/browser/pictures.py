"""Measures screenshots."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageChops

_EDGE_CONTRAST = 10
_FEWEST_EDGE_PIXELS = 6
# A canvas's own border and rounded corners are not a drawing.
_CANVAS_INSET = 12


@dataclass(frozen=True)
class Picture:
    blank: bool
    canvas_blank: bool


def measure(jpeg: bytes, canvas: Sequence[float] | None) -> Picture:
    # RGB throughout: grey would hide a drawing in two colours of one brightness.
    image = Image.open(io.BytesIO(jpeg)).convert("RGB").reduce(2)
    canvas_blank = False
    if canvas:
        left, top = (round((edge + _CANVAS_INSET) / 2) for edge in canvas[:2])
        right, bottom = (round((edge - _CANVAS_INSET) / 2) for edge in canvas[2:])
        canvas_blank = right - left > 2 and bottom - top > 2 and _is_blank(image.crop((left, top, right, bottom)))
    return Picture(_is_blank(image), canvas_blank)


def _is_blank(image: Image.Image) -> bool:
    """Flat colour and gradients have no edges; anything drawn has."""
    width, height = image.size
    edges = ImageChops.difference(image.crop((0, 0, width - 1, height - 1)), image.crop((1, 1, width, height)))
    counts = edges.histogram()
    return all(sum(counts[band + _EDGE_CONTRAST : band + 256]) < _FEWEST_EDGE_PIXELS for band in (0, 256, 512))
