"""When quantised blocks stand for a tensor.

Engines search for their scales, so bytes cannot be compared. A value must be about the nearest that its
block's scale allows. That alone would pass any scale that is large enough, so it must also lie within the
step that the tensor itself calls for, and so must its block and the whole tensor in the mean.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..layouts.blocks.formats import BlockFormat
from ..layouts.planning import Plan
from ..reference.blocks import (
    Numbers,
    as_blocks,
    as_numbers,
    as_tensor,
    by_block,
    in_parts,
    numbers_in,
    product,
    values_of,
)
from ..reference.packing import decode
from ..reference.quantising import codes_for
from ..storage import FLOAT32, Array, cast
from .comparison import Comparison
from .rules import Rules

# More than a half, as scales are refitted after the codes are chosen, and most of all for a table.
_OF_ITS_OWN_STEP, _OF_A_TABLES_STEP = 0.75, 0.9
_OF_THE_NEEDED_STEP = 1.6  # A search clips the largest values, to be finer for the rest.
_IN_A_BLOCK, _IN_ALL = 0.55, 0.38  # in the mean, where rounding gives 0.29
_MANY_VALUES = 512


class BlockComparison(Comparison):
    """Of the values. One that is within its step, and its `slack` more, is expected as it came out."""

    def __init__(
        self, memory: Array, expected: Array, plan: Plan, rules: Rules, slack: Array | float = 0
    ) -> None:
        self.memory, self.block_plan, self.asked = memory.reshape(-1), plan, cast(expected, FLOAT32)
        rules = replace(rules, equal_zeros=True)
        if memory.size != plan.nbytes:
            super().__init__(np.empty(0, FLOAT32), self.asked, plan.plain, rules, may_refold=False)
            self.size_problem = (
                f"Shape {plan.title} needs {plan.describe()}, but the dump has {memory.size} bytes"
            )
            return
        got = decode(self.memory, plan)
        with np.errstate(all="ignore"):
            is_near = np.isinf(slack) | (abs(got - self.asked) <= self._allowed(got, rules) + slack)
        excused = np.where(is_near, got, self.asked)
        super().__init__(got.reshape(-1), excused, plan.plain, rules, may_refold=False, exact=self.asked)

    def _allowed(self, got: Array, rules: Rules) -> Array | float:
        form, shape = self.block_plan.layout.blocks, self.block_plan.shape
        assert form is not None
        if form.gguf_type:
            if not rules.has_tolerance and rules.differ(got, self.asked).any():
                problem = (
                    f"The values differ, and texpack knows no step of {self.block_plan.layout} to allow for."
                )
                raise InputError(problem, "Give atol= or rtol=.", option="atol")
            return 0
        blocks, wanted = as_blocks(self.memory, form, shape), by_block(self.asked, form)
        allowed = np.empty(wanted.shape, FLOAT32)
        for some in in_parts(len(blocks), form):
            allowed[some] = Steps(wanted[some], form).allowed(numbers_in(blocks[some], form))
        return as_tensor(allowed, form, shape)


class Steps:
    """What these values call for. There is a row of them for each block."""

    @np.errstate(all="ignore")
    def __init__(self, wanted: Array, form: BlockFormat) -> None:
        assert form.code is not None and form.code.levels is not None
        self.wanted, self.form, self._levels = wanted, form, np.unique(form.code.levels)
        codes = codes_for(np.nan_to_num(wanted, posinf=0, neginf=0), form)
        own = {factor: as_numbers(factor, each) for factor, each in codes.items()}
        self._gaps = np.diff(self._levels).astype(FLOAT32)
        scale = np.nan_to_num(abs(product(form.scales, own, form)), posinf=0)
        places = self._levels.searchsorted(own[form.code]).reshape(*scale.shape[:2], -1)
        self._needed = scale * np.maximum(*(self._gaps.take(places - side, mode="clip") for side in (0, 1)))
        self._coarseness = np.float32(0)
        self._rounding = np.float32(0)
        for factors, reach in (
            (form.scales, np.ptp(self._levels) if form.zero else abs(self._levels).max()),
            (form.offsets, 1),
        ):
            if not factors:
                continue
            outer, *inner = factors
            unit = abs(product([outer], own, form))
            if inner:  # A group's own scale or offset is rounded to a whole number of these.
                assert inner[0].levels is not None
                self._coarseness = self._coarseness + np.nan_to_num(unit, posinf=0) * reach / 2
                reach = reach * abs(inner[0].levels).max()
            if outer.levels is None:
                spacing = np.spacing(unit.astype(f"f{outer.quantity.width // 8}")).astype(FLOAT32)
                self._rounding = self._rounding + np.nan_to_num(spacing) * reach / 2

    @np.errstate(all="ignore")
    def allowed(self, numbers: Numbers) -> Array:
        """For each value. One beyond the last level is clipped, as ggml's Q4_0 does by up to a step."""
        assert self.form.code is not None
        scale = product(self.form.scales, numbers, self.form)
        grouped, needed = (*scale.shape[:2], -1), self._needed + self._coarseness
        errors = (self.wanted - values_of(numbers, self.form)).reshape(grouped)
        places = self._levels.searchsorted(numbers[self.form.code].reshape(grouped)) - (
            (errors > 0) != (scale > 0)
        )
        is_clipped = (places < 0) | (places == len(self._gaps))
        step = np.where(scale == 0, np.inf, abs(scale) * self._gaps.take(places, mode="clip"))
        clipping = np.where(is_clipped & (scale != 0), 1.01 * np.fmin(step, needed), 0) + self._rounding
        shares = np.where(abs(errors) <= clipping, 0, np.square(errors / (needed + self._rounding / _IN_ALL)))
        is_usual = shares.mean(axis=(1, 2), keepdims=True) <= _IN_A_BLOCK**2
        if is_usual.sum() * self.form.values >= _MANY_VALUES:
            is_usual &= shares[is_usual.ravel()].mean() <= _IN_ALL**2
        beyond = np.inf if self.form.scales[1:] else _OF_THE_NEEDED_STEP  # K-quants give up whole groups.
        own = step * np.where(
            is_clipped, beyond, _OF_ITS_OWN_STEP if self.form.code.is_counted else _OF_A_TABLES_STEP
        )
        most = np.where(is_usual, _OF_THE_NEEDED_STEP, _IN_A_BLOCK) * needed
        allowed = np.maximum(np.fmin(own, most) + self._rounding, clipping)
        return np.asarray(allowed).reshape(self.wanted.shape)

    def wrong(self, numbers: Numbers) -> Array:
        with np.errstate(all="ignore"):
            return ~(abs(values_of(numbers, self.form) - self.wanted) <= self.allowed(numbers))
