"""What an engine is asked for, and whether its answer is right."""

from __future__ import annotations

from itertools import product

import numpy as np

import texpack as tp
from texpack.conformance.cases.recorded import layout_of
from texpack.kernels import awkward_shapes as shapes
from texpack.kernels.awkward_shapes import allowed_plan
from texpack.layouts.shapes import Shape

from .engines import Engine, Record

HARDWARE_LIMIT, SMALL_LIMIT = 8192, 16


def default_shapes() -> list[tuple[Shape, int]]:
    """At each rank, different sizes with a 1 in every pattern of places; odd widths; and forced refolds."""
    found = [
        tuple(1 if is_unit else size for size, is_unit in zip(range(2, 8), units, strict=False))
        for rank in range(7)
        for units in product((False, True), repeat=rank)
    ]
    found += [*product(range(1, 6), repeat=2), *((2, width) for width in shapes.TRICKY_WIDTHS)]
    refolded = shapes.around(SMALL_LIMIT)
    return [*dict.fromkeys([*((s, HARDWARE_LIMIT) for s in found), *((s, SMALL_LIMIT) for s in refolded)])]


def requests_for(engine: Engine, cases: list[tuple[Shape, int]]) -> list[Record]:
    requests = [
        {"layout": layout, "producer": producer, "shape": shape, "max_texture_size": limit}
        for shape, limit in cases
        for layout, producers in engine.producers.items()
        for producer in producers
        if layout != "ort_packed_last_dim" or len(shape) == 4  # It is for convolutions' weights.
    ]
    return [request for request in requests if _fits(request)]


def _fits(request: Record) -> bool:
    """Most producers pass through a texture of one value a texel."""
    layouts = (layout_of(request), tp.layout("unpacked"))
    return all(allowed_plan(tuple(request["shape"]), each, request["max_texture_size"]) for each in layouts)


def fault_of(record: Record) -> list[str]:
    """Lines that say what is wrong; none if all is right."""
    if "error" in record:
        return [f"The engine raised: {record['error']}"]
    tensor, layout = tp.ascending(record["shape"]), layout_of(record)
    plan = tp.plan(tensor.shape, layout, max_texture_size=record["max_texture_size"])
    texels = np.array(record["texels"], np.float32).reshape(
        record["height"], record["width"], record["channels"]
    )
    report = tp.check(texels, tensor, layout, max_texture_size=plan.max_texture_size)
    lines = [] if report else [str(report).split("\n")[0].rpartition(": ")[2], *report.diagnosis()]
    if texels.shape != plan.texels_shape:
        extent = f"{record['width']}x{record['height']}"
        lines.append(f"The texture is {extent}, and the layout's {plan.width}x{plan.height}.")
    return lines
