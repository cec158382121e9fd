"""The page with a picture of each layout."""

import os

import texpack as tp
from texpack.kernels.awkward_shapes import suited

_INTRODUCTION = """# Layout pictures

Each picture shows where the elements of one small tensor lie. A pair of brackets is one texel, and a number
is an element's index in row-major order. [Layouts](layouts.md) has the rules. For another shape, run
`texpack show SHAPE --layout NAME`.
"""
_SHAPES = {"tfjs": (3, 5), "ort": (3, 5), "packed": (3, 5), "unpacked": (3, 5), "ncnn": (5, 1, 3)}
_SHAPES |= {"tvm_texture_weight": (5, 2, 1, 2), "mace_filter": (5, 2, 1, 2), "tnn_filter": (5, 2, 1, 2)}


def shape_for(layout: tp.Layout) -> tuple[int, ...]:
    """Five channels, so that some are left over."""
    usual = (1, 2, 3, 5) if layout.axes[-1].lower() in ("c", "i") else (1, 5, 2, 3)
    shape = next((each for start, each in _SHAPES.items() if layout.name.startswith(start)), usual)
    return suited(shape if len(shape) in layout.ranks else usual[-layout.ranks[-1] :], layout)


def page() -> str:
    os.environ["COLUMNS"] = "100"
    sections = [_INTRODUCTION]
    for name in tp.layout_names():
        shape = shape_for(tp.layout(name))
        sections.append(
            f'## {name}\n\n```pycon\n>>> tp.plan({shape}, "{name}")\n{tp.plan(shape, name)}\n```\n'
        )
    return "\n".join(sections)
