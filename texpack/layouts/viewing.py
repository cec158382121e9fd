"""Makes the View of a plan, with or without texels. Only the window that is shown is ever formatted."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from .._support.validation import as_integers, as_positive
from .._support.vocabulary import DATA, PADDING, SPARE
from ..errors import InputError, InputTypeError, OutOfRangeError, TooLargeError
from ..storage import Array
from ..views.view import View
from ..views.window import Shading, Window, summarise
from .slots import SlotMap, classify, count_kinds

MAX_WINDOW_TEXELS = 1 << 16
_MAX_PICTURE_SLOTS = 1 << 28
_SLOTS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Contents:
    """Arrays of the plan's texels_shape."""

    kinds: Array
    values: Array
    wanted: Array | None = None
    wrong: Array | None = None
    shading: Shading | None = None
    focus: tuple[int, int, int] = (0, 0, 0)  # the layer, y and x that a window shows unless it is placed


def view(plan: SlotMap, contents: Contents | None, window: dict[str, Any], notes: str = "") -> View:
    """`window` has any of x, y, layer, columns, rows and layers."""
    extent = (plan.layers, plan.height, plan.width)
    corner, size = _read_window(window, extent)
    focus = contents.focus if contents else (0, 0, 0)

    def cut(*most: int) -> Window:
        box = [_span(*side) for side in zip(corner, size, most, focus, extent, strict=True)]
        if size[1] is None and len(box[0]) > 1:  # The layers share the rows that fit.
            box[1] = _span(corner[1], None, max(2 * most[1] // len(box[0]), 2), focus[1], extent[1])
        return _window(plan, contents, box)

    def whole() -> tuple[Array, Array, Array | Shading | None]:
        shape = (*extent, plan.lanes)
        if contents is not None:
            wrong = None if contents.wrong is None else contents.wrong.reshape(shape)
            shading = contents.shading and contents.shading._replace(
                levels=contents.shading.levels.reshape(shape)
            )
            return contents.kinds.reshape(shape), contents.values.reshape(shape), shading or wrong
        if prod(shape) > _MAX_PICTURE_SLOTS:
            raise TooLargeError(f"{plan.title} has more than 2^28 slots, the limit for a picture.")
        starts = range(0, max(prod(shape), 1), _SLOTS_AT_ONCE)
        parts = [
            classify(plan, np.arange(start, min(start + _SLOTS_AT_ONCE, prod(shape)))) for start in starts
        ]
        kinds, elements = (np.concatenate(column).reshape(shape) for column in zip(*parts, strict=True))
        return kinds, elements, None

    return View(plan.title, summary(plan, contents), notes, cut, whole)


def summary(plan: SlotMap, contents: Contents | None = None) -> str:
    counts = count_kinds(plan)
    parts = [plan.describe(), f"{_share(counts[PADDING], sum(counts))} padding"]
    if counts[SPARE]:
        parts.append(f"{_share(counts[SPARE], sum(counts))} spare")
    if contents is not None:
        parts.append(summarise(contents.values, contents.kinds == DATA))
    return ", ".join(parts)


def _share(part: int, whole: int) -> str:
    return "<1%" if 0 < 100 * part < whole else f"{part / (whole or 1):.0%}"


def _read_window(
    window: dict[str, Any], extent: tuple[int, ...]
) -> tuple[list[int | None], list[int | None]]:
    corner_names, size_names = ("layer", "y", "x"), ("layers", "rows", "columns")
    if unknown := window.keys() - {*corner_names, *size_names}:
        raise InputTypeError(f"A window has x, y, layer, columns, rows and layers, but no {min(unknown)}.")
    corner: list[int | None] = []
    for name, side in zip(corner_names, extent, strict=True):
        start = None if window.get(name) is None else as_integers([window[name]], name)[0]
        if start and not -side <= start < side:
            raise OutOfRangeError(f"{name}={start} is outside the texture, where {name} is below {side}.")
        corner.append(start and start % side)
    size = [None if window.get(name) is None else as_positive(window[name], name) for name in size_names]
    if prod(min(length or 8, side) for length, side in zip(size, extent, strict=True)) > MAX_WINDOW_TEXELS:
        raise InputError(f"A window shows at most {MAX_WINDOW_TEXELS} texels. A PNG shows the whole texture.")
    return corner, size


def _span(start: int | None, length: int | None, most: int, focus: int, side: int) -> range:
    length = min(length or most, side)
    if start is None:
        start = 0 if focus < length else min(focus - length // 2, side - length)
    return range(start, min(start + length, side))


def _window(plan: SlotMap, contents: Contents | None, box: list[range]) -> Window:
    layer, y, x, lane = np.ix_(*(np.arange(side.start, side.stop) for side in (*box, range(plan.lanes))))
    slots = ((layer * plan.height + y) * plan.width + x) * plan.lanes + lane
    arrays = (contents.values, contents.wanted, contents.wrong) if contents else (None, None, None)
    values, wanted, wrong = (None if array is None else array.flat[slots] for array in arrays)
    shading = contents.shading if contents else None
    shading = shading and shading._replace(levels=shading.levels.flat[slots])
    origin, extent = (box[0].start, box[1].start, box[2].start), (plan.layers, plan.height, plan.width)
    kinds, elements = classify(plan, slots)
    return Window(
        origin, extent, plan.is_layered, plan.shape, kinds, elements, values, wanted, wrong, shading
    )
