"""Lists the known layouts, with their options, whose size a dump has."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import DATA
from ..errors import DumpSizeError, UnsuitableShapeError
from ..judging.masks import spread
from ..layouts import registry
from ..layouts.extents import square
from ..layouts.families import BUILT_IN
from ..layouts.folding import folded
from ..layouts.inputs import fit_dump
from ..layouts.layout import Layout
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..layouts.slots import classify
from ..layouts.steps import Chain, follow, transposed
from ..storage import Array

# The transposes between channels first and channels last, by rank.
AXIS_ORDERS: dict[int, dict[Shape, str]] = {
    3: {(1, 2, 0): "CHW to HWC", (2, 0, 1): "HWC to CHW"},
    4: {(0, 2, 3, 1): "NCHW to NHWC", (0, 3, 1, 2): "NHWC to NCHW"},
}


class Fit(NamedTuple):
    """A dump, reshaped to the texels of one candidate plan."""

    plan: Plan
    texels: Array
    order: Shape | None  # how the tensor was transposed before it was packed
    has_own_extent: bool


class Signature(NamedTuple):
    lanes: int
    slots: int
    sample: bytes  # which elements some of the slots hold


@cache
def _variants() -> list[Layout]:
    options: list[tuple[str, dict[str, object]]] = [
        (name, {"uploaded": True}) for name in ("tfjs_packed", "tfjs_unpacked")
    ]
    options.append(("ncnn_pack4", {"aligned": False}))
    options += [("paddle_metal", {"transpose": order}) for order in [(0, 2, 3, 1), *permutations(range(4))]]
    options += [
        ("mnn_nc4hw4", {"block": block, "batch_outermost": outer})
        for block in (4, 8, 16)
        for outer in (False, True)
    ]
    options += [
        ("tfjs_import", {"channels": "".join(letters)})
        for count in (4, 3, 2, 1)
        for letters in permutations("RGBA", count)
    ]
    return [*map(registry.layout, BUILT_IN), *(registry.layout(name, **chosen) for name, chosen in options)]


def known_layouts() -> list[Layout]:
    """Registered layouts first, then the built-in ones, then those with other options."""
    return list(
        dict.fromkeys(
            [
                *(registry.layout(name) for name in registry.layout_names() if name not in BUILT_IN),
                *_variants(),
            ]
        )
    )


def fits(dump: Array, shape: Shape, limit: int) -> Iterator[Fit]:
    """Every layout and axis order that the dump has the right size for."""
    for order in (None, *AXIS_ORDERS.get(len(shape), ())):
        for layout in known_layouts():
            if not (order and layout.name == "paddle_metal") and (
                found := fit(dump, shape, layout, order, limit)
            ):
                yield found


def fit(dump: Array, shape: Shape, layout: Layout, order: Shape | None, limit: int) -> Fit | None:
    if len(shape) not in layout.patterns:
        return None
    try:
        own = plan(reordered(shape, order), layout, max_texture_size=limit, storage=dump.dtype)
        if dump.ndim == 3 and len(dump) > 1 and dump.shape[2] == own.lanes:
            own = folded(own)  # Among textures, a buffer layout competes as one.
        planned, texels = fit_dump(_with_extent(dump, own), own, may_refold=True)
    except (DumpSizeError, UnsuitableShapeError):
        return None
    return Fit(planned, texels, order, planned == own or planned.is_buffer)


def engine_of(layout: Layout) -> str:
    return layout.name.partition("_")[0]


def signature(planned: Plan, shape: Shape, order: Shape | None) -> Signature:
    """A key that is equal for plans with the same stream. A long stream is only sampled."""
    return _signature(planned, transposed(shape, order) if order else ())


@lru_cache(maxsize=1024)
def _signature(planned: Plan, moved: Chain) -> Signature:
    kinds, elements = classify(planned, spread(planned.stream_length * planned.lanes, 512))
    sample = np.where(kinds == DATA, follow(moved, elements)[0], -1).tobytes()
    return Signature(planned.lanes, planned.stream_length * planned.lanes, sample)


def name(layout: Layout, order: Shape | None) -> str:
    return f"{layout} after {AXIS_ORDERS[len(order)][order]}" if order else str(layout)


def reordered(shape: Shape, order: Shape | None) -> Shape:
    return tuple(shape[axis] for axis in order) if order else shape


def _with_extent(dump: Array, own: Plan) -> Array:
    """Reshape a flat dump that has the size of the refolded square, as from a device with a lower limit."""
    if dump.ndim < 3 and own.size and own.layout.kind == "2d" and dump.size != np.prod(own.texels_shape):
        width, height = square(own.stream_length)
        if dump.size == width * height * own.lanes:
            return dump.reshape(height, width, own.lanes)
    return dump
