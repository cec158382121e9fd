"""The shapes that break shaders. Case names are made of them, so add to these and change none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from random import Random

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


def label(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"
