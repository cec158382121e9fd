"""Cases for quantised blocks, which a shader decodes, and for views."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from zlib import crc32

import numpy as np

from ...kernels import values
from ...kernels.block_values import SCALES, draw_blocks
from ...kernels.views import STYLES, in_style
from ...layouts import registry
from ...layouts.blocks.formats import BlockFormat
from ...layouts.layout import Layout
from ...layouts.planning import plan
from ...layouts.shapes import Shape, label
from ...storage import FLOAT16, Array, DType
from .case import Case, Sample

# Run beside each format's defaults.
_VARIANTS: dict[str, list[dict[str, object]]] = {
    "split": [{"split": True}],
    "zero_points": [
        {"bits": 2, "zero_points": "packed", "block_size": 16},
        {"bits": 4, "zero_points": "packed", "scales": "float16"},
        {"bits": 8, "zero_points": "packed", "block_size": 64},
        {"zero_points": "float"},
    ],
}
_BLOCK_GRIDS: list[Shape] = [(1,), (3,), (5, 2), (2, 3, 3)]
_VIEWED: list[Shape] = [(), (7,), (3, 5), (4, 1), (2, 3, 5), (2, 1, 3, 4), (3, 2, 5, 4), (2, 3, 2, 1, 2, 3)]


def block_cases(layout: Layout, seed: int) -> Iterator[Case]:
    options = () if layout.options else registry.option_defaults(layout.name)
    variants = (registry.layout(layout, **each) for option in options for each in _VARIANTS.get(option, ()))
    for each in (layout, *variants):
        if (form := each.blocks) is None or form.gguf_type:
            continue
        for grid, kind in (
            *((grid, "") for grid in _BLOCK_GRIDS),
            *((_BLOCK_GRIDS[2], kind) for kind in SCALES),
        ):
            shape = (*grid[:-1], grid[-1] * form.values - form.pads_rows * (form.values // 2 - 1))
            name = f"{each}/{label(shape)}/{kind.replace(' ', '_') or 'random'}"
            sample = Sample(
                plan(shape, each).in_texture(),
                partial(_blocks, form, kind, [seed, crc32(name.encode())]),
                "unpack",
            )
            yield Case(name, each, sample.check, sample=sample)


def _blocks(form: BlockFormat, kind: str, entropy: list[int], shape: Shape, _: DType) -> Array:
    """Scales that float16 holds make each product exact, so a fused multiply-add gives the same bits."""
    return draw_blocks(shape, form, np.random.default_rng(entropy), kind, FLOAT16)


def view_cases(layout: Layout) -> Iterator[Case]:
    for shape in (each for each in _VIEWED if len(each) in layout.ranks):
        for view in dict.fromkeys(in_style(layout, shape, style) for style in STYLES):
            sample = Sample(plan(shape, view).in_texture(), values.distinct)
            yield Case(f"{view}/{label(shape)}/distinct", view, sample.check, sample=sample)
