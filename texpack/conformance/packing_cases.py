"""Cases that pack and unpack one shape in one layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from random import Random

from ..errors import InputError
from ..gl.device import Device
from ..layouts.model import Layout
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import Shape
from ..reference.samples import ascending
from ..storage import Array, DType
from . import shapes, values
from .checks import Case, check_both_directions

_RANDOM_SHAPES = 40
_COMMON_MAX_LAYERS = 2048
_VALUES: dict[str, Callable[[Shape, DType], Array]] = {
    "ascending": lambda shape, _: ascending(shape),
    "special": values.special,
    "distinct": values.distinct,
}


def packing_cases(layout: Layout, seed: int) -> Iterator[Case]:
    fixed = (*shapes.odd_and_unit(), *shapes.tricky_widths(), *shapes.LONG_AND_THIN, *shapes.EMPTY)
    for shape in fixed[:: 3 if layout.options else 1]:
        yield from _case(layout, shape)
    for shape in shapes.FOR_LAYERS * (layout.kind in ("array", "3d")):
        yield from _case(layout, shape)
    for limit in shapes.SMALL_LIMITS[:: 3 if layout.options else 1]:
        for shape in shapes.around(limit):
            yield from _case(layout, shape, limit=limit)
    for shape in shapes.FOR_SPECIAL_VALUES:
        yield from _case(layout, shape, "special")
    random = Random(f"{seed} {layout}")
    for _ in range(_RANDOM_SHAPES):
        shape = shapes.random_shape(random, random.choice(layout.ranks))
        yield from _case(layout, shape, limit=random.choice((DEFAULT_LIMIT, 64)))
    if not layout.options and (padded := first_allowed(layout)):
        yield from _case(layout, padded.shape, "special", with_constants=True)
    if layout.name == "packed":
        yield from _case(layout, shapes.PAST_FLOAT_PRECISION, "distinct")


def allowed_plan(shape: Shape, layout: Layout, limit: int = DEFAULT_LIMIT) -> Plan | None:
    """None where the layout has no texture for this shape, or one that next to no GPU can hold."""
    if len(shape) not in layout.patterns:
        return None
    try:
        planned = plan(shape, layout, max_texture_size=limit)
    except InputError:
        return None
    sides = (planned.width, planned.height, planned.layers) if layout.kind == "3d" else (planned.layers,)
    return planned if max(sides) <= _COMMON_MAX_LAYERS else None


def first_allowed(layout: Layout, *others: Layout) -> Plan | None:
    """The layout's plan for an awkward shape that suits the others too."""
    suits_others = (shape for shape in shapes.ALL_ODD if all(allowed_plan(shape, other) for other in others))
    return next(filter(None, (allowed_plan(shape, layout) for shape in suits_others)), None)


def _case(
    layout: Layout,
    shape: Shape,
    kind: str = "ascending",
    limit: int = DEFAULT_LIMIT,
    with_constants: bool = False,
) -> Iterator[Case]:
    if planned := allowed_plan(shape, layout, limit):
        parts = [str(layout), shapes.label(shape), kind]
        parts += [f"limit{limit}"] * (limit != DEFAULT_LIMIT) + ["constants"] * with_constants
        yield Case("/".join(parts), layout, partial(_check, planned, kind), with_constants)


def _check(planned: Plan, kind: str, device: Device) -> None:
    check_both_directions(_VALUES[kind](planned.shape, planned.dtype), planned, device)
