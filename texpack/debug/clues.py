"""Clues: what one reading of a dump gives away about the parameters of a fault."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..judging.masks import Finder, some_where, spread
from ..layouts.planning import Plan
from ..layouts.shapes import row_major_strides
from ..layouts.slots import slots_of
from ..storage import Array
from .noise import FLOOR, Gauge
from .scenarios import Scenario

LARGE = 1 << 22  # slots
_MAX_CLUES = 5
_LINES = 64


@dataclass(frozen=True, eq=False)
class Clues:
    """`plain` is the scenario in which nothing else went wrong."""

    plain: Scenario
    dump: Array
    own_plan: Plan  # plain.plan has the dump's extent instead
    tensor: Array
    finder: Finder
    gauge: Gauge
    suspects: Array  # slots that are not right
    unharmed: Array | None  # the slots as they should be, if the dump is read as it was given

    @property
    def is_large(self) -> bool:
        """Then only the first explanation is sought, and the costliest scenarios are left out."""
        return self.dump.size > LARGE

    @cached_property
    def is_mostly_in_place(self) -> bool:
        if self.unharmed is None:
            return False
        slots = some_where(lambda values: values != 0, 1024, self.unharmed)
        errors = self.gauge.errors(self.plain.got.flat[slots], self.unharmed.flat[slots])
        usual = np.median(errors)
        return bool(usual <= self.gauge.limit / 8 and np.mean(errors > FLOOR + 16 * usual) < 0.02)

    @property
    def has_right_size(self) -> bool:
        return self.plain.got.size == self.plain.slot_count

    @cached_property
    def strays(self) -> tuple[Array, Array]:
        """Slots with a wrong value, each beside an element that has that value."""
        got = self.plain.got
        slots = self.suspects[got.flat[self.suspects] != 0]
        chosen = (
            slots[np.unique(np.linspace(0, slots.size - 1, _MAX_CLUES).astype(int))] if slots.size else slots
        )
        hits = self.finder.find(got.flat[chosen])
        if not all(hits):  # Large values are the rarest, and so stand out from noise.
            large = slots[
                np.argsort(-np.nan_to_num(abs(got.flat[slots].astype(np.float64)), posinf=0))[:_MAX_CLUES]
            ]
            chosen, hits = np.concatenate([chosen, large]), hits + self.finder.find_nearest(got.flat[large])
        elements = np.array([hit for found in hits for hit in found], int)
        return np.repeat(chosen, [len(found) for found in hits]), elements

    def got_at(self, elements: Array) -> Array:
        return self.plain.got.flat[slots_of(self.plain.plan, elements)]

    def stride_along(self, axis: int, count: int) -> int:
        """Which of the axes' strides the dump follows along this one, in its first `count` elements."""
        right = row_major_strides(self.tensor.shape)
        steps = np.arange(1, min(self.tensor.shape[axis], count))
        got = self.got_at(steps * right[axis])

        def misfit(stride: int) -> float:
            places = steps * stride
            errors = self.gauge.errors(got, self.tensor.flat[places % self.tensor.size])
            return float(np.where(places < self.tensor.size, errors, self.gauge.limit + 1e-9).sum())

        return min([right[axis], *right, 0], key=misfit)

    def index_repeated_along(self, axis: int, elements: Array) -> int:
        """The index along this axis whose values are most like those that the dump has for these elements."""
        stride, size = row_major_strides(self.tensor.shape)[axis], self.tensor.shape[axis]
        elements = np.concatenate([elements, spread(self.tensor.size, _LINES)])
        got = self.got_at(elements)
        # Where most values are zero, the others tell.
        chosen = np.argsort(got == 0, kind="stable")[: max(min(4 * _LINES, (1 << 20) // size), 1)]
        starts = elements[chosen] - elements[chosen] // stride % size * stride
        lines = self.tensor.reshape(-1)[starts[:, None] + stride * np.arange(size)]
        return int(self.gauge.errors(got[chosen, None], lines).sum(axis=0).argmin())
