"""Finds the smallest shapes that still fail, among those that the code under test was meant for."""

from __future__ import annotations

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice
from math import gcd, prod

from ..layouts.shapes import Shape

Shapes = tuple[Shape, ...]  # one for each input

_SEARCHED_IN_FULL, _FEW_ELEMENTS = 1000, 64
_SIZES_TRIED_IN_FULL, _COSTLY_ELEMENTS = 128, 20_000


def bulk(shapes: Shapes) -> tuple[int, int, Shapes]:
    """The order in which one case is smaller than another."""
    return sum(map(prod, shapes)), sum(map(len, shapes)), shapes


def fits_in(shapes: Shapes, other: Shapes) -> bool:
    """Whether no size is larger than the other's."""
    return _ranks(shapes) == _ranks(other) and all(map(int.__le__, sum(shapes, ()), sum(other, ())))


def _ranks(shapes: Shapes) -> Shape:
    return tuple(map(len, shapes))


class Family:
    """What cases of the same ranks have in common, which the code under test may rely on.

    Sizes that are equal in every case stay equal, and with several cases their common factor stays.
    One case does not show what its sizes must be multiples of, so they keep what they share with `alignment`.
    """

    def __init__(self, cases: list[Shapes], alignment: int = 1) -> None:
        self.ranks = _ranks(cases[0])
        columns = list(zip(*(sum(case, ()) for case in cases), strict=True))
        distinct = list(dict.fromkeys(columns))
        self._variables = [distinct.index(column) for column in columns]
        self.steps = tuple(
            gcd(*column) if len(cases) > 1 else min(*column, gcd(*column, alignment)) for column in distinct
        )
        self._limits = [max(column) for column in distinct]

    def shapes(self, sizes: Shape) -> Shapes:
        values = (sizes[variable] for variable in self._variables)
        return tuple(tuple(islice(values, rank)) for rank in self.ranks)

    def sizes(self, shapes: Shapes) -> Shape:
        flat = sum(shapes, ())
        return tuple(flat[self._variables.index(variable)] for variable in range(len(self.steps)))

    def __contains__(self, shapes: Shapes) -> bool:
        sizes = self.sizes(shapes)
        return self.shapes(sizes) == shapes and all(
            size % step == 0 if step else not size for size, step in zip(sizes, self.steps, strict=True)
        )

    def ascending(self) -> Iterator[Shapes]:
        waiting, seen = [(bulk(self.shapes(self.steps)), self.steps)], {self.steps}
        while waiting:
            (_, _, shapes), sizes = heapq.heappop(waiting)
            yield shapes
            for place, (step, limit) in enumerate(zip(self.steps, self._limits, strict=True)):
                larger = _with(sizes, place, sizes[place] + step)
                if larger[place] <= limit and larger not in seen:
                    seen.add(larger)
                    heapq.heappush(waiting, (bulk(self.shapes(larger)), larger))

    def below(self, shapes: Shapes) -> Iterator[Shapes]:
        """With one size smaller: each small value, and then ever nearer to the present one."""
        sizes = self.sizes(shapes)
        in_full = _SIZES_TRIED_IN_FULL if bulk(shapes)[0] <= _COSTLY_ELEMENTS else 4
        for place, step in enumerate(self.steps):
            count = sizes[place] // step if step else 0
            nearer = (count - (count >> shift) for shift in range(1, count.bit_length()))
            for multiple in {*range(1, min(count, in_full)), *nearer}:
                yield self.shapes(_with(sizes, place, multiple * step))


def _with(sizes: Shape, place: int, size: int) -> Shape:
    return (*sizes[:place], size, *sizes[place + 1 :])


class Shrinker:
    """`cases` show what is allowed. Past `seconds`, counted from now, it settles for what it has."""

    def __init__(self, cases: Iterable[Shapes], seconds: float, alignment: int = 1) -> None:
        by_ranks: dict[Shape, list[Shapes]] = {}
        for case in dict.fromkeys(cases):
            by_ranks.setdefault(_ranks(case), []).append(case)
        self._families = {ranks: Family(members, alignment) for ranks, members in by_ranks.items()}
        self._deadline = time.monotonic() + seconds

    def steps(self, shapes: Shapes) -> Shape:
        """What the sizes of such shapes stay multiples of."""
        return self._families[_ranks(shapes)].steps

    def allows(self, shapes: Shapes) -> bool:
        return shapes in self._families.get(_ranks(shapes), ())

    def shrink(self, failing: Shapes, fails: Callable[[Shapes], bool]) -> Shapes:
        """It is reduced until no single step fails. Then the shapes below it are searched in full."""
        if bulk(failing)[0] > _FEW_ELEMENTS:
            failing = self.reduced(failing, fails)
        total_rank = sum(_ranks(failing))
        streams = (family.ascending() for ranks, family in self._families.items() if sum(ranks) <= total_rank)
        for shapes in islice(heapq.merge(*streams, key=bulk), _SEARCHED_IN_FULL):
            if bulk(shapes) >= bulk(failing) or self.is_out_of_time:
                return failing
            if fails(shapes):
                return shapes
        return self.reduced(failing, fails)

    def reduced(self, failing: Shapes, fails: Callable[[Shapes], bool]) -> Shapes:
        """One step at a time, until no step fails."""
        while True:
            steps = (shapes for shapes in self.neighbours(failing) if not self.is_out_of_time)
            if (smaller := next(filter(fails, steps), None)) is None:
                return failing
            failing = smaller

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def neighbours(self, shapes: Shapes) -> list[Shapes]:
        """One step smaller, in ascending order."""
        found = set(self._families[_ranks(shapes)].below(shapes))
        for start, stop in combinations(range(max(_ranks(shapes)) + 1), 2):
            fewer = tuple(shape[:start] + shape[stop:] for shape in shapes)
            if self.allows(fewer):
                found.add(fewer)
        return sorted((other for other in found if bulk(other) < bulk(shapes)), key=bulk)
