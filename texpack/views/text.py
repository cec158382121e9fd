"""A window as a grid of [r g b a] texels."""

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
        legend.append(f"Showing {window.describe()}. show(x=, y=, layer=) moves the window.")
    return legend
