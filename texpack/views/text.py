"""A window as text: a grid of [r g b a] texels, or a listing of a buffer's elements."""

from __future__ import annotations

import numpy as np

from .._support.vocabulary import PADDING, SPARE
from .window import Place, Window


def grid(window: Window) -> list[str]:
    layers, height, width, lanes = window.kinds.shape
    cells = {place: _cell(window, place) for place in places(window)}
    size = max(map(len, cells.values()), default=1)
    first_layer, top, left = window.origin
    margin = len(f"y={top + height - 1}")
    lines = []
    for layer in range(layers):
        if window.is_layered:
            lines.append(f"layer {first_layer + layer}")
        for y in range(height):
            texels = (
                " ".join(cells[layer, y, x, lane].rjust(size) for lane in range(lanes)) for x in range(width)
            )
            lines.append(f"y={top + y}".ljust(margin) + "".join(f" [{texel}]" for texel in texels))
    if lines and left:
        columns = "".join(f" x={left + x}".ljust(lanes * (size + 1) + 2) for x in range(width))
        lines.insert(0, (" " * margin + columns).rstrip())
    return lines + _legend(window)


def listing(window: Window, itemsize: int, room: int) -> list[str]:
    """A buffer, in lines of at most `room` characters that start with their element and byte offsets."""
    _, _, count, lanes = window.kinds.shape
    if not count:
        return []
    cells = {place: _cell(window, place) for place in places(window)}
    size = max(map(len, cells.values()))
    groups = [" ".join(cells[0, 0, x, lane].rjust(size) for lane in range(lanes)) for x in range(count)]
    if lanes > 1:
        groups = [f"[{group}]" for group in groups]
    margin = max(len("element"), len(str(window.buffer_element((0, 0, count, 0)) * itemsize)))
    across = groups_in_a_line(lanes)
    while across > 1 and 2 * margin + 2 + across * (len(groups[0]) + 1) > room:
        across //= 2
    lines = [f"{'element':>{margin}} {'byte':>{margin}}"]
    for x in range(0, count, across):
        element = window.buffer_element((0, 0, x, 0))
        lines.append(
            f"{element:>{margin}} {element * itemsize:>{margin}}  {' '.join(groups[x : x + across])}"
        )
    return lines + _legend(window)


def values(window: Window, room: int) -> list[str]:
    """The elements that blocks stand for, in lines that start with the first one's index."""
    if window.values is None:
        return ["show(block=) draws another."]
    cells = [_cell(window, place) for place in places(window)]
    size, lines = max(map(len, cells), default=1), []
    across = 8 if 8 * (size + 1) + 16 <= room else 4
    for x in range(0, len(cells), across):
        lines.append(
            f"{list(window.index((0, 0, x, 0)))!s:12}"
            + " ".join(each.rjust(size) for each in cells[x : x + across])
        )
    is_marked = window.wrong is not None and window.wrong.any()
    return [*lines, f"{'(! wrong) ' * bool(is_marked)}show(block=) draws another."]


def groups_in_a_line(lanes: int) -> int:
    """Up to 16 elements, as a hex dump has, so that offsets are easy to count from."""
    return 16 // lanes if lanes != 3 else 4


def places(window: Window) -> list[Place]:
    return [(layer, y, x, lane) for layer, y, x, lane in np.ndindex(window.kinds.shape)]


def texel_width(window: Window) -> int:
    """The characters that one texel takes."""
    return (
        int(window.kinds.shape[3])
        * (max((len(_cell(window, place)) for place in places(window)), default=1) + 1)
        + 2
    )


def _cell(window: Window, place: Place) -> str:
    mark = "!" if window.is_wrong(place) else "~" if window.is_dirty(place) else ""
    return mark + window.label(place)


def _legend(window: Window) -> list[str]:
    every = places(window)
    entries = {
        "numbers are flat indices": window.values is None and bool(every),
        ". padding": (window.kinds == PADDING).any(),
        "- spare": (window.kinds == SPARE).any(),
        "~ not data, and not zero": any(window.is_dirty(p) and not window.is_wrong(p) for p in every),
        "! wrong": any(map(window.is_wrong, every)),
    }
    legend = []
    if any(entries.values()):
        legend.append(f"({'; '.join(name for name, applies in entries.items() if applies)})")
    if not window.is_whole:
        keywords = "start=, count=" if window.buffer_itemsize else "x=, y=, layer="
        legend.append(f"Showing {window.describe()}. show({keywords}) moves the window.")
    return legend
