"""Cases that pack and unpack one shape in one layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random

from ...kernels import awkward_shapes, values
from ...kernels.awkward_shapes import allowed_plan, first_allowed, suited
from ...layouts.layout import Layout
from ...layouts.planning import DEFAULT_LIMIT
from ...layouts.shapes import Shape, label
from ...reference.samples import ascending
from ...storage import Array, DType
from .case import Case, Sample

_RANDOM_SHAPES = 40
_VALUES: dict[str, Callable[[Shape, DType], Array]] = {
    "ascending": lambda shape, _: ascending(shape),
    "special": values.special,
    "distinct": values.distinct,
}


def packing_cases(layout: Layout, seed: int) -> Iterator[Case]:
    fixed = (
        *awkward_shapes.odd_and_unit(),
        *awkward_shapes.tricky_widths(),
        *awkward_shapes.LONG_AND_THIN,
        *awkward_shapes.EMPTY,
    )
    for shape in fixed[:: 3 if layout.options else 1]:
        yield from _case(layout, shape)
    for shape in awkward_shapes.FOR_LAYERS if layout.kind in ("array", "3d") else ():
        yield from _case(layout, shape)
    for limit in awkward_shapes.SMALL_LIMITS[:: 3 if layout.options else 1]:
        for shape in awkward_shapes.around(limit):
            yield from _case(layout, shape, limit=limit)
    for shape in awkward_shapes.FOR_SPECIAL_VALUES:
        yield from _case(layout, shape, "special")
    random = Random(f"{seed} {layout}")
    for _ in range(_RANDOM_SHAPES):
        shape = awkward_shapes.random_shape(random, random.choice(layout.ranks))
        yield from _case(layout, shape, limit=random.choice((DEFAULT_LIMIT, 64)))
    if not layout.options and (padded := first_allowed(layout)):
        yield from _case(layout, padded.shape, "special", with_constants=True)
    if layout.name == "packed":
        yield from _case(layout, awkward_shapes.PAST_FLOAT_PRECISION, "distinct")


def _case(
    layout: Layout,
    shape: Shape,
    kind: str = "ascending",
    limit: int = DEFAULT_LIMIT,
    with_constants: bool = False,
) -> Iterator[Case]:
    shape = suited(shape, layout)
    if planned := allowed_plan(shape, layout, limit):
        parts = [str(layout), label(shape), kind]
        if limit != DEFAULT_LIMIT:
            parts.append(f"limit{limit}")
        if with_constants:
            parts.append("constants")
        sample = Sample(planned.in_texture(), _VALUES[kind])
        yield Case("/".join(parts), layout, sample.check, with_constants, sample)
