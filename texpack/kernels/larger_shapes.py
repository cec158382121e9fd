"""Larger shapes for named sizes, within a budget that is counted in work.

Work is the number of pairs of an input element and a result that depends on it. It is measured on the
reference at small sizes, and extrapolated, so that no costly case is ever started.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import ceil, prod
from random import Random

import numpy as np

from ..failures.shrinking import Shapes
from ..judging.answers import Tensors
from ..layouts.shapes import ceil_div
from ..storage import Array
from .awkward_shapes import allowed_plan
from .shapes import Template
from .user_functions import Reference

Sizes = dict[str, int]

LONG = 2051
_TILE_EDGES = (15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 256, 259)
_THOROUGH_EDGES = (48, 96, 127, 129, 255, 257, 511, 512, 513, 1023, 1024, 1025, 2048, 4103, 8195)
MODEL_WIDTHS = (96, 192, 384, 768, 1536, 3072)  # Halving them ends at 3, and not at 1.
_PAST_A_TILE = 67
_MANY_ELEMENTS = 66_500
_WORK_OF_A_CASE, _WORK_IN_ALL = 5e6, 2.5e7
_THIN_WORK, _THIN_ELEMENTS = 1.2e9, 140_000
_INVOCATIONS_OF_A_CASE, _INVOCATIONS_IN_ALL, _FEW_INVOCATIONS = 5_000_000, 30_000_000, 600_000
_WORK_OF_A_LAYER = 2000  # A fragment shader is drawn for each.
_MAX_TERMS = 5000  # of one result: more would near llvmpipe's limit on loops, and float32's on sums
_MAX_GUIDED_TERMS = 40_000  # where the shader itself names such a size
_MAX_TILED_ELEMENTS = 20_000
_PROBED_SIZE = 4


@dataclass
class Budget:
    is_thorough: bool
    spent: float = 0

    @property
    def _factor(self) -> int:
        return 8 if self.is_thorough else 1

    def invocations(self, so_far: int) -> int:
        """Of one case. Each costs time even if it does no work, as most do in a group for each short row."""
        is_spent = so_far > self._factor * _INVOCATIONS_IN_ALL
        return self._factor * (_FEW_INVOCATIONS if is_spent else _INVOCATIONS_OF_A_CASE)

    def take(self, work: float) -> bool:
        factor = self._factor
        fits = work <= factor * _WORK_OF_A_CASE and (
            self.spent + work <= factor * _WORK_IN_ALL or work < _WORK_OF_A_CASE / 50
        )
        self.spent += work if fits else 0
        return fits


class Growth:
    def __init__(
        self, template: Template, reference: Reference, draw: Callable[[Shapes], Tensors], budget: Budget
    ) -> None:
        self.template, self._reference, self._draw, self._budget = template, reference, draw, budget
        self.least = next(template.small_sizes(), dict.fromkeys(template.names, 1))
        first, self._steps = template.case(self.least), template.steps
        self.free = [
            name
            for name in template.names
            if template.case(self.least | {name: 9 * self._steps[name]}) not in (None, first)
        ]
        self.is_over_budget = False
        self._probed = self.least | {name: _PROBED_SIZE * self._steps[name] for name in self.free}
        self._base = self._measure(self._probed)
        doubled = {name: self._measure(self._probed | {name: 2 * self._probed[name]}) for name in self.free}
        self._powers = {
            name: np.round(np.log2(costs / self._base)).clip(0) for name, costs in doubled.items()
        }

    def cases(self, random: Random) -> Iterator[Shapes]:
        edges = (*_TILE_EDGES, *_THOROUGH_EDGES) if self._budget.is_thorough else _TILE_EDGES
        choices = [self._alone(name, size * self._steps[name]) for size in edges for name in self.free]
        choices = [each for each in choices if max(each[0].values()) <= max(edges[-1], 2 * LONG)]
        choices += map(self._long, self.free)
        for first, second in combinations(self.free, 2):
            choices += [
                [self._small | {first: a, second: b}, self.least | {first: a, second: b}]
                for a, b in ((17, 33), (32, 16), (65, 65))
            ]
        together = [self.least | dict.fromkeys(self.free, size) for size in (16, 17, 33)]
        if self._budget.is_thorough:
            together += [
                self.least | {name: random.randint(1, random.choice((9, 40, 150))) for name in self.free}
                for _ in range(100)
            ]
        choices += [[sizes] for sizes in together if self._elements(sizes) <= _MAX_TILED_ELEMENTS]
        tensors = [[axis.name for axis in axes] for axes in self.template.axes.values()]
        tensors.append([name for name in self.free if self._powers[name][1]])  # the result
        groups = dict.fromkeys(tuple(name for name in self.free if name in names) for names in tensors)
        choices += [
            [self._filled(each) for each in (group, *((name,) for name in group))]
            for group in groups
            if group
        ]
        return filter(None, map(self._first_affordable, choices))

    @property
    def widths(self) -> list[str]:
        """The free names, with those of the tensors' last axes first."""
        last = {axes[-1].name for axes in self.template.axes.values() if axes}
        return sorted(self.free, key=lambda name: name not in last)

    def along(self, name: str, size: int) -> Shapes | None:
        """With one size as given."""
        options = self._alone(name, size)
        return self._first_affordable(options[size > _MAX_TERMS :], _MAX_GUIDED_TERMS)

    def thin(self, name: str, size: int) -> Shapes | None:
        """With the least of all other sizes. It may cost more, as a compute shader shares a row's work."""
        sizes = self.least | {name: ceil_div(size, self._steps[name]) * self._steps[name]}
        is_affordable = self._costs(sizes)[0] <= _THIN_WORK and self._elements(sizes) <= _THIN_ELEMENTS
        return self.template.case(sizes) if is_affordable else None

    def past(self, count: int) -> Shapes | None:
        """With more elements than that in the largest tensor that can grow."""
        tensors = ({axis.name for axis in axes} for axes in self.template.axes.values())
        names = max((tuple(name for name in self.free if name in each) for each in tensors), key=len)
        return self._first_affordable([self._filled(names, count + 1)]) if names else None

    def past_a_tile(self) -> Iterator[Shapes]:
        """Where tiles meet, equal values do too."""
        return filter(None, (self._first_affordable(self._alone(name, _PAST_A_TILE)) for name in self.free))

    def long(self) -> Iterator[Shapes]:
        return filter(None, (self._first_affordable(self._long(name)) for name in self.free))

    def refolding_limit(self) -> int:
        """It leaves the smallest shapes as they are, so that only a named size makes a texture refold."""
        shapes = self.template.shapes(self._small)
        plans = (
            allowed_plan(shapes[name], layout, self.template.limit)
            for name, layout in self.template.layouts.items()
        )
        textures = (each.in_texture() for each in plans if each)
        return max([32, *(max(each.width, each.height) for each in textures)])

    def refolded(self, limit: int) -> Iterator[Shapes]:
        """Shapes that have another extent under this limit."""

        def refolds(sizes: Sizes) -> bool:
            shapes, layouts = self.template.shapes(sizes), self.template.layouts
            pairs = [
                [allowed_plan(shapes[name], layouts[name], each) for each in (limit, self.template.limit)]
                for name in layouts
            ]
            return all(low and own for low, own in pairs) and any(
                low and own and low.width != own.width for low, own in pairs
            )

        for name in self.free:
            longer = (sizes for times in (2, 4, 8) for sizes in self._alone(name, times * limit + 3))
            if (sizes := next(filter(refolds, longer), None)) and (case := self._first_affordable([sizes])):
                yield case

    @property
    def _small(self) -> Sizes:
        return self.least | {
            name: (3, 2, 1)[place % 3] * self._steps[name] for place, name in enumerate(self.free)
        }

    def _alone(self, name: str, size: int) -> list[Sizes]:
        return [self._small | {name: size}, self.least | {name: size}]

    def _long(self, name: str) -> list[Sizes]:
        return [sizes for size in (LONG, 1027, 515, 259) for sizes in self._alone(name, size)]

    def _filled(self, names: tuple[str, ...], count: int = _MANY_ELEMENTS) -> Sizes:
        """These sizes alike and odd, for a tensor of many elements."""
        others = {name: 2 if len(names) > 1 else 1 for name in self.free if name not in names}
        return self.least | others | dict.fromkeys(names, ceil(count ** (1 / len(names))) | 1)

    def _elements(self, sizes: Sizes) -> int:
        return max(map(prod, self.template.shapes(sizes).values()))

    def _first_affordable(self, options: list[Sizes], most_terms: int = _MAX_TERMS) -> Shapes | None:
        is_first = True
        for sizes in options:
            if (case := self.template.case(sizes)) is None:
                continue
            work, results = self._costs(sizes)
            plans = map(allowed_plan, case, self.template.layouts.values())
            layers = max(each.layers if each else 1 for each in plans)
            if work <= most_terms * len(case) * results and self._budget.take(
                max(work, self._elements(sizes)) + _WORK_OF_A_LAYER * layers
            ):
                self.is_over_budget |= not is_first and max(sizes.values()) < max(options[0].values())
                return case
            is_first = False
        self.is_over_budget |= not is_first
        return None

    def _costs(self, sizes: Sizes) -> Array:
        """The work and the number of results."""
        factors = [
            (max(sizes[name], self._steps[name]) / self._probed[name]) ** self._powers[name]
            for name in self.free
        ]
        return np.asarray(self._base * np.prod(factors, axis=0))

    def _measure(self, sizes: Mapping[str, int]) -> Array:
        """The work and the number of results. A changed element takes a value that its tensor already has."""
        shapes = self.template.shapes(sizes)
        inputs = self._draw(tuple(shapes[name] for name in self.template.layouts))
        if not (expected := self._reference.tried(inputs)):
            return np.full(2, float(prod(sizes.values())))
        work = 0
        for name, tensor in inputs.items():
            reach = 1
            for place, value in ((0, tensor.max()), (1, tensor.min()), (1, tensor.max()), (2, tensor.max())):
                changed = tensor.copy()
                changed[tuple(min(place, size - 1) for size in tensor.shape)] = value
                result = self._reference.tried({**inputs, name: changed}, expected) or expected
                reach = max(
                    reach,
                    sum(
                        int(np.count_nonzero(np.nan_to_num(result[each]) != np.nan_to_num(expected[each])))
                        for each in expected
                    ),
                )
            work += tensor.size * reach
        results = max(sum(tensor.size for tensor in expected.values()), 1)
        return np.array([max(work, results), results], float)
