"""A window as HTML: the tensor and its texture or buffer side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from .._support.vocabulary import DATA, KIND_NAMES, LANE_LETTERS
from .text import groups_in_a_line, places
from .window import Place, Window


def picture(window: Window) -> str:
    every = places(window)
    width = max(len(window.label(place)) for place in every)
    part = "" if window.is_whole else f"<p>Showing {window.describe()}, and the elements there.</p>"
    numbers = " Numbers are flat indices." if window.values is None else ""
    if window.buffer_itemsize:
        memory, cell = _side("Buffer", _buffer(window, every)), "an element"
    else:
        memory, cell = _side("Texture", _texture(window, every)), "a slot"
    return (
        f'<div class="picture">{part}<p class="legend">{_legend(window)}{numbers}</p>\n'
        f'<div class="sides" style="--cell: {max(width, 2)}ch">\n'
        f"{_side('Tensor', _tensor(window, every))}{memory}</div>\n"
        f'<div class="pointer" role="status">Point at {cell}, tap it, or use Tab and the arrow keys.</div>\n'
        "</div>"
    )


def _side(name: str, tables: str) -> str:
    box = f'<div class="scroll" tabindex="0" role="group" aria-label="{name}">{tables}</div>'
    return f'<div class="side {name.lower()}"><h2>{name}</h2>{box}</div>\n'


def _legend(window: Window) -> str:
    names = {f"lane{lane}": letter for lane, letter in enumerate(LANE_LETTERS)}
    if window.buffer_itemsize:
        names = {"lane0": "data"}
    names |= {"padding": "padding", "spare": "spare"}
    if window.shading:
        names |= {
            f"wrong shade{level}": f"error {name}" for level, name in enumerate(window.shading.names, 1)
        }
    elif window.wrong is not None:
        names["wrong"] = "wrong"
    return "".join(f'<span class="slot {style}">{name}</span>' for style, name in names.items())


def _tensor(window: Window, every: list[Place]) -> str:
    slabs: dict[tuple[int, ...], dict[tuple[int, int], str]] = defaultdict(dict)
    for place in every:
        if window.kinds[place] == DATA:
            index = window.index(place)
            row, column = (0, 0, *index)[-2:]
            slabs[index[:-2]][row, column] = _slot(window, place)
    captions = {leading: (f"[{', '.join(map(str, leading))}, :, :]" if leading else "") for leading in slabs}
    return "".join(_table(captions[leading], slabs[leading]) for leading in sorted(slabs))


def _texture(window: Window, every: list[Place]) -> str:
    first_layer, top, left = window.origin
    layers: dict[int, dict[tuple[int, int], str]] = defaultdict(lambda: defaultdict(str))
    for place in every:
        layers[first_layer + place[0]][top + place[1], left + place[2]] += _slot(window, place)
    return "".join(
        _table((f"layer {layer}" if window.is_layered else ""), cells) for layer, cells in layers.items()
    )


def _buffer(window: Window, every: list[Place]) -> str:
    """Each line is headed by its first element's offset, and each column by what to add to that."""
    lanes = window.kinds.shape[3]
    length = groups_in_a_line(lanes) * lanes
    cells: dict[tuple[int, int], str] = defaultdict(str)
    for place in every:
        first = window.buffer_element(place) - place[3]
        cells[first - first % length, first % length] += _slot(window, place)
    return _table("", cells)


def _table(caption: str, cells: Mapping[tuple[int, int], str]) -> str:
    rows, columns = (sorted(set(numbers)) for numbers in zip(*cells, strict=True))
    lines = ["<th></th>" + "".join(f"<th>{column}</th>" for column in columns)]
    lines += [
        f"<th>{row}</th>" + "".join(f"<td>{cells.get((row, column), '')}</td>" for column in columns)
        for row in rows
    ]
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return f"<table>{f'<caption><span>{caption}</span></caption>' if caption else ''}\n{body}</table>\n"


def _slot(window: Window, place: Place) -> str:
    is_data = window.kinds[place] == DATA
    colour = "lane0" if window.buffer_itemsize else f"lane{place[3]}"
    kind = KIND_NAMES[window.kinds[place]]
    what = f"index {window.index(place)}" if is_data else kind
    title = f"{what}: {window.describe_place(place)}"
    if window.values is not None:
        title += f", value {window.values[place]!s}"
    if window.wanted is not None and window.is_wrong(place):
        title += f", wanted {window.wanted[place]!s}"
    style = (colour if is_data else kind) + (" wrong" if window.is_wrong(place) else "")
    if window.shading and window.is_wrong(place):
        style += f" shade{window.shading.levels[place]}"
    link = f' data-element="{window.elements[place]}"' if is_data else ""
    fault = " data-fault" if place == window.fault else ""
    return f'<span class="slot {style}"{link}{fault} title="{title}">{window.label(place)}</span>'
