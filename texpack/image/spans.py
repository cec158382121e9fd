"""MNN's draw: fills spans of rows with a colour."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends.gl.frames import fill_rows, is_texture, texel_type, texture_form
from ..errors import InputError, InputTypeError
from ..storage import as_array, convert


def draw(image: Any, spans: Any, colour: Any) -> Any:
    """Fill each (y, first x, last x) in place, ends included and clipped to the image, and return the image.

    Args:
        image: An array or a moderngl texture.
        spans: Triples of (y, first x, last x).
        colour: One level, or one for each channel.

    >>> draw(np.zeros((2, 4), np.uint8), [(0, -5, 1), (1, 3, 3), (7, 0, 3)], 9).tolist()
    [[9, 9, 0, 0], [0, 0, 0, 9]]
    """
    if is_texture(image):
        ((width, height), channels), dtype = texture_form(image), texel_type(image)
    elif isinstance(image, np.ndarray) and image.ndim in (2, 3) and image.flags.writeable:
        (height, width, channels), dtype = (*image.shape, 1)[:3], as_array(image).dtype
    else:
        raise InputTypeError(
            "draw changes a writable array of (height, width[, channels]), or a moderngl texture."
        )
    rows, value = as_array(spans), as_array(colour).ravel()
    if rows.size and (
        rows.dtype.kind not in "iu" or rows.ndim > 2 or rows.size % 3 or rows.shape[1:] not in ((), (3,))
    ):
        raise InputError(
            f"Spans are whole numbers in threes, (y, first x, last x); got {rows.dtype} {rows.shape}."
        )
    if value.size not in (1, channels):
        raise InputError(
            f"The colour takes one value, or one for each of the {channels} channels; got {value.size}."
        )
    pixel = np.broadcast_to(convert(value, dtype), channels)
    clipped = [
        (y, max(first, 0), min(last + 1, width))
        for y, first, last in rows.reshape(-1, 3).tolist()
        if 0 <= y < height
    ]
    runs = [(y, start, stop) for y, start, stop in clipped if start < stop]
    if is_texture(image):
        fill_rows(image, runs, pixel)
    else:
        for y, start, stop in runs:
            image[y, start:stop] = pixel
    return image
