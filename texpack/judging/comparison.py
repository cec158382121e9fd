"""Lays a dump over the texels that it should hold."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import DATA, PADDING, SPARE
from ..errors import InputError
from ..layouts.inputs import fit_dump
from ..layouts.planning import Plan
from ..reference.packing import encode
from ..storage import FLOAT16, FLOAT32, Array, cast, convert
from .masks import Finder, chunks, slot_kinds
from .rules import Rules

_MANY = 1 << 20


def is_far_too_short(dump: Array, size: int) -> bool:
    """Whether a dump has less than a byte for each of many elements, so that no scenario can fit."""
    return dump.nbytes < size > _MANY


class Slots(NamedTuple):
    """Arrays of the plan's texels_shape."""

    kinds: Array
    wrong: Array  # data that differs, and dirty padding where that is checked
    counts: tuple[int, int, int]  # dirty spare slots, dirty padding, wrong data


class Comparison:
    """If `expected` has been changed to excuse some elements, errors are measured against `exact`."""

    def __init__(
        self,
        dump: Array,
        expected: Array,
        plan: Plan,
        rules: Rules,
        may_refold: bool,
        exact: Array | None = None,
    ) -> None:
        self.dump, self.own_plan, self.rules, self.may_refold = dump, plan, rules, may_refold
        self.expected, self._exact = expected, exact
        self.values = cast(dump, plan.dtype)
        self.plan, self.size_problem = plan, ""
        self.got: Array | None = None
        try:
            self.plan, self.got = fit_dump(self.values, plan, may_refold, is_compared=True)
        except InputError as error:
            self.size_problem = error.problem.removesuffix(".")

    @cached_property
    def tensor(self) -> Array:
        return np.asarray(convert(self.expected, self.plan.dtype), order="C")

    @cached_property
    def wanted(self) -> Array:
        return encode(self.tensor, self.plan)

    @cached_property
    def source(self) -> Array:
        """The tensor before it was rounded to float16, which tells how a driver rounded it."""
        is_rounded = (
            self.plan.dtype == FLOAT16 and self.expected.dtype.kind == "f" and self.expected.itemsize == 4
        )
        return np.asarray(self.expected, FLOAT32, order="C") if is_rounded else self.tensor

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.tensor)

    @cached_property
    def original(self) -> Array | None:
        """The texels in the dump's own type, where the texel type may not hold them."""
        if (
            self.got is None
            or self.dump.dtype == self.plan.dtype
            or self.dump.dtype.kind == self.plan.dtype.kind == "f"
        ):
            return None
        return fit_dump(self.dump, self.plan, may_refold=False)[1]

    @cached_property
    def _changed(self) -> Array | None:
        """The slots that changed on the way to the texel type, as 1.5 does on the way to int32."""
        if self.original is None or self.got is None:
            return None
        with np.errstate(all="ignore"):
            changed: Array = self.original.astype(np.float64) != self.got
        return changed

    @property
    def is_exact(self) -> bool:
        """Whether `values` stands for the dump wherever it matters."""
        return (
            self._changed is None
            or self.slots is None
            or not (self._changed & (self.slots.kinds != SPARE)).any()
        )

    @cached_property
    def is_identical(self) -> bool:
        """The quick way to a pass: every slot matches, so their kinds do not matter."""
        if self.got is None or (self._changed is not None and self._changed.any()):
            return False
        return not Rules().differ(self.got, self.wanted).any()

    @property
    def fault(self) -> str | None:
        """What is wrong: "size", "data" or "padding". None for a pass."""
        if self.is_identical:
            return None
        if self.slots is None:
            return "size"
        if self.slots.counts[DATA]:
            return "data"
        return "padding" if self.slots.counts[PADDING] and self.rules.checks_padding else None

    @cached_property
    @np.errstate(all="ignore")
    def largest_errors(self) -> tuple[float, float] | None:
        """Absolute and relative, over the data. None if the dump has the wrong size."""
        if self._exact is not None:
            return Comparison(
                self.dump, self._exact, self.own_plan, self.rules, self.may_refold
            ).largest_errors
        if self.is_identical:
            return 0.0, 0.0
        if self.got is None or self.slots is None:
            return None
        absolute = relative = 0.0
        got = self.got if self.original is None else self.original
        for values, wanted, kinds in chunks(got, self.wanted, self.slots.kinds):
            work = np.result_type(values, wanted, FLOAT32)
            gaps = abs(values.astype(work, copy=False) - wanted) * (kinds == DATA)
            if np.isnan(gaps.max()):
                is_alike = (values == wanted) | (np.isnan(values) & np.isnan(wanted)) | (kinds != DATA)
                gaps = np.where(is_alike, 0, np.where(np.isnan(gaps), np.inf, gaps))
            sizes = abs(wanted.astype(work, copy=False))
            sizes[np.isinf(gaps)] = 1
            absolute = max(absolute, float(gaps.max()))
            relative = max(relative, float(np.fmax.reduce(gaps / np.where(sizes, sizes, np.inf), initial=0)))
        return absolute, np.inf if absolute and not relative else relative

    @cached_property
    def slots(self) -> Slots | None:
        """None if the dump has the wrong size."""
        if self.got is None:
            return None
        kinds = slot_kinds(self.plan)
        wrong, dirty = self.rules.differ(self.got, self.wanted), self.rules.is_dirty(self.got)
        if self._changed is not None:
            wrong, dirty = wrong | self._changed, dirty | self._changed
        wrong &= kinds == DATA
        dirty_spare, dirty_padding = dirty & (kinds == SPARE), dirty & (kinds == PADDING)
        spare, padding, data = (int(np.count_nonzero(mask)) for mask in (dirty_spare, dirty_padding, wrong))
        if padding and self.rules.checks_padding:
            wrong |= dirty_padding
        return Slots(kinds, wrong, (spare, padding, data))
