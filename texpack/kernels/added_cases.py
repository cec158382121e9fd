"""AddedCases: the shapes and values that a sweep tries beyond those that the user named."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from random import Random

import numpy as np

from ..errors import InputError
from ..failures.shrinking import Shapes, bulk
from ..languages.base import Facts
from ..layouts.shapes import ceil_div
from .cases import KernelSubject
from .guided_sizes import sizes_for_a_guard, telling_integers
from .infinities import INFINITIES, ROUNDS
from .inputs import FOR_LONG_AXES
from .larger_shapes import MODEL_WIDTHS, Budget, Growth

_PAST_A_TILE = ("ties", "large values", "large negative values")
_SHAPES_FOR_A_KIND, _ELEMENTS_FOR_A_KIND, _MAX_ROUNDS = 8, 500, 16
THOROUGH = 10
_FOLDED_DISPATCH = 512 * 512  # elements, past which hosts such as ggml go on along z
_LONG_ROWS = (259, 512, 1024, 2048, 4096, 5120, 6144, 8192, 14336, 16384, 128256)
_FEW_INVOCATIONS = 3072  # in the runs of one case
_LONGEST_TILE, _SHORTER = 4096, (1027, 259)
_SHAPES_FOR_MASKS, _MOST_INTEGERS, _CASES_FOR_LINES = 4, 6, 24

SweptCase = tuple[KernelSubject, Shapes]


class AddedCases:
    """For one combination of parameters."""

    def __init__(self, plain: KernelSubject) -> None:
        self.subject, self.check = replace(plain, is_added=True), plain.check
        self.small = list(self.check.shapes.cases)
        self.growths: list[Growth] = []
        self._longest: list[Shapes] = []  # of each axis; some special values run on them too
        budget = Budget(self.check.effort == "thorough")
        for template in self.check.shapes.templates:
            try:
                self.growths.append(Growth(template, self.subject.reference, self.subject.ordinary, budget))
            except InputError as error:
                plain.sweep.coverage.leave_out("larger shapes", error)

    def larger(self) -> list[SweptCase]:
        random = Random(self.check.seed)
        grown = dict.fromkeys(shapes for growth in self.growths for shapes in growth.cases(random))
        return [(self.subject, shapes) for shapes in grown if shapes not in self.check.shapes.cases]

    def guided(self, facts: Facts) -> list[SweptCase]:
        """The widths of real models, and sizes on both sides of the shader's own integers."""
        integers, factor = (
            telling_integers(facts.integers),
            THOROUGH if self.check.effort == "thorough" else 1,
        )
        if self.growths and integers[factor * _MOST_INTEGERS :]:
            self.subject.sweep.coverage.omitted["sizes beside the smaller of the shader's many integers"] = (
                None
            )
        integers = integers[: factor * _MOST_INTEGERS]
        sizes = dict.fromkeys([*MODEL_WIDTHS, *(each + step for each in integers for step in (-1, 0, 1))])
        counts = [
            each for each in (*integers, *[_FOLDED_DISPATCH] * facts.is_compute) if each > MODEL_WIDTHS[-1]
        ]
        found: list[Shapes | None] = []
        for growth, name in self._axes():
            along = {size: shapes for size in sizes if (shapes := growth.along(name, size))}
            found += along.values()
            if max(along, default=0) > MODEL_WIDTHS[-1]:  # Ordinary values hide one term in so many.
                self._longest.append(along[max(along)])
        found += [growth.past(count) for growth in self._plainest() for count in dict.fromkeys(counts)]
        return [(self.subject, shapes) for shapes in dict.fromkeys(found) if shapes]

    def long_rows(self, facts: Facts) -> Iterator[SweptCase]:
        """The rows and vocabularies of language models, for as long as a few invocations share them."""
        executor = self.subject.sweep.executor
        for growth, name in self._axes() if facts.is_compute else ():
            cases = []
            for size in _LONG_ROWS:
                if not (shapes := growth.thin(name, size)):
                    break
                before = executor.invocations
                yield self.subject, shapes
                if shapes not in self.subject.sweep.coverage.shapes:
                    break
                cases.append(shapes)
                if executor.invocations - before > max(_FEW_INVOCATIONS, size):
                    break
            self._longest += cases[-1:]

    def for_the_checker(self, facts: Facts) -> Iterator[SweptCase]:
        """Each axis as long as the checker can take. Many races need a second turn of a loop over tiles."""
        taken = self.subject.sweep.inspector.shapes
        longest = max([MODEL_WIDTHS[-1], *(each + 1 for each in facts.integers if each <= _LONGEST_TILE)])
        for growth, name in self._axes() if facts.is_compute else ():
            reached = growth.template.largest_sizes(filter(growth.template.has_ranks_of, taken))[name]
            for size in (longest, *_SHORTER):
                if size <= reached:
                    break
                if shapes := growth.thin(name, size):
                    yield self.subject, shapes
                    if shapes in taken:
                        break

    def for_unreached_lines(self) -> Iterator[SweptCase]:
        """Each case depends on what those before it have reached. The branches take turns."""
        inspector, tried = self.subject.sweep.inspector, set[tuple[str, int]]()
        turns = Counter[tuple[int, ...]]()
        for _ in range(_CASES_FOR_LINES * (THOROUGH if self.check.effort == "thorough" else 1)):
            options = (
                (guard, growth, name, size)
                for guard in sorted(inspector.untaken_guards, key=lambda guard: turns[guard])
                for size in sizes_for_a_guard(guard)
                for growth, name in self._axes()
                if (name, size) not in tried
            )
            if not (option := next(options, None)):
                return
            guard, growth, name, size = option
            tried.add((name, size))
            turns[guard] += 1
            if shapes := growth.along(name, size):
                yield self.subject, shapes

    def _plainest(self) -> list[Growth]:
        """The default shapes have one for each rank, of which a matrix shows the most for its cost."""
        return self.growths[:2][-1:]

    def _axes(self) -> list[tuple[Growth, str]]:
        return [(growth, name) for growth in self._plainest() for name in growth.widths]

    def of_kind(self, kind: str) -> list[SweptCase]:
        """On some shapes from all over, and again with new values if they hold only a few."""
        first = replace(self.subject, kind=kind)
        if kind in FOR_LONG_AXES:
            longest = max(self.small, key=lambda shapes: max(sum(shapes, ()), default=0))
            long = (shapes for growth in self.growths[:2] for shapes in growth.long())
            return [(first, shapes) for shapes in (longest, *long, *self._longest)]
        if kind == INFINITIES:
            return self._with_infinities(first)
        factor = 5 if self.check.effort == "thorough" else 1
        chosen = self.small[:: -max(len(self.small) // (factor * _SHAPES_FOR_A_KIND), 1)][::-1]
        cases = [(first, shapes) for shapes in chosen]
        if kind == "small values":  # They even out a softmax, so that every key of a long row counts.
            cases += [(first, shapes) for shapes in self._longest]
        if self.growths and kind in _PAST_A_TILE:
            cases += [(first, shapes) for shapes in self.growths[-2:][0].past_a_tile()]
        rounds = ceil_div(factor * _ELEMENTS_FOR_A_KIND, sum(max(map(prod, shapes)) for shapes in chosen))
        for round in range(1, min(rounds, factor * _MAX_ROUNDS)):
            again = replace(first, round=round)
            cases += [(again, shapes) for shapes in chosen]
        return cases

    def _with_infinities(self, first: KernelSubject) -> list[SweptCase]:
        """Only the cases in which the reference leaves room for some."""
        roomy = [shapes for shapes in self.small if bulk(shapes)[0] <= _ELEMENTS_FOR_A_KIND] or self.small[:1]
        fewest = min(sum(shapes, ()).count(1) for shapes in roomy[len(roomy) // 2 :])
        roomy = [shapes for shapes in roomy if sum(shapes, ()).count(1) <= fewest]
        chosen = [
            *roomy[:: -max(len(roomy) // _SHAPES_FOR_MASKS, 1)][::-1],
            *(shapes for each in self._plainest() for shapes in each.past_a_tile()),
            *filter(None, (each.along(name, _LONG_ROWS[0]) for each, name in self._axes()[:1])),
        ]
        subjects = [replace(first, round=round) for round in range(ROUNDS)]
        cases = [(subject, shapes) for subject in subjects for shapes in chosen]
        return [
            case for case in cases if any(np.isinf(each).any() for each in case[0].masked(case[1]).values())
        ]

    def refolded(self) -> Iterator[SweptCase]:
        """A small limit stands in for huge shapes."""
        for growth in self.growths:
            if (limit := growth.refolding_limit()) < self.check.max_texture_size:
                cramped = replace(self.subject, limit=limit)
                yield from ((cramped, shapes) for shapes in growth.refolded(limit))
