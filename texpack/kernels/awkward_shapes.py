"""The shapes that break shaders. Case names are made of them, so add to these and change none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import product
from math import prod
from random import Random

from ..errors import InputError
from ..layouts.layout import USER, Layout
from ..layouts.pattern import UNIT_AXIS
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import MAX_RANK, Shape

# In float32, floor(n * (1 / n)) is 0 for each of these.
TRICKY_WIDTHS = (41, 47, 55, 61, 82, 83)
SMALL_LIMITS = (2, 3, 4, 16)

LONG_AND_THIN: list[Shape] = [
    (8190,), (2, 8190), (8190, 2), (1, 4097), (4097, 1), (1025, 1, 1),
    (1, 1, 2, 4095), (1, 2, 4095, 1), (1, 4095, 1, 2), (16385,), (16385, 1),
]  # fmt: skip
# Many small layers and a few large ones are drawn in different ways.
FOR_LAYERS: list[Shape] = [(1, 1, 3, 8192), (1, 8192, 1, 3), (1, 67, 63, 9), (1, 5, 131, 133)]
EMPTY: list[Shape] = [(0,), (0, 4), (4, 0), (2, 0, 3), (1, 0, 1, 4), (1, 3, 2, 0)]
FOR_SPECIAL_VALUES: list[Shape] = [(), (29,), (5, 7), (2, 3, 5), (1, 5, 3, 3), (2, 3, 4, 5)]
# Padding on every axis, and no two sizes alike. The later ones suit layouts that refuse the earlier.
ALL_ODD: list[Shape] = [
    (2, 5, 3, 7),
    (1, 5, 7, 3),
    *[(2, 1, 2, 1, 2, 7, 5, 3)[-rank:] for rank in range(8, 0, -1)],
]
PAST_FLOAT_PRECISION: Shape = (4099, 4099)  # more than 2^24 elements
_MAX_RANDOM_ELEMENTS = 2000
_FEW_BLOCKS = 5


def odd_and_unit() -> Iterator[Shape]:
    yield ()
    yield from product(range(1, 10))
    yield from product(range(1, 7), repeat=2)
    yield from product((1, 2, 3, 5), repeat=3)
    yield from product((1, 2, 3), (1, 4, 5), (1, 2, 3), (1, 3, 6))
    for rank in range(5, MAX_RANK + 1):
        for tail in ((1, 1), (1, 3), (3, 1), (2, 3), (3, 5)):
            yield (*(1, 2, 1, 2, 3, 2)[2 - rank :], *tail)


def tricky_widths() -> Iterator[Shape]:
    for n in TRICKY_WIDTHS:
        yield from ((n,), (2, n), (n, 3), (3, 2 * n), (1, 2, 3, n), (1, 2, n, 3), (1, n, 2, 3))


def around(limit: int) -> Iterator[Shape]:
    """Axes that just fill a side of the texture at 1, 2 or 4 elements a texel, and those one longer."""
    for per_texel, extra in product((1, 2, 4), (0, 1)):
        n = limit * per_texel + extra
        yield from ((n,), (2, n), (n, 1), (n, 2, 2), (1, 1, 1, n), (1, n, 1, 1))
    yield from ((limit, limit), (2 * limit, 2 * limit), (limit + 1, limit - 1), (limit + 1, 4, 3))


def random_shape(random: Random, rank: int) -> Shape:
    while True:
        longest = random.choice((3, 9, 70))
        shape = tuple(1 if random.random() < 0.2 else 1 + int(random.random() * longest) for _ in range(rank))
        if prod(shape) <= _MAX_RANDOM_ELEMENTS:
            return shape


_COMMON_MAX_LAYERS = 2048


def allowed_plan(shape: Shape, layout: Layout, limit: int = DEFAULT_LIMIT) -> Plan | None:
    """None where the layout has no texture for this shape, or a built-in one that hardly any GPU holds."""
    if len(shape) not in layout.patterns:
        return None
    try:
        planned = plan(shape, layout, max_texture_size=limit)
        planned.in_texture()  # A device holds a buffer in a texture.
    except InputError:
        return None
    sides = (planned.width, planned.height, planned.layers) if layout.kind == "3d" else (planned.layers,)
    return planned if max(sides) <= _COMMON_MAX_LAYERS or layout.evidence == USER else None


def first_allowed(layout: Layout, *others: Layout) -> Plan | None:
    """The layout's plan for an awkward shape that suits the others too."""
    for shape in ALL_ODD:
        nearest = reduce(suited, (layout, *others), shape)
        if all(allowed_plan(nearest, other) for other in others) and (
            planned := allowed_plan(nearest, layout)
        ):
            return planned
    return None


def suited(shape: Shape, layout: Layout) -> Shape:
    """The nearest shape that has 1 where the pattern says so, and has whole texels and whole blocks."""
    if (pattern := layout.patterns.get(len(shape))) is None:
        return shape
    if layout.blocks and shape[-1] % (step := layout.blocks.row_step):
        return (*shape[:-1], step * (1 + (shape[-1] - 1) % _FEW_BLOCKS))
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
