"""Cases that pack and unpack one shape in one layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from random import Random

from ..errors import InputError
from ..layouts.model import USER, Layout
from ..layouts.pattern import UNIT_AXIS
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import Shape
from ..reference.samples import ascending
from ..storage import Array, DType
from . import shapes, values
from .checks import Case, Sample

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
    """None where the layout has no texture for this shape, or a built-in one that hardly any GPU holds."""
    if len(shape) not in layout.patterns:
        return None
    try:
        planned = plan(shape, layout, max_texture_size=limit)
    except InputError:
        return None
    sides = (planned.width, planned.height, planned.layers) if layout.kind == "3d" else (planned.layers,)
    return planned if max(sides) <= _COMMON_MAX_LAYERS or layout.evidence == USER else None


def first_allowed(layout: Layout, *others: Layout) -> Plan | None:
    """The layout's plan for an awkward shape that suits the others too."""
    for shape in shapes.ALL_ODD:
        nearest = reduce(suited, (layout, *others), shape)
        if all(allowed_plan(nearest, other) for other in others) and (
            planned := allowed_plan(nearest, layout)
        ):
            return planned
    return None


def suited(shape: Shape, layout: Layout) -> Shape:
    """The nearest shape that has 1 where the pattern says so, and as many channels as a texel takes."""
    if (pattern := layout.patterns.get(len(shape))) is None:
        return shape
    sizes = dict(enumerate(shape))
    in_lanes = [axis for term in pattern.fields[3] if not term.modulus for axis in pattern.groups[term.group]]
    for axis, name in enumerate(pattern.axes):
        place = pattern.place_of(axis, len(shape))
        if place < 0 or axis == pattern.ellipsis:
            continue
        if name == UNIT_AXIS or axis in in_lanes[1:]:
            sizes[place] = 1
        elif axis in in_lanes:
            sizes[place] = (
                len(pattern.channels) if pattern.channels else min(shape[place], shape[place] % 4 or 4)
            )
    return tuple(sizes.values())


def _case(
    layout: Layout,
    shape: Shape,
    kind: str = "ascending",
    limit: int = DEFAULT_LIMIT,
    with_constants: bool = False,
) -> Iterator[Case]:
    shape = suited(shape, layout)
    if planned := allowed_plan(shape, layout, limit):
        parts = [str(layout), shapes.label(shape), kind]
        parts += [f"limit{limit}"] * (limit != DEFAULT_LIMIT) + ["constants"] * with_constants
        sample = Sample(planned, _VALUES[kind])
        yield Case("/".join(parts), layout, sample.check, with_constants, sample)
