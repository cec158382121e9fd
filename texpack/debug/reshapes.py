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
    """Neighbouring axes merged, or the sizes in another order."""
    sizes = _squeezed(shape)
    merged = [(*sizes[:start], prod(sizes[start:stop]), *sizes[stop:]) for start, stop in _runs(sizes)]
    merged += [(prod(sizes[:cut]), prod(sizes[cut:])) for cut in range(1, len(sizes))]
    options = [other for form in merged if form != sizes for other in _among_ones(form, len(shape))]
    return [other for other in [*options[:_MOST], *islice(permutations(shape), 24)] if other != shape]


def with_other_factors(shape: Shape) -> list[Shape]:
    """One axis cut in two, or two cut in another place."""
    sizes = _squeezed(shape)
    options = [
        (*sizes[:start], *pair, *sizes[stop:])
        for start, stop in _runs(sizes)
        if stop - start <= 2
        for pair in _halves(prod(sizes[start:stop]))
    ]
    return [(1,) * (len(shape) - len(other)) + other for other in options if other != sizes][:_MOST]


def _runs(sizes: Shape) -> list[tuple[int, int]]:
    return list(combinations(range(len(sizes) + 1), 2))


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
