"""Other shapes under which the same values might have been packed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice, permutations
from math import isqrt, prod

from ..layouts.shapes import Shape

_MOST = 200


def with_other_ones(shape: Shape) -> list[Shape]:
    """The same sizes, with axes of size 1 moved, added or dropped. The same rank comes first."""
    return [other for other in _among_ones(_squeezed(shape), len(shape)) if other != shape][:_MOST]


def with_other_sizes(shape: Shape) -> list[Shape]:
    """Axes merged, their sizes in another order, or neighbours cut in another place."""
    sizes = _squeezed(shape)
    merged = [
        (*sizes[:start], prod(sizes[start:stop]), *sizes[stop:])
        for start, stop in combinations(range(len(sizes) + 1), 2)
        if stop - start > 1
    ]
    merged += [(prod(sizes[:cut]), prod(sizes[cut:])) for cut in range(1, len(sizes))]
    cut = [
        (*sizes[:start], *pair, *sizes[stop:])
        for start, stop in combinations(range(len(sizes) + 1), 2)
        if stop - start <= 2
        for pair in _halves(prod(sizes[start:stop]))
    ]
    likely = [other for form in merged for other in _among_ones(form, len(shape))]
    padded = [(1,) * (len(shape) - len(form)) + form for form in cut]
    options = dict.fromkeys([*likely[:_MOST], *islice(permutations(shape), 24), *padded[:_MOST]])
    return [other for other in options if _squeezed(other) != sizes]


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _among_ones(sizes: Shape, rank: int) -> Iterator[Shape]:
    for length in dict.fromkeys([rank, *range(len(sizes), max(rank, 4) + 1)]):
        for places in reversed(list(combinations(range(length), len(sizes)))):
            taken = dict(zip(places, sizes, strict=True))
            yield tuple(taken.get(axis, 1) for axis in range(length))


def _halves(size: int) -> list[Shape]:
    small = [factor for factor in range(2, isqrt(size) + 1) if size % factor == 0]
    return [pair for factor in small for pair in ((size // factor, factor), (factor, size // factor))]
