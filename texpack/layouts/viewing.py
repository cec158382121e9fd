"""Makes the View of a plan, with or without texels. Only the window that is shown is ever formatted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from .._support.validation import as_integers, as_positive
from .._support.vocabulary import DATA, PADDING, SPARE
from ..errors import InputError, InputTypeError, OutOfRangeError, TooLargeError
from ..storage import Array
from ..views.view import View
from ..views.window import Shading, Window, summarise
from .blocks.drawing import draw_block
from .blocks.places import grid_of
from .folding import folded, to_texture
from .shapes import ceil_div
from .slots import SlotMap, classify, count_kinds, slot_at

MAX_WINDOW_TEXELS = 1 << 16
_MAX_PICTURE_SLOTS = 1 << 28
_SLOTS_AT_ONCE = 1 << 20
_CORNER_NAMES, _SIZE_NAMES = ("layer", "y", "x"), ("layers", "rows", "columns")


@dataclass(frozen=True)
class ShownTexels:
    """The values and marks to show. Each array has the plan's texels_shape."""

    kinds: Array
    values: Array
    wanted: Array | None = None
    wrong: Array | None = None
    shading: Shading | None = None
    first_wrong: int | None = None  # the slot that a window shows unless it is placed


def view(plan: SlotMap, contents: ShownTexels | None, window: dict[str, Any], notes: str = "") -> View:
    """Build the View. `window` has any of x, y, layer, columns, rows and layers, or start and count."""
    if plan.is_buffer and window.keys() & {*_CORNER_NAMES, *_SIZE_NAMES}:
        plan, contents = _as_texture(plan, contents)
    extent = (plan.layers, plan.height, plan.width)
    corner, size = _read_buffer_window(window, plan) if plan.is_buffer else _read_window(window, extent)
    fault = None
    if contents is not None and contents.first_wrong is not None:
        slot = slot_at(plan, contents.first_wrong)
        fault = (slot.layer, slot.y, slot.x, slot.lane)
    focus = fault[:3] if fault else (0, 0, 0)

    def cut(*most: int) -> Window:
        if plan.is_buffer:  # Its one row is shown in several lines.
            most = (1, 1, most[1] * most[2] // plan.lanes)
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

    return View(plan.title, summary(plan, contents), notes, cut, whole, fault, _buffer_itemsize(plan))


def block_view(
    plan: SlotMap,
    plain: SlotMap,
    contents: ShownTexels | None,
    window: dict[str, Any],
    memory: Array | None = None,
    numbers_of: Callable[[int], Mapping[str, Array]] = lambda _: {},
) -> View:
    """One block's bytes, above the elements. `contents` are those, as `plain` holds them."""
    form, window = plan.layout.blocks, dict(window)
    assert form is not None
    grid, block = grid_of(form, plan.shape), window.pop("block", None)
    summary = plan.describe() + (
        f", {summarise(contents.values, contents.kinds == DATA)}" if contents else ""
    )
    if not plan.size:
        return replace(view(plain, contents, window), title=plan.title, summary=summary)
    if block is None:
        first = window.get("start", (contents and contents.first_wrong) or 0)
        row, position = divmod(as_integers([first], "start")[0] % plan.size, plan.shape[-1])
        block = row * grid.columns + position // form.values
    if not -prod(grid) <= (block := as_integers([block], "block")[0]) < prod(grid):
        raise OutOfRangeError(f"block={block} is outside the tensor, which has {prod(grid)}.")
    row, column = divmod(block := block % prod(grid), grid.columns)
    own = {
        "start": row * plan.shape[-1] + column * form.values,
        "count": min(form.values, plan.shape[-1] - column * form.values),
    }
    drawing = draw_block(form, plan.shape, block, memory, numbers_of(block))
    return replace(
        view(plain, contents, window or own, drawing), title=plan.title, summary=summary, _is_of_blocks=True
    )


def _buffer_itemsize(plan: SlotMap) -> int | None:
    return plan.dtype.itemsize if plan.is_buffer else None


def _as_texture(plan: SlotMap, contents: ShownTexels | None) -> tuple[SlotMap, ShownTexels | None]:
    """Fold a buffer and its contents, for a window that is given in texel coordinates."""
    texture = folded(plan)
    if contents is None:
        return texture, None
    kinds, values = to_texture(contents.kinds, plan, SPARE), to_texture(contents.values, plan)
    wanted, wrong = (
        None if each is None else to_texture(each, plan) for each in (contents.wanted, contents.wrong)
    )
    shading = contents.shading and contents.shading._replace(levels=to_texture(contents.shading.levels, plan))
    return texture, ShownTexels(kinds, values, wanted, wrong, shading, contents.first_wrong)


def summary(plan: SlotMap, contents: ShownTexels | None = None) -> str:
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
    if unknown := window.keys() - {*_CORNER_NAMES, *_SIZE_NAMES}:
        raise InputTypeError(f"A window has x, y, layer, columns, rows and layers, but no {min(unknown)}.")
    corner: list[int | None] = []
    for name, side in zip(_CORNER_NAMES, extent, strict=True):
        start = None if window.get(name) is None else as_integers([window[name]], name)[0]
        if start and not -side <= start < side:
            raise OutOfRangeError(f"{name}={start} is outside the texture, where {name} is below {side}.")
        corner.append(start and start % side)
    size = [None if window.get(name) is None else as_positive(window[name], name) for name in _SIZE_NAMES]
    if prod(min(length or 8, side) for length, side in zip(size, extent, strict=True)) > MAX_WINDOW_TEXELS:
        raise InputError(f"A window shows at most {MAX_WINDOW_TEXELS} texels. A PNG shows the whole texture.")
    return corner, size


def _read_buffer_window(window: dict[str, Any], plan: SlotMap) -> tuple[list[int | None], list[int | None]]:
    """A window's corner and size from `start` and `count`, widened to whole vectors."""
    if unknown := window.keys() - {"start", "count"}:
        raise InputTypeError(f"A buffer's window has start and count, but no {min(unknown)}.")
    total = plan.width * plan.lanes
    x, columns, lane = None, None, 0
    if window.get("start") is not None:
        start = as_integers([window["start"]], "start")[0]
        if start and not -total <= start < total:
            raise OutOfRangeError(f"start={start} is outside the buffer, which has {total} elements.")
        x, lane = divmod(start and start % total, plan.lanes)
    if window.get("count") is not None:
        count = as_positive(window["count"], "count")
        if min(count, total) > MAX_WINDOW_TEXELS:
            raise InputError(
                f"A window shows at most {MAX_WINDOW_TEXELS} elements. A PNG shows the whole buffer."
            )
        columns = ceil_div(lane + count, plan.lanes)
    return [None, None, x], [None, None, columns]


def _span(start: int | None, length: int | None, most: int, focus: int, side: int) -> range:
    length = min(length or most, side)
    if start is None:
        start = 0 if focus < length else min(focus - length // 2, side - length)
    return range(start, min(start + length, side))


def _window(plan: SlotMap, contents: ShownTexels | None, box: list[range]) -> Window:
    layer, y, x, lane = np.ix_(*(np.arange(side.start, side.stop) for side in (*box, range(plan.lanes))))
    slots = ((layer * plan.height + y) * plan.width + x) * plan.lanes + lane
    arrays = (contents.values, contents.wanted, contents.wrong) if contents else (None, None, None)
    values, wanted, wrong = (None if array is None else array.flat[slots] for array in arrays)
    shading = contents.shading if contents else None
    shading = shading and shading._replace(levels=shading.levels.flat[slots])
    origin, extent = (box[0].start, box[1].start, box[2].start), (plan.layers, plan.height, plan.width)
    kinds, elements = classify(plan, slots)
    return Window(
        origin,
        extent,
        plan.is_layered,
        plan.shape,
        kinds,
        elements,
        values,
        wanted,
        wrong,
        shading,
        buffer_itemsize=_buffer_itemsize(plan),
    )
