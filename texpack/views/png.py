"""A whole texture or buffer as a PNG: its values, or a map of its mismatches."""

from __future__ import annotations

import io
from math import isqrt
from typing import Any

import numpy as np

from .._support.vocabulary import DATA, LANE_LETTERS, name_buffer_element, name_slot
from ..storage import Array
from .window import COLOURS, Place, Shading

_PANEL = 512  # pixels a side, at most
_MARGIN, _LEGEND_STEP = 22, 119
_RING = 11  # the radius of the ring around a first mismatch that is too small to catch the eye
_NOTHING = 3  # a kind of slot, for the rest of a buffer's last line
_PAPER, _INK = (255, 255, 255), (29, 35, 43)
_SPARE, _PADDING, _RIGHT = (250, 240, 205), (150, 190, 235), (205, 208, 212)
_WRONG, _NOT_FINITE, _MARK = (198, 40, 40), (230, 0, 230), (11, 87, 208)


@np.errstate(all="ignore")
def draw(
    title: str,
    kinds: Array,
    values: Array,
    wrong: Array | Shading | None,
    fault: Place | None,
    buffer_itemsize: int | None = None,
) -> bytes:
    """The arrays are (layers, height, width, lanes). With `wrong` it is a mismatch map.

    A texture has a panel for each lane. A buffer has one panel, in which it wraps as text does.
    """
    from PIL import Image, ImageDraw, ImageFont

    if buffer_itemsize:
        length = 1 << isqrt(kinds.size - 1).bit_length()
        captions = [f"{length} elements ({length * buffer_itemsize} bytes) in each line"]
        element = fault[2] * kinds.shape[3] + fault[3] if fault else 0
        where = name_buffer_element(element, buffer_itemsize)
        fault = fault and (0, element // length, element % length, 0)
        kinds, values = _wrapped(kinds, length, _NOTHING), _wrapped(values, length)
        if isinstance(wrong, Shading):
            wrong = wrong._replace(levels=_wrapped(wrong.levels, length))
        elif wrong is not None:
            wrong = _wrapped(wrong, length)
    else:
        captions = list(LANE_LETTERS)
        layer, y, x, lane = fault or (0, 0, 0, 0)
        where = name_slot(x, y, layer if len(kinds) > 1 else None, lane)

    shape, kinds, values = kinds.shape, _tiled(kinds), _tiled(values)
    step = -(-max(kinds.shape[:2]) // _PANEL)
    kinds, values = kinds[::step, ::step], values[::step, ::step]
    pixels = np.array([_SPARE, _PADDING, _RIGHT, _PAPER], np.uint8)[kinds]
    legend = {"padding": _PADDING, "spare": _SPARE}
    if wrong is None:
        legend |= _shade(pixels, values, kinds == DATA)
    elif isinstance(wrong, Shading):
        levels = _worst_within(_tiled(wrong.levels), step)
        pixels[levels > 0] = np.array(COLOURS)[levels[levels > 0] - 1]
        legend |= {"right": _RIGHT, **dict(zip(wrong.names, COLOURS, strict=True))}
    else:
        pixels[_worst_within(_tiled(wrong), step)] = _WRONG
        legend |= {"right": _RIGHT, "wrong": _WRONG}

    rows, columns, lanes = kinds.shape
    zoom = min(max(_PANEL // 2 // max(rows, columns), 1), 48)
    width, height = max(columns * zoom, 8), max(rows * zoom, 8)
    least = max(620, _MARGIN + _LEGEND_STEP * len(legend))
    size = max(lanes * (width + _MARGIN) + _MARGIN, least), height + (5 if fault else 4) * _MARGIN
    image = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(image)
    pen.font = ImageFont.load_default(13)
    unit = "elements" if buffer_itemsize else "texels"
    pen.text((_MARGIN, 6), title + (f" (a pixel is {step}x{step} {unit})" if step > 1 else ""), _INK)
    for lane in range(lanes):
        left, top = _MARGIN + lane * (width + _MARGIN), 2 * _MARGIN
        pen.text((left, top - 17), captions[lane], _INK)
        image.paste(
            Image.fromarray(pixels[:, :, lane]).resize((width, height), Image.Resampling.NEAREST), (left, top)
        )
        pen.rectangle((left - 1, top - 1, left + width, top + height), outline=_INK)
    for number, (name, colour) in enumerate(legend.items()):
        left, top = _MARGIN + _LEGEND_STEP * number, height + 3 * _MARGIN - 6
        pen.rectangle((left, top, left + 12, top + 12), colour, _INK)
        pen.text((left + 18, top - 2), name, _INK)
    if fault:
        layer, y, x, lane = fault
        pen.text((_MARGIN, height + 4 * _MARGIN - 6), f"First mismatch: {where}", _INK)
        if zoom < _RING:
            down, along = divmod(layer, _layers_across(shape))
            left = _MARGIN + lane * (width + _MARGIN)
            left += (along * (shape[2] + 1) + x) // step * width // columns + zoom // 2
            top = 2 * _MARGIN + (down * (shape[1] + 1) + y) // step * height // rows + zoom // 2
            pen.ellipse((left - _RING, top - _RING, left + _RING, top + _RING), outline=_MARK, width=3)
    return signed_png(image)


def signed_png(image: Any) -> bytes:
    """Encode a PNG that names texpack as its maker, so that commands never overwrite a user's picture."""
    from PIL.PngImagePlugin import PngInfo

    file, info = io.BytesIO(), PngInfo()
    info.add_text("Software", "texpack")
    image.save(file, "PNG", pnginfo=info)
    return file.getvalue()


def _wrapped(array: Array, length: int, fill: int = 0) -> Array:
    """A buffer in lines of this length, as one layer with one lane."""
    return np.pad(array.reshape(-1), (0, -array.size % length), constant_values=fill).reshape(
        1, -1, length, 1
    )


def _tiled(array: Array) -> Array:
    """The layers in a near-square sheet, in reading order, with a spare texel between them."""
    layers, height, width, lanes = array.shape
    if layers == 1:
        return array.reshape(height, width, lanes)
    across = _layers_across(array.shape)
    sheet = np.pad(array, ((0, -layers % across), (0, 1), (0, 1), (0, 0)))
    sheet = sheet.reshape(-1, across, height + 1, width + 1, lanes).swapaxes(1, 2)
    return sheet.reshape(-1, across * (width + 1), lanes)[:-1, :-1]


def _layers_across(shape: tuple[int, ...]) -> int:
    layers, height, width, _ = shape
    return min(max(isqrt(layers * (height + 1) // (width + 1)), 1), layers)


def _worst_within(mask: Array, step: int) -> Array:
    """Scale down by taking each block's maximum, so that a single mismatch stays visible."""
    for axis in (0, 1):
        mask = np.maximum.reduceat(mask, np.arange(0, mask.shape[axis], step), axis)
    return mask


def _shade(pixels: Array, values: Array, is_data: Array) -> dict[str, tuple[int, int, int]]:
    is_finite = is_data & np.isfinite(values)
    pixels[is_data & ~is_finite] = _NOT_FINITE
    legend = {"NaN or inf": _NOT_FINITE}
    if (numbers := values[is_finite].astype(np.float64)).size:
        low, high = numbers.min(), numbers.max()
        pixels[is_finite] = (20 + 215 * (numbers - low) / ((high - low) or 1))[:, None]
        legend |= {f"{low:.4g}": (20, 20, 20), f"{high:.4g}": (235, 235, 235)}
    return legend
